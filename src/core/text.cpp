#include "core/text.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/byte_block.h"

namespace weir {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

char* write_json_control(char* to, unsigned char code) {
  *to++ = '\\';
  if (code == '\n' || code == '\r' || code == '\t') {
    *to++ = "tnvfr"[code - '\t'];
    return to;
  }
  to = std::copy_n("u00", 3, to);
  *to++ = kHexDigits[code / 16];
  *to++ = kHexDigits[code % 16];
  return to;
}

char* write_json_block(char* to, ByteBlock block) {
  const ByteMask controls = block < ' ';
  const ByteMask quoted = (block == '"') | (block == '\\');
  if (!any_of(controls | quoted)) {
    std::memcpy(to, &block, sizeof block);
    return to + kBlockSize;
  }
  const auto bytes = std::bit_cast<std::array<unsigned char, kBlockSize>>(block);
  const auto marks = std::bit_cast<std::array<unsigned char, kBlockSize>>(quoted & 1);
  // Quotes come too irregularly to predict, so the backslash is always written and then kept or
  // not.
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kBlockSize; ++i) {
    if (bytes[i] < ' ') [[unlikely]] {
      to = write_json_control(to, bytes[i]);
      continue;
    }
    *to = '\\';
    to += marks[i];
    *to++ = static_cast<char>(bytes[i]);
  }
  return to;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string to_upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return upper;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

bool is_alphanumeric(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [others](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           others.find(c) != std::string_view::npos;
  });
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

std::string printable(std::string_view text) {
  const bool valid = is_utf8(text);
  std::string out;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7F || (code > 0x7F && !valid)) {
      append(out, "\\x", kHexDigits[code / 16], kHexDigits[code % 16]);
    } else {
      out += c;
    }
  }
  return out;
}

std::string_view shortened(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && is_continuation(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

// Every message body passes through here, and simdjson 3.0 has no writer.
void append_json_string(std::string& out, std::string_view text) {
  constexpr std::size_t kFlushAt = 2048;
  constexpr std::size_t kLongestBlock = 6 * kBlockSize;
  // NOLINTNEXTLINE(*-member-init): written before it is read.
  std::array<char, kFlushAt + kLongestBlock + 1> escaped;
  char* to = escaped.data();
  *to++ = '"';
  for (; text.size() >= kBlockSize; text.remove_prefix(kBlockSize)) {
    to = write_json_block(to, load_block(text));
    if (to < &escaped[kFlushAt]) continue;
    out.append(escaped.data(), static_cast<std::size_t>(to - escaped.data()));
    to = escaped.data();
  }
  to = write_json_block(to, padded_block(text)) - (kBlockSize - text.size());
  *to++ = '"';
  out.append(escaped.data(), static_cast<std::size_t>(to - escaped.data()));
}

void write_hex(char* to, std::string_view bytes) {
  for (const char byte : bytes) {
    *to++ = kHexDigits[static_cast<unsigned char>(byte) / 16];
    *to++ = kHexDigits[static_cast<unsigned char>(byte) % 16];
  }
}

std::string to_hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '\0');
  write_hex(hex.data(), bytes);
  return hex;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  const std::size_t padding = text.size() - digits.size();
  if (text.size() % 4 != 0 || padding > 2 || !is_alphanumeric(digits, "+/")) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                  reinterpret_cast<const unsigned char*>(text.data()),
                  static_cast<int>(text.size()));
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string with_commas(std::size_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

}  // namespace weir
