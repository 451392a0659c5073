#pragma once

#include <map>
#include <memory>
#include <string>

#include "backends/aws/credential_cache.h"
#include "backends/aws/service_client.h"
#include "os/background_thread.h"

namespace weir::aws {

/// What all AWS calls of one process share: settings, credentials and connections.
class Session {
 public:
  /// Throws Failure if the AWS configuration files are broken.
  Session(AsioLoop& loop, const Options& options);

  [[nodiscard]] EventLoop& loop() const { return loop_; }
  [[nodiscard]] const Endpoints& endpoints() const { return endpoints_; }

  /// Lives as long as the session.
  ServiceClient& client_for(const Endpoint& endpoint);

  /// Sends a signed request and gives the body of its reply.
  void call(ServiceClient& client, Post post, Duration timeout, Callback<std::string> done);

 private:
  EventLoop& loop_;
  Endpoints endpoints_;
  HttpClient http_;
  std::map<std::string, std::unique_ptr<ServiceClient>> clients_;
  BackgroundThread credential_thread_;
  CredentialCache credentials_;
};

}  // namespace weir::aws
