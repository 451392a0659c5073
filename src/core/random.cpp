#include "core/random.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "core/error.h"

namespace weir {
namespace {

// One system call serves many ids.
thread_local std::array<char, 256> pool;
thread_local std::size_t unused = 0;

}  // namespace

std::string random_bytes(std::size_t count) {
  // A forked child must not repeat its parent's ids.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { unused = 0; });
  std::string bytes(count, '\0');
  for (char& byte : bytes) {
    if (unused == 0) {
      if (getentropy(pool.data(), pool.size()) != 0) fail(system_error("getentropy", errno));
      unused = pool.size();
    }
    byte = pool[--unused];
  }
  return bytes;
}

double random_fraction() {
  std::uint32_t bits = 0;
  std::memcpy(&bits, random_bytes(sizeof bits).data(), sizeof bits);
  return bits / 0x1p32;
}

}  // namespace weir
