#include "sqs_service.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <stdexcept>
#include <utility>

#include "checksum.h"
#include "text.h"

namespace counter {
namespace {

namespace dom = simdjson::dom;
using std::string_view;

constexpr std::uint64_t kMaxBatch = 10;
constexpr std::uint64_t kMaxWaitSeconds = 20;
constexpr std::uint64_t kMaxListedQueues = 1000;
constexpr string_view kAccount = "000000000000";

// A receipt handle is the prefix, the message's serial number, then padding to SQS's usual size:
// a client has to parse, keep, sign and send back all of it.
constexpr string_view kHandlePrefix = "AQEB";
constexpr std::size_t kHandleSize = 412;

struct SqsError : std::runtime_error {
  SqsError(string_view error_code, const char* message)
      : std::runtime_error(message), code(error_code) {}
  string_view code;
};

std::string make_handle_padding() {
  constexpr string_view kBase64 =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::minstd_rand random;
  std::string padding(kHandleSize - kHandlePrefix.size() - kSerialDigits, '=');
  std::generate(padding.begin(), padding.end() - 1,
                [&] { return kBase64[random() % kBase64.size()]; });
  return padding;
}

std::string unix_milliseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::to_string(std::chrono::duration_cast<std::chrono::milliseconds>(now).count());
}

template <class Value>
Value field_or(dom::element input, string_view key, Value fallback) {
  const auto field = input[key];
  return field.error() == simdjson::NO_SUCH_FIELD ? fallback : field.get<Value>().value();
}

// The `"Attributes":{...},` member for the messages of one receive; empty if none is asked for.
std::string system_attributes(dom::element input, string_view sent_timestamp) {
  bool wants_count = false;
  bool wants_time = false;
  for (const string_view key : {"MessageSystemAttributeNames", "AttributeNames"}) {
    dom::array names;
    if (input[key].get(names) != simdjson::SUCCESS) continue;
    for (const string_view name : names) {
      wants_count |= name == "All" || name == "ApproximateReceiveCount";
      wants_time |= name == "All" || name == "SentTimestamp";
    }
  }
  if (!wants_count && !wants_time) return {};

  std::string out = R"("Attributes":{)";
  if (wants_count) out += R"("ApproximateReceiveCount":"1",)";  // Nothing is redelivered.
  if (wants_time) append(out, R"("SentTimestamp":")", sent_timestamp, R"(",)");
  close_json(out, '}');
  return out + ',';
}

}  // namespace

SqsService::SqsService(Options options, const std::string& url)
    : options_(std::move(options)),
      bodies_(options_.bodies_file),
      handle_padding_(make_handle_padding()),
      sent_timestamp_(unix_milliseconds()) {
  append(queue_url_prefix_, url, '/', kAccount, '/');
}

void SqsService::handle(const Request& request, Reply& reply) {
  if (request.path == "/stats") return stats_.append_json(reply.body);

  reply.delay = options_.delay;
  payload_bytes_ = 0;
  const string_view action = request.amz_target.substr(request.amz_target.find('.') + 1);
  const auto messages_moved = [this] { return stats_.sent + stats_.received + stats_.deleted; };
  const std::uint64_t moved_before = messages_moved();
  try {
    dispatch(action, parser_.parse(request.body), reply);
    stats_.count_request(action, payload_bytes_);
  } catch (const SqsError& error) {
    reject(error.code, error.what(), reply);
  } catch (const std::exception& error) {
    reject("InvalidParameterValue", error.what(), reply);
  }
  if (messages_moved() != moved_before) stats_.note_message_time();
}

