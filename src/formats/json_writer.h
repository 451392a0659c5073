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
  explicit JsonWriter(std::size_t expected_size = 128) {
    out_.reserve(expected_size);
    out_ += '{';
  }

  JsonWriter& text(std::string_view key, std::string_view value) {
    append_json_string(start(key), value);
    return *this;
  }

  JsonWriter& number(std::string_view key, std::integral auto value) {
    return raw(key, std::to_string(value));
  }

  JsonWriter& raw(std::string_view key, std::string_view json) {
    start(key) += json;
    return *this;
  }

  JsonWriter& begin_object(std::string_view key) { return raw(key, "{"); }
  JsonWriter& begin_array(std::string_view key) { return raw(key, "["); }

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

  std::string& start(std::string_view key) {
    append_json_string(separated(), key);
    return out_ += ':';
  }

  std::string out_;
};

}  // namespace weir
