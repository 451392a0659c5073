#pragma once

#include <memory>

#include "core/queue.h"

namespace weir::aws {

class Session;

/// Throws Failure if no region or endpoint is known for `address`.
std::shared_ptr<Queue> make_sqs_queue(Session& session, Address address);
std::unique_ptr<QueueAdmin> make_sqs_admin(Session& session);

}  // namespace weir::aws
