#include "formats/record_line.h"

#include "formats/json_writer.h"

namespace weir {
namespace {

void write_bytes(JsonWriter& json, const std::string& key, std::string_view bytes,
                 bool binary = false) {
  binary || !is_utf8(bytes) ? json.text(key + "_base64", to_base64(bytes)) : json.text(key, bytes);
}

}  // namespace

std::string to_record_line(const Delivery& delivery) {
  const Message& message = delivery.message;
  JsonWriter json(message.size() + message.size() / 4 + 192);
  json.text("id", delivery.id);
  write_bytes(json, "body", message.body);
  json.begin_object("attributes");
  for (const Attribute& attribute : message.attributes) {
    json.begin_object(printable(attribute.name)).text("type", printable(attribute.type));
    write_bytes(json, "value", attribute.value, attribute.binary());
    json.end_object();
  }
  json.end_object();
  if (!message.group.empty()) write_bytes(json, "group", message.group);
  if (!message.dedup_id.empty()) write_bytes(json, "dedup_id", message.dedup_id);
  json.number("receive_count", delivery.receive_count)
      .text("sent_at", format_time(delivery.sent_at));
  return json.finish();
}

}  // namespace weir
