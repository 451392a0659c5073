#pragma once

#include <optional>
#include <string_view>

#include "core/clock.h"
#include "net/http.h"

namespace weir::aws {

/// What an error code means for us, if it is one that we know.
std::optional<ErrorKind> kind_of(std::string_view code);

/// Reads a failed reply, in JSON or XML. The code decides, since SQS throttles with 403.
Error error_of(const HttpMessage& reply);

/// Whether the identity is known but lacks a permission.
bool lacks_permission(const Error& error);

/// The server's clock, from a reply that no cache has held.
std::optional<WallTime> server_time(const HttpMessage& reply);

}  // namespace weir::aws
