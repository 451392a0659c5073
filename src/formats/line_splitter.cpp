#include "formats/line_splitter.h"

#include <utility>

#include "core/text.h"

namespace weir {

void LineSplitter::feed(std::string_view bytes) {
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
    pending_ += bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
    if (pending_.ends_with('\r')) pending_.pop_back();
    end_line();
  }
  pending_ += bytes;
  // One byte more than the limit may yet turn out to be the CR of a line end.
  emit_parts(1);
}

void LineSplitter::finish() {
  if (!pending_.empty()) end_line();
}

void LineSplitter::drop_byte_order_mark() {
  if (!at_start_ || pending_.size() < kByteOrderMark.size()) return;
  if (pending_.starts_with(kByteOrderMark)) pending_.erase(0, kByteOrderMark.size());
  at_start_ = false;
}

void LineSplitter::emit_parts(std::size_t spare_bytes) {
  drop_byte_order_mark();
  while (pending_.size() > max_line_bytes_ + spare_bytes) {
    std::string part = std::exchange(pending_, pending_.substr(max_line_bytes_));
    part.resize(max_line_bytes_);
    handler_({std::move(part), number_, ++parts_});
  }
}

void LineSplitter::end_line() {
  emit_parts(0);
  if (!pending_.empty())
    handler_({std::exchange(pending_, {}), number_, parts_ == 0 ? 0 : parts_ + 1});
  ++number_;
  parts_ = 0;
  at_start_ = false;
}

}  // namespace weir
