#include "checksum.h"

#include <openssl/evp.h>

#include <array>
#include <map>
#include <memory>
#include <stdexcept>

#include "text.h"

namespace counter {
namespace {

constexpr char kStringTransport = 1;
constexpr char kBinaryTransport = 2;

std::string decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  const int padding = int{text.ends_with('=')} + int{text.ends_with("==")};
  if (size < padding) throw std::invalid_argument("invalid base64");
  bytes.resize(static_cast<std::size_t>(size - padding));
  return bytes;
}

void append_sized(std::string& out, std::string_view field) {
  for (int shift = 24; shift >= 0; shift -= 8) out += static_cast<char>(field.size() >> shift);
  out += field;
}

}  // namespace

std::string md5_of(std::string_view data) {
  // Kept because OpenSSL 3 is slow to look an algorithm up.
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm(
      EVP_MD_fetch(nullptr, "MD5", nullptr), EVP_MD_free);

  std::array<unsigned char, 16> digest{};
  if (EVP_Digest(data.data(), data.size(), digest.data(), nullptr, algorithm.get(), nullptr) != 1) {
    throw std::runtime_error("MD5 is not available");
  }
  std::string hex;
  for (const unsigned char byte : digest) append(hex, kHexDigits[byte >> 4], kHexDigits[byte & 15]);
  return hex;
}

std::string md5_of_attributes(simdjson::dom::object attributes) {
  std::map<std::string_view, simdjson::dom::element> sorted;
  for (const auto [name, value] : attributes) sorted.emplace(name, value);

  std::string encoded;
  for (const auto& [name, attribute] : sorted) {
    append_sized(encoded, name);
    append_sized(encoded, attribute["DataType"]);
    if (std::string_view text; attribute["StringValue"].get(text) == simdjson::SUCCESS) {
      encoded += kStringTransport;
      append_sized(encoded, text);
    } else {
      encoded += kBinaryTransport;
      append_sized(encoded, decode_base64(attribute["BinaryValue"]));
    }
  }
  return md5_of(encoded);
}

}  // namespace counter
