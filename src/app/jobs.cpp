#include "app/jobs.h"

#include "core/digest.h"

namespace weir {

Result<Address> route_job(JobData& job, const Options& options) {
  std::string& name = job.options.queue;
  if (name.empty() && options.queues.empty()) {
    return usage_error("the job " + job.name + " names no queue and there is no default",
                       "list one in weir::Config::queues or in weir.toml");
  }
  const auto queue = name.empty() ? options.queues.front() : options.queue(name);
  if (!queue) return queue.error();
  name = queue->name;
  return queue->address();
}

Result<Message> job_message(const JobData& job, std::string body, const Address& address) {
  Message message{.body = std::move(body), .group = job.options.group, .delay = job.delay};
  if (job.options.unique_key.empty()) return message;
  if (!address.fifo()) {
    return usage_error(address.text() + " cannot merge jobs by a uniqueness key",
                       "use a FIFO queue, whose name ends in .fifo");
  }
  // Any text may be a key, and two kinds of job may use the same one.
  message.dedup_id = sha256_hex(job.name + '\0' + job.options.unique_key);
  return message;
}

}  // namespace weir
