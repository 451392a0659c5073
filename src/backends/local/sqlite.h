#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/error.h"

struct sqlite3;
struct sqlite3_stmt;

/// The little of SQLite that the store needs. Everything here throws Failure.
namespace weir::sqlite {

class Database;

struct Blob {
  std::string_view bytes;
};

/// The rows of one query. Text that it returns is valid until the next row.
class Rows {
 public:
  Rows(Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  bool next();
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  Database& database_;
  sqlite3_stmt* statement_;
};

/// A connection, for one thread at a time.
class Database {
 public:
  explicit Database(std::string path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// Runs statements that take no arguments.
  void script(const std::string& sql);

  /// `sql` must be a literal: its address names the prepared statement. Arguments must outlive
  /// the rows.
  template <class... Arguments>
  [[nodiscard]] Rows query(const char* sql, const Arguments&... arguments) {
    sqlite3_stmt* statement = prepared(sql);
    [[maybe_unused]] int index = 0;
    (bind(statement, ++index, arguments), ...);
    return {*this, statement};
  }

  /// Returns how many rows changed.
  template <class... Arguments>
  std::int64_t run(const char* sql, const Arguments&... arguments) {
    query(sql, arguments...).next();
    return changes();
  }

  /// The first column of the first row, or zero.
  template <class... Arguments>
  std::int64_t integer(const char* sql, const Arguments&... arguments) {
    Rows rows = query(sql, arguments...);
    return rows.next() ? rows.integer(0) : 0;
  }

  /// Switches to a write-ahead log, whoever else is opening the file.
  void use_wal();
  void roll_back() noexcept;

  [[noreturn]] void raise(int code) const;

 private:
  sqlite3_stmt* prepared(const char* sql);
  [[nodiscard]] std::int64_t changes() const;
  static void bind(sqlite3_stmt* statement, int index, std::int64_t value);
  static void bind(sqlite3_stmt* statement, int index, std::string_view text);
  static void bind(sqlite3_stmt* statement, int index, Blob blob);

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace weir::sqlite
