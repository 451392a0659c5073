#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/clock.h"
#include "weir/job_data.h"

/// A job on the wire: Soda's JSON. Sidekiq's `class` and `jid` are read too.
namespace weir {

/// Deeper JSON is refused, both ways, so that no job can overflow a stack.
constexpr int kMaxJobDepth = 100;

std::string new_job_id();

/// `arguments` is a JSON array, and is written as it is.
Result<std::string> write_job(const JobData& job, std::string_view arguments);
Result<std::string> write_job(const JobData& job);

Result<JobData> read_job(std::string_view body);

/// Whether `text` is one JSON value that a job can carry as an argument.
bool is_job_argument(std::string_view text);

}  // namespace weir
