#include "backends/aws/service_client.h"

#include "backends/aws/errors.h"
#include "core/log.h"

namespace weir::aws {
namespace {

// Ten messages of 1 MiB, every byte escaped as \uXXXX, and their attributes.
constexpr std::size_t kMaxReply = 64 * kMiB;
constexpr Duration kToleratedSkew = 4min;

}  // namespace

ServiceClient::ServiceClient(EventLoop& loop, HttpClient& http, Endpoint endpoint)
    : loop_(loop), http_(http), signer_(std::move(endpoint)) {}

void ServiceClient::call(const Post& post, const Credentials* credentials, Duration timeout,
                         Callback<std::string> done) {
  HttpRequest request{
      .method = "POST", .body = post.body, .timeout = timeout, .max_reply = kMaxReply};
  if (credentials != nullptr) {
    request.headers = signer_.sign(post, *credentials, loop_.wall_now() + clock_offset_);
  } else {
    request.headers.add("content-type", post.content_type);
  }
  if (signer_.endpoint().service == "sqs") request.headers.add("x-amzn-query-mode", "true");

  auto finish = [this, offset = clock_offset_, done = std::move(done)](Result<HttpMessage> reply) {
    if (!reply) return done(reply.error());
    if (reply->status / 100 != 2) return done(diagnose(*reply, offset));
    done(std::move(reply->body));
  };
  http_.send(signer_.endpoint().url, request, lifetime_.guard(std::move(finish)));
}

Error ServiceClient::diagnose(const HttpMessage& reply, Duration offset_used) {
  Error error = error_of(reply);
  const auto their_time = server_time(reply);
  if (error.kind != ErrorKind::denied || !their_time) return error;

  const Duration offset = *their_time - loop_.wall_now();
  if (abs(offset - offset_used) < kToleratedSkew) return error;
  if (abs(offset - clock_offset_) >= kToleratedSkew) {
    log::warn("this machine's clock is {} {} that of AWS; correcting for it in signatures",
              format_duration(std::chrono::round<std::chrono::seconds>(abs(offset))),
              offset > 0s ? "behind" : "ahead of");
    clock_offset_ = offset;
  }
  return {.kind = ErrorKind::transient, .what = error.what};
}

}  // namespace weir::aws
