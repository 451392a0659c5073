#include "formats/json.h"

#include <simdjson.h>

#include <bit>

namespace weir {

namespace dom = simdjson::dom;

struct JsonAccess {
  static JsonValue wrap(simdjson::simdjson_result<dom::element> found) {
    JsonValue value;
    dom::element element;
    value.present_ = std::move(found).get(element) == simdjson::SUCCESS;
    value.element_ = std::bit_cast<decltype(value.element_)>(element);
    return value;
  }

  template <class T>
  static std::optional<T> as(const JsonValue& value) {
    T typed{};
    if (value.present_ &&
        std::bit_cast<dom::element>(value.element_).get(typed) == simdjson::SUCCESS) {
      return typed;
    }
    return std::nullopt;
  }
};

namespace {

dom::parser& parser() {
  thread_local dom::parser instance;
  return instance;
}

}  // namespace

JsonValue JsonValue::parse(std::string_view json) {
  return json.empty() ? JsonValue() : JsonAccess::wrap(parser().parse(json.data(), json.size()));
}

JsonValue JsonValue::parse_in_place(const std::string& json) {
  return JsonAccess::wrap(parser().parse(json));
}

bool JsonValue::is_object() const { return JsonAccess::as<dom::object>(*this).has_value(); }

JsonValue JsonValue::operator[](std::string_view key) const {
  const auto object = JsonAccess::as<dom::object>(*this);
  return object ? JsonAccess::wrap(object->at_key(key)) : JsonValue();
}

std::string_view JsonValue::text() const {
  return JsonAccess::as<std::string_view>(*this).value_or("");
}

std::optional<std::int64_t> JsonValue::integer() const {
  return JsonAccess::as<std::int64_t>(*this);
}

bool JsonValue::is_true() const { return JsonAccess::as<bool>(*this).value_or(false); }

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> items;
  if (const auto array = JsonAccess::as<dom::array>(*this)) {
    items.reserve(array->size());
    for (dom::element item : *array) items.push_back(JsonAccess::wrap(dom::element(item)));
  }
  return items;
}

std::vector<std::pair<std::string_view, JsonValue>> JsonValue::fields() const {
  std::vector<std::pair<std::string_view, JsonValue>> fields;
  if (const auto object = JsonAccess::as<dom::object>(*this)) {
    for (const auto [key, value] : *object)
      fields.emplace_back(key, JsonAccess::wrap(dom::element(value)));
  }
  return fields;
}

}  // namespace weir
