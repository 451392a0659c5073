#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "delivery/lease_keeper.h"
#include "delivery/parker.h"
#include "delivery/poller.h"
#include "delivery/sender.h"

namespace weir {

struct ReceiverOptions {
  PollOptions polling;
  /// Where to park. By default the queue's redrive target, else `NAME-dead`.
  std::optional<Address> dead_letter;
};

/// Gets messages out of a Queue: fetches as many as are asked for, keeps them leased, and carries
/// out what the consumer decides about each. Messages that are not yet due never surface.
class Receiver {
 public:
  struct Events {
    /// In the queue's order. Each lease must end in one of the calls below.
    std::function<void(std::vector<LeasePtr>)> received;
    /// Something moved. The consumer should state its demand again.
    Task changed;
    /// With `fatal`, nothing more will be received.
    std::function<void(const Error&, bool fatal)> failed;
  };

  Receiver(EventLoop& loop, Backends& backends, std::shared_ptr<Queue> queue,
           ReceiverOptions options, Events events);

  void set_demand(const Demand& demand);

  /// The work is done.
  void ack(const LeasePtr& lease) { keeper().ack(lease); }

  /// It was never started, and someone else may have it now.
  void hand_back(const LeasePtr& lease);

  /// Hides the message for `wait`. With `attempts`, it comes back as a fresh copy that remembers
  /// that number, where the queue allows it.
  void retry(const LeasePtr& lease, Duration wait, std::optional<int> attempts = {});

  /// Moves the message to the dead-letter queue. If that fails it stays in its own.
  void park(const LeasePtr& lease, std::string error, int attempts, Callback<void> done);

  /// Has the message come back marked to run alone. If that fails, the caller keeps the lease.
  void mark_alone(const LeasePtr& lease, int attempts, Callback<void> done);

  /// Fetches no more. What still arrives is handed back.
  void stop();

  /// After `stop`: every lease has ended and no receive is outstanding.
  [[nodiscard]] bool finished() const;

  /// Why it cannot make progress, if that is so.
  [[nodiscard]] std::optional<std::string> problem() const;

  [[nodiscard]] bool open() const { return keeper_ != nullptr; }
  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] const Poller& poller() const { return poller_; }
  /// Only once it is `open`.
  [[nodiscard]] LeaseKeeper& keeper() const { return *keeper_; }
  [[nodiscard]] Address dead_letter() const;

  [[nodiscard]] std::size_t received() const { return received_; }
  [[nodiscard]] bool requeueing() const { return !resender_.idle(); }
  /// Messages that could not be parked.
  [[nodiscard]] std::size_t left_behind() const { return left_behind_; }
  /// When the last of our own retries is visible again.
  [[nodiscard]] TimePoint retries_due_at() const { return retries_due_at_; }

 private:
  void take(std::vector<Delivery> deliveries, Duration granted);
  /// Replaces the message with a copy that carries `history` and was never received.
  void requeue(const LeasePtr& lease, History history, Duration delay, Callback<void> done);
  void hide(const LeasePtr& lease, Duration wait);
  void expect_back_after(Duration wait);

  EventLoop& loop_;
  Backends& backends_;
  std::shared_ptr<Queue> queue_;
  ReceiverOptions options_;
  Events events_;
  bool stopped_ = false;
  std::size_t received_ = 0;
  std::size_t left_behind_ = 0;
  TimePoint retries_due_at_ = TimePoint::min();
  std::unique_ptr<LeaseKeeper> keeper_;
  std::unique_ptr<Parker> parker_;
  Sender resender_;
  Poller poller_;
  log::Throttle complaints_;
  Lifetime lifetime_;
};

}  // namespace weir
