#include <fmt/core.h>

#include <algorithm>

#include "backends/aws/errors.h"
#include "backends/aws/sqs.h"
#include "backends/aws/sqs_api.h"
#include "backends/aws/sqs_message.h"

namespace weir::aws {
namespace {

constexpr std::size_t kMaxMessageBytes = kMiB;
constexpr std::size_t kOldBatchBytes = 256 * kKiB;
constexpr std::size_t kBillingStep = 64 * kKiB;
constexpr Duration kMaxWait = 20s;

/// Requests that a payload is billed as, beyond the first.
std::size_t extra_billing(std::size_t bytes) { return bytes == 0 ? 0 : (bytes - 1) / kBillingStep; }

Error entry_error(JsonValue entry) {
  const std::string_view code = entry["Code"].text();
  const ErrorKind by_fault =
      entry["SenderFault"].is_true() ? ErrorKind::rejected : ErrorKind::transient;
  ErrorKind kind = kind_of(code).value_or(by_fault);
  if (kind == ErrorKind::rejected) kind = by_fault;
  const std::string_view message = shortened(entry["Message"].text(), 400);
  return {.kind = kind,
          .what = message.empty() ? std::string(code) : fmt::format("{} ({})", code, message),
          .code = std::string(code)};
}

std::optional<Redrive> read_redrive(const Address& source, std::string_view policy_text) {
  const JsonValue policy = JsonValue::parse(policy_text);
  const std::string_view arn = policy["deadLetterTargetArn"].text();
  // SQS writes a number here, or a string if that is how it was set.
  const JsonValue count = policy["maxReceiveCount"];
  const auto limit = count.integer() ? count.integer() : parse_number<std::int64_t>(count.text());
  if (arn.empty() || !limit) return std::nullopt;
  return Redrive{source.sibling(arn.substr(arn.rfind(':') + 1)),
                 static_cast<int>(std::clamp<std::int64_t>(*limit, 1, 1'000'000))};
}

class SqsQueue final : public Queue {
 public:
  SqsQueue(Session& session, Address address)
      : api_(session, std::move(address)),
        limits_{.batch_messages = 10,
                .batch_bytes = kMaxMessageBytes,
                .requests = 768,
                .linger = 5ms,
                .max_delay = api_.address().fifo() ? 0min : 15min,
                .ordered = api_.address().fifo()} {}

  [[nodiscard]] const Address& address() const override { return api_.address(); }
  [[nodiscard]] const Usage& usage() const override { return api_.usage(); }
  [[nodiscard]] const Limits& limits() const override { return limits_; }
  [[nodiscard]] const QueueTerms& terms() const override { return terms_; }
  bool cancel_receives() override { return false; }
  void depth(Callback<Depth> done) override { api_.depth(std::move(done)); }

  void open(Callback<void> done) override {
    api_.resolve([this, done = std::move(done)](const Result<void>& resolved) {
      if (!resolved || terms_.known) return done(resolved);
      api_.get_attributes(R"(["MaximumMessageSize","VisibilityTimeout","RedrivePolicy"])",
                          [this, done](const Result<JsonValue>& attributes) {
                            if (attributes) learn(*attributes);
                            // Sending needs no permission but sqs:SendMessage.
                            const bool usable = attributes || lacks_permission(attributes.error());
                            done(usable ? Result<void>() : attributes.error());
                          });
    });
  }

  [[nodiscard]] Result<std::size_t> weigh(const Message& message) const override {
    auto size = sqs_size(message, limits_.ordered);
    if (size && *size > message_bytes_) return message_too_large(address(), *size, message_bytes_);
    return size;
  }

  void send(std::span<const Message> batch, BatchCallback done) override {
    std::size_t bytes = 0;
    for (const Message& message : batch) bytes += message.size();
    api_.usage().billed_requests += extra_billing(bytes);

    std::vector<Digests> digests;
    digests.reserve(batch.size());
    JsonWriter json = api_.request(bytes + bytes / 4 + 40 * batch.size());
    json.begin_array("Entries");
    for (const Message& message : batch) {
      json.begin_item().text("Id", std::to_string(digests.size()));
      digests.push_back(write_message(json, message, limits_.ordered));
      json.end_object();
    }
    call_batch("SendMessageBatch", json.end_array(), batch.size(), std::move(done),
               [this, digests = std::move(digests)](std::size_t index, JsonValue entry) {
                 return verify(digests[index], entry);
               });
  }

  void receive(const ReceiveRequest& request, Callback<std::vector<Delivery>> done) override {
    const Duration wait = std::min(request.wait, kMaxWait);
    JsonWriter json = api_.request();
    json.number("MaxNumberOfMessages", request.max_messages)
        .number("WaitTimeSeconds", whole_seconds(wait))
        .number("VisibilityTimeout", whole_seconds(request.lease))
        .raw("MessageAttributeNames", R"(["All"])")
        .raw(
            "MessageSystemAttributeNames",
            R"(["ApproximateReceiveCount","SentTimestamp","MessageGroupId","MessageDeduplicationId"])");
    auto finish = [this, done = std::move(done)](const Result<JsonValue>& reply) {
      done(reply ? read_messages(*reply) : reply.error());
    };
    api_.call("ReceiveMessage", json, std::move(finish), wait);
  }

