#pragma once

#include <string>
#include <string_view>

#include "backends/aws/profiles.h"
#include "net/url.h"

namespace weir::aws {

/// What weir's own settings say. Anything empty falls back on the usual variables and files.
struct Options {
  std::string profile;
  std::string region;
  std::string endpoint;
  std::string ca_file;
};

struct Endpoint {
  Url url;
  std::string region;
  /// The name that requests are signed for, such as `sqs`.
  std::string service;
};

/// Decides where requests go. Throws Failure.
class Endpoints {
 public:
  Endpoints(Options options, Profiles profiles);

  /// `region` is the configured one if empty.
  [[nodiscard]] Endpoint of_service(const std::string& service, std::string region = {}) const;

  /// The queue's own host and region, unless an endpoint is configured.
  [[nodiscard]] Endpoint of_queue(std::string_view queue_url) const;

  [[nodiscard]] std::string region() const;
  [[nodiscard]] std::string ca_file() const;

 private:
  [[nodiscard]] std::string setting(const std::string& key) const;
  [[nodiscard]] bool is_on(const std::string& key) const;
  [[nodiscard]] std::string configured_url(const std::string& service) const;
  [[nodiscard]] std::string host_of(const std::string& service, const std::string& region) const;

  Options options_;
  Profiles profiles_;
  Profile profile_;
};

}  // namespace weir::aws
