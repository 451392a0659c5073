#pragma once

#include <optional>
#include <string>

#include "net/url.h"

namespace weir {

/// Which HTTPS connections are tunnelled through a proxy. Plain HTTP never is: it only goes to
/// emulators and metadata services.
struct ProxyRules {
  std::string https_proxy;
  /// Host names, domains, addresses and networks, with optional ports, or `*`.
  std::string no_proxy;

  /// Reads `HTTPS_PROXY` and `NO_PROXY`, in either letter case.
  static ProxyRules from_environment();

  [[nodiscard]] Result<std::optional<Url>> proxy_for(const Url& url) const;
};

}  // namespace weir
