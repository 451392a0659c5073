#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/message.h"

/// A message as it is stored. `docs/architecture.md` gives the layout.
namespace weir::local {

void append_record(std::string& out, const Message& message, WallTime sent_at);

/// Fills in the message and `sent_at`. Empty if the record was altered.
std::optional<Delivery> read_record(std::string_view record);

}  // namespace weir::local
