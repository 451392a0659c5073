#include "weir/worker.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/setup.h"
#include "app/work.h"
#include "formats/job.h"
#include "settings/command_line.h"
#include "work/thread_runner.h"

namespace weir {
namespace {

/// Finds each message's type, and turns what its `perform` does into a verdict.
class Registry final : public JobHandler {
 public:
  Registry(std::shared_ptr<const Setup> setup, const std::vector<detail::JobType>& types,
           Duration timeout)
      : setup_(std::move(setup)), timeout_(timeout) {
    for (const detail::JobType& type : types) types_.emplace(type.name, type);
  }

  [[nodiscard]] RunResult handle(const Run& run, StopControl& stop) const override {
    const Delivery& delivery = run.lease->delivery;
    auto parsed = read_job(delivery.message.body);
    JobData job = parsed ? std::move(*parsed) : JobData{};
    if (job.id.empty()) job.id = delivery.id;
    job.options.group = delivery.message.group;
    Context context(job, run.attempt, stop.source.get_token());
    const detail::JobType* type = find(job.name);

    RunResult result{.job_name = type == nullptr ? std::string_view() : type->name};
    try {
      if (!parsed) throw Park(parsed.error().what);
      // Not parked at once: in a rolling deploy, a newer worker may know it.
      if (type == nullptr)
        throw Exception(fmt::format("no job called '{}' is registered", job.name));
      const auto timeout = job.options.timeout ? job.options.timeout : type->options.timeout;
      stop.timeout.store(timeout ? *timeout : timeout_, std::memory_order_relaxed);
      setup_->perform(*type, job, context);
      if (!context.cut_short()) return result;
      result.verdict = Verdict::interrupted;
    } catch (const std::exception& error) {
      note_failure(result, error, context);
    } catch (...) {
      note_failure(result, Exception("it threw something that is not a std::exception"), context);
    }
    return result;
  }

  [[nodiscard]] RetryPolicy policy_for(const Delivery& delivery,
                                       RetryPolicy policy) const override {
    const auto job = read_job(delivery.message.body);
    if (!job) return policy;
    const auto apply = [&policy](const JobOptions& options) {
      if (options.attempts) policy.max_attempts = std::max(1, *options.attempts);
      if (options.backoff) policy.backoff = bounded(*options.backoff);
    };
    if (const detail::JobType* type = find(job->name)) apply(type->options);
    apply(job->options);
    return policy;
  }

 private:
  static Duration bounded(std::chrono::milliseconds wait) {
    return std::clamp(wait, 0ms, std::chrono::floor<std::chrono::milliseconds>(kLongestDuration));
  }

  [[nodiscard]] const detail::JobType* find(const std::string& name) const {
    const auto found = types_.find(name);
    return found == types_.end() ? nullptr : &found->second;
  }

  void note_failure(RunResult& result, const std::exception& error, const Context& context) const {
    result.verdict = dynamic_cast<const Park*>(&error) == nullptr ? Verdict::failed : Verdict::park;
    result.error = result.job_name.empty() ? error.what()
                                           : fmt::format("{}: {}", result.job_name, error.what());
    if (const auto* retry = dynamic_cast<const RetryIn*>(&error))
      result.retry_after = bounded(retry->wait());
    try {
      if (setup_->config.on_error) setup_->config.on_error(error, context);
    } catch (const std::exception& hook_error) {
      log::error("the error hook failed: {}", hook_error.what());
    }
  }

  std::shared_ptr<const Setup> setup_;
  std::map<std::string, detail::JobType, std::less<>> types_;
  Duration timeout_;
};

RunnerFactory runner_for(std::shared_ptr<const Setup> setup,
                         const std::vector<detail::JobType>& types, const WorkOptions& options) {
  if (options.concurrency < 1) fail(usage_error("a worker needs a concurrency of at least 1"));
  return run_in_threads(std::make_shared<Registry>(std::move(setup), types, options.timeout),
                        static_cast<std::size_t>(options.concurrency));
}

void write_log(log::Level level, const JobData& job, std::string_view message) {
  log::at(level, "{} {}: {}", job.name, job.id, message);
}

}  // namespace

void Logger::debug(std::string_view message) const { write_log(log::Level::debug, job_, message); }
void Logger::info(std::string_view message) const { write_log(log::Level::info, job_, message); }
void Logger::warn(std::string_view message) const { write_log(log::Level::warn, job_, message); }
void Logger::error(std::string_view message) const { write_log(log::Level::error, job_, message); }

void Worker::add_type(detail::JobType type) {
  if (std::ranges::count(types_, type.name, &detail::JobType::name) > 0) {
    throw Exception("two job types are called " + type.name);
  }
  types_.push_back(std::move(type));
}

int Worker::main(int argc, const char* const* argv) const {
  return exit_status_of([&] {
    std::string names;
    for (const detail::JobType& type : types_) names += " " + type.name;
    const CommandHelp help{
        .name = argv[0],
        .operands = "[QUEUE...]",
        .summary = "Run background jobs:" + names,
        .details = fmt::format("Without a QUEUE, all registered queues are worked.\n\nExample:\n"
                               "  {} --concurrency 4 sqs:mail,3 sqs:reports",
                               argv[0])};
    const Config config = Setup::config_so_far();
    Options options = options_of(config);
    const auto queues =
        read_command_line(help, options.work_overrides(), options, {argv + 1, argv + argc});
    if (!queues) return 0;
    configure_logging(options.global);
    options.work.queues = *queues;

    // Jobs that enqueue other jobs must see the flags too.
    const auto setup = std::make_shared<Setup>(config, options);
    Setup::install(setup);
    return exit_status_of(run_worker(options, runner_for(setup, types_, options.work)),
                          options.work);
  });
}

WorkSummary Worker::run(const WorkerOptions& options, const std::stop_token& stop) const {
  return for_users([&] {
    const auto setup = Setup::current();
    Options all = setup->options;
    WorkOptions& work = all.work;
    all.work_overrides().read_environment().or_throw();
    work.queues = options.queues;
    work.concurrency = options.concurrency.value_or(work.concurrency);
    if (options.grace) work.grace = *options.grace;
    work.strict = work.strict || options.strict;
    work.drain = work.drain || options.drain;
    if (!options.listen.empty()) work.listen = options.listen;
    const WorkTally tally = run_worker(all, runner_for(setup, types_, work), stop);
    return WorkSummary{tally.done, tally.retried, tally.parked, tally.troubles};
  });
}

}  // namespace weir
