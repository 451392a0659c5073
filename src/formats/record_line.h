#pragma once

#include <string>

#include "core/message.h"

namespace weir {

/// All that is known of a delivery, as one line of JSON. Bytes that are not UTF-8 go in a field
/// whose name ends in `_base64`.
std::string to_record_line(const Delivery& delivery);

}  // namespace weir
