#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/clock.h"

/// Logs go to stderr, one line each whatever they quote. Safe from any thread.
namespace weir::log {

enum class Level : std::uint8_t { debug, info, warn, error };
enum class Format : std::uint8_t { text, json };

void configure(Level level, Format format);
bool enabled(Level level);
void write(Level level, std::string_view message);

/// Shows a line that the next one replaces, if stderr is a terminal. Empty removes it.
void progress(std::string_view line);

template <class... Args>
void at(Level level, fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(level)) write(level, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  at(Level::debug, format, std::forward<Args>(args)...);
}
template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  at(Level::info, format, std::forward<Args>(args)...);
}
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  at(Level::warn, format, std::forward<Args>(args)...);
}
template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  at(Level::error, format, std::forward<Args>(args)...);
}

/// Keeps an outage that fails hundreds of requests from filling the log.
class Throttle {
 public:
  /// True at most once in five seconds.
  bool allows(TimePoint now) {
    if (now < quiet_until_) return false;
    quiet_until_ = now + 5s;
    return true;
  }

 private:
  TimePoint quiet_until_ = TimePoint::min();
};

}  // namespace weir::log
