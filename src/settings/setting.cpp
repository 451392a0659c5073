#include "settings/setting.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "os/environment.h"

namespace weir {
namespace {

std::string with_separator(std::string name, char separator) {
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '_'; }, separator);
  return name;
}

Result<bool> parse_switch(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return usage_error(fmt::format("'{}' is neither true nor false", text));
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Result<Rate> Rate::parse(std::string_view text) {
  const auto [count_text, period_text] = cut(trim(text), '/');
  const auto count = parse_number<double>(trim(count_text));
  auto period = parse_duration(period_text.empty() ? "1s" : period_text);
  if (!period) period = parse_duration("1" + std::string(trim(period_text)));
  if (count && period && *period > 0s) {
    const double rate = *count / in_seconds(*period);
    if (rate == 0 || (rate >= 1e-6 && rate <= 1e9)) return Rate{rate};
  }
  return usage_error(fmt::format("'{}' is not a rate", text), "write it as 50/s, 100/m or 5/10s");
}

template <class Target, class Parse>
Setting& Settings::add_parsed(Setting setting, Target& target, const Parse& parse) {
  setting.assign = [&target, parse](const std::vector<std::string>& values) -> Result<void> {
    if (values.size() != 1) return usage_error("it takes one value");
    auto value = parse(values.front());
    if (!value) return value.error();
    target = std::move(*value);
    return {};
  };
  return settings_.emplace_back(std::move(setting));
}

Setting& Settings::add(std::string name, bool& target, std::string help) {
  return add_parsed({std::move(name), std::move(help)}, target, &parse_switch);
}

Setting& Settings::add(std::string name, Duration& target, std::string help) {
  return add_parsed(
      {std::move(name), std::move(help), "DURATION", target > 0s ? format_duration(target) : ""},
      target, &parse_duration);
}

Setting& Settings::add(std::string name, std::optional<Duration>& target, std::string help) {
  return add_parsed({std::move(name), std::move(help), "DURATION"}, target, &parse_duration);
}

Setting& Settings::add(std::string name, std::optional<WallTime>& target, std::string help) {
  return add_parsed({std::move(name), std::move(help), "TIME"}, target, &parse_time);
}

Setting& Settings::add(std::string name, std::optional<Rate>& target, std::string help) {
  return add_parsed({std::move(name), std::move(help), "RATE"}, target, &Rate::parse);
}

Setting& Settings::add_number(std::string name, int& target, int least, int most,
                              std::string help) {
  const auto parse = [least, most](std::string_view text) -> Result<int> {
    const auto number = parse_number<int>(trim(text));
    if (number && *number >= least && *number <= most) return *number;
    return usage_error(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  };
  return add_parsed(
      {std::move(name), std::move(help), "N", target >= least ? std::to_string(target) : ""},
      target, parse);
}

Setting& Settings::add_text(std::string name, std::string& target, std::string type,
                            std::string help) {
  return add_parsed({std::move(name), std::move(help), std::move(type), target}, target,
                    [](const std::string& text) { return Result<std::string>(text); });
}

Setting& Settings::add_path(std::string name, std::string& target, std::string help) {
  Setting& setting = add_text(std::move(name), target, "PATH", std::move(help));
  setting.is_path = true;
  return setting;
}

Setting& Settings::add_list(std::string name, std::vector<std::string>& target, std::string type,
                            std::string help) {
  const auto assign = [&target](const std::vector<std::string>& values) {
    target = values;
    return Result<void>();
  };
  return settings_.emplace_back(Setting{.name = std::move(name),
                                        .help = std::move(help),
                                        .type = std::move(type),
                                        .assign = assign,
                                        .is_list = true});
}

Setting& Settings::add_choice(std::string name, std::string& target, const std::string& choices,
                              std::string help) {
  const auto parse = [choices](std::string_view text) -> Result<std::string> {
    std::string word = to_lower(trim(text));
    if (std::ranges::count(split(choices, '|'), word) == 1) return word;
    return usage_error(fmt::format("'{}' is not one of {}", text, choices));
  };
  return add_parsed({std::move(name), std::move(help), choices, target}, target, parse);
}

void Settings::include(const Settings& other) {
  settings_.insert(settings_.end(), other.settings_.begin(), other.settings_.end());
}

void Settings::then(std::string_view name,
                    std::function<void(const std::vector<std::string>&)> next) {
  auto& assign = std::ranges::find(settings_, name, &Setting::name)->assign;
  assign = [first = assign, next = std::move(next)](const std::vector<std::string>& values) {
    Result<void> assigned = first(values);
    if (assigned) next(values);
    return assigned;
  };
}

Result<const Setting*> Settings::find(std::string_view name) const {
  const std::string wanted = with_separator(to_lower(trim(name)), '-');
  std::vector<std::string> keys;
  for (const Setting& setting : settings_) {
    if (setting.name == wanted) return &setting;
    if (!setting.flag_only) keys.push_back(with_separator(setting.name, '_'));
  }
  return usage_error(fmt::format("unknown key '{}'", name),
                     fmt::format("the nearest valid key is '{}'", nearest(name, keys)));
}

Result<void> Settings::read_environment() const {
  for (const Setting& setting : settings_) {
    const std::string variable = "WEIR_" + to_upper(with_separator(setting.name, '_'));
    const std::string value = env(variable);
    if (value.empty() || setting.flag_only) continue;
    if (const auto assigned = setting.assign({value}); !assigned)
      return assigned.error().within(variable);
  }
  return {};
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string lower = to_lower(shortened(word, 64));
  const auto best = std::ranges::min_element(
      candidates, {},
      [&lower](const std::string& candidate) { return edit_distance(lower, candidate); });
  return best == candidates.end() ? "" : *best;
}

}  // namespace weir
