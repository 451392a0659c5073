#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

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

/// Whether `matches` holds for any byte of `text`. It must not hold for a space.
template <class Matches>
bool any_byte(std::string_view text, const Matches& matches) {
  std::array<char, kBlockSize> last{};
  last.fill(' ');
  if (text.size() < kBlockSize) text.copy(last.data(), last.size());
  // The last block overlaps the one before.
  ByteMask found =
      matches(load_block(text.size() < kBlockSize ? last.data() : &text[text.size() - kBlockSize]));
  for (std::size_t at = 0; at + kBlockSize < text.size(); at += kBlockSize)
    found |= matches(load_block(&text[at]));
  return first_match(found) < kBlockSize;
}

}  // namespace weir
