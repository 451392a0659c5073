#pragma once

#include <map>
#include <memory>
#include <optional>

#include "delivery/ordered_backlog.h"
#include "delivery/receiver.h"
#include "work/pacing.h"
#include "work/runner.h"
#include "work/work_metrics.h"

namespace weir {

struct WorkQueueOptions {
  Address address;
  ReceiverOptions receiving;
  int weight = 1;
  /// Starts per second. Zero is no limit.
  double rate = 0;
};

struct WorkTally {
  std::size_t done = 0;
  std::size_t retried = 0;
  std::size_t parked = 0;
  /// Messages that could not be parked, deleted or given back.
  std::size_t troubles = 0;
};

/// One queue of a worker: the messages that wait to start, and what becomes of each afterwards.
class WorkQueue {
 public:
  /// What it needs of its worker.
  struct Host {
    EventLoop& loop;
    Backends& backends;
    /// Null if nobody is looking.
    Metrics* metrics;
    WorkTally& tally;
    std::function<RetryPolicy(const Delivery&)> policy_for;
    /// Asks for a turn with nothing else running. If one is taken, `run` is left with us.
    std::function<void(RunPtr& run)> isolate;
    /// Suspects are about, so turns alone will follow.
    Task suspicion;
    Task changed;
    std::function<void(const Error&, bool fatal)> failed;
  };

  /// Throws Failure if the address cannot be worked.
  WorkQueue(const Host& host, const WorkQueueOptions& options);

  [[nodiscard]] bool has_ready() const { return backlog_.ready() > 0; }
  [[nodiscard]] TimePoint next_start() const { return rate_.next_start(); }

  /// The next run to start. Null if the next message turned out to need something else.
  RunPtr take(TimePoint now);
  /// Counts a run as started that `take` did not give.
  void started(TimePoint now);
  void finish(RunPtr run, TimePoint now);

  /// Gives a run back to the queue unstarted, and those behind it in its group.
  void hand_back(RunPtr run);

  /// Fetches enough for `free_slots` and for what can start soon, and at least `reserve`.
  void restock(std::size_t free_slots, std::size_t reserve, bool brief, TimePoint now);
  /// Fetches some more than it holds, though none can start, in case a marked one is among them.
  void search();
  void pause_fetching() { receiver_.set_demand({}); }
  /// Lets other workers have what has waited here too long.
  void shed_surplus(TimePoint now);
  void stop();

  /// Whether it holds any message or is still settling one.
  [[nodiscard]] bool busy() const { return receiver_.open() && receiver_.keeper().held() > 0; }
  /// Whether a crash now could leave no message with a receive too many.
  [[nodiscard]] bool settled() const;
  [[nodiscard]] std::size_t recent(TimePoint now) { return throughput_.recent(now); }
  [[nodiscard]] Receiver& receiver() { return receiver_; }
  void refresh_metrics();

 private:
  void accept(std::vector<LeasePtr> leases);
  [[nodiscard]] RetryPolicy policy_for(const Run& run) const;
  void admit(RunPtr& run);
  void investigate(RunPtr run, int max_attempts);
  void isolate(RunPtr run);
  void fail(RunPtr run);
  void retry_elsewhere(RunPtr run, Duration wait, std::optional<int> attempts);
  void park(RunPtr run, const std::string& error, int attempts);
  void leave_group(const std::string& group);
  void wake_resting();
  void count(const Run& run, Ending ending);

  const Host& host_;
  std::string address_;
  Receiver receiver_;
  OrderedBacklog<RunPtr> backlog_;
  /// Failed runs that wait here for their retry, by when it is due.
  std::multimap<TimePoint, RunPtr> resting_;
  std::unique_ptr<Timer> wake_;
  RateLimit rate_;
  Throughput throughput_;
  std::size_t running_ = 0;
  /// Parks and marks under way.
  std::size_t moving_ = 0;
  std::size_t target_ = 0;
  bool stopped_ = false;
  std::unique_ptr<WorkMetrics> metrics_;
};

}  // namespace weir
