#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/text.h"

namespace weir {

/// Writes one JSON object straight into a string. Text must be UTF-8.
class JsonWriter {
 public:
  /// A literal is written as it stands. Any other text is escaped.
  struct Key {
    consteval Key(const char* literal) : name(literal), is_literal(true) {}
    Key(const std::string& text) : name(text) {}

    std::string_view name;
    bool is_literal = false;
  };

  explicit JsonWriter(std::size_t expected_size = 128) {
    out_.reserve(expected_size);
    out_ += '{';
  }

  JsonWriter& text(Key key, std::string_view value) {
    append_json_string(start(key), value);
    return *this;
  }

  JsonWriter& number(Key key, std::integral auto value) { return raw(key, std::to_string(value)); }

  JsonWriter& raw(Key key, std::string_view json) {
    start(key) += json;
    return *this;
  }

  JsonWriter& begin_object(Key key) { return raw(key, "{"); }
  JsonWriter& begin_array(Key key) { return raw(key, "["); }

  /// An object inside an array.
  JsonWriter& begin_item() {
    separated() += '{';
    return *this;
  }

  JsonWriter& end_object() {
    out_ += '}';
    return *this;
  }

  JsonWriter& end_array() {
    out_ += ']';
    return *this;
  }

  std::string finish() { return std::move(end_object().out_); }

 private:
  std::string& separated() {
    if (out_.back() != '{' && out_.back() != '[') out_ += ',';
    return out_;
  }

  std::string& start(Key key) {
    if (key.is_literal) {
      append(separated(), '"', key.name, '"');
    } else {
      append_json_string(separated(), key.name);
    }
    return out_ += ':';
  }

  std::string out_;
};

}  // namespace weir
