#include "backends/aws/sqs_api.h"

#include <fmt/core.h>

#include "backends/aws/errors.h"

namespace weir::aws {
namespace {

// Past the wait of a long poll, or for a small request. Large ones get a second per 64 KiB more.
constexpr Duration kAnswerTimeout = 10s;

Endpoint endpoint_of(const Endpoints& endpoints, const Address& address) {
  return address.url.empty() ? endpoints.of_service("sqs") : endpoints.of_queue(address.url);
}

}  // namespace

SqsApi::SqsApi(Session& session, Address address)
    : session_(session),
      address_(std::move(address)),
      url_(address_.url),
      client_(session.client_for(endpoint_of(session.endpoints(), address_))) {}

void SqsApi::resolve(Callback<void> done) {
  if (!url_.empty()) return session_.loop().post(lifetime_.guard([done] { done({}); }));
  call("GetQueueUrl", JsonWriter().text("QueueName", address_.name),
       [this, done = std::move(done)](const Result<JsonValue>& reply) {
         if (!reply) return done(reply.error());
         url_ = (*reply)["QueueUrl"].text();
         done(url_.empty() ? Error{.what = "GetQueueUrl gave no URL"} : Result<void>());
       });
}

JsonWriter SqsApi::request(std::size_t expected_size) const {
  JsonWriter json(expected_size + url_.size() + 256);
  json.text("QueueUrl", url_);
  return json;
}

void SqsApi::call(std::string_view action, JsonWriter& request, Callback<JsonValue> done,
                  Duration wait) {
  Post post{.content_type = "application/x-amz-json-1.0",
            .target = "AmazonSQS.",
            .body = request.finish()};
  post.target += action;

  const Duration timeout =
      wait + kAnswerTimeout + 1s * static_cast<int>(post.body.size() / (64 * kKiB));
  auto finish = [this, action, done = std::move(done)](const Result<std::string>& body) {
    if (body || body.error().in_doubt || !body.error().code.empty()) ++usage_.billed_requests;
    if (!body) return done(explained(body.error(), action));
    const JsonValue reply =
        body->empty() ? JsonValue::parse("{}") : JsonValue::parse_in_place(*body);
    if (reply.is_object()) return done(reply);
    done(Error{.kind = ErrorKind::transient,
               .what = fmt::format("the answer to {} is not JSON", action),
               .hint = "check that the endpoint is SQS, and speaks its JSON protocol",
               .in_doubt = true});
  };
  session_.call(client_, std::move(post), timeout, lifetime_.guard(std::move(finish)));
}

Error SqsApi::explained(Error error, std::string_view action) const {
  if (error.kind == ErrorKind::missing) {
    error.what = address_.text() + " does not exist";
    error.hint = fmt::format("check the name and region, or run 'weir queue create {}'",
                             "sqs:" + address_.name);
    return error;
  }
  if (lacks_permission(error)) {
    if (action.ends_with("Batch")) action.remove_suffix(5);
    error.hint =
        fmt::format("grant sqs:{}{}{}", action, address_.name.empty() ? "" : " on ", address_.name);
  } else if (error.kind == ErrorKind::denied && error.hint.empty() && !error.code.empty()) {
    error.hint = "check the AWS credentials, and any KMS key of the queue";
  }
  return address_.name.empty() ? error : error.within(address_.text());
}

void SqsApi::get_attributes(std::string_view names, Callback<JsonValue> done) {
  call("GetQueueAttributes", request().raw("AttributeNames", names),
       [done = std::move(done)](const Result<JsonValue>& reply) {
         reply ? done((*reply)["Attributes"]) : done(reply);
       });
}

void SqsApi::depth(Callback<Depth> done) {
  get_attributes(R"(["ApproximateNumberOfMessages","ApproximateNumberOfMessagesNotVisible",)"
                 R"("ApproximateNumberOfMessagesDelayed"])",
                 [this, done = std::move(done)](const Result<JsonValue>& attributes) {
                   if (!attributes) return done(attributes.error());
                   const auto count = [&attributes](const std::string& suffix) {
                     return parse_number<std::size_t>(
                         (*attributes)["ApproximateNumberOfMessages" + suffix].text());
                   };
                   const auto visible = count("");
                   const auto in_flight = count("NotVisible");
                   if (!visible || !in_flight)
                     return done(Error{.what = address_.text() + " gave no counts"});
                   done(Depth{*visible, *in_flight, count("Delayed").value_or(0)});
                 });
}

}  // namespace weir::aws
