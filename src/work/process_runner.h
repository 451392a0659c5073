#pragma once

#include <string>
#include <vector>

#include "work/runner.h"

namespace weir {

/// Runs `command` once per message, without a shell. A `timeout` of zero is none. Throws Failure
/// if there is no such program.
RunnerFactory run_in_processes(std::vector<std::string> command, Duration timeout);

}  // namespace weir
