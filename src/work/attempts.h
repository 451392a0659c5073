#pragma once

#include <cstdint>
#include <optional>

#include "core/backoff.h"

/// When a message is tried, tried again and parked. `docs/delivery.md` tells the whole story.
namespace weir {

struct RetryPolicy {
  int max_attempts = 0;
  /// The wait after the first failure.
  Duration backoff{};

  [[nodiscard]] Duration wait_after(int attempt, double jitter) const {
    return Backoff{.first = backoff, .longest = 4h}.after(attempt, jitter);
  }
};

/// What a queue tells us about a message that we have just received.
struct Arrival {
  int attempt = 1;
  int receive_count = 1;
  bool marked_alone = false;
};

enum class Start : std::uint8_t {
  normally,
  /// It may have killed a worker, or merely have been beside the job that did. Mark it.
  suspect,
  alone,
  /// It was alone when its worker died.
  never,
};

/// A reported failure never leads here on a last attempt: that attempt runs on a fresh copy. So a
/// last attempt on a message that was received before means that nobody reported back.
inline Start how_to_start(const Arrival& arrival, int max_attempts) {
  if (arrival.marked_alone) return arrival.receive_count == 1 ? Start::alone : Start::never;
  return arrival.receive_count > 1 && arrival.attempt >= max_attempts ? Start::suspect
                                                                      : Start::normally;
}

/// A suspect that cannot be marked runs alone, in random order among the others, this many more
/// times. Each round clears an innocent one with a chance of at least a half.
constexpr int kUnmarkedRounds = 10;

}  // namespace weir
