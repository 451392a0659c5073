#include "os/folder_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

namespace weir {

FolderWatch::FolderWatch(EventLoop& loop, const std::string& folder, Task on_change)
    : on_change_(std::move(on_change)),
      events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      poll_(loop.make_timer()) {
  if (events_ && inotify_add_watch(events_.get(), folder.c_str(), IN_MODIFY) >= 0) {
    watch_ = loop.make_watch(events_.get());
  }
}

void FolderWatch::arm() {
  if (std::exchange(armed_, true)) return;
  const auto fire = [this] {
    std::array<char, 4096> events{};
    while (watch_ && read(events_.get(), events.data(), events.size()) == std::ssize(events)) {
    }
    armed_ = false;
    on_change_();
  };
  // A user gets 128 inotify instances, which containers on one host share and can use up.
  watch_ ? watch_->when_readable(fire) : poll_->start(25ms, fire);
}

}  // namespace weir
