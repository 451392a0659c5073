#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "delivery/drain.h"
#include "work/isolation.h"
#include "work/work_queue.h"

namespace weir {

struct EngineOptions {
  std::vector<WorkQueueOptions> queues;
  std::size_t concurrency = 1;
  RetryPolicy retries;
  /// Earlier queues always go first, whatever the weights.
  bool strict = false;
  /// Stop once the queues are empty.
  bool drain = false;
  /// How long running jobs get after `stop`.
  Duration grace{};
};

/// Works queues with a Runner. `weir work` and the library are both this.
class WorkEngine {
 public:
  /// Starts at once. Throws Failure if a queue cannot be worked.
  WorkEngine(EventLoop& loop, Backends& backends, Metrics* metrics, EngineOptions options,
             const RunnerFactory& make_runner);

  /// Fetches no more, gives back what has not started, and lets running jobs finish.
  void stop();
  /// Cuts the grace period short.
  void interrupt();

  /// It has stopped, and every message is settled.
  [[nodiscard]] bool finished() const;
  /// It should have finished by now, but a job or a queue does not respond.
  [[nodiscard]] bool overdue() const { return overdue_; }
  [[nodiscard]] std::size_t running() const { return running_; }

  [[nodiscard]] const WorkTally& tally() const { return tally_; }
  /// Why it stopped by itself.
  [[nodiscard]] const std::optional<Error>& error() const { return error_; }
  /// What the queues still held after a drain.
  [[nodiscard]] const std::optional<Depth>& leftover() const { return leftover_; }

  /// Why it cannot get work, if that is so.
  [[nodiscard]] std::optional<std::string> problem() const;
  void refresh_metrics();

 private:
  void advance();
  void dispatch(TimePoint now);
  void advance_isolation(TimePoint now);
  void restock(TimePoint now);
  [[nodiscard]] std::size_t capacity(TimePoint now) const;
  void take_results(std::vector<RunPtr> runs);
  void isolate(RunPtr& run);
  void handle_failure(const Error& error, bool fatal);
  void tidy();

  EventLoop& loop_;
  EngineOptions options_;
  WorkTally tally_;
  Deferred advance_;
  WorkQueue::Host host_;
  std::vector<std::unique_ptr<WorkQueue>> queues_;
  QueueChooser chooser_;
  std::optional<Drain> drain_;

  /// Given to the runner and not yet back.
  std::size_t running_ = 0;
  Isolation isolation_;
  log::Throttle isolation_notes_;
  TimePoint wary_until_ = TimePoint::min();

  bool stopping_ = false;
  bool interrupted_ = false;
  bool overdue_ = false;
  std::optional<Error> error_;
  std::optional<Depth> leftover_;
  std::unique_ptr<Timer> next_turn_;
  std::unique_ptr<Timer> tidy_;
  std::unique_ptr<Timer> deadline_;
  // Last, so that its jobs have ended before anything that they use is destroyed.
  std::unique_ptr<Runner> runner_;
};

}  // namespace weir
