#pragma once

#include <optional>

#include "backends/aws/credentials.h"
#include "net/http_client.h"

/// Credentials from the platform that weir runs on. These calls block on `loop`, give nothing if
/// the service is absent, and throw Failure if it is there but fails.
namespace weir::aws {

/// An ECS task role or an EKS pod identity.
std::optional<Credentials> container_credentials(EventLoop& loop, HttpClient& http);

/// An EC2 instance profile.
std::optional<Credentials> instance_credentials(EventLoop& loop, HttpClient& http);

}  // namespace weir::aws
