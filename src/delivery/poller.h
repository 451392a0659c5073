#pragma once

#include <optional>
#include <vector>

#include "core/queue.h"
#include "delivery/retry.h"
#include "delivery/window.h"

namespace weir {

struct PollOptions {
  /// How long a receive waits when the queue is idle.
  Duration wait = 20s;
  /// The pause after an empty receive.
  Duration sleep{};
  /// How long a message stays hidden at a time. By default, the queue's own setting.
  std::optional<Duration> lease;
  /// Without this, polling never gives up once the queue has been found.
  std::optional<Patience> patience;
};

/// How many messages the consumer has room for.
struct Demand {
  std::size_t target = 0;
  std::size_t waiting = 0;
  /// No long polls: the consumer may soon need every receive to have ended.
  bool brief = false;
};

/// How many messages the next receive should ask for. It waits for room for a good batch, unless
/// the consumer has run dry.
std::size_t receive_size(const Demand& demand, std::size_t asked, std::size_t batch);

/// Opens a queue and keeps receives in flight: one long poll when it is idle, and as many short
/// ones as pay off when it is busy.
class Poller {
 public:
  struct Events {
    Task opened;
    /// Also called for an empty receive.
    std::function<void(std::vector<Delivery>, Duration lease)> received;
    /// Polling has ended for good.
    std::function<void(const Error&)> failed;
    /// After `stop`, `quiet` may have changed.
    Task changed;
  };

  Poller(EventLoop& loop, Queue& queue, PollOptions options, Events events);

  /// `free_bytes` is how much more the consumer can hold.
  void set_demand(const Demand& demand, std::size_t free_bytes);

  /// No receive starts after this, but those in flight may still deliver.
  void stop();
  /// After `stop`: no receive is worth waiting for.
  [[nodiscard]] bool quiet() const;

  [[nodiscard]] bool receiving() const { return receives_ > 0; }
  [[nodiscard]] Duration lease() const;
  /// A receive may have leased messages that never reached us.
  [[nodiscard]] bool lost_a_reply() const { return lost_a_reply_; }
  /// When a receive last came back empty.
  [[nodiscard]] TimePoint empty_at() const { return empty_at_; }
  /// Until when it is fair to assume that more messages are on their way.
  [[nodiscard]] TimePoint expected_until() const;
  /// Why polling is stuck, if it is.
  [[nodiscard]] std::optional<std::string> problem() const;

 private:
  void open();
  void poll();
  void start_receive(std::size_t size);
  void take(const ReceiveRequest& request, Result<std::vector<Delivery>> result, TimePoint sent_at);
  void back_off(const Error& error, TimePoint sent_at);

  EventLoop& loop_;
  Queue& queue_;
  PollOptions options_;
  Events events_;

  bool open_ = false;
  bool stopped_ = false;
  Demand demand_;
  std::size_t free_bytes_ = 0;
  /// Recent messages' size. The first receive is made on no assumption.
  std::size_t message_bytes_ = 1;
  Window window_{1, 1};
  std::size_t receives_ = 0;
  std::size_t asked_ = 0;
  bool long_poll_ = false;
  bool busy_ = false;
  bool lost_a_reply_ = false;
  bool more_likely_ = true;
  TimePoint last_event_at_;
  TimePoint empty_at_ = TimePoint::min();

  Failures failures_;
  std::string last_error_;
  std::unique_ptr<Timer> pause_;
  log::Throttle complaints_;
  Lifetime lifetime_;
};

}  // namespace weir
