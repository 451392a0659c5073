#include "os/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/text.h"
#include "os/environment.h"

namespace weir {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

std::vector<char*> environment_with(const std::vector<std::string>& variables) {
  std::vector<char*> entries = pointers_to(variables);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = cut(*entry, '=').first;
    const auto overrides = [name](const std::string& ours) { return cut(ours, '=').first == name; };
    if (std::ranges::none_of(variables, overrides)) entries.push_back(*entry);
  }
  return entries;
}

/// Runs between vfork and exec, so it may only make system calls. Returns why exec failed.
int become(const Command& command, char* const* arguments, char* const* environment) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) {
    struct sigaction action{};
    action.sa_handler = SIG_DFL;
    syscall(SYS_rt_sigaction, signal, &action, nullptr, _NSIG / 8);
  }
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (command.input >= 0) syscall(SYS_dup3, command.input, STDIN_FILENO, 0);
  if (command.output >= 0) syscall(SYS_dup3, command.output, STDOUT_FILENO, 0);
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
  const sigset_t none{};
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, _NSIG / 8);
  execve(command.program.c_str(), arguments, environment);
  return errno;
}

Error cannot_start(const Command& command, int code) {
  Error error = system_error("cannot run " + command.program, code);
  if (code == EAGAIN || code == ENOMEM || code == EMFILE || code == ENFILE || code == ETXTBSY) {
    error.kind = ErrorKind::transient;
  } else if (code == ENOEXEC || code == ENOENT) {
    error.hint = "a script needs a #! line that names an installed program, with Unix line ends";
  }
  return error;
}

bool is_runnable(const std::string& path) {
  return access(path.c_str(), X_OK) == 0 && access((path + "/").c_str(), F_OK) != 0;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_runnable(name) ? std::optional(name) : std::nullopt;
  }
  const std::string path = env("PATH");
  for (const auto folder : split(path.empty() ? "/bin:/usr/bin" : std::string_view(path), ':')) {
    std::string candidate = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_runnable(candidate)) return candidate;
  }
  return std::nullopt;
}

std::string ExitStatus::text() const {
  if (signal == 0) return fmt::format("exit status {}", code);
  const char* name = sigabbrev_np(signal);
  return name == nullptr ? fmt::format("killed by signal {}", signal)
                         : fmt::format("killed by SIG{}", name);
}

// posix_spawn cannot ask for the child to die with its parent, and fork copies our page tables.
Result<std::unique_ptr<Process>> Process::start(const Command& command) {
  std::vector<char*> arguments = pointers_to(command.arguments);
  std::vector<char*> environment = environment_with(command.variables);
  arguments.push_back(nullptr);
  environment.push_back(nullptr);

  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int failure = 0;
  const pid_t id = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (id == 0) {
    failure = become(command, arguments.data(), environment.data());
    _exit(127);
  }
  if (id < 0) failure = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (id < 0) return cannot_start(command, failure);

  Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, id, 0)));
  if (!handle && failure == 0) failure = errno;
  auto process = std::make_unique<Process>(id, std::move(handle));
  if (failure != 0) return cannot_start(command, failure);
  return process;
}

Process::~Process() {
  if (!ended_) signal_group(SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Process::signal_group(int signal) const { kill(-id_, signal); }

// The process stays a zombie until the destructor, so its id cannot be given to another.
ExitStatus Process::wait() {
  siginfo_t info{};
  while (waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOWAIT) < 0) {
    if (errno != EINTR) fail(system_error("cannot learn how a child process ended", errno));
  }
  ended_ = true;
  if (info.si_code == CLD_EXITED) return {.code = info.si_status};
  return {.signal = info.si_status};
}

Result<Descriptor> memory_file(std::string_view bytes) {
  Descriptor file(memfd_create("weir", MFD_CLOEXEC));
  if (!file) return system_error("cannot make a file in memory", errno);
  if (const auto written = write_all(file.get(), bytes); !written) return written.error();
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Result<std::string> output_of(Command command, Duration timeout, std::size_t limit) {
  return capture([&] {
    const Descriptor input = memory_file({}).or_throw();
    const Descriptor output = memory_file({}).or_throw();
    command.input = input.get();
    command.output = output.get();
    const auto process = Process::start(command).or_throw();

    pollfd ended{.fd = process->ended_descriptor(), .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&ended, 1, static_cast<int>(whole_millis(timeout)))) <= 0) {
      fail({.kind = ErrorKind::transient, .what = "no answer in " + format_duration(timeout)});
    }
    if (const ExitStatus status = process->wait(); !status.success()) fail({.what = status.text()});
    lseek(output.get(), 0, SEEK_SET);
    return read_all(output.get(), limit).or_throw();
  });
}

}  // namespace weir
