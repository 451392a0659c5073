#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir {

/// A read-only view of parsed JSON that keeps simdjson out of other files. Whatever is absent or
/// of another type reads as empty, so lookups can be chained.
///
/// A view, and any text from it, is valid until the next `parse` on the same thread.
class JsonValue {
 public:
  JsonValue() = default;

  /// Absent if `json` is not valid.
  static JsonValue parse(std::string_view json);
  /// Saves a copy if the string has 64 bytes of capacity to spare.
  static JsonValue parse_in_place(const std::string& json);

  explicit operator bool() const { return present_; }
  [[nodiscard]] bool is_object() const;

  JsonValue operator[](std::string_view key) const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] bool is_true() const;
  [[nodiscard]] std::vector<JsonValue> items() const;
  [[nodiscard]] std::vector<std::pair<std::string_view, JsonValue>> fields() const;

 private:
  friend struct JsonAccess;

  /// The bytes of a simdjson element.
  std::array<std::uintptr_t, 2> element_{};
  bool present_ = false;
};

}  // namespace weir
