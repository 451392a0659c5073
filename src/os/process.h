#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/clock.h"
#include "os/descriptor.h"

namespace weir {

/// The file that a shell would run for `name`, if there is one.
std::optional<std::string> find_program(const std::string& name);

struct Command {
  std::string program;
  /// Starting with the program's own name.
  std::vector<std::string> arguments;
  /// `NAME=value` entries that override our own environment.
  std::vector<std::string> variables;
  /// Descriptors to use as standard input and output. By default the child shares ours.
  int input = -1;
  int output = -1;
};

struct ExitStatus {
  int code = 0;
  /// The signal that killed the process, or zero.
  int signal = 0;

  [[nodiscard]] bool success() const { return code == 0 && signal == 0; }
  [[nodiscard]] std::string text() const;
};

/// A child in a process group of its own, so that Ctrl-C spares it and a kill reaches its
/// children too. It is killed if this object, or the thread that started it, ends first.
class Process {
 public:
  /// Fails as `transient` when the machine is short of something.
  static Result<std::unique_ptr<Process>> start(const Command& command);

  Process(pid_t id, Descriptor handle) : id_(id), handle_(std::move(handle)) {}
  ~Process();

  /// Becomes readable when the process has ended.
  [[nodiscard]] int ended_descriptor() const { return handle_.get(); }

  void signal_group(int signal) const;

  /// Blocks until the process ends. Its group can still be signalled afterwards.
  ExitStatus wait();

 private:
  pid_t id_;
  Descriptor handle_;
  bool ended_ = false;
};

/// A file without a name that holds `bytes`, positioned at its start.
Result<Descriptor> memory_file(std::string_view bytes);

/// Runs a command to its end and returns what it printed. Blocks.
Result<std::string> output_of(Command command, Duration timeout, std::size_t limit);

}  // namespace weir
