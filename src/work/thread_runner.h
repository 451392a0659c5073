#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <stop_token>

#include "work/runner.h"

namespace weir {

/// How a job on a thread is asked to stop. A thread cannot be killed.
struct StopControl {
  std::stop_source source;
  /// The handler sets this if the job has a timeout.
  std::atomic<Duration> timeout{};
};

/// Runs jobs that are part of this program. Called from many threads at once.
class JobHandler {
 public:
  virtual ~JobHandler() = default;
  [[nodiscard]] virtual RunResult handle(const Run& run, StopControl& stop) const = 0;
  [[nodiscard]] virtual RetryPolicy policy_for(const Delivery& delivery,
                                               RetryPolicy policy) const = 0;
};

RunnerFactory run_in_threads(std::shared_ptr<const JobHandler> handler, std::size_t threads);

}  // namespace weir
