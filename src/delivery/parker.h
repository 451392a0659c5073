#pragma once

#include <memory>
#include <optional>

#include "core/queue.h"
#include "delivery/sender.h"
#include "formats/park_reason.h"

namespace weir {

/// Puts messages in a dead-letter queue, each with its body unchanged and its reason attached.
class Parker {
 public:
  /// With `create`, the queue is made on first need.
  Parker(EventLoop& loop, Backends& backends, Address target, bool create);

  [[nodiscard]] const Address& target() const { return target_; }

  /// Success means that the dead-letter queue holds the message.
  void park(Message message, ParkReason reason, Callback<void> done);

 private:
  void open(Callback<void> done);
  void create_then_open(const Callback<void>& done);
  void fit(Message& message, const ParkReason& reason) const;

  EventLoop& loop_;
  Backends& backends_;
  Address target_;
  bool create_;
  std::optional<Sender> sender_;
  std::vector<Callback<void>> opening_;
  Lifetime lifetime_;
};

}  // namespace weir
