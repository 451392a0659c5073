#pragma once

#include <optional>
#include <stop_token>

#include "settings/options.h"
#include "work/runner.h"
#include "work/work_queue.h"

namespace weir {

/// Works the queues that `options` name until `stop`, or until drained. Without a token it is the
/// program's main job: it obeys SIGTERM and SIGINT, and ends the process if a job outlives the
/// grace period. Throws Failure.
WorkTally run_worker(const Options& options, const RunnerFactory& make_runner,
                     const std::optional<std::stop_token>& stop = {});

int exit_status_of(const WorkTally& tally, const WorkOptions& options);

}  // namespace weir
