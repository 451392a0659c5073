#include "backends/aws/credential_chain.h"

#include <fmt/core.h>

#include "backends/aws/metadata.h"
#include "backends/aws/sts.h"
#include "os/environment.h"
#include "os/process.h"

namespace weir::aws {
namespace {

constexpr int kLongestRoleChain = 10;

std::optional<Credentials> key_pair(Credentials keys) {
  if (keys.key_id.empty()) return std::nullopt;
  if (keys.secret.empty()) {
    fail(
        usage_error(fmt::format("there is an access key id but no secret key in {}", keys.source)));
  }
  return keys;
}

std::optional<Credentials> keys_in_environment() {
  return key_pair({.key_id = env("AWS_ACCESS_KEY_ID"),
                   .secret = env("AWS_SECRET_ACCESS_KEY"),
                   .token = env({"AWS_SECURITY_TOKEN", "AWS_SESSION_TOKEN"}),
                   .source = "the environment"});
}

std::optional<Credentials> keys_in(const Profile& profile) {
  return key_pair({.key_id = profile.get("aws_access_key_id"),
                   .secret = profile.get("aws_secret_access_key"),
                   .token = profile.get("aws_session_token"),
                   .source = fmt::format("the profile '{}'", profile.name)});
}

Credentials printed_by(const Command& command, const std::string& source, std::string hint) {
  const auto output = output_of(command, 60s, 64 * kKiB);
  auto credentials = output ? parse_credentials(*output) : output.error();
  if (!credentials) {
    Error error = credentials.error().within(source + " failed");
    error.hint = std::move(hint);
    fail(error);
  }
  credentials->source = source;
  return std::move(*credentials);
}

Credentials from_process(const Profile& profile) {
  return printed_by({"/bin/sh", {"sh", "-c", profile.get("credential_process")}},
                    fmt::format("the credential_process of profile '{}'", profile.name),
                    "run it by hand to see why");
}

Credentials from_aws_cli(const Profile& profile) {
  const auto program = find_program("aws");
  if (!program) {
    fail(usage_error(fmt::format("the profile '{}' signs in through the AWS CLI", profile.name),
                     "install version 2 of it as 'aws' on the PATH"));
  }
  return printed_by({*program,
                     {"aws", "configure", "export-credentials", "--profile", profile.name,
                      "--format", "process"}},
                    fmt::format("the AWS CLI for profile '{}'", profile.name),
                    fmt::format("sign in with 'aws sso login --profile {}'", profile.name));
}

Role role_of(const Profile& profile) {
  return {profile.get("role_arn"), profile.get("role_session_name"), profile.get("external_id"),
          profile.get("duration_seconds")};
}

bool assumes_role(const Profile& profile) {
  return profile.has("role_arn") && !profile.has("web_identity_token_file");
}

class Chain {
 public:
  explicit Chain(const Options& options)
      : chosen_profile_(options.profile),
        // --endpoint is for the queues. STS has its own variable.
        endpoints_({options.profile, options.region, {}, options.ca_file}, profiles_),
        http_(loop_, {endpoints_.ca_file(), ProxyRules::from_environment()}),
        sts_(loop_, http_, endpoints_) {}

  Credentials find() {
    const Profile profile = profiles_.active(chosen_profile_);
    // A profile named on the command line outranks the environment.
    const bool use_environment = chosen_profile_.empty();
    std::optional<Credentials> found;
    if (use_environment) found = keys_in_environment();
    if (!found && assumes_role(profile)) found = assume_role(profile, 0);
    if (!found && use_environment) found = web_identity_in_environment();
    if (!found) found = own_credentials(profile);
    if (!found) found = container_credentials(loop_, http_);
    if (!found) found = instance_credentials(loop_, http_);
    if (found) return *found;
    fail(
        usage_error(fmt::format("no AWS credentials were found for the profile '{}'", profile.name),
                    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile with "
                    "--profile, or attach a role to this machine or task"));
  }

 private:
  std::optional<Credentials> web_identity_in_environment() {
    const std::string file = env("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (file.empty()) return std::nullopt;
    const Role role{.arn = env("AWS_ROLE_ARN"), .session_name = env("AWS_ROLE_SESSION_NAME")};
    if (role.arn.empty()) fail(usage_error("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN"));
    return sts_.assume_with_token(role, file);
  }

  std::optional<Credentials> own_credentials(const Profile& profile) {
    if (profile.has("web_identity_token_file")) {
      return sts_.assume_with_token(role_of(profile), profile.get("web_identity_token_file"));
    }
    if (profile.has("sso_session") || profile.has("sso_start_url")) return from_aws_cli(profile);
    if (profile.keys_in_credentials_file) return keys_in(profile);
    if (profile.has("login_session")) return from_aws_cli(profile);
    if (profile.has("credential_process")) return from_process(profile);
    return keys_in(profile);
  }

  Credentials assume_role(const Profile& profile, int depth) {
    // The AWS CLI can ask for the code, and keeps the session that it gets.
    if (profile.has("mfa_serial")) return from_aws_cli(profile);
    if (depth == kLongestRoleChain) {
      fail(usage_error(
          fmt::format("the source_profile settings from '{}' form a loop", profile.name)));
    }
    const auto caller = caller_for(profile, depth);
    if (!caller) {
      fail(usage_error(
          fmt::format("the profile '{}' has no credentials to assume its role with", profile.name),
          "check its source_profile or credential_source"));
    }
    return sts_.assume(role_of(profile), *caller);
  }

  std::optional<Credentials> caller_for(const Profile& profile, int depth) {
    if (profile.has("source_profile")) {
      const Profile source = profiles_.named(profile.get("source_profile"));
      if (source.has("aws_access_key_id") || !assumes_role(source)) return own_credentials(source);
      return assume_role(source, depth + 1);
    }
    const std::string source = to_lower(profile.get("credential_source"));
    if (source == "environment") return keys_in_environment();
    if (source == "ecscontainer") return container_credentials(loop_, http_);
    if (source == "ec2instancemetadata") return instance_credentials(loop_, http_);
    return std::nullopt;
  }

  std::string chosen_profile_;
  Profiles profiles_ = Profiles::load();
  Endpoints endpoints_;
  AsioLoop loop_;
  HttpClient http_;
  Sts sts_;
};

}  // namespace

Credentials find_credentials(const Options& options) { return Chain(options).find(); }

}  // namespace weir::aws
