#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/options.h"

namespace weir {

/// What `--help` says about a command.
struct CommandHelp {
  /// As typed, such as `weir queue create`.
  std::string name;
  std::string operands;
  std::string summary;
  /// Anything worth knowing, and at least one example.
  std::string details;
};

/// Fills in `options` and the variables behind `settings`: from weir.toml, then from `WEIR_*`
/// variables, then from the flags in `arguments`, each overriding the one before.
///
/// Gives the arguments that are not flags, or nothing if it has printed help. Throws Failure.
std::optional<std::vector<std::string>> read_command_line(const CommandHelp& help,
                                                          const Settings& settings,
                                                          Options& options,
                                                          std::vector<std::string> arguments);

}  // namespace weir
