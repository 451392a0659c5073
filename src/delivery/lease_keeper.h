#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "core/queue.h"
#include "delivery/retry.h"
#include "delivery/window.h"
#include "formats/history.h"

namespace weir {

/// A message that we hold. It is renewed until it is acked, released or forgotten.
class Lease {
 public:
  Delivery delivery;
  History history;

  /// Which attempt starting it now would be.
  [[nodiscard]] int attempt() const { return history.attempts + delivery.receive_count; }

  /// False once someone else may have the message.
  [[nodiscard]] bool ours(TimePoint now) const { return now < expires_at_; }

 private:
  friend class LeaseKeeper;

  std::size_t index_ = 0;
  std::size_t bytes_ = 0;
  TimePoint received_at_;
  TimePoint expires_at_;
  TimePoint renew_at_;
  bool renewing_ = false;
  bool settling_ = false;
  bool releasing_ = false;
  // For a release.
  bool release_waits_ = false;
  bool unstarted_ = false;
  TimePoint hide_until_;
};

using LeasePtr = std::shared_ptr<Lease>;

/// Renews the leases of one queue, and sends their acks and releases in batches.
class LeaseKeeper {
 public:
  struct Events {
    /// Some leases have ended.
    Task settled;
    /// An ack or a release was given up on, so its message will come back.
    std::function<void(const Error&)> failed;
  };

  /// `queue` must be open. Each renewal is for `length`. Without `patience`, an ack is repeated
  /// until it succeeds.
  LeaseKeeper(EventLoop& loop, Queue& queue, Duration length, std::optional<Patience> patience,
              Events events);

  LeasePtr hold(Delivery delivery, Duration granted);

  // Each lease gets exactly one of these three.
  void ack(const LeasePtr& lease);
  void release(const LeasePtr& lease, Duration hide_for, bool unstarted);
  void forget(const LeasePtr& lease);

  /// Frees the message, unless giving it back would need a copy. From now on the lease counts as
  /// `bytes`, for what the consumer has made of it.
  void shrink(Lease& lease, std::size_t bytes);

  /// How much longer the queue will let this receive keep the message hidden.
  [[nodiscard]] Duration time_left(const Lease& lease) const;

  /// Why finished messages cannot be deleted, while that lasts.
  [[nodiscard]] const std::optional<std::string>& problem() const { return problem_; }

  /// Leases not yet ended, counting those whose ack or release is on its way.
  [[nodiscard]] std::size_t held() const { return held_.size(); }
  [[nodiscard]] std::size_t settling() const { return settling_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  enum class Action : std::uint8_t { ack, release, renew };
  struct Lane {
    Action action;
    Window window;
    std::deque<LeasePtr> waiting;
    std::size_t requests = 0;
  };
  using Batch = std::vector<LeasePtr>;

  Lane& lane(Action action) { return lanes_.at(static_cast<std::size_t>(action)); }
  void begin_settling(Lease& lease);
  void renew_due();
  void flush();
  void transmit(Lane& lane, Batch batch, Failures failures);
  void take_results(Lane& lane, const Batch& batch, const BatchResult& results, TimePoint sent_at,
                    Failures failures);
  void try_again(Lane& lane, const Batch& batch, const Error& error, TimePoint sent_at,
                 Failures failures);
  void take_renewal(const LeasePtr& lease, const Error* error, TimePoint sent_at);
  void remove(Lease& lease);

  EventLoop& loop_;
  Queue& queue_;
  Duration length_;
  std::optional<Patience> patience_;
  std::optional<std::string> problem_;
  Events events_;
  std::vector<LeasePtr> held_;
  std::array<Lane, 3> lanes_;
  std::size_t settling_ = 0;
  std::size_t bytes_ = 0;

  bool acks_due_ = false;
  std::unique_ptr<Timer> renewal_;
  std::unique_ptr<Timer> linger_;
  Deferred flush_;
  log::Throttle complaints_;
  Lifetime lifetime_;
};

}  // namespace weir
