#pragma once

#include <memory>
#include <string>

#include "core/event_loop.h"
#include "core/queue.h"

namespace weir::local {

/// The embedded queue. It is created when first opened.
std::shared_ptr<Queue> make_queue(EventLoop& loop, std::string data_dir, Address address);

}  // namespace weir::local
