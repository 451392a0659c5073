#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/clock.h"

namespace weir::aws {

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;
  std::optional<WallTime> expires;
  /// Where they came from: the only part that may be logged.
  std::string source;
};

/// Reads the JSON of `credential_process` and of the metadata services. Errors never quote it.
Result<Credentials> parse_credentials(std::string_view json);

}  // namespace weir::aws
