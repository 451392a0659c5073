#pragma once

#include <string>
#include <string_view>

namespace weir {

std::string md5_hex(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);

/// The 32 raw bytes.
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace weir
