#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/message.h"

namespace weir {

/// Why a message was parked. It travels as JSON in the attribute `weir-reason`.
struct ParkReason {
  std::string error;
  /// The queue that it came from, or was meant for.
  std::string origin;
  /// Its id in that queue.
  std::string id;
  int attempts = 0;
  std::optional<WallTime> sent_at;
  WallTime parked_at;

  /// The attribute in ever shorter forms, for a message that leaves little room.
  [[nodiscard]] std::vector<Attribute> attributes() const;
};

}  // namespace weir
