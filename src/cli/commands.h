#pragma once

#include <optional>
#include <string>
#include <vector>

#include "settings/command_line.h"

/// Each command takes the arguments after its name, gives the exit status, and may throw Failure.
namespace weir::cli {

using Arguments = std::vector<std::string>;

int send(const Arguments& arguments);
int receive(const Arguments& arguments);
int enqueue(const Arguments& arguments);
int work(const Arguments& arguments);
int queue_create(const Arguments& arguments);
int queue_list(const Arguments& arguments);
int queue_stats(const Arguments& arguments);
int queue_purge(const Arguments& arguments);
int queue_delete(const Arguments& arguments);

struct Arity {
  std::size_t least = 0;
  std::size_t most = SIZE_MAX;
};

/// Reads the settings, sets logging up and checks the number of operands. Nothing after `--help`.
std::optional<Arguments> begin(const CommandHelp& help, const Settings& settings, Options& options,
                               const Arguments& arguments, Arity arity);

/// Writes a line of data to stdout.
void print_line(const std::string& line);

}  // namespace weir::cli
