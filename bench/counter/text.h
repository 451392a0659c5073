// Replies are built by appending to reused strings: a JSON library would cost more than all the
// rest of a request.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace counter {

inline constexpr std::string_view kHexDigits = "0123456789abcdef";

/// How many hex digits a serial number takes in an id or a receipt handle.
inline constexpr std::size_t kSerialDigits = 12;

template <class... Parts>
void append(std::string& out, const Parts&... parts) {
  ((out += parts), ...);
}

inline void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (const auto byte = static_cast<unsigned char>(c); byte < 0x20) {
      append(out, "\\u00", kHexDigits[byte >> 4], kHexDigits[byte & 15]);
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

/// Ends a JSON object or array whose members were each followed by a comma.
inline void close_json(std::string& out, char bracket) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

inline void append_serial(std::string& out, std::uint64_t serial) {
  for (std::size_t digit = kSerialDigits; digit-- > 0;) {
    out += kHexDigits[(serial >> (4 * digit)) & 15];
  }
}

inline void append_uuid(std::string& out, std::uint64_t serial) {
  out += "5fea7756-0ea4-451a-a703-";
  append_serial(out, serial);
}

/// Empty unless the whole of `text` is a number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace counter
