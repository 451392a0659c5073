#include "work/process_runner.h"

#include <fmt/core.h>
#include <sysexits.h>

#include <csignal>
#include <list>

#include "os/process.h"

namespace weir {
namespace {

constexpr Duration kTimeToTerminate = 2s;

RunResult result_of(const ExitStatus& status) {
  if (status.success()) return {};
  return {.verdict = status.code == EX_DATAERR ? Verdict::park : Verdict::failed,
          .error = status.text()};
}

class ProcessRunner final : public Runner {
 public:
  ProcessRunner(EventLoop& loop, Command command, Duration timeout, Finished finished)
      : loop_(loop),
        command_(std::move(command)),
        timeout_(timeout),
        report_(loop,
                [this, finished = std::move(finished)] { finished(std::exchange(ended_, {})); }) {}

  void start(std::vector<RunPtr> runs) override {
    for (RunPtr& run : runs) launch(std::move(run));
  }

  void interrupt() override {
    for (Child& child : children_) terminate(child, {.verdict = Verdict::interrupted});
  }

 private:
  struct Child {
    RunPtr run;
    TimePoint started_at;
    std::unique_ptr<Process> process;
    std::unique_ptr<ReadWatch> end;
    std::unique_ptr<Timer> deadline;
    /// Once we have told it to stop, its own exit status proves nothing.
    std::optional<RunResult> imposed;
  };

  void launch(RunPtr run) {
    const TimePoint now = loop_.now();
    auto process = spawn(*run);
    if (!process) {
      const Verdict verdict = process.error().retryable() ? Verdict::failed : Verdict::broken;
      return finish(std::move(run), {.verdict = verdict, .error = process.error().text()}, now);
    }
    auto end = loop_.make_watch((*process)->ended_descriptor());
    const auto child = children_.insert(children_.end(), {std::move(run), now, std::move(*process),
                                                          std::move(end), loop_.make_timer()});
    child->end->when_readable([this, child] { reap(child); });
    if (timeout_ == 0s) return;
    child->deadline->start(timeout_, [this, child] {
      terminate(*child, {.verdict = Verdict::failed,
                         .error = "timed out after " + format_duration(timeout_)});
    });
  }

  // The body is a file rather than a pipe, so a job that never reads it blocks nothing.
  Result<std::unique_ptr<Process>> spawn(const Run& run) {
    const auto body = memory_file(run.lease->delivery.message.body);
    if (!body) return Error{.kind = ErrorKind::transient, .what = body.error().what};
    command_.input = body->get();
    command_.variables = {"WEIR_MESSAGE_ID=" + run.lease->delivery.id,
                          fmt::format("WEIR_QUEUE={}", run.queue_address),
                          fmt::format("WEIR_ATTEMPT={}", run.attempt)};
    return Process::start(command_);
  }

  static void terminate(Child& child, RunResult result) {
    if (child.imposed) return;
    child.imposed = std::move(result);
    child.process->signal_group(SIGTERM);
    child.deadline->start(kTimeToTerminate, [&child] { child.process->signal_group(SIGKILL); });
  }

  void reap(std::list<Child>::iterator child) {
    const RunResult result = child->imposed.value_or(result_of(child->process->wait()));
    // Nothing that it started may still be running when the job is tried again.
    if (result.verdict != Verdict::done) child->process->signal_group(SIGKILL);
    finish(std::move(child->run), result, child->started_at);
    children_.erase(child);
  }

  void finish(RunPtr run, RunResult result, TimePoint started_at) {
    result.started_at = started_at;
    result.took = loop_.now() - started_at;
    run->result = std::move(result);
    ended_.push_back(std::move(run));
    report_.request();
  }

  EventLoop& loop_;
  Command command_;
  Duration timeout_;
  std::list<Child> children_;
  std::vector<RunPtr> ended_;
  Deferred report_;
};

}  // namespace

RunnerFactory run_in_processes(std::vector<std::string> command, Duration timeout) {
  const auto program = find_program(command.front());
  if (!program) {
    fail(usage_error(
        fmt::format("'{}' is not an executable file, here or on the PATH", command.front()),
        "no shell is involved; for a command line write: -- sh -c '...'"));
  }
  return [command = Command{*program, std::move(command)}, timeout](EventLoop& loop,
                                                                    Runner::Finished finished) {
    return std::make_unique<ProcessRunner>(loop, command, timeout, std::move(finished));
  };
}

}  // namespace weir
