#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/clock.h"

/// Which queue's job starts next, how soon, and how many to have at hand. No I/O.
namespace weir {

/// Spaces starts evenly, with no burst after a pause.
class RateLimit {
 public:
  /// Zero is no limit.
  explicit RateLimit(double per_second)
      : interval_(per_second > 0 ? std::chrono::duration_cast<Duration>(1.0s / per_second) : 0s) {}

  [[nodiscard]] TimePoint next_start() const { return next_; }

  // A timer that fires a little late may be made up for, or high rates could not be reached.
  void started(TimePoint now) {
    if (interval_ > 0s) next_ = std::max(next_, now - 2ms) + interval_;
  }

  /// How many can start within `span`, at least one.
  [[nodiscard]] std::size_t starts_within(Duration span) const {
    return interval_ > 0s ? static_cast<std::size_t>(span / interval_) + 1 : SIZE_MAX;
  }

 private:
  Duration interval_;
  TimePoint next_ = TimePoint::min();
};

/// About how many jobs finished in the last half second: that many more can start soon.
class Throughput {
 public:
  static constexpr Duration kSpan = 500ms;

  void finished(TimePoint now) {
    advance(now);
    ++current_;
  }

  std::size_t recent(TimePoint now) {
    advance(now);
    return previous_ + current_;
  }

 private:
  void advance(TimePoint now) {
    if (now < start_ + kSpan / 2) return;
    previous_ = now < start_ + kSpan ? current_ : 0;
    current_ = 0;
    start_ = now;
  }

  TimePoint start_;
  std::size_t previous_ = 0;
  std::size_t current_ = 0;
};

/// Shares starts among queues by weight, or gives them all to the first that has a job.
class QueueChooser {
 public:
  QueueChooser(std::vector<int> weights, bool strict)
      : weights_(std::move(weights)), credit_(weights_.size()), strict_(strict) {}

  /// The queue whose turn it is, among those for which `competes(index)` holds.
  template <class Competes>
  [[nodiscard]] std::optional<std::size_t> choose(const Competes& competes) const {
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      if (!competes(i)) continue;
      if (strict_) return i;
      if (!best || credit_[i] + weights_[i] > credit_[*best] + weights_[*best]) best = i;
    }
    return best;
  }

  /// `chosen` takes its turn. Only those that competed earn credit, so idleness saves none up.
  template <class Competes>
  void charge(std::size_t chosen, const Competes& competes) {
    for (std::size_t i = 0; i < weights_.size() && !strict_; ++i) {
      if (!competes(i)) continue;
      credit_[i] += weights_[i];
      credit_[chosen] -= weights_[i];
    }
  }

 private:
  std::vector<int> weights_;
  std::vector<std::int64_t> credit_;
  bool strict_;
};

}  // namespace weir
