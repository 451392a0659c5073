#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace weir {

struct Line {
  std::string text;
  /// Counted from 1, empty lines included.
  std::size_t number = 0;
  /// A line over the limit comes in parts, counted from 1. Zero for a whole line.
  std::size_t part = 0;
};

/// Cuts a stream of bytes into lines. LF, CRLF and a leading byte order mark are dropped, empty
/// lines are skipped, and every other byte is kept.
class LineSplitter {
 public:
  using Handler = std::function<void(Line)>;

  LineSplitter(std::size_t max_line_bytes, Handler handler)
      : max_line_bytes_(max_line_bytes), handler_(std::move(handler)) {}

  void feed(std::string_view bytes);

  /// The input has ended, so a last line needs no line end.
  void finish();

  /// Takes out the start of a line whose end has not come.
  std::string take_unfinished() { return std::exchange(pending_, {}); }

  /// The first line that has not been handed over whole.
  [[nodiscard]] std::size_t next_line() const { return number_; }

 private:
  void emit_parts(std::size_t spare_bytes);
  void end_line();
  void drop_byte_order_mark();

  std::size_t max_line_bytes_;
  Handler handler_;
  std::string pending_;
  std::size_t number_ = 1;
  std::size_t parts_ = 0;
  bool at_start_ = true;
};

}  // namespace weir
