#pragma once

#include <memory>
#include <string>

#include "core/event_loop.h"
#include "os/descriptor.h"

namespace weir {

/// Tells when any process writes to a file in a folder.
class FolderWatch {
 public:
  FolderWatch(EventLoop& loop, const std::string& folder, Task on_change);

  /// Calls `on_change` once, if there was a write since the last call or when the next comes. It
  /// may also be called for no reason.
  void arm();

 private:
  Task on_change_;
  Descriptor events_;
  std::unique_ptr<ReadWatch> watch_;
  std::unique_ptr<Timer> poll_;
  bool armed_ = false;
};

}  // namespace weir