void SqsService::dispatch(string_view action, Json input, Reply& reply) {
  std::string& out = reply.body;
  if (action == "SendMessageBatch") return batch(&SqsService::send, input, out);
  if (action == "ReceiveMessage") return receive(input, reply);
  if (action == "DeleteMessageBatch") return batch(&SqsService::remove, input, out);
  if (action == "SendMessage") return single(&SqsService::send, input, out);
  if (action == "DeleteMessage") return single(&SqsService::remove, input, out);
  if (action == "ChangeMessageVisibility") {
    return single(&SqsService::change_visibility, input, out);
  }
  if (action == "ChangeMessageVisibilityBatch") {
    return batch(&SqsService::change_visibility, input, out);
  }
  if (action == "GetQueueUrl") return get_queue_url(input, out);
  if (action == "GetQueueAttributes") return get_queue_attributes(input, out);
  if (action == "ListQueues") return list_queues(input, out);
  throw SqsError("UnsupportedOperation", "unknown or missing X-Amz-Target");
}

void SqsService::reject(string_view code, string_view message, Reply& reply) {
  ++stats_.rejected_requests;
  reply.status = "400 Bad Request";
  reply.body.clear();
  append(reply.body, R"({"__type":"com.amazonaws.sqs#)", code, R"(","message":)");
  append_json_string(reply.body, message);
  reply.body += '}';
}

void SqsService::single(Operation operation, Json input, std::string& out) {
  out += '{';
  (this->*operation)(input, out);
  close_json(out, '}');
}

void SqsService::batch(Operation operation, Json input, std::string& out) {
  const dom::array entries = input["Entries"];
  if (entries.size() == 0) throw SqsError("EmptyBatchRequest", "no entries");
  if (entries.size() > kMaxBatch) throw SqsError("TooManyEntriesInBatchRequest", "at most 10");

  std::string failed = "[";
  out += R"({"Successful":[)";
  for (const Json entry : entries) {
    const string_view id = entry["Id"];
    const std::size_t start = out.size();
    try {
      out += '{';
      (this->*operation)(entry, out);
      out += R"("Id":)";
      append_json_string(out, id);
      out += "},";
    } catch (const SqsError& error) {
      ++stats_.failed_entries;
      out.resize(start);
      append(failed, R"({"SenderFault":true,"Code":")", error.code, R"(","Id":)");
      append_json_string(failed, id);
      failed += "},";
    }
  }
  close_json(out, ']');
  close_json(failed, ']');
  append(out, R"(,"Failed":)", failed, '}');
}

void SqsService::send(Json message, std::string& out) {
  const string_view text = message["MessageBody"];
  if (text.empty()) throw SqsError("InvalidParameterValue", "the message body is empty");
  payload_bytes_ += text.size();

  out += R"("MD5OfMessageBody":")";
  if (const Body* body = bodies_.find(text)) {
    out += body->md5;
  } else {
    out += md5_of(text);
    ++stats_.sent_unknown;
  }
  for (const string_view key : {"MessageAttributes", "MessageSystemAttributes"}) {
    dom::object attributes;
    if (message[key].get(attributes) != simdjson::SUCCESS || attributes.size() == 0) continue;
    append(out, R"(","MD5Of)", key, R"(":")", md5_of_attributes(attributes));
  }
  out += R"(","MessageId":")";
  append_uuid(out, options_.messages + stats_.sent++);
  out += R"(",)";
}

void SqsService::remove(Json message, std::string& /*out*/) {
  const std::uint64_t serial = serial_of(message);
  ++(is_deleted_[serial] ? stats_.deleted_again : stats_.deleted);
  is_deleted_[serial] = true;
}

void SqsService::change_visibility(Json message, std::string& /*out*/) {
  serial_of(message);
  ++stats_.visibility_changed;
}

