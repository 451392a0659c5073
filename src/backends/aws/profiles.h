#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/error.h"

namespace weir::aws {

/// Keys in lower case. One nested under another reads `outer.inner`.
using Section = std::map<std::string, std::string, std::less<>>;
using IniFile = std::map<std::string, Section, std::less<>>;

/// Reads the INI dialect of `~/.aws/config`. An error names the line but never quotes it.
Result<IniFile> parse_ini(std::string_view text);

struct Profile {
  std::string name;
  Section settings;
  /// The access keys are from the credentials file, which outranks `credential_process`.
  bool keys_in_credentials_file = false;

  /// Empty if it is not set.
  [[nodiscard]] std::string get(std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const { return !get(key).empty(); }
};

/// The config and credentials files as they are now. Throws Failure.
class Profiles {
 public:
  static Profiles load();

  /// The profile in use: `chosen`, else `AWS_PROFILE`, else `default`, which need not exist.
  [[nodiscard]] Profile active(const std::string& chosen) const;
  [[nodiscard]] Profile named(const std::string& name) const;

  /// A key of the `[services NAME]` section that the profile points to.
  [[nodiscard]] std::string service_setting(const Profile& profile, std::string_view key) const;

 private:
  IniFile config_;
  IniFile credentials_;
};

}  // namespace weir::aws
