#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/clock.h"

namespace weir {

struct Attribute {
  std::string name;
  std::string value;
  /// `String`, `Number` or `Binary`, with an optional `.suffix`. A binary value is raw bytes.
  std::string type = "String";

  [[nodiscard]] bool binary() const { return type.starts_with("Binary"); }
  bool operator==(const Attribute&) const = default;
};

struct Message {
  std::string body;
  std::vector<Attribute> attributes;
  /// Messages of one group keep their order in a FIFO queue.
  std::string group;
  /// A FIFO queue drops a message whose id it has seen in the last five minutes.
  std::string dedup_id;
  Duration delay{};

  [[nodiscard]] const Attribute* find(std::string_view name) const;
  /// Replaces the attribute of that name, or adds it.
  void set(Attribute attribute);
  void erase(std::string_view name);

  /// The body, plus each attribute's name, type and value.
  [[nodiscard]] std::size_t size() const;
};

/// A message as a queue hands it out.
struct Delivery {
  Message message;
  std::string id;
  /// Names this lease in later calls.
  std::string receipt;
  int receive_count = 1;
  WallTime sent_at;
};

}  // namespace weir
