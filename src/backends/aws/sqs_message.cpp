#include "backends/aws/sqs_message.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/byte_block.h"
#include "core/digest.h"
#include "core/text.h"

namespace weir::aws {
namespace {

constexpr std::string_view kEncoding = "weir-encoding";
constexpr std::size_t kMaxAttributes = 10;
// An empty body has no base64 form that SQS would take.
constexpr std::string_view kEmptyBody = "-";

bool needs_encoding(std::string_view body) { return body.empty() || !is_sqs_text(body); }

Attribute encoding_of(std::string_view body) {
  return {std::string(kEncoding), body.empty() ? "empty" : "base64"};
}

Error refusal(std::string what) { return {.kind = ErrorKind::rejected, .what = std::move(what)}; }

bool is_attribute_name(std::string_view name) {
  const std::string lower = to_lower(name);
  return !name.empty() && name.size() <= 256 && is_alphanumeric(name, "_-.") &&
         !lower.starts_with("aws.") && !lower.starts_with("amazon.") && !name.starts_with('.') &&
         !name.ends_with('.') && name.find("..") == std::string_view::npos;
}

bool is_sqs_id(std::string_view id) {
  return id.size() <= 128 && std::ranges::all_of(id, [](char c) { return c > ' ' && c < 0x7F; });
}

Result<void> check(const Attribute& attribute) {
  if (!is_attribute_name(attribute.name)) {
    return refusal(fmt::format("SQS does not allow the attribute name '{}'", attribute.name));
  }
  if (attribute.value.empty() || !is_sqs_text(attribute.type) ||
      (!attribute.binary() && !is_sqs_text(attribute.value))) {
    return refusal(fmt::format("the attribute '{}' is empty or has characters that SQS forbids",
                               attribute.name));
  }
  return {};
}

Md5 attributes_md5(std::vector<Attribute> attributes) {
  std::ranges::sort(attributes, {}, &Attribute::name);
  std::string bytes;
  const auto append_sized = [&bytes](std::string_view field) {
    for (const unsigned shift : {24U, 16U, 8U, 0U})
      bytes += static_cast<char>(field.size() >> shift);
    bytes += field;
  };
  for (const Attribute& attribute : attributes) {
    append_sized(attribute.name);
    append_sized(attribute.type);
    bytes += attribute.binary() ? '\2' : '\1';
    append_sized(attribute.value);
  }
  return Md5(bytes);
}

void write_attributes(JsonWriter& json, const std::vector<Attribute>& attributes) {
  if (attributes.empty()) return;
  json.begin_object("MessageAttributes");
  for (const Attribute& attribute : attributes) {
    json.begin_object(attribute.name).text("DataType", attribute.type);
    attribute.binary() ? json.text("BinaryValue", to_base64(attribute.value))
                       : json.text("StringValue", attribute.value);
    json.end_object();
  }
  json.end_object();
}

std::vector<Attribute> read_attributes(JsonValue json) {
  std::vector<Attribute> attributes;
  for (const auto& [name, field] : json.fields()) {
    Attribute attribute{.name = std::string(name), .type = std::string(field["DataType"].text())};
    attribute.value = attribute.binary() ? from_base64(field["BinaryValue"].text()).value_or("")
                                         : std::string(field["StringValue"].text());
    attributes.push_back(std::move(attribute));
  }
  return attributes;
}

/// A mark that does not fit its body is someone else's, and both are left as they are.
void decode_body(Message& message) {
  const Attribute* encoding = message.find(kEncoding);
  if (encoding == nullptr) return;
  std::optional<std::string> body;
  if (encoding->value == "base64") body = from_base64(message.body);
  if (encoding->value == "empty" && message.body == kEmptyBody) body = "";
  if (!body) return;
  message.body = std::move(*body);
  message.erase(kEncoding);
}

}  // namespace

bool is_sqs_text(std::string_view text) {
  // Read as signed, the bytes below a space are the controls and all that is not ASCII.
  if (!any_byte(text, [](ByteBlock block) { return std::bit_cast<ByteMask>(block) < ' '; }))
    return true;
  const auto forbidden = [](ByteBlock block) {
    return (block < ' ') & ~((block == '\t') | (block == '\n') | (block == '\r'));
  };
  if (any_byte(text, forbidden)) return false;
  return is_utf8(text) && text.find("\uFFFE") == std::string_view::npos &&
         text.find("\uFFFF") == std::string_view::npos;
}

Result<std::size_t> sqs_size(const Message& message, bool fifo) {
  std::size_t size = message.size();
  std::size_t attributes = message.attributes.size();
  if (needs_encoding(message.body)) {
    if (message.find(kEncoding) != nullptr) {
      return refusal("the body needs encoding, but the attribute weir-encoding is already set");
    }
    const std::size_t encoded = std::max(kEmptyBody.size(), (message.body.size() + 2) / 3 * 4);
    size +=
        encoded - message.body.size() + Message{.attributes = {encoding_of(message.body)}}.size();
    ++attributes;
  }
  if (attributes > kMaxAttributes) {
    return refusal(fmt::format("the message needs {} attributes and SQS takes 10", attributes));
  }
  for (const Attribute& attribute : message.attributes) {
    if (const auto allowed = check(attribute); !allowed) return allowed.error();
  }
  if (!is_sqs_id(message.group) || (fifo && !is_sqs_id(message.dedup_id))) {
    return refusal("SQS group and deduplication ids are up to 128 ASCII characters without spaces");
  }
  return size;
}

Digests write_message(JsonWriter& json, const Message& message, bool fifo) {
  Digests digests{.encoded = needs_encoding(message.body)};
  std::string encoded;
  std::vector<Attribute> attributes = message.attributes;
  if (digests.encoded) {
    encoded = message.body.empty() ? std::string(kEmptyBody) : to_base64(message.body);
    attributes.push_back(encoding_of(message.body));
  }
  const std::string& body = digests.encoded ? encoded : message.body;

  json.text("MessageBody", body);
  if (message.delay > 0s) json.number("DelaySeconds", whole_seconds(message.delay));
  if (!message.group.empty()) json.text("MessageGroupId", message.group);
  if (fifo) json.text("MessageDeduplicationId", message.dedup_id);
  write_attributes(json, attributes);
  digests.body = Md5(body);
  if (!attributes.empty()) digests.attributes = attributes_md5(std::move(attributes));
  return digests;
}

Result<Delivery> read_message(JsonValue json) {
  Delivery delivery{.id = std::string(json["MessageId"].text()),
                    .receipt = std::string(json["ReceiptHandle"].text())};
  Message& message = delivery.message;
  message.body = json["Body"].text();
  message.attributes = read_attributes(json["MessageAttributes"]);
  const std::string_view their_attributes_md5 = json["MD5OfMessageAttributes"].text();
  if (delivery.receipt.empty() || json["MD5OfBody"].text() != Md5(message.body).hex() ||
      (!their_attributes_md5.empty() && !message.attributes.empty() &&
       their_attributes_md5 != attributes_md5(message.attributes).hex())) {
    return Error{.kind = ErrorKind::transient,
                 .what = fmt::format("message {} does not match its MD5", delivery.id),
                 .in_doubt = true};
  }
  decode_body(message);

  const JsonValue system = json["Attributes"];
  message.group = system["MessageGroupId"].text();
  message.dedup_id = system["MessageDeduplicationId"].text();
  delivery.receive_count = std::clamp(
      parse_number<int>(system["ApproximateReceiveCount"].text()).value_or(1), 1, 1'000'000);
  delivery.sent_at =
      from_epoch_millis(parse_number<std::int64_t>(system["SentTimestamp"].text()).value_or(0));
  return delivery;
}

}  // namespace weir::aws
