#include "backends/local/sqlite.h"

#include <sqlite3.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "core/clock.h"

namespace weir::sqlite {
namespace {

// SQLite's own handler sleeps up to 100 ms at a time, and so starves beside a busy writer.
int wait_for_lock(void* /*context*/, int tries) {
  constexpr int kTriesInTenSeconds = 20'000;
  std::this_thread::sleep_for(500us);
  return tries < kTriesInTenSeconds ? 1 : 0;
}

// SQLite reads a null pointer as NULL.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.raise(code);
  return code == SQLITE_ROW;
}

std::int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(std::string path) : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(path_.c_str(), &handle,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) raise(code);
  sqlite3_busy_handler(handle, wait_for_lock, nullptr);
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
}

void Database::script(const std::string& sql) {
  const int code = sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) raise(code);
}

// This one statement reports a busy file without asking the busy handler.
void Database::use_wal() {
  for (int tries = 0;; ++tries) {
    const int code =
        sqlite3_exec(handle_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    if (code == SQLITE_OK) return;
    if (code != SQLITE_BUSY || wait_for_lock(nullptr, tries) == 0) raise(code);
  }
}

void Database::roll_back() noexcept {
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::raise(int code) const {
  const int cause = sqlite3_system_errno(handle_.get());
  Error error{.what = path_ + ": " + sqlite3_errmsg(handle_.get())};
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0) {
    error.what += " (" + std::generic_category().message(cause) + ")";
  }
  if (code == SQLITE_BUSY) {
    error.kind = ErrorKind::transient;
    error.hint = "another process has been writing to it for ten seconds";
  } else if (code == SQLITE_FULL || code == SQLITE_IOERR) {
    error.hint =
        "check that the disk has free space, which receiving needs too; messages accepted so far "
        "are safe";
  } else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    error.hint = "the file is damaged; move its folder aside to start an empty queue";
  }
  fail(std::move(error));
}

sqlite3_stmt* Database::prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement != nullptr) return statement;
  const int code =
      sqlite3_prepare_v3(handle_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr);
  if (code != SQLITE_OK) raise(code);
  return statement;
}

std::int64_t Database::changes() const { return sqlite3_changes64(handle_.get()); }

void Database::bind(sqlite3_stmt* statement, int index, std::int64_t value) {
  sqlite3_bind_int64(statement, index, value);
}

void Database::bind(sqlite3_stmt* statement, int index, std::string_view text) {
  sqlite3_bind_text64(statement, index, data_of(text), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

void Database::bind(sqlite3_stmt* statement, int index, Blob blob) {
  sqlite3_bind_blob64(statement, index, data_of(blob.bytes), blob.bytes.size(), SQLITE_STATIC);
}

}  // namespace weir::sqlite
