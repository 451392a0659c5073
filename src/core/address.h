#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"

namespace weir {

enum class Scheme : std::uint8_t { local, sqs, stream };

/// Where a queue or destination is.
struct Address {
  Scheme scheme = Scheme::local;
  std::string name;
  /// Set when an SQS queue was given by its URL.
  std::string url;

  /// Reads `local:NAME`, `sqs:NAME`, a queue URL or `-`. Bare names are refused.
  static Result<Address> parse(std::string_view text);

  /// The form that `parse` reads.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool fifo() const { return name.ends_with(".fifo"); }

  /// Another queue in the same place.
  [[nodiscard]] Address sibling(std::string_view sibling_name) const;

  /// `NAME-dead`, or `NAME-dead.fifo`.
  [[nodiscard]] Address dead_letter() const;

  bool operator==(const Address&) const = default;
};

}  // namespace weir
