#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

template <class... Parts>
void append(std::string& out, const Parts&... parts) {
  ((out += parts), ...);
}

/// Empty unless all of `text` is the number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// What stands before and after the first `separator`. Without one, everything is before.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);

/// True if `text` has only ASCII letters, digits and characters from `others`.
bool is_alphanumeric(std::string_view text, std::string_view others);

bool is_utf8(std::string_view text);

/// Valid UTF-8 on one line: control characters and stray bytes are spelled out as `\xNN`.
std::string printable(std::string_view text);

/// At most `bytes` of `text`, cut between characters.
std::string_view shortened(std::string_view text, std::size_t bytes);

/// Appends `text`, which must be UTF-8, quoted and escaped.
void append_json_string(std::string& out, std::string_view text);

/// `to` needs room for two digits a byte.
void write_hex(char* to, std::string_view bytes);
std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

/// As in "1 message" and "12,000 messages".
std::string counted(std::size_t count, std::string_view noun);
std::string with_commas(std::size_t number);

}  // namespace weir
