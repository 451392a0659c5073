#include "app/work.h"

#include <algorithm>

#include "cli/commands.h"
#include "work/process_runner.h"

namespace weir::cli {

int work(const Arguments& arguments) {
  const CommandHelp help{
      .name = "weir work",
      .operands = "[QUEUE...] -- COMMAND [ARG...]",
      .summary = "Run a command for each message.",
      .details =
          R"(The command runs without a shell. It gets the body on stdin, and WEIR_MESSAGE_ID, WEIR_QUEUE
and WEIR_ATTEMPT in its environment. Exit status 0 deletes the message, 65 parks it, and
anything else retries it. A QUEUE may carry its own settings: sqs:mail,3,rate=10/s has weight 3.
Without any, all the queues in weir.toml are worked.

Example:
  weir work sqs:orders --concurrency 4 --timeout 2m -- ./handler)"};
  const auto dashes = std::ranges::find(arguments, "--");
  Options options;
  const auto queues =
      begin(help, options.work_overrides(), options, {arguments.begin(), dashes}, {});
  if (!queues) return 0;
  if (arguments.end() - dashes < 2) {
    fail(usage_error("there is no command to run",
                     "put it after --, as in: weir work local:jobs -- ./handler"));
  }
  options.work.queues = *queues;
  const RunnerFactory runner =
      run_in_processes({dashes + 1, arguments.end()}, options.work.timeout);
  return exit_status_of(run_worker(options, runner), options.work);
}

}  // namespace weir::cli
