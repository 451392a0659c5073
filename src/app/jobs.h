#pragma once

#include "core/message.h"
#include "settings/options.h"
#include "weir/job_data.h"

namespace weir {

/// The queue that `job` names, or the default one. Writes its short name into the job.
Result<Address> route_job(JobData& job, const Options& options);

/// The message that carries `job`, whose JSON is `body`.
Result<Message> job_message(const JobData& job, std::string body, const Address& address);

}  // namespace weir
