#pragma once

#include <algorithm>
#include <cstddef>

#include "core/clock.h"

namespace weir {

/// How many requests to keep in flight. More help only while time goes to the network: once
/// replies slow down, they are waiting for a processor, and each new connection is pure cost.
class Window {
 public:
  Window(std::size_t initial, std::size_t most) : size_(std::min(initial, most)), most_(most) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] Duration fastest() const { return fastest_; }

  /// A request succeeded after `took`. `wanted_more` if the window was what held others back.
  void succeeded(Duration took, bool wanted_more) {
    fastest_ = std::min(fastest_, took);
    if (!wanted_more || size_ == most_ || took > 2 * fastest_ + 500us) return;
    // Doubles with each round of replies until the server first objects, then adds a sixteenth.
    if (objected_ && ++credit_ < std::min<std::size_t>(size_, 16)) return;
    credit_ = 0;
    ++size_;
  }

  /// The server refused a request that left at `sent_at`. All of one round count as one refusal.
  void refused(TimePoint sent_at, TimePoint now) {
    if (sent_at < halved_at_) return;
    halved_at_ = now;
    objected_ = true;
    size_ = std::max<std::size_t>(1, size_ / 2);
  }

  /// A request found too little to do.
  void underused() { size_ = std::max<std::size_t>(1, size_ - 1); }

 private:
  std::size_t size_;
  std::size_t most_;
  std::size_t credit_ = 0;
  bool objected_ = false;
  Duration fastest_ = kLongestDuration;
  TimePoint halved_at_ = TimePoint::min();
};

}  // namespace weir
