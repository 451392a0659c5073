#include "backends/aws/profiles.h"

#include <fmt/core.h>
#include <unistd.h>

#include "core/text.h"
#include "os/descriptor.h"
#include "os/environment.h"

namespace weir::aws {
namespace {

constexpr std::size_t kMaxFileBytes = 4 * kMiB;

/// `profile  "my name"` becomes `profile my name`.
std::string section_name(std::string_view header) {
  const auto [kind, rest] = cut(trim(header), ' ');
  std::string_view name = trim(rest);
  if (name.size() > 1 && (name[0] == '"' || name[0] == '\'') && name.back() == name[0]) {
    name = name.substr(1, name.size() - 2);
  }
  return name.empty() ? std::string(kind) : fmt::format("{} {}", kind, name);
}

IniFile load_file(const std::string& variable, std::string_view usual_name) {
  std::string path = env(variable);
  if (path.empty()) path = fmt::format("~/.aws/{}", usual_name);
  if (path.starts_with("~/")) path = env("HOME") + path.substr(1);
  if (access(path.c_str(), F_OK) != 0) return {};
  auto file = parse_ini(read_file(path, kMaxFileBytes).or_throw());
  if (!file) fail(file.error().within(path));
  return std::move(*file);
}

const Section* find_section(const IniFile& file, std::string_view name) {
  const auto found = file.find(name);
  return found == file.end() ? nullptr : &found->second;
}

}  // namespace

// inih cuts section names at 50 characters, which names made by SSO tools exceed.
Result<IniFile> parse_ini(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  IniFile file;
  Section* section = nullptr;
  std::string outer_key;
  std::size_t outer_indent = 0;
  std::size_t number = 0;
  for (const std::string_view raw : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '[' && line.find(']') != std::string_view::npos) {
      section = &file[section_name(line.substr(1, line.find(']') - 1))];
      outer_key.clear();
      continue;
    }
    const std::size_t separator = line.find_first_of("=:");
    if (section == nullptr || separator == std::string_view::npos) {
      return usage_error(
          fmt::format("line {} is neither a [section] nor a 'key = value' in one", number),
          "correct it, and save the file as UTF-8");
    }
    const std::string key = to_lower(trim(line.substr(0, separator)));
    const std::string_view value = trim(line.substr(separator + 1));
    const std::size_t indent = raw.find_first_not_of(" \t");
    if (!outer_key.empty() && indent > outer_indent) {
      (*section)[fmt::format("{}.{}", outer_key, key)] = value;
      continue;
    }
    (*section)[key] = value;
    outer_key = value.empty() ? shortened(key, 64) : "";
    outer_indent = indent;
  }
  return file;
}

std::string Profile::get(std::string_view key) const {
  const auto found = settings.find(key);
  return found == settings.end() ? std::string() : found->second;
}

Profiles Profiles::load() {
  Profiles profiles;
  profiles.config_ = load_file("AWS_CONFIG_FILE", "config");
  profiles.credentials_ = load_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  return profiles;
}

Profile Profiles::active(const std::string& chosen) const {
  const std::string name = chosen.empty() ? env({"AWS_DEFAULT_PROFILE", "AWS_PROFILE"}) : chosen;
  return named(name.empty() ? "default" : name);
}

Profile Profiles::named(const std::string& name) const {
  const Section* config = find_section(config_, "profile " + name);
  if (config == nullptr && name == "default") config = find_section(config_, name);
  const Section* credentials = find_section(credentials_, name);
  if (config == nullptr && credentials == nullptr && name != "default") {
    fail(usage_error(fmt::format("the AWS profile '{}' does not exist", name),
                     fmt::format("add [profile {}] to ~/.aws/config", name)));
  }
  Profile profile{.name = name};
  if (credentials != nullptr) profile.settings = *credentials;
  profile.keys_in_credentials_file = profile.has("aws_access_key_id");
  if (config != nullptr) profile.settings.insert(config->begin(), config->end());
  return profile;
}

std::string Profiles::service_setting(const Profile& profile, std::string_view key) const {
  const Section* services = find_section(config_, "services " + profile.get("services"));
  return services == nullptr ? std::string() : Profile{.settings = *services}.get(key);
}

}  // namespace weir::aws
