#include "backends/aws/signer.h"

#include "core/digest.h"
#include "core/text.h"

namespace weir::aws {

Signer::Signer(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  endpoint_.url.target.erase(std::min(endpoint_.url.target.find('?'), endpoint_.url.target.size()));
  canonical_start_ = "POST\n";
  // The path is encoded a second time, segment by segment.
  for (const std::string_view segment :
       split(std::string_view(endpoint_.url.target).substr(1), '/')) {
    append(canonical_start_, '/', percent_encode(segment));
  }
  canonical_start_ += "\n\n";
}

void Signer::refresh(const Credentials& credentials, WallTime now) {
  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  if (second == second_ && credentials.secret == secret_) return;
  second_ = second;
  timestamp_ = format_utc(now, "%Y%m%dT%H%M%SZ");
  const std::string day = timestamp_.substr(0, 8);
  if (scope_.starts_with(day) && credentials.secret == secret_) return;

  secret_ = credentials.secret;
  scope_ = day + "/" + endpoint_.region + "/" + endpoint_.service + "/aws4_request";
  key_ = "AWS4" + secret_;
  for (const std::string_view part : split(scope_, '/')) key_ = hmac_sha256(key_, part);
}

Headers Signer::sign(const Post& post, const Credentials& credentials, WallTime now) {
  refresh(credentials, now);
  Headers headers;
  std::string names;
  std::string canonical;
  canonical.reserve(512 + credentials.token.size());
  canonical += canonical_start_;
  const auto cover = [&](std::string_view name, std::string_view value) {
    if (value.empty()) return;
    append(canonical, name, ':', value, '\n');
    append(names, names.empty() ? "" : ";", name);
    if (name != "host") headers.add(name, value);
  };
  // In alphabetical order, as the signature requires.
  cover("content-type", post.content_type);
  cover("host", endpoint_.url.authority());
  cover("x-amz-date", timestamp_);
  cover("x-amz-security-token", credentials.token);
  cover("x-amz-target", post.target);
  append(canonical, '\n', names, '\n', sha256_hex(post.body));

  std::string& text = canonical;
  const std::string digest = sha256_hex(canonical);
  text.clear();
  append(text, "AWS4-HMAC-SHA256\n", timestamp_, '\n', scope_, '\n', digest);
  const std::string signature = to_hex(hmac_sha256(key_, text));
  text.clear();
  append(text, "AWS4-HMAC-SHA256 Credential=", credentials.key_id, '/', scope_,
         ", SignedHeaders=", names, ", Signature=", signature);
  headers.add("authorization", text);
  return headers;
}

}  // namespace weir::aws
