#include "settings/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>

#include "core/text.h"
#include "settings/config_file.h"

namespace weir {
namespace {

void declare(CLI::App& app, const Setting& setting) {
  std::string names = "--" + setting.name;
  if (setting.short_name != 0) append(names, ",-", setting.short_name);
  CLI::Option* option = setting.type.empty() ? app.add_flag(names) : app.add_option(names);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->allow_extra_args(false);
}

std::string describe(const Settings& settings) {
  std::string text;
  for (const Setting& setting : settings.all()) {
    std::string flag = setting.short_name == 0 ? "" : fmt::format("-{}, ", setting.short_name);
    append(flag, "--", setting.name, " ", setting.type);
    if (flag.size() > 26) append(flag, '\n', std::string(28, ' '));
    text += fmt::format("  {:26} {}", flag, setting.help);
    text +=
        setting.default_text.empty() ? "\n" : fmt::format(" (default: {})\n", setting.default_text);
  }
  return text;
}

/// `-` and negative numbers are operands.
bool looks_like_flag(const std::string& argument) {
  return argument.size() > 1 && argument[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(argument[1])) == 0;
}

Error unknown_flag(const std::string& argument, const Settings& settings) {
  std::vector<std::string> flags;
  for (const Setting& setting : settings.all()) flags.push_back("--" + setting.name);
  const std::string_view flag = cut(argument, '=').first;
  return usage_error(fmt::format("unknown option {}", flag),
                     fmt::format("the nearest is {}", nearest(flag, flags)));
}

void apply_flags(const CLI::App& app, const Settings& settings) {
  for (const Setting& setting : settings.all()) {
    std::vector<std::string> values = app.get_option("--" + setting.name)->results();
    if (values.empty()) continue;
    if (!setting.is_list) values = {values.back()};
    if (const auto assigned = setting.assign(values); !assigned)
      fail(assigned.error().within("--" + setting.name));
  }
}

}  // namespace

std::optional<std::vector<std::string>> read_command_line(const CommandHelp& help,
                                                          const Settings& settings,
                                                          Options& options,
                                                          std::vector<std::string> arguments) {
  std::string config_path;
  Settings config;
  config.add_path("config", config_path,
                  "The settings file (default: ./weir.toml, if there is one)");
  Settings global = options.global.settings();
  global.include(config);
  Settings all = settings;
  all.include(global);

  const auto dashes = std::ranges::find(arguments, "--");
  // CLI11 takes its arguments last first.
  std::vector<std::string> flags(std::make_reverse_iterator(dashes), arguments.rend());
  // Operands are collected as extras, since CLI11 would split one like [1,2] at its commas.
  CLI::App app;
  app.allow_extras();
  for (const Setting& setting : all.all()) declare(app, setting);
  try {
    app.parse(flags);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}\n\nUsage: {} [OPTIONS] {}\n\n{}\n\nOptions:\n{}\nOptions of every command:\n{}",
               help.summary, help.name, help.operands, help.details, describe(settings),
               describe(global));
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    fail(usage_error(error.what(), fmt::format("see '{} --help'", help.name)));
  }

  std::vector<std::string> operands = app.remaining();
  if (const auto flag = std::ranges::find_if(operands, looks_like_flag); flag != operands.end()) {
    fail(unknown_flag(*flag, all));
  }
  if (dashes != arguments.end()) operands.insert(operands.end(), dashes + 1, arguments.end());

  apply_flags(app, config);
  load_config(config_path, options).or_throw();
  all.read_environment().or_throw();
  apply_flags(app, all);
  return operands;
}

}  // namespace weir
