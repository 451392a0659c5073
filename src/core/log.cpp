#include "core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>

#include "core/text.h"

namespace weir::log {
namespace {

constexpr std::array kNames = {"debug", "info", "warn", "error"};

std::atomic<Level> threshold = Level::info;
std::atomic<Format> line_format = Format::text;
std::atomic<bool> progress_shown = false;

// Our own logger, so that a program that uses spdlog itself keeps its settings. It is never
// destroyed, because threads may log while the program exits.
spdlog::logger& output() {
  static auto* const logger = [] {
    auto* made = new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%v");
    return made;
  }();
  return *logger;
}

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) == 1;
  return terminal;
}

}  // namespace

void configure(Level level, Format format) {
  threshold = level;
  line_format = format;
}

bool enabled(Level level) { return level >= threshold; }

void write(Level level, std::string_view message) {
  const char* name = kNames.at(static_cast<std::size_t>(level));
  const std::string time = format_time(std::chrono::system_clock::now());
  std::string line;
  if (line_format == Format::json) {
    append(line, R"({"time":")", time, R"(","level":")", name, R"(","message":)");
    append_json_string(line, printable(message));
    line += '}';
  } else {
    line = fmt::format("{} {:5} {}", time, name, printable(message));
  }
  progress({});
  output().log(spdlog::level::info, line);
}

void progress(std::string_view line) {
  if (!on_terminal() || line_format == Format::json || !enabled(Level::info)) return;
  if (!progress_shown.exchange(!line.empty()) && line.empty()) return;
  std::fputs(fmt::format("\r\x1b[K{}", printable(line)).c_str(), stderr);
}

}  // namespace weir::log
