#include "net/proxy.h"

#include <algorithm>

#include "core/text.h"
#include "os/environment.h"

namespace weir {
namespace {

bool matches(std::string_view rule, const HostPort& server) {
  if (rule == "*" || rule == server.host || is_in_network(server.host, rule)) return true;
  if (const std::string port = ":" + std::to_string(server.port); rule.ends_with(port)) {
    rule.remove_suffix(port.size());
  }
  if (rule == "[" + server.host + "]" || rule == server.host) return true;
  if (rule.starts_with('*')) rule.remove_prefix(1);
  if (rule.starts_with('.')) rule.remove_prefix(1);
  if (rule.empty() || is_ip_address(server.host)) return false;
  return ("." + server.host).ends_with("." + std::string(rule));
}

}  // namespace

ProxyRules ProxyRules::from_environment() {
  return {.https_proxy = env({"https_proxy", "HTTPS_PROXY"}),
          .no_proxy = env({"no_proxy", "NO_PROXY"})};
}

Result<std::optional<Url>> ProxyRules::proxy_for(const Url& url) const {
  const std::optional<Url> direct;
  if (!url.tls || https_proxy.empty()) return direct;
  std::string rules = to_lower(no_proxy);
  std::ranges::replace(rules, ' ', ',');
  for (const std::string_view rule : split(rules, ',')) {
    if (matches(rule, url.server)) return direct;
  }

  const bool has_scheme = https_proxy.find("://") != std::string::npos;
  const auto proxy = Url::parse(has_scheme ? https_proxy : "http://" + https_proxy);
  if (!proxy || proxy->tls) {
    return usage_error("HTTPS_PROXY is not an http:// URL",
                       "write it as http://[USER:PASSWORD@]HOST:PORT");
  }
  return std::optional(*proxy);
}

}  // namespace weir
