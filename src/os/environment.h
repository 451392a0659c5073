#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace weir {

/// The first of these variables that is set and not empty, else an empty string.
inline std::string env(std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): never set.
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

inline std::string env(const std::string& name) { return env({name}); }

}  // namespace weir
