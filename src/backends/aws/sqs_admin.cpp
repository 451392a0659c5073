#include <map>

#include "backends/aws/sqs.h"
#include "backends/aws/sqs_api.h"

namespace weir::aws {
namespace {

constexpr std::string_view kLongestRetention = "1209600";
// The most that SQS allows, so that weir's own count of attempts decides first.
constexpr int kRedriveLimit = 1000;

class SqsAdmin final : public QueueAdmin {
 public:
  explicit SqsAdmin(Session& session) : session_(session) {}

  void create(const Address& address, const std::optional<Address>& dead_letter,
              Callback<bool> done) override {
    // Reading an attribute also finds out whether a queue given by its URL exists.
    read_arn(address, [this, address, dead_letter, done](const Result<std::string>& arn) {
      if (arn) return done(false);
      if (arn.error().kind != ErrorKind::missing) return done(arn.error());
      if (!dead_letter) return create_queue(address, {}, done);
      read_arn(*dead_letter, [this, address, done](const Result<std::string>& target) {
        target ? create_queue(address, *target, done) : done(target.error());
      });
    });
  }

  void depth(const Address& address, Callback<Depth> done) override {
    with_queue(address, done, [done](SqsApi& api) { api.depth(done); });
  }

  void list(const std::string& prefix, Callback<std::vector<Address>> done) override {
    list_page(prefix, {}, {}, std::move(done));
  }

  void purge(const Address& address, Callback<void> done) override {
    act("PurgeQueue", address, done);
  }

  void remove(const Address& address, Callback<void> done) override {
    act("DeleteQueue", address, done);
  }

 private:
  Result<SqsApi*> api_for(const Address& address) {
    return capture(
        [&] { return &apis_.try_emplace(address.text(), session_, address).first->second; });
  }

  /// Calls `next` once the queue's URL is known, or `done` with the reason why it is not.
  template <class T, class Next>
  void with_queue(const Address& address, const Callback<T>& done, Next next) {
    auto api = api_for(address);
    if (!api) return session_.loop().complete(done, api.error());
    (*api)->resolve([api = *api, done, next = std::move(next)](const Result<void>& resolved) {
      resolved ? next(*api) : done(resolved.error());
    });
  }

  void act(std::string_view action, const Address& address, const Callback<void>& done) {
    with_queue(address, done, [action, done](SqsApi& api) {
      JsonWriter request = api.request();
      api.call(action, request, [done](const Result<JsonValue>& reply) {
        done(reply ? Result<void>() : reply.error());
      });
    });
  }

  void read_arn(const Address& address, const Callback<std::string>& done) {
    with_queue(address, done, [done](SqsApi& api) {
      api.get_attributes(R"(["QueueArn"])", [done](const Result<JsonValue>& attributes) {
        attributes ? done(std::string((*attributes)["QueueArn"].text())) : done(attributes.error());
      });
    });
  }

  void create_queue(const Address& address, const std::string& target_arn,
                    const Callback<bool>& done) {
    JsonWriter json;
    json.text("QueueName", address.name).begin_object("Attributes");
    json.text("MessageRetentionPeriod", kLongestRetention);
    if (address.fifo()) json.text("FifoQueue", "true");
    if (!target_arn.empty()) {
      json.text("RedrivePolicy", JsonWriter()
                                     .text("deadLetterTargetArn", target_arn)
                                     .number("maxReceiveCount", kRedriveLimit)
                                     .finish());
    }
    apis_.at(address.text())
        .call("CreateQueue", json.end_object(),
              [done](const Result<JsonValue>& reply) { reply ? done(true) : done(reply.error()); });
  }

  void list_page(const std::string& prefix, const std::string& token, std::vector<Address> found,
                 Callback<std::vector<Address>> done) {
    auto api = api_for({.scheme = Scheme::sqs});
    if (!api) return session_.loop().complete(done, api.error());
    // Without MaxResults there is no NextToken, and the list silently stops at 1,000.
    JsonWriter json;
    json.number("MaxResults", 1000);
    if (!prefix.empty()) json.text("QueueNamePrefix", prefix);
    if (!token.empty()) json.text("NextToken", token);
    (*api)->call("ListQueues", json,
                 [this, prefix, found = std::move(found),
                  done = std::move(done)](const Result<JsonValue>& reply) mutable {
                   if (!reply) return done(reply.error());
                   for (const JsonValue item : (*reply)["QueueUrls"].items()) {
                     const std::string_view url = item.text();
                     found.push_back({Scheme::sqs, std::string(url.substr(url.rfind('/') + 1))});
                   }
                   const std::string next((*reply)["NextToken"].text());
                   if (next.empty()) return done(std::move(found));
                   list_page(prefix, next, std::move(found), std::move(done));
                 });
  }

  Session& session_;
  std::map<std::string, SqsApi> apis_;
};

}  // namespace

std::unique_ptr<QueueAdmin> make_sqs_admin(Session& session) {
  return std::make_unique<SqsAdmin>(session);
}

}  // namespace weir::aws
