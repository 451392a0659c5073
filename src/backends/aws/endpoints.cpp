#include "backends/aws/endpoints.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "os/environment.h"

namespace weir::aws {
namespace {

// What emulators expect when nobody names a region.
constexpr const char* kFallbackRegion = "us-east-1";

/// The region in an SQS host name of any form, or nothing.
std::string region_in(const std::string& host) {
  if (host == "queue.amazonaws.com") return "us-east-1";
  const auto labels = split(host, '.');
  if (labels.size() > 2 && labels[1] == "queue") return std::string(labels[0]);
  for (std::size_t i = 0; i + 2 < labels.size(); ++i) {
    const bool names_sqs = labels[i] == "sqs" || labels[i] == "sqs-fips";
    if (names_sqs && std::ranges::count(labels[i + 1], '-') >= 2) return std::string(labels[i + 1]);
  }
  return {};
}

bool is_aws_host(std::string_view host) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{".amazonaws.com", ".amazonaws.com.cn",
                                              ".amazonaws.eu", ".api.aws",
                                              ".api.amazonwebservices.com.cn"},
      [host](std::string_view domain) { return host.ends_with(domain); });
}

std::string_view domain_of(std::string_view region, bool dual_stack) {
  if (region.starts_with("cn-"))
    return dual_stack ? "api.amazonwebservices.com.cn" : "amazonaws.com.cn";
  if (region.starts_with("eusc-")) return dual_stack ? "api.amazonwebservices.eu" : "amazonaws.eu";
  return dual_stack ? "api.aws" : "amazonaws.com";
}

Url parse_endpoint(std::string_view text, std::string_view role) {
  auto url = Url::parse(text);
  if (!url) fail(url.error().within(role));
  return std::move(*url);
}

}  // namespace

Endpoints::Endpoints(Options options, Profiles profiles)
    : options_(std::move(options)),
      profiles_(std::move(profiles)),
      profile_(profiles_.active(options_.profile)) {}

std::string Endpoints::setting(const std::string& key) const {
  const std::string value = env("AWS_" + to_upper(key));
  return value.empty() ? profile_.get(key) : value;
}

bool Endpoints::is_on(const std::string& key) const { return to_lower(setting(key)) == "true"; }

std::string Endpoints::region() const {
  std::string region = options_.region;
  if (region.empty()) region = env({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = profile_.get("region");
  if (!is_alphanumeric(region, "-")) {
    fail(usage_error(fmt::format("'{}' is not an AWS region", region), "write it as eu-west-1"));
  }
  return to_lower(region);
}

std::string Endpoints::ca_file() const {
  return options_.ca_file.empty() ? setting("ca_bundle") : options_.ca_file;
}

std::string Endpoints::configured_url(const std::string& service) const {
  if (!options_.endpoint.empty()) return options_.endpoint;
  if (is_on("ignore_configured_endpoint_urls")) return {};
  std::string url = env({"AWS_ENDPOINT_URL_" + to_upper(service), "AWS_ENDPOINT_URL"});
  if (url.empty()) url = profiles_.service_setting(profile_, service + ".endpoint_url");
  return url.empty() ? profile_.get("endpoint_url") : url;
}

std::string Endpoints::host_of(const std::string& service, const std::string& region) const {
  const bool dual_stack = is_on("use_dualstack_endpoint");
  // GovCloud's ordinary hosts are the FIPS ones.
  const bool fips = is_on("use_fips_endpoint") && (dual_stack || !region.starts_with("us-gov-"));
  return fmt::format("{}{}.{}.{}", service, fips ? "-fips" : "", region,
                     domain_of(region, dual_stack));
}

Endpoint Endpoints::of_service(const std::string& service, std::string region) const {
  if (region.empty()) region = this->region();
  if (const std::string url = configured_url(service); !url.empty()) {
    return {parse_endpoint(url, "the AWS endpoint"), region.empty() ? kFallbackRegion : region,
            service};
  }
  if (region.empty()) {
    fail(
        usage_error("no AWS region is set", "set AWS_REGION or --region, or give the queue's URL"));
  }
  return {parse_endpoint("https://" + host_of(service, region), "the AWS region"), region, service};
}

Endpoint Endpoints::of_queue(std::string_view queue_url) const {
  Url url = parse_endpoint(queue_url, "the queue URL");
  const std::string& host = url.server.host;
  std::string region = region_in(host);
  const bool other_host_wanted = is_aws_host(host) && !host.starts_with("vpce-") &&
                                 (is_on("use_fips_endpoint") || is_on("use_dualstack_endpoint"));
  if (other_host_wanted || !configured_url("sqs").empty()) return of_service("sqs", region);

  if (region.empty()) region = this->region();
  if (is_aws_host(host) && !url.tls) url = parse_endpoint("https://" + host, "the queue URL");
  url.target = "/";
  return {std::move(url), region.empty() ? kFallbackRegion : region, "sqs"};
}

}  // namespace weir::aws
