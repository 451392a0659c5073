#pragma once

#include <array>
#include <string>
#include <string_view>

namespace weir {

/// The checksum that SQS uses.
class Md5 {
 public:
  Md5() = default;
  explicit Md5(std::string_view bytes);
  [[nodiscard]] std::string_view hex() const { return {hex_.data(), hex_.size()}; }

 private:
  std::array<char, 32> hex_{};
};

std::string sha256_hex(std::string_view bytes);

/// The 32 raw bytes.
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace weir
