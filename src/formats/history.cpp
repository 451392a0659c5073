#include "formats/history.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/json_writer.h"

namespace weir {
namespace {

constexpr std::string_view kAttribute = "weir-state";
constexpr int kVersion = 1;

std::optional<WallTime> time_in(JsonValue field) {
  const auto millis = field.integer();
  return millis ? std::optional(from_epoch_millis(*millis)) : std::nullopt;
}

}  // namespace

History History::take_from(Message& message) {
  const Attribute* attribute = message.find(kAttribute);
  if (attribute == nullptr) return {};
  const JsonValue json = JsonValue::parse(attribute->value);
  if (json["v"].integer() != kVersion) return {};
  History history{.id = printable(shortened(json["id"].text(), 100)),
                  .sent_at = time_in(json["sent_at"]),
                  .attempts = static_cast<int>(std::clamp<std::int64_t>(
                      json["attempts"].integer().value_or(0), 0, 1'000'000)),
                  .due = time_in(json["due"]),
                  .alone = json["alone"].is_true()};
  message.erase(kAttribute);
  return history;
}

void History::attach_to(Message& message) const {
  JsonWriter json;
  json.number("v", kVersion);
  if (!id.empty()) json.text("id", id);
  if (sent_at) json.number("sent_at", epoch_millis(*sent_at));
  if (attempts > 0) json.number("attempts", attempts);
  if (due) json.number("due", whole_millis(due->time_since_epoch()));
  if (alone) json.raw("alone", "true");
  message.set({std::string(kAttribute), json.finish()});
}

}  // namespace weir
