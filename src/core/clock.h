#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"

namespace weir {

using namespace std::chrono_literals;

using Duration = std::chrono::steady_clock::duration;
using TimePoint = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

/// Longer than any real delay, and short enough that adding it to a time cannot overflow.
constexpr Duration kLongestDuration = 100 * 365 * 24h;

// Waits round up, so that nothing happens early.
inline std::int64_t whole_seconds(Duration duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}
inline std::int64_t whole_millis(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}
inline double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline std::int64_t epoch_millis(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

/// Values from outside are clamped to the years 1970 to 2169.
WallTime from_epoch_millis(std::int64_t millis);

/// Reads `500ms`, `15s`, `2h30m` or `1.5d`.
Result<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

/// Reads an ISO 8601 date and time, local unless it has a zone, or seconds since 1970.
Result<WallTime> parse_time(std::string_view text);

/// As in `2027-01-02T15:04:05.000Z`.
std::string format_time(WallTime time);

/// `pattern` is strftime's.
std::string format_utc(WallTime time, const char* pattern);

}  // namespace weir
