#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

/// Sixteen bytes at a time, which the compiler keeps in one SSE2 or NEON register.
namespace weir {

constexpr std::size_t kBlockSize = 16;
using ByteBlock [[gnu::vector_size(kBlockSize)]] = unsigned char;
/// What comparing blocks gives.
using ByteMask [[gnu::vector_size(kBlockSize)]] = signed char;

inline ByteBlock load_block(const char* from) {
  ByteBlock block;
  std::memcpy(&block, from, sizeof block);
  return block;
}

/// The place of the first byte that matched, or 16.
inline std::size_t first_match(ByteMask mask) {
  static_assert(std::endian::native == std::endian::little);
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  const int bits = low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(high);
  return static_cast<std::size_t>(bits) / 8;
}

}  // namespace weir
