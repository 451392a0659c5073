// The checksums that SQS returns and that clients verify.
#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>

namespace counter {

/// In lower-case hex.
std::string md5_of(std::string_view data);

/// The MD5 of a `MessageAttributes` object, over the byte encoding that SQS defines for it.
std::string md5_of_attributes(simdjson::dom::object attributes);

}  // namespace counter
