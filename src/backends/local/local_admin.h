#pragma once

#include <memory>
#include <string>

#include "core/event_loop.h"
#include "core/queue.h"

namespace weir::local {

std::unique_ptr<QueueAdmin> make_admin(EventLoop& loop, std::string data_dir);

}  // namespace weir::local
