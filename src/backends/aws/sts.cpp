#include "backends/aws/sts.h"

#include <pugixml.hpp>

#include "backends/aws/service_client.h"
#include "os/descriptor.h"

namespace weir::aws {
namespace {

Credentials read_reply(const std::string& body) {
  pugi::xml_document xml;
  xml.load_buffer(body.data(), body.size());
  const pugi::xml_node fields = xml.first_child().find_node(
      [](pugi::xml_node node) { return std::string_view(node.name()) == "Credentials"; });
  const auto field = [&fields](const char* name) {
    return std::string(trim(fields.child_value(name)));
  };
  const auto expires = parse_time(field("Expiration"));
  if (!expires || field("AccessKeyId").empty() || field("SecretAccessKey").empty()) {
    fail({.kind = ErrorKind::transient, .what = "STS answered without credentials"});
  }
  return {field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken"), *expires};
}

}  // namespace

std::string read_token(const std::string& path) {
  return std::string(trim(read_file(path, 64 * kKiB).or_throw()));
}

Credentials Sts::assume(const Role& role, const Credentials& caller) {
  return call("AssumeRole", role, &caller, {});
}

Credentials Sts::assume_with_token(const Role& role, const std::string& token_file) {
  return call("AssumeRoleWithWebIdentity", role, nullptr, read_token(token_file));
}

Credentials Sts::call(const std::string& action, const Role& role, const Credentials* caller,
                      const std::string& token) {
  Post post{.content_type = "application/x-www-form-urlencoded; charset=utf-8",
            .body = "Version=2011-06-15&Action=" + action};
  const auto add = [&post](std::string_view name, const std::string& value) {
    if (!value.empty()) append(post.body, '&', name, '=', percent_encode(value));
  };
  add("RoleArn", role.arn);
  add("RoleSessionName", role.session_name.empty()
                             ? "weir-" + std::to_string(epoch_millis(loop_.wall_now()))
                             : role.session_name);
  add("ExternalId", role.external_id);
  add("DurationSeconds", role.duration_seconds);
  add("WebIdentityToken", token);

  const std::string region = endpoints_.region();
  ServiceClient client(loop_, http_,
                       endpoints_.of_service("sts", region.empty() ? "us-east-1" : region));
  const auto send = [&] {
    return loop_.await<std::string>([&](auto done) { client.call(post, caller, 10s, done); });
  };
  auto reply = send();
  // The first try may only have taught the client the right time.
  if (!reply && reply.error().kind == ErrorKind::transient) reply = send();
  if (!reply) fail(reply.error().within("cannot assume " + role.arn));

  Credentials credentials = read_reply(*reply);
  credentials.source = "the role " + role.arn;
  return credentials;
}

}  // namespace weir::aws
