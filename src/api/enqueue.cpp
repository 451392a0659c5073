#include <fmt/core.h>

#include <algorithm>

#include "api/setup.h"
#include "app/jobs.h"
#include "core/text.h"
#include "formats/job.h"

namespace weir::detail {
namespace {

constexpr std::size_t kBulkStep = 500;
constexpr std::size_t kBulkStepBytes = kMiB;

/// Turns the arguments of one call into jobs, and passes them on in steps.
class JobBuilder {
 public:
  JobBuilder(const JobType& type, const JobOptions& overrides, std::chrono::milliseconds delay)
      : type_(type), blank_{.name = type.name, .options = overrides, .delay = delay} {
    // The type's other options are not sent: the worker's version of the type decides those.
    JobOptions& options = blank_.options;
    if (options.queue.empty()) options.queue = type.options.queue;
    if (options.group.empty()) options.group = type.options.group;
    if (options.unique_key.empty()) options.unique_key = type.options.unique_key;
    if (options.queue.empty() && !setup_->options.queues.empty())
      options.queue = setup_->options.queues.front().name;
  }

  void add(Json args) {
    JobData job = blank_;
    job.id = new_job_id();
    job.args = std::move(args);
    bool accepted = false;
    run_chain<ClientMiddleware>(
        setup_->config.client_middleware,
        [&] {
          if (!std::exchange(accepted, true)) for_users([&] { accept(job); });
        },
        job);
    if (!accepted) submission_->add({}, /*in_flight=*/false);
    if (items_.size() >= kBulkStep || bytes_ >= kBulkStepBytes) flush(/*hurry=*/false);
  }

  void flush(bool hurry) {
    bytes_ = 0;
    if (!items_.empty())
      for_users([&] { setup_->producer().send(std::exchange(items_, {}), hurry); });
  }

  [[nodiscard]] const std::shared_ptr<Submission>& submission() const { return submission_; }

 private:
  void accept(JobData& job) {
    if (job.delay > kLongestDuration)
      fail(usage_error("a job cannot be delayed by more than 100 years"));
    if (interceptor_) {
      JobData travelled = read_job(write_job(job).or_throw()).or_throw();
      travelled.options = job.options;
      travelled.delay = job.delay;
      (*interceptor_)(type_, std::move(travelled));
      submission_->add(job.id, /*in_flight=*/false);
      return;
    }
    if (!address_ || job.options.queue != routed_from_) {
      routed_from_ = job.options.queue;
      address_.reset();
      address_ = route_job(job, setup_->options).or_throw();
      routed_to_ = job.options.queue;
    }
    job.options.queue = routed_to_;
    Message message = job_message(job, write_job(job).or_throw(), *address_).or_throw();
    bytes_ += message.body.size();
    items_.push_back(
        {*address_, std::move(message), submission_, submission_->add(job.id, /*in_flight=*/true)});
  }

  const JobType& type_;
  std::shared_ptr<Setup> setup_ = for_users(Setup::current);
  std::shared_ptr<const Interceptor> interceptor_ = interceptor();
  std::shared_ptr<Submission> submission_ = std::make_shared<Submission>();
  JobData blank_;
  // The last job's route, which a bulk's next job almost always shares.
  std::string routed_from_;
  std::string routed_to_;
  std::optional<Address> address_;
  std::vector<Producer::Item> items_;
  std::size_t bytes_ = 0;
};

std::string text_of(const Error& error) {
  return error.in_doubt ? error.text() + " (the queue may have received it all the same)"
                        : error.text();
}

}  // namespace

std::shared_ptr<Submission> submit(const JobType& type, const JobOptions& overrides,
                                   std::chrono::milliseconds delay,
                                   const std::function<bool(Json&)>& next, bool hurry) {
  JobBuilder builder(type, overrides, delay);
  std::size_t count = 0;
  try {
    for (Json args; next(args); ++count) builder.add(std::move(args));
  } catch (const std::exception& error) {
    // Earlier jobs of a bulk are on their way, and the caller must learn which arrived.
    builder.flush(hurry);
    std::vector<std::string>& ids = builder.submission()->wait();
    if (count == 0) throw;
    throw BulkException(fmt::format("stopped at job {}: {}", count + 1, error.what()),
                        std::move(ids));
  }
  builder.flush(hurry);
  return builder.submission();
}

std::string id_of(Submission& submission) {
  submission.reported = true;
  const std::vector<std::string>& ids = submission.wait();
  if (const auto& error = submission.error()) throw Exception(text_of(*error));
  return ids.empty() ? "" : ids.front();
}

std::vector<std::string> ids_of(Submission& submission) {
  std::vector<std::string>& ids = submission.wait();
  const auto& error = submission.error();
  if (!error) return std::move(ids);
  const std::string what = fmt::format("{} of {} jobs are not enqueued: {}",
                                       std::ranges::count(ids, ""), ids.size(), text_of(*error));
  throw BulkException(what, std::move(ids));
}

void abandon(Submission& submission) noexcept {
  if (submission.reported) return;
  submission.wait();
  if (const auto& error = submission.error())
    log::error("a job is not enqueued: {}", text_of(*error));
}

}  // namespace weir::detail
