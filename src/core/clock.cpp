#include "core/clock.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "core/text.h"

namespace weir {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};
constexpr std::array<Unit, 5> kUnits = {
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

constexpr std::int64_t kLatestMillis = 2 * (kLongestDuration / 1ms);

/// Removes a decimal number without sign or exponent from the front of `text`.
std::optional<double> take_decimal(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(digits.size());
  return parse_number<double>(digits);
}

Duration scaled(Duration unit, double count) {
  return std::chrono::round<Duration>(std::chrono::duration<double, Duration::period>(unit) *
                                      count);
}

/// Seconds east of UTC.
std::optional<long> parse_zone(const std::string& zone) {
  if (zone == "z" || zone == "utc") return 0;
  std::tm fields{};
  const char* end = strptime(zone.c_str(), "%z", &fields);
  if (end != zone.c_str() + zone.size()) return std::nullopt;
  return fields.tm_gmtoff;
}

std::optional<WallTime> parse_calendar_time(const std::string& text) {
  for (const char* pattern :
       {"%Y-%m-%dt%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dt%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    std::tm fields{};
    fields.tm_isdst = -1;
    const char* end = strptime(text.c_str(), pattern, &fields);
    if (end == nullptr) continue;

    std::string_view rest(end, text.c_str() + text.size());
    const auto fraction = rest.starts_with('.') ? take_decimal(rest) : 0.0;
    const std::string zone(trim(rest));
    const auto offset = zone.empty() ? 0 : parse_zone(zone);
    const int day = fields.tm_mday;
    const std::time_t seconds = zone.empty() ? std::mktime(&fields) : timegm(&fields);
    // Both calls turn 30 February into a day in March.
    if (!fraction || !offset || fields.tm_mday != day) return std::nullopt;
    if (seconds < 0 || seconds > kLatestMillis / 1000) return std::nullopt;
    return WallTime(std::chrono::seconds(seconds - *offset) + scaled(1s, *fraction));
  }
  return std::nullopt;
}

}  // namespace

WallTime from_epoch_millis(std::int64_t millis) {
  return WallTime(std::chrono::milliseconds(std::clamp<std::int64_t>(millis, 0, kLatestMillis)));
}

Result<Duration> parse_duration(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  if (lower == "0") return Duration::zero();
  Duration total{};
  std::string_view rest = lower;
  do {
    const auto count = take_decimal(rest);
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789."));
    rest.remove_prefix(name.size());
    const auto* unit = std::ranges::find(kUnits, trim(name), &Unit::name);
    if (!count || unit == kUnits.end()) {
      return usage_error(fmt::format("'{}' is not a duration", text),
                         "write a number and a unit, as in 500ms, 15s, 2h30m or 1d");
    }
    if (*count * in_seconds(unit->length) + in_seconds(total) > in_seconds(kLongestDuration)) {
      return usage_error(fmt::format("'{}' is longer than 100 years", text));
    }
    total += scaled(unit->length, *count);
  } while (!rest.empty());
  return total;
}

std::string format_duration(Duration duration) {
  std::string text;
  for (const Unit& unit : kUnits) {
    if (duration < unit.length) continue;
    text += fmt::format("{}{}", duration / unit.length, unit.name);
    duration %= unit.length;
  }
  return text.empty() ? "0s" : text;
}

Result<WallTime> parse_time(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  // Smaller numbers are more likely dates without dashes, and larger ones milliseconds.
  if (const auto seconds = parse_number<double>(lower);
      seconds && *seconds >= 1e9 && *seconds <= 2 * in_seconds(kLongestDuration)) {
    return WallTime(scaled(1s, *seconds));
  }
  if (const auto time = parse_calendar_time(lower)) return *time;
  return usage_error(fmt::format("'{}' is not a time", text),
                     "write it year first, as in 2027-03-01T09:00:00Z, or as seconds since 1970");
}

std::string format_utc(WallTime time, const char* pattern) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &fields)};
}

std::string format_time(WallTime time) {
  return fmt::format("{}.{:03}Z", format_utc(time, "%Y-%m-%dT%H:%M:%S"), epoch_millis(time) % 1000);
}

}  // namespace weir
