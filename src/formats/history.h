#pragma once

#include <optional>
#include <string>

#include "core/message.h"

namespace weir {

/// What a message must remember when weir sends it to its queue again, which resets the queue's
/// own record of it. It travels as JSON in the attribute `weir-state`.
struct History {
  /// Those of the first copy.
  std::string id;
  std::optional<WallTime> sent_at;
  /// Attempts made on earlier copies.
  int attempts = 0;
  /// Not to be run before this.
  std::optional<WallTime> due;
  /// This copy runs with nothing beside it, so a second receive proves that it killed a worker.
  bool alone = false;

  /// Removes the attribute from `message`. One that cannot be read is left there.
  static History take_from(Message& message);
  void attach_to(Message& message) const;
};

}  // namespace weir
