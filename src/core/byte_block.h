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

/// `text` must have 16 bytes or more.
inline ByteBlock load_block(std::string_view text) {
  ByteBlock block;
  std::memcpy(&block, text.data(), sizeof block);  // NOLINT(*-stringview-data-usage)
  return block;
}

/// Up to 16 bytes of `text`, and then spaces.
inline ByteBlock padded_block(std::string_view text) {
  std::array<char, kBlockSize> bytes{};
  bytes.fill(' ');
  text.copy(bytes.data(), bytes.size());
  return std::bit_cast<ByteBlock>(bytes);
}

inline bool any_of(ByteMask mask) {
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  return (low | high) != 0;
}

/// Whether `matches` holds for any byte of `text`. It must not hold for a space.
template <class Matches>
bool any_byte(std::string_view text, const Matches& matches) {
  if (text.size() < kBlockSize) return any_of(matches(padded_block(text)));
  // The last block overlaps the one before.
  ByteMask found = matches(load_block(text.substr(text.size() - kBlockSize)));
  for (; text.size() > kBlockSize; text.remove_prefix(kBlockSize))
    found |= matches(load_block(text));
  return any_of(found);
}

}  // namespace weir
