#pragma once

#include <string>

#include "backends/aws/signer.h"
#include "net/http_client.h"

namespace weir::aws {

/// Signs and sends requests to one endpoint, with a clock corrected by the server's.
class ServiceClient {
 public:
  ServiceClient(EventLoop& loop, HttpClient& http, Endpoint endpoint);

  /// Gives the body of a successful reply. Without `credentials` the request is not signed. A
  /// request refused for our clock fails as `transient`, and the next one is signed correctly.
  void call(const Post& post, const Credentials* credentials, Duration timeout,
            Callback<std::string> done);

 private:
  Error diagnose(const HttpMessage& reply, Duration offset_used);

  EventLoop& loop_;
  HttpClient& http_;
  Signer signer_;
  Duration clock_offset_{};
  Lifetime lifetime_;
};

}  // namespace weir::aws
