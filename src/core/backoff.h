#pragma once

#include <algorithm>

#include "core/clock.h"

namespace weir {

/// Waits that double from `first` to `longest`.
struct Backoff {
  Duration first;
  Duration longest;

  /// The wait after `failures` failures in a row. `jitter`, in [0, 1), adds up to a quarter:
  /// never less than was asked for.
  [[nodiscard]] Duration after(int failures, double jitter) const {
    Duration wait = first;
    for (int i = 1; i < std::min(failures, 64) && wait < longest; ++i) wait *= 2;
    wait = std::min(wait, std::max(first, longest));
    return wait + std::chrono::duration_cast<Duration>(wait * (jitter / 4));
  }
};

/// Between tries of a failed request.
constexpr Backoff kRequestBackoff{.first = 50ms, .longest = 4s};

}  // namespace weir
