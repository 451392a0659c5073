#include "delivery/retry.h"

#include "core/backoff.h"
#include "core/random.h"

namespace weir {

std::optional<Duration> Failures::add(const Error& error, const std::optional<Patience>& patience,
                                      TimePoint began, TimePoint now) {
  if (count_++ == 0) since_ = began;
  Duration left = kLongestDuration;
  if (patience) {
    left = (error.kind == ErrorKind::denied ? patience->denial : patience->outage) - (now - since_);
    if (!error.retryable() || left <= 0s) return std::nullopt;
  }
  // Throttling starts at a longer wait: the server has asked for less.
  const int steps = count_ + (error.kind == ErrorKind::throttled ? 2 : 0);
  return std::min(left, kRequestBackoff.after(steps, random_fraction()));
}

}  // namespace weir
