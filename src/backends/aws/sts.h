#pragma once

#include <string>

#include "backends/aws/credentials.h"
#include "backends/aws/endpoints.h"
#include "net/http_client.h"

namespace weir::aws {

struct Role {
  std::string arn;
  std::string session_name;
  std::string external_id;
  std::string duration_seconds;
};

/// Trades one identity for a role's. Blocks on `loop`, and throws Failure.
class Sts {
 public:
  Sts(EventLoop& loop, HttpClient& http, const Endpoints& endpoints)
      : loop_(loop), http_(http), endpoints_(endpoints) {}

  Credentials assume(const Role& role, const Credentials& caller);
  Credentials assume_with_token(const Role& role, const std::string& token_file);

 private:
  Credentials call(const std::string& action, const Role& role, const Credentials* caller,
                   const std::string& token);

  EventLoop& loop_;
  HttpClient& http_;
  const Endpoints& endpoints_;
};

/// A token as a file holds it, without the line end.
std::string read_token(const std::string& path);

}  // namespace weir::aws
