#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backends/aws/credentials.h"
#include "core/event_loop.h"
#include "core/log.h"

namespace weir::aws {

/// Keeps credentials fresh. New ones are fetched while the old ones still work, so that requests
/// wait only for the very first.
class CredentialCache {
 public:
  using Fetch = std::function<void(Callback<Credentials>)>;

  CredentialCache(EventLoop& loop, Fetch fetch);

  /// Null if there are none to use. Then call `when_ready`.
  const Credentials* current();

  /// Completes once `current` has something, or with the reason why not.
  void when_ready(Callback<void> done);

  /// A service has refused the current ones. They stay in use until others are found.
  void distrust();

 private:
  void refresh();
  void take(Result<Credentials> fetched);

  EventLoop& loop_;
  Fetch fetch_;
  std::optional<Credentials> credentials_;
  std::optional<WallTime> usable_until_;
  std::unique_ptr<Timer> next_refresh_;
  bool fetching_ = false;
  int failures_ = 0;
  TimePoint quiet_until_ = TimePoint::min();
  std::vector<Callback<void>> waiting_;
  log::Throttle complaints_;
  Lifetime lifetime_;
};

}  // namespace weir::aws
