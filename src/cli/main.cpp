#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "app/runtime.h"
#include "cli/commands.h"
#include "core/text.h"
#include "os/descriptor.h"

namespace weir::cli {
namespace {

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Arguments&);
};

constexpr std::array<CommandEntry, 9> kCommands = {{
    {"send", "Send each line of files or stdin as a message", send},
    {"receive", "Print messages", receive},
    {"enqueue", "Add a background job", enqueue},
    {"work", "Run a command for each message", work},
    {"queue create", "Create a queue and its dead-letter queue", queue_create},
    {"queue list", "List queues", queue_list},
    {"queue stats", "Count the messages in queues", queue_stats},
    {"queue purge", "Remove every message from a queue", queue_purge},
    {"queue delete", "Delete a queue", queue_delete},
}};

std::string overview(std::string_view prefix) {
  std::string text =
      "Send, receive and work messages on Amazon SQS and an embedded queue.\n\n"
      "Usage: weir COMMAND [OPTIONS] ...\n\nCommands:\n";
  for (const CommandEntry& command : kCommands) {
    if (command.name.starts_with(prefix))
      text += fmt::format("  {:14} {}\n", command.name, command.summary);
  }
  return text +
         "\nA queue is local:NAME, sqs:NAME, a queue URL, or a name from weir.toml.\n"
         "'weir COMMAND --help' has the options, and 'weir --version' the version.\n\n"
         "Example:\n"
         "  weir queue create local:orders\n"
         "  weir send local:orders access.log\n"
         "  weir work local:orders --drain -- ./handler";
}

/// Takes out the next word that is not an option. Those that may come first all have a value.
std::string take_word(Arguments& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    std::string word = arguments[i];
    if (!word.starts_with('-')) {
      arguments.erase(arguments.begin() + static_cast<std::ptrdiff_t>(i));
      return word;
    }
    if (word != "--help" && word != "-h" && word.find('=') == std::string::npos) ++i;
  }
  return {};
}

int dispatch(Arguments arguments) {
  if (arguments == Arguments{"--version"}) {
    print_line("weir " WEIR_VERSION);
    return 0;
  }
  if (!arguments.empty() && arguments.front() == "help") arguments.front() = "--help";
  std::string name = take_word(arguments);
  if (name == "queue") name += " " + take_word(arguments);
  const auto* command = std::ranges::find(kCommands, name, &CommandEntry::name);
  if (command != kCommands.end()) return command->run(arguments);

  if (!name.empty() && name != "queue ") {
    std::vector<std::string> names(kCommands.size());
    std::ranges::transform(kCommands, names.begin(), &CommandEntry::name);
    const std::string meant =
        std::ranges::count(names, "queue " + name) > 0 ? "queue " + name : nearest(name, names);
    fail(usage_error(fmt::format("unknown command '{}'", name),
                     fmt::format("the nearest is '{}'", meant)));
  }
  const bool asked = arguments == Arguments{"--help"} || arguments == Arguments{"-h"};
  fmt::print(asked ? stdout : stderr, "{}\n", overview(name));
  return asked ? 0 : 2;
}

void prepare_process() {
  // A closed pipe and a file size limit are errors to report, not reasons to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Otherwise a socket could become stdout. Opened the wrong way round, using one is an error.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

std::optional<Arguments> begin(const CommandHelp& help, const Settings& settings, Options& options,
                               const Arguments& arguments, Arity arity) {
  auto operands = read_command_line(help, settings, options, arguments);
  configure_logging(options.global);
  if (operands && (operands->size() < arity.least || operands->size() > arity.most)) {
    fail(usage_error(fmt::format("usage: {} [OPTIONS] {}", help.name, help.operands),
                     fmt::format("see '{} --help'", help.name)));
  }
  return operands;
}

void print_line(const std::string& line) { write_all(STDOUT_FILENO, line + '\n').or_throw(); }

}  // namespace weir::cli

int main(int argc, char** argv) {
  weir::cli::prepare_process();
  return weir::exit_status_of([&] { return weir::cli::dispatch({argv + 1, argv + argc}); });
}
