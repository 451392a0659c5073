#pragma once

#include <memory>

#include "core/event_loop.h"
#include "core/sink.h"

namespace weir {

/// The destination `-`: writes each body as a line. With `durable`, a regular file is flushed to
/// disk before its lines count as sent.
std::shared_ptr<Sink> make_stream_sink(EventLoop& loop, int descriptor, bool durable);

}  // namespace weir
