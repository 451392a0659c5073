#include "backends/aws/credentials.h"

#include "formats/json.h"

namespace weir::aws {

Result<Credentials> parse_credentials(std::string_view json) {
  const JsonValue document = JsonValue::parse(json);
  Credentials credentials{.key_id = std::string(document["AccessKeyId"].text()),
                          .secret = std::string(document["SecretAccessKey"].text()),
                          .token = std::string(document["SessionToken"].text())};
  if (credentials.key_id.empty() || credentials.secret.empty()) {
    return Error{.what = "the answer is not JSON with an AccessKeyId and a SecretAccessKey"};
  }
  if (document["Version"].integer().value_or(1) != 1) {
    return Error{.what = "the answer's Version is not 1"};
  }
  if (credentials.token.empty()) credentials.token = document["Token"].text();
  if (const std::string_view expiry = document["Expiration"].text(); !expiry.empty()) {
    const auto time = parse_time(expiry);
    if (!time) return Error{.what = "the answer's Expiration is not an ISO 8601 time"};
    credentials.expires = *time;
  }
  return credentials;
}

}  // namespace weir::aws
