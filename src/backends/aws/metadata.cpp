#include "backends/aws/metadata.h"

#include <fmt/core.h>

#include "backends/aws/sts.h"
#include "os/environment.h"

namespace weir::aws {
namespace {

constexpr int kTries = 2;

bool is_on(const std::string& variable) { return to_lower(env(variable)) == "true"; }

Result<HttpMessage> fetch(EventLoop& loop, HttpClient& http, const Url& url,
                          const HttpRequest& request) {
  for (int tries = 1;; ++tries) {
    auto reply = loop.await<HttpMessage>([&](auto done) { http.send(url, request, done); });
    if (tries == kTries || (reply && reply->status < 500)) return reply;
  }
}

std::string body_of(Result<HttpMessage> reply, std::string_view source) {
  if (!reply) fail(reply.error().within(source));
  if (reply->status == 200) return std::move(reply->body);
  const bool passing = reply->status >= 500 || reply->status == 429;
  fail({.kind = passing ? ErrorKind::transient : ErrorKind::denied,
        .what = fmt::format("{} answered HTTP {}", source, reply->status)});
}

Credentials credentials_in(Result<HttpMessage> reply, std::string_view source) {
  auto credentials = parse_credentials(body_of(std::move(reply), source));
  if (!credentials) fail(credentials.error().within(source));
  credentials->source = source;
  return std::move(*credentials);
}

Url url_from(const std::string& text, std::string_view variable) {
  auto url = Url::parse(text);
  if (!url) fail(url.error().within(variable));
  return std::move(*url);
}

bool is_container_host(const std::string& host) {
  return is_loopback(host) || host == "169.254.170.2" || host == "169.254.170.23" ||
         host == "fd00:ec2::23";
}

std::string instance_endpoint() {
  if (std::string url = env("AWS_EC2_METADATA_SERVICE_ENDPOINT"); !url.empty()) return url;
  const bool ipv6 = to_lower(env("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE")) == "ipv6";
  return ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
}

}  // namespace

std::optional<Credentials> container_credentials(EventLoop& loop, HttpClient& http) {
  const std::string path = env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::string text =
      path.empty() ? env("AWS_CONTAINER_CREDENTIALS_FULL_URI") : "http://169.254.170.2" + path;
  if (text.empty()) return std::nullopt;
  const Url url = url_from(text, "the container credentials URI");
  if (!url.tls && !is_container_host(url.server.host)) {
    fail(usage_error("the container credentials URI names " + url.origin(),
                     "it must use HTTPS, loopback or the ECS or EKS agent's address"));
  }

  HttpRequest request{.timeout = 2s};
  const std::string file = env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token =
      file.empty() ? env("AWS_CONTAINER_AUTHORIZATION_TOKEN") : read_token(file);
  if (!token.empty()) request.headers.add("Authorization", token);
  return credentials_in(fetch(loop, http, url, request), "the container credentials service");
}

std::optional<Credentials> instance_credentials(EventLoop& loop, HttpClient& http) {
  constexpr std::string_view kSource = "the instance metadata service";
  if (is_on("AWS_EC2_METADATA_DISABLED")) return std::nullopt;
  Url url = url_from(instance_endpoint(), "AWS_EC2_METADATA_SERVICE_ENDPOINT");

  HttpRequest token_request{.method = "PUT", .timeout = 1s};
  token_request.headers.add("x-aws-ec2-metadata-token-ttl-seconds", "21600");
  url.target = "/latest/api/token";
  auto token = fetch(loop, http, url, token_request);
  if (!token && !token.error().in_doubt) return std::nullopt;

  // A container that is one hop too far never sees the token, but may still use version 1.
  const bool version_1 = !token || (token->status >= 403 && token->status <= 405);
  HttpRequest request{.timeout = 1s};
  if (!version_1 || is_on("AWS_EC2_METADATA_V1_DISABLED")) {
    request.headers.add("x-aws-ec2-metadata-token", trim(body_of(std::move(token), kSource)));
  }

  url.target = "/latest/meta-data/iam/security-credentials/";
  auto role = fetch(loop, http, url, request);
  if (role && role->status == 404) return std::nullopt;
  for (const char c : std::string(trim(body_of(std::move(role), kSource)))) {
    const std::string_view letter(&c, 1);
    url.target += is_alphanumeric(letter, "+=,@") ? std::string(letter) : percent_encode(letter);
  }
  return credentials_in(fetch(loop, http, url, request), kSource);
}

}  // namespace weir::aws
