#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "delivery/lease_keeper.h"
#include "work/attempts.h"

namespace weir {

class WorkQueue;

enum class Verdict : std::uint8_t {
  done,
  failed,
  /// No further attempt can succeed.
  park,
  /// Told to stop before it had finished.
  interrupted,
  /// Taken back before it began.
  withdrawn,
  /// The runner cannot run any job, so the worker must stop.
  broken,
};

struct RunResult {
  Verdict verdict = Verdict::done;
  std::string error;
  /// Replaces the backoff.
  std::optional<Duration> retry_after;
  /// For metrics and logs. Only a registered name, so that senders cannot invent labels.
  std::string_view job_name;
  TimePoint started_at;
  Duration took{};
};

/// A message on its way through a worker.
struct Run {
  LeasePtr lease;
  WorkQueue* queue = nullptr;
  std::string_view queue_address;
  int attempt = 1;
  TimePoint waiting_since;
  /// Its FIFO group, if the queue keeps order.
  std::string group;
  /// It was received behind another of its group, so it has not been running.
  bool follower = false;
  /// It has been decided how it starts.
  bool admitted = false;
  bool alone = false;
  RunResult result;
};

using RunPtr = std::unique_ptr<Run>;

/// Runs jobs, off the event loop. Leases, retries and order are the Worker's business.
class Runner {
 public:
  /// Called on the loop with each run's result filled in, never from inside a call below.
  using Finished = std::function<void(std::vector<RunPtr>)>;

  virtual ~Runner() = default;

  virtual void start(std::vector<RunPtr> runs) = 0;

  /// Whether it may be given more runs than it has slots, to save trips to the loop.
  [[nodiscard]] virtual bool queues_runs() const { return false; }
  /// Gives back those that have not begun.
  virtual void withdraw() {}

  /// The grace period is over: stops what is running.
  virtual void interrupt() = 0;

  /// `policy` as this job's type or message overrides it.
  [[nodiscard]] virtual RetryPolicy policy_for(const Delivery& /*delivery*/,
                                               RetryPolicy policy) const {
    return policy;
  }
};

using RunnerFactory = std::function<std::unique_ptr<Runner>(EventLoop&, Runner::Finished)>;

}  // namespace weir
