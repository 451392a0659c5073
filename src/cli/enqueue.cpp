#include <fmt/core.h>

#include "app/jobs.h"
#include "app/runtime.h"
#include "cli/commands.h"
#include "core/text.h"
#include "delivery/sender.h"
#include "formats/job.h"

namespace weir::cli {
namespace {

/// Each argument's text is kept, so that numbers keep all their digits.
std::string json_array(std::span<const std::string> arguments) {
  std::string array = "[";
  for (const std::string& argument : arguments) {
    if (!is_job_argument(argument)) {
      fail(usage_error(fmt::format("the argument {} is not JSON", shortened(argument, 80)),
                       R"(text needs its own quotes, as in '"hello"')"));
    }
    append(array, array.size() > 1 ? "," : "", trim(argument));
  }
  return array + ']';
}

}  // namespace

int enqueue(const Arguments& arguments) {
  const CommandHelp help{
      .name = "weir enqueue",
      .operands = "QUEUE JOB [JSON_ARG...]",
      .summary = "Add a background job, and print its id once the queue holds it.",
      .details = R"(Example:
  weir enqueue sqs:mail SendWelcome '"ada@example.com"' 3 --in 2h)"};
  JobData job{.id = new_job_id()};
  std::optional<Duration> in;
  std::optional<WallTime> at;
  int attempts = 0;
  Settings settings;
  settings.add("in", in, "Run it after this long").only_as_flag();
  settings.add("at", at, "Run it at this time, as in 2027-03-01T09:00:00Z").only_as_flag();
  settings.add_number("attempts", attempts, 1, 100'000, "In place of the job type's own limit")
      .only_as_flag();
  settings.add_text("group", job.options.group, "ID",
                    "The FIFO group (default: one group for all)");
  settings
      .add_text("unique-key", job.options.unique_key, "KEY",
                "Merge with a job given this key in the last 5m (FIFO)")
      .only_as_flag();
  Options options;
  const auto operands = begin(help, settings, options, arguments, {.least = 2});
  if (!operands) return 0;
  if (in && at) fail(usage_error("--in and --at cannot be combined"));

  Runtime runtime(options.global);
  const Duration delay = at ? *at - runtime.loop().wall_now() : in.value_or(0s);
  job.delay = std::chrono::ceil<std::chrono::milliseconds>(std::max(delay, Duration::zero()));
  job.options.queue = operands->at(0);
  job.name = operands->at(1);
  if (attempts > 0) job.options.attempts = attempts;
  const Address address = route_job(job, options).or_throw();
  std::string body = write_job(job, json_array(std::span(*operands).subspan(2))).or_throw();
  Message message = job_message(job, std::move(body), address).or_throw();

  Sender sender(runtime.loop(), runtime.queue(address).or_throw(), {.patience = kInteractive});
  runtime.loop()
      .await<void>([&](const Callback<void>& done) {
        sender.send(std::move(message), [done](const Outcome& outcome) { done(outcome.result()); });
      })
      .or_throw();
  print_line(job.id);
  return 0;
}

}  // namespace weir::cli
