#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace counter {

struct Body {
  std::string text;
  std::string json;  ///< `text` as a JSON string, quotes included.
  std::string md5;
};

/// The message bodies of a run. They are escaped and hashed once, at start, so that the endpoint
/// leaves the processor to the client being measured.
class Bodies {
 public:
  /// Reads one UTF-8 body per non-empty line. Without a path there is one body of 200 bytes.
  explicit Bodies(const std::string& path);
  Bodies(const Bodies&) = delete;
  Bodies& operator=(const Bodies&) = delete;

  /// Cycles through the bodies.
  const Body& at(std::uint64_t serial) const { return bodies_[serial % bodies_.size()]; }

  /// Null if `text` is none of the bodies.
  const Body* find(std::string_view text) const;

 private:
  // Varied bodies differ early, so a large one need not be read twice to be found.
  struct PrefixHash {
    std::size_t operator()(std::string_view text) const {
      return std::hash<std::string_view>{}(text.substr(0, 256)) ^ text.size();
    }
  };

  std::vector<Body> bodies_;
  std::unordered_map<std::string_view, const Body*, PrefixHash> by_text_;
};

}  // namespace counter
