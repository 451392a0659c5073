#include "core/error.h"

#include <system_error>

namespace weir {

std::string Error::text() const { return hint.empty() ? what : what + "; " + hint; }

Error Error::within(std::string_view context) const {
  Error error = *this;
  error.what = std::string(context) + ": " + what;
  return error;
}

Error usage_error(std::string what, std::string hint) {
  return {.kind = ErrorKind::usage, .what = std::move(what), .hint = std::move(hint)};
}

Error system_error(std::string_view doing, int code) {
  return Error{.what = std::generic_category().message(code)}.within(doing);
}

void fail(Error error) { throw Failure(std::move(error)); }

}  // namespace weir
