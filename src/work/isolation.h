#pragma once

#include <optional>
#include <vector>

#include "work/runner.h"

namespace weir {

/// Decides when a suspect has the worker to itself. No I/O.
///
/// A crash while a marked message is held gets that message parked. So it is held only when
/// nothing else runs: otherwise it goes back, the worker clears, and then looks for it again.
class Isolation {
 public:
  /// Takes `run` if it may wait here for its turn. `running` is how many jobs are under way.
  void offer(RunPtr& run, std::size_t running);

  /// Nothing else may start.
  [[nodiscard]] bool active() const { return clearing_ || running_ || has_waiting(); }
  [[nodiscard]] bool has_waiting() const { return marked_ || !unmarked_.empty(); }

  /// Call while no job is running. Gives the time until which to fetch in search of a marked
  /// message, if any.
  std::optional<TimePoint> search_until(TimePoint now);

  /// The next to run, or null. `dice` is in [0, 1).
  RunPtr start_next(double dice);
  void finished() { running_ = false; }

 private:
  RunPtr marked_;
  /// Suspects that could not be marked. A crash costs each only one of its rounds.
  std::vector<RunPtr> unmarked_;
  bool running_ = false;
  bool clearing_ = false;
  std::optional<TimePoint> search_until_;
  int fruitless_searches_ = 0;
};

}  // namespace weir
