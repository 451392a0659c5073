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

}  // namespace weir
