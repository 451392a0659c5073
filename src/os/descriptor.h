#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.h"

namespace weir {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

Result<Descriptor> open_for_reading(const std::string& path);
/// How many descriptors this process may have open.
std::size_t descriptor_limit();

bool is_regular_file(int descriptor);

void wait_readable(int descriptor);

/// Blocks until there is something to read. Empty at the end.
Result<std::string> read_some(int descriptor, std::size_t max_bytes);
Result<void> write_all(int descriptor, std::string_view bytes);

/// Everything up to the end, refused if that is more than `limit` bytes.
Result<std::string> read_all(int descriptor, std::size_t limit);
Result<std::string> read_file(const std::string& path, std::size_t limit);

}  // namespace weir