void SqsService::receive(Json input, Reply& reply) {
  const auto wanted = field_or<std::uint64_t>(input, "MaxNumberOfMessages", 1);
  const auto wait = field_or<std::uint64_t>(input, "WaitTimeSeconds", 0);
  if (wanted < 1 || wanted > kMaxBatch || wait > kMaxWaitSeconds) {
    throw SqsError("InvalidParameterValue", "bad MaxNumberOfMessages or WaitTimeSeconds");
  }

  std::string& out = reply.body;
  const std::uint64_t end = std::min(stats_.received + wanted, options_.messages);
  if (end == stats_.received) {
    reply.delay += std::chrono::seconds(wait);
    out += "{}";
    return;
  }
  const std::string attributes = system_attributes(input, sent_timestamp_);
  is_deleted_.resize(end);
  out += R"({"Messages":[)";
  while (stats_.received < end) {
    const std::uint64_t serial = stats_.received++;
    const Body& body = bodies_.at(serial);
    payload_bytes_ += body.text.size();
    append(out, '{', attributes, R"("Body":)", body.json, R"(,"MD5OfBody":")", body.md5,
           R"(","MessageId":")");
    append_uuid(out, serial);
    append(out, R"(","ReceiptHandle":")", kHandlePrefix);
    append_serial(out, serial);
    append(out, handle_padding_, R"("},)");
  }
  close_json(out, ']');
  out += '}';
}

void SqsService::get_queue_url(Json input, std::string& out) const {
  const string_view name = input["QueueName"];
  out += R"({"QueueUrl":)";
  append_json_string(out, queue_url_prefix_ + std::string(name));
  out += '}';
}

void SqsService::get_queue_attributes(Json input, std::string& out) const {
  const string_view url = input["QueueUrl"];
  std::string arn;
  append(arn, "arn:aws:sqs:us-east-1:", kAccount, ':', url.substr(url.rfind('/') + 1));
  out += R"({"Attributes":{"QueueArn":)";
  append_json_string(out, arn);
  append(out, R"(,"ApproximateNumberOfMessages":")",
         std::to_string(options_.messages - stats_.received),
         R"(","ApproximateNumberOfMessagesNotVisible":")",
         std::to_string(stats_.received - stats_.deleted),
         R"(","ApproximateNumberOfMessagesDelayed":"0","VisibilityTimeout":"30",)",
         R"("MaximumMessageSize":"1048576","MessageRetentionPeriod":"345600",)",
         R"("DelaySeconds":"0","ReceiveMessageWaitTimeSeconds":"0"}})");
}

void SqsService::list_queues(Json input, std::string& out) const {
  const auto prefix = field_or<string_view>(input, "QueueNamePrefix", "");
  const auto start = parse_number<std::uint32_t>(field_or<string_view>(input, "NextToken", "0"));
  auto room = field_or<std::uint64_t>(input, "MaxResults", kMaxListedQueues);
  if (!start || room < 1 || room > kMaxListedQueues) {
    throw SqsError("InvalidParameterValue", "bad NextToken or MaxResults");
  }

  out += R"({"QueueUrls":[)";
  std::uint32_t next = *start;
  for (; next < options_.queues; ++next) {
    const std::string name = "queue-" + std::to_string(next);
    if (!name.starts_with(prefix)) continue;
    if (room-- == 0) break;
    append(out, '"', queue_url_prefix_, name, R"(",)");
  }
  close_json(out, ']');
  // Like SQS, cut the list off silently unless the caller asked for pages.
  if (next < options_.queues && input["MaxResults"].error() == simdjson::SUCCESS) {
    append(out, R"(,"NextToken":")", std::to_string(next), '"');
  }
  out += '}';
}

std::uint64_t SqsService::serial_of(Json message) const {
  const string_view handle = message["ReceiptHandle"];
  if (handle.size() == kHandleSize && handle.starts_with(kHandlePrefix) &&
      handle.ends_with(handle_padding_)) {
    const auto serial =
        parse_number<std::uint64_t>(handle.substr(kHandlePrefix.size(), kSerialDigits), 16);
    if (serial && *serial < stats_.received) return *serial;
  }
  throw SqsError("ReceiptHandleIsInvalid", "this handle was never handed out");
}

}  // namespace counter