  void ack(std::span<const LeaseOrder> batch, BatchCallback done) override {
    change_leases("DeleteMessageBatch", batch, false, std::move(done));
  }

  void release(std::span<const LeaseOrder> batch, BatchCallback done) override {
    extend(batch, std::move(done));
  }

  void extend(std::span<const LeaseOrder> batch, BatchCallback done) override {
    change_leases("ChangeMessageVisibilityBatch", batch, true, std::move(done));
  }

 private:
  void learn(JsonValue attributes) {
    terms_.known = true;
    message_bytes_ = std::min(parse_number<std::size_t>(attributes["MaximumMessageSize"].text())
                                  .value_or(kMaxMessageBytes),
                              kMaxMessageBytes);
    // Servers that still have the old limit for a message have it for a batch too.
    limits_.batch_bytes = std::max(message_bytes_, kOldBatchBytes);
    if (const auto seconds = parse_number<int>(attributes["VisibilityTimeout"].text())) {
      terms_.lease = std::chrono::seconds(*seconds);
    }
    terms_.redrive = read_redrive(address(), std::string(attributes["RedrivePolicy"].text()));
  }

  Result<void> verify(const Digests& digests, JsonValue entry) {
    const std::string_view attributes = entry["MD5OfMessageAttributes"].text();
    if (entry["MD5OfMessageBody"].text() != digests.body.hex() ||
        (!attributes.empty() && digests.attributes && attributes != digests.attributes->hex())) {
      return Error{.kind = ErrorKind::transient,
                   .what = address().text() + ": SQS received a message with another MD5",
                   .in_doubt = true};
    }
    if (digests.encoded) ++api_.usage().encoded;
    return {};
  }

  // One bad digest spoils the reply: passing on its neighbours could break a FIFO group's order.
  Result<std::vector<Delivery>> read_messages(JsonValue reply) {
    const std::vector<JsonValue> items = reply["Messages"].items();
    std::vector<Delivery> deliveries;
    deliveries.reserve(items.size());
    std::size_t bytes = 0;
    for (const JsonValue item : items) {
      auto delivery = read_message(item);
      if (!delivery) return delivery.error().within(address().text());
      bytes += delivery->message.size();
      deliveries.push_back(std::move(*delivery));
    }
    api_.usage().billed_requests += extra_billing(bytes);
    return deliveries;
  }

  void change_leases(std::string_view action, std::span<const LeaseOrder> batch, bool with_timeout,
                     BatchCallback done) {
    JsonWriter json = api_.request(batch.size() * (batch.front().receipt.size() + 64));
    json.begin_array("Entries");
    for (std::size_t index = 0; index < batch.size(); ++index) {
      json.begin_item()
          .text("Id", std::to_string(index))
          .text("ReceiptHandle", batch[index].receipt);
      if (with_timeout) json.number("VisibilityTimeout", whole_seconds(batch[index].hide_for));
      json.end_object();
    }
    call_batch(action, json.end_array(), batch.size(), std::move(done),
               [](std::size_t, JsonValue) { return Result<void>(); });
  }

  /// Matches the entries of a reply to those of the request. One in neither list has failed.
  template <class Verify>
  void call_batch(std::string_view action, JsonWriter& json, std::size_t size, BatchCallback done,
                  Verify verify_entry) {
    auto finish = [this, action, size, done = std::move(done),
                   verify_entry = std::move(verify_entry)](const Result<JsonValue>& reply) {
      if (!reply) return done(reply.error());
      std::vector<Result<void>> results(
          size, Error{.kind = ErrorKind::transient, .what = "no result given", .in_doubt = true});
      const auto index_of = [size](JsonValue entry) {
        return parse_number<std::size_t>(entry["Id"].text()).value_or(size);
      };
      for (const JsonValue entry : (*reply)["Successful"].items()) {
        if (const std::size_t index = index_of(entry); index < size)
          results[index] = verify_entry(index, entry);
      }
      for (const JsonValue entry : (*reply)["Failed"].items()) {
        if (const std::size_t index = index_of(entry); index < size) {
          results[index] = api_.explained(entry_error(entry), action);
        }
      }
      done(std::move(results));
    };
    api_.call(action, json, std::move(finish));
  }

  SqsApi api_;
  Limits limits_;
  QueueTerms terms_{.max_lease = 12h, .known = false};
  std::size_t message_bytes_ = kMaxMessageBytes;
};

}  // namespace

std::shared_ptr<Queue> make_sqs_queue(Session& session, Address address) {
  return std::make_shared<SqsQueue>(session, std::move(address));
}

}  // namespace weir::aws
