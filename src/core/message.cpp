#include "core/message.h"

#include <algorithm>

namespace weir {

const Attribute* Message::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

void Message::set(Attribute attribute) {
  erase(attribute.name);
  attributes.push_back(std::move(attribute));
}

void Message::erase(std::string_view name) {
  std::erase_if(attributes, [name](const Attribute& attribute) { return attribute.name == name; });
}

std::size_t Message::size() const {
  std::size_t bytes = body.size();
  for (const Attribute& attribute : attributes) {
    bytes += attribute.name.size() + attribute.type.size() + attribute.value.size();
  }
  return bytes;
}

}  // namespace weir
