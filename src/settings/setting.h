#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/clock.h"

namespace weir {

/// Events per second. Zero is no limit.
struct Rate {
  double per_second = 0;

  /// Reads `50`, `50/s`, `100/m` or `5/10s`.
  static Result<Rate> parse(std::string_view text);
};

/// One thing that users can set: as `--some-name`, as `WEIR_SOME_NAME`, or as `some_name` in
/// weir.toml. Help and validation come from this too.
struct Setting {
  std::string name;
  std::string help;
  /// What the value is, for help. Empty for a switch.
  std::string type;
  std::string default_text;
  /// Takes every value that one source gives. Only a list takes more than one.
  std::function<Result<void>(const std::vector<std::string>&)> assign;
  bool is_list = false;
  /// In weir.toml it is relative to the file.
  bool is_path = false;
  /// Too consequential to come from anywhere but the command line.
  bool flag_only = false;
  /// One letter, or zero.
  char short_name = 0;

  Setting& only_as_flag() {
    flag_only = true;
    return *this;
  }
  Setting& or_short(char letter) {
    short_name = letter;
    return *this;
  }
};

/// A group of settings, each bound to the variable that it sets.
class Settings {
 public:
  Setting& add(std::string name, bool& target, std::string help);
  Setting& add(std::string name, Duration& target, std::string help);
  Setting& add(std::string name, std::optional<Duration>& target, std::string help);
  Setting& add(std::string name, std::optional<WallTime>& target, std::string help);
  Setting& add(std::string name, std::optional<Rate>& target, std::string help);
  Setting& add_number(std::string name, int& target, int least, int most, std::string help);
  Setting& add_text(std::string name, std::string& target, std::string type, std::string help);
  Setting& add_path(std::string name, std::string& target, std::string help);
  Setting& add_list(std::string name, std::vector<std::string>& target, std::string type,
                    std::string help);
  /// `choices` are separated by `|`.
  Setting& add_choice(std::string name, std::string& target, const std::string& choices,
                      std::string help);

  void include(const Settings& other);

  /// Makes the setting `name` pass on its values once it has accepted them.
  void then(std::string_view name, std::function<void(const std::vector<std::string>&)> next);

  /// Finds `name` in any letter case, with `-` or `_`. The error names the nearest valid one.
  [[nodiscard]] Result<const Setting*> find(std::string_view name) const;
  [[nodiscard]] const std::deque<Setting>& all() const { return settings_; }

  /// Applies the `WEIR_*` variables.
  [[nodiscard]] Result<void> read_environment() const;

 private:
  template <class Target, class Parse>
  Setting& add_parsed(Setting setting, Target& target, const Parse& parse);

  std::deque<Setting> settings_;
};

/// The candidate that `word` is most likely a misspelling of.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace weir
