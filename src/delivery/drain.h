#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "delivery/receiver.h"

namespace weir {

/// Decides when queues have been emptied. On SQS neither an empty receive nor a count of zero
/// proves that alone, so it takes both, with nothing received in between.
class Drain {
 public:
  struct Options {
    /// Whether the consumer still has work in hand.
    std::function<bool()> busy;
    /// Wait one lease for messages in flight elsewhere, in case their consumer has died.
    bool wait_for_others = false;
  };

  /// `done` gets what the queues still hold.
  Drain(EventLoop& loop, std::vector<Receiver*> receivers, Options options,
        std::function<void(const Depth&)> done);

  /// Call whenever the consumer may have become idle.
  void check();

 private:
  [[nodiscard]] std::size_t received() const;
  [[nodiscard]] bool idle() const;
  void measure(std::size_t index, Depth total, bool counted);
  void decide(const Depth& total, bool counted);

  EventLoop& loop_;
  std::vector<Receiver*> receivers_;
  Options options_;
  std::function<void(const Depth&)> done_;
  std::optional<TimePoint> idle_since_;
  std::size_t received_when_idle_ = 0;
  bool measuring_ = false;
  std::unique_ptr<Timer> next_check_;
  Lifetime lifetime_;
};

}  // namespace weir
