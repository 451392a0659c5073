#include "bodies.h"

#include <simdjson.h>

#include <fstream>
#include <stdexcept>
#include <utility>

#include "checksum.h"
#include "text.h"

namespace counter {
namespace {

std::vector<std::string> read_lines(const std::string& path) {
  if (path.empty()) return {std::string(200, 'x')};

  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::invalid_argument("cannot read " + path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!simdjson::validate_utf8(line)) throw std::invalid_argument(path + " is not UTF-8");
    if (!line.empty()) lines.push_back(line);
  }
  if (lines.empty()) throw std::invalid_argument(path + " holds no body");
  return lines;
}

}  // namespace

Bodies::Bodies(const std::string& path) {
  for (std::string& line : read_lines(path)) {
    Body& body = bodies_.emplace_back();
    append_json_string(body.json, line);
    body.md5 = md5_of(line);
    body.text = std::move(line);
  }
  for (const Body& body : bodies_) by_text_.emplace(body.text, &body);
}

const Body* Bodies::find(std::string_view text) const {
  const auto found = by_text_.find(text);
  return found == by_text_.end() ? nullptr : found->second;
}

}  // namespace counter
