#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/random.h"
#include "core/text.h"
#include "os/environment.h"

namespace weir::test {

class TempFolder {
 public:
  TempFolder() { std::filesystem::create_directory(path); }
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::string path =
      std::filesystem::temp_directory_path() / ("weir-" + to_hex(random_bytes(6)));
};

// NOLINTBEGIN(concurrency-mt-unsafe): for tests without threads.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value)
      : name_(std::move(name)), before_(env(name_)) {
    setenv(name_.c_str(), value.c_str(), 1);
  }
  ~ScopedVariable() { setenv(name_.c_str(), before_.c_str(), 1); }

 private:
  std::string name_;
  std::string before_;
};
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace weir::test
