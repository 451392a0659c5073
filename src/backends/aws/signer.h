#pragma once

#include <string>
#include <string_view>

#include "backends/aws/credentials.h"
#include "backends/aws/endpoints.h"
#include "net/http.h"

namespace weir::aws {

/// A POST to a service's endpoint, which is the only kind of request that weir signs.
struct Post {
  std::string_view content_type;
  /// The `X-Amz-Target` of the JSON protocols.
  std::string target;
  std::string body;
};

/// Signature Version 4 for one endpoint. It keeps the day's derived key.
class Signer {
 public:
  explicit Signer(Endpoint endpoint);

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  /// Every header that `post` needs, signature included.
  Headers sign(const Post& post, const Credentials& credentials, WallTime now);

 private:
  void refresh(const Credentials& credentials, WallTime now);

  Endpoint endpoint_;
  std::string canonical_start_;
  std::chrono::sys_seconds second_;
  std::string timestamp_;
  std::string secret_;
  std::string scope_;
  std::string key_;
};

}  // namespace weir::aws
