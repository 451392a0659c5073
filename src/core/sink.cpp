#include "core/sink.h"

#include <fmt/core.h>

#include "core/text.h"

namespace weir {

Error message_too_large(const Address& address, std::size_t size, std::size_t limit) {
  return {.kind = ErrorKind::rejected,
          .what = fmt::format("the message is {} bytes and {} takes at most {}", with_commas(size),
                              address.text(), with_commas(limit)),
          .hint = "store the payload elsewhere and send a reference to it"};
}

Error no_delays(const Address& address) {
  if (address.scheme == Scheme::stream)
    return usage_error("standard output cannot delay a message");
  return usage_error(
      fmt::format("{} cannot delay one message: SQS FIFO queues have only a queue-wide delay",
                  address.text()),
      "use a standard queue for delayed messages");
}

}  // namespace weir
