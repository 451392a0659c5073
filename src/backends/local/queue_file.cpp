#include "backends/local/queue_file.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "core/random.h"
#include "core/text.h"

namespace weir::local {
namespace {

namespace fs = std::filesystem;

constexpr int kApplicationId = 0x77656972;  // "weir"

// Bodies are apart from `states`, so that a lease never rewrites them.
constexpr const char* kSchema = R"(
  CREATE TABLE queue (instance TEXT, last_id INTEGER, last_lease INTEGER, total INTEGER);
  CREATE TABLE messages (id INTEGER PRIMARY KEY, group_id TEXT, record BLOB);
  CREATE TABLE states (
    id INTEGER PRIMARY KEY,
    front INTEGER,       -- 0 while an earlier message of its FIFO group is in the queue
    visible_at INTEGER,  -- 0 if it never had to wait, so that no clock step can hide it
    receives INTEGER,
    lease INTEGER);      -- which receive holds it, or 0
  CREATE INDEX states_by_time ON states (front, visible_at);
  CREATE TABLE damaged (id INTEGER PRIMARY KEY, record BLOB);
)";

constexpr const char* kFifoSchema = R"(
  CREATE INDEX messages_by_group ON messages (group_id);
  CREATE TABLE recent (dedup_id TEXT PRIMARY KEY, sent_at INTEGER) WITHOUT ROWID;
  CREATE INDEX recent_by_time ON recent (sent_at);
)";

constexpr const char* kConnectionSettings = R"(
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = OFF;
  PRAGMA temp_store = MEMORY;
  PRAGMA cache_size = -6000;
  PRAGMA journal_size_limit = 33554432;
)";

std::string database_path(const std::string& folder) { return folder + "/queue.db"; }

/// Each new folder is private, and flushed into its parent so that it survives a power cut.
void make_folders(const fs::path& path) {
  if (path.empty() || access(path.c_str(), F_OK) == 0) return;
  make_folders(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    Error error = system_error("cannot create " + path.string(), errno);
    error.hint = "name a writable folder with --data-dir";
    fail(error);
  }
  if (const auto parent = open_for_reading(path / "..")) fsync(parent->get());
}

Descriptor lock_for_use(const std::string& folder) {
  for (;;) {
    make_folders(folder);
    Descriptor lock = open_for_reading(folder).or_throw();
    struct stat status{};
    if (TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_SH)) != 0 || fstat(lock.get(), &status) != 0) {
      fail(system_error("cannot lock " + folder, errno));
    }
    // With no links left, it was deleted while we waited for the lock.
    if (status.st_nlink > 0) return lock;
  }
}

/// Whether the file holds a queue already.
bool check_format(sqlite::Database& database, const std::string& path) {
  auto header = database.query(
      "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)"
      " FROM pragma_user_version, pragma_application_id");
  header.next();
  const std::int64_t version = header.integer(0);
  if (version == 0 && header.integer(2) == 0) return false;
  if (header.integer(1) != kApplicationId) {
    fail({.what = path + " is not a weir queue", .hint = "choose another --data-dir"});
  }
  if (version != kFormatVersion) {
    fail({.what = fmt::format("{} has format version {}, and this weir reads version {}", path,
                              version, kFormatVersion),
          .hint = "upgrade weir; the queue was left as it is"});
  }
  return true;
}

bool create_schema(sqlite::Database& database, const std::string& path, bool fifo) {
  database.script("PRAGMA page_size = 8192");
  database.use_wal();
  database.script("BEGIN IMMEDIATE");
  const bool first = !check_format(database, path);
  if (first) {
    database.script(kSchema);
    if (fifo) database.script(kFifoSchema);
    database.run("INSERT INTO queue VALUES (?, 0, 0, 0)", to_hex(random_bytes(6)));
    database.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                kApplicationId, kFormatVersion));
  }
  database.script("COMMIT");
  return first;
}

}  // namespace

std::string queue_folder(const std::string& data_dir, const Address& address) {
  return data_dir + "/queues/" + address.name;
}

void require_queue(const std::string& data_dir, const Address& address) {
  if (access(database_path(queue_folder(data_dir, address)).c_str(), F_OK) == 0) return;
  if (errno != ENOENT) fail(system_error("cannot read " + data_dir, errno));
  fail({.kind = ErrorKind::missing,
        .what = fmt::format("{} does not exist in {}", address.text(), data_dir),
        .hint = "see 'weir queue list local:'"});
}

QueueFile open_queue_file(const std::string& data_dir, const Address& address) {
  const std::string folder = queue_folder(data_dir, address);
  const std::string path = database_path(folder);
  QueueFile file{.folder_lock = lock_for_use(folder)};
  file.database = std::make_unique<sqlite::Database>(path);
  if (!check_format(*file.database, path)) {
    file.created = create_schema(*file.database, path, address.fifo());
  }
  file.database->script(kConnectionSettings);
  return file;
}

std::vector<Address> list_queues(const std::string& data_dir) {
  std::vector<Address> queues;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(data_dir + "/queues", error)) {
    const auto address = Address::parse("local:" + entry.path().filename().string());
    if (address && access(database_path(entry.path()).c_str(), F_OK) == 0)
      queues.push_back(*address);
  }
  if (error && error.value() != ENOENT)
    fail(system_error("cannot list " + data_dir, error.value()));
  return queues;
}

// A process that went on writing to a deleted file would lose every message it accepted.
void delete_queue(const std::string& data_dir, const Address& address) {
  require_queue(data_dir, address);
  const std::string folder = queue_folder(data_dir, address);
  const Descriptor lock = open_for_reading(folder).or_throw();
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    fail({.what = address.text() + " is in use",
          .hint = "stop its senders and workers first, or empty it with 'weir queue purge'"});
  }
  std::error_code error;
  fs::remove_all(folder, error);
  if (error) fail(system_error("cannot delete " + folder, error.value()));
}

}  // namespace weir::local
