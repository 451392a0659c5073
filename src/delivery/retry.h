#pragma once

#include <functional>
#include <optional>

#include "core/event_loop.h"
#include "core/log.h"

namespace weir {

/// How long to go on trying a call that keeps failing.
struct Patience {
  Duration outage = 1min;
  /// Long enough, at least, to reload credentials and try those.
  Duration denial = 1min;

  static Patience of(Duration duration) { return {duration, duration}; }
};

/// For a person who is waiting at a terminal.
constexpr Patience kInteractive{.outage = 15s, .denial = 1s};

/// The failures in a row of one call.
class Failures {
 public:
  /// Counts a failure of a try that began at `began`. Gives the wait before the next try, or
  /// nothing if it is time to give up. Without `patience` that time never comes, whatever the
  /// error: a service outlasts a full disk, or a queue that is deleted and made again.
  std::optional<Duration> add(const Error& error, const std::optional<Patience>& patience,
                              TimePoint began, TimePoint now);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] TimePoint since() const { return since_; }

 private:
  int count_ = 0;
  TimePoint since_;
};

/// Repeats `call` until it succeeds or patience runs out.
template <class T>
void retry(EventLoop& loop, const Patience& patience, const std::function<void(Callback<T>)>& call,
           const Callback<T>& done, Failures failures = {}, log::Throttle complaints = {}) {
  call([=, &loop, began = loop.now()](Result<T> result) mutable {
    const auto wait =
        result ? std::nullopt : failures.add(result.error(), patience, began, loop.now());
    if (!wait) return done(std::move(result));
    if (complaints.allows(loop.now())) log::warn("{}; trying again", result.error().text());
    loop.after(*wait, [=, &loop] { retry(loop, patience, call, done, failures, complaints); });
  });
}

}  // namespace weir
