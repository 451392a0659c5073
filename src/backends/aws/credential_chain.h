#pragma once

#include "backends/aws/credentials.h"
#include "backends/aws/endpoints.h"

namespace weir::aws {

/// Looks for credentials where botocore does, and in its order, reading every file afresh.
/// Blocks, and throws Failure.
Credentials find_credentials(const Options& options);

}  // namespace weir::aws
