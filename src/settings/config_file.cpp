#include "settings/config_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"
#include "os/descriptor.h"
#include "os/environment.h"

namespace weir {
namespace {

class ConfigReader {
 public:
  ConfigReader(const std::string& path, Options& options) : path_(path), options_(options) {}

  void read(const toml::table& root) {
    for (const auto& [key, node] : root) {
      const std::string name = to_lower(key.str());
      if (!node.is_table()) {
        assign(options_.global.settings(), key, node);
      } else if (name == "send") {
        read_section(options_.send.settings(), node);
      } else if (name == "work") {
        read_section(options_.work.settings(), node);
      } else if (name == "queues") {
        read_queues(*node.as_table());
      } else {
        refuse(node, usage_error(fmt::format("unknown section [{}]", key.str()),
                                 fmt::format("the nearest valid one is [{}]",
                                             nearest(name, {"send", "work", "queues"}))));
      }
    }
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, const Error& error) const {
    fail(error.within(fmt::format("{}:{}", path_, node.source().begin.line)));
  }

  void read_section(const Settings& settings, const toml::node& section) const {
    if (!section.is_table())
      refuse(section, usage_error("a section is expected here", "write [queues.NAME]"));
    for (const auto& [key, node] : *section.as_table()) assign(settings, key, node);
  }

  void read_queues(const toml::table& queues) {
    // Tables come sorted by name, but the order in the file decides the default and priorities.
    std::vector<std::pair<std::string, const toml::node*>> sections;
    for (const auto& [key, node] : queues) sections.emplace_back(key.str(), &node);
    std::ranges::sort(sections, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    for (const auto& [name, node] : sections) {
      QueueOptions& queue = options_.define_queue(name);
      read_section(queue.settings(), *node);
      if (const auto address = queue.address(); !address) refuse(*node, address.error());
    }
  }

  void assign(const Settings& settings, const toml::key& key, const toml::node& node) const {
    const auto setting = settings.find(key.str());
    if (!setting) refuse(node, setting.error());
    std::vector<std::string> values;
    if (const toml::array* array = node.as_array()) {
      for (const toml::node& item : *array) values.push_back(text_of(item));
    } else {
      values.push_back((*setting)->is_path ? path_from(text_of(node)) : text_of(node));
    }
    if (const auto assigned = (*setting)->assign(values); !assigned)
      refuse(node, assigned.error().within(key.str()));
  }

  [[nodiscard]] std::string text_of(const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    refuse(node, usage_error("a string, a number or true or false is expected here"));
  }

  [[nodiscard]] std::string path_from(const std::string& text) const {
    if (text.starts_with("~/")) return env("HOME") + text.substr(1);
    return text.empty() || text.starts_with('/') ? text
                                                 : path_.substr(0, path_.rfind('/') + 1) + text;
  }

  const std::string& path_;
  Options& options_;
};

}  // namespace

Result<void> apply_config(std::string_view text, const std::string& path, Options& options) {
  if (!is_utf8(text) || text.find('\0') != std::string_view::npos) {
    return usage_error(path + " is not UTF-8", "save it in that encoding");
  }
  try {
    const toml::table root = toml::parse(text);
    return capture([&] { ConfigReader(path, options).read(root); });
  } catch (const toml::parse_error& error) {
    return usage_error(
        fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()),
        R"(text and durations need quotes, as in backoff = "5s")");
  }
}

Result<void> load_config(std::string path, Options& options) {
  if (path.empty()) path = env("WEIR_CONFIG");
  if (path.empty() && access("weir.toml", F_OK) != 0) return {};
  if (path.empty()) path = "weir.toml";
  const auto text = read_file(path, kMiB);
  return text ? apply_config(*text, path, options) : usage_error(text.error().what);
}

}  // namespace weir
