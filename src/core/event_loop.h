#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "core/clock.h"

namespace weir {

using Task = std::function<void()>;

/// Runs one task later. Destroying it cancels the task.
class Timer {
 public:
  virtual ~Timer() = default;

  /// Replaces the task that is waiting, if any.
  virtual void start(Duration wait, Task task) = 0;
  virtual void cancel() = 0;
  [[nodiscard]] virtual bool pending() const = 0;
};

/// Waits for a descriptor, which it does not own. Destroying it cancels the wait.
class ReadWatch {
 public:
  virtual ~ReadWatch() = default;
  virtual void when_readable(Task task) = 0;
};

/// The thread on which asynchronous objects live, and their clock. Tests use one whose time
/// moves only when told to.
class EventLoop {
 public:
  virtual ~EventLoop() = default;

  [[nodiscard]] virtual TimePoint now() const = 0;
  [[nodiscard]] virtual WallTime wall_now() const = 0;

  /// Runs `task` on the loop, in the order posted. Safe from any thread.
  virtual void post(Task task) = 0;

  virtual std::unique_ptr<Timer> make_timer() = 0;
  virtual std::unique_ptr<ReadWatch> make_watch(int descriptor) = 0;

  /// Runs `task` after `wait`, with no way to cancel it.
  virtual void after(Duration wait, Task task) = 0;

  /// Runs tasks until `done`. Only code outside the loop may block on it.
  virtual void run_until(const std::function<bool()>& done) = 0;

  /// Starts an operation by passing its callback to `start`, and blocks until it completes.
  template <class T, class Start>
  Result<T> await(Start&& start) {
    std::optional<Result<T>> result;
    std::forward<Start>(start)([&result](Result<T> outcome) { result = std::move(outcome); });
    run_until([&result] { return result.has_value(); });
    return std::move(result).value();
  }

  /// Completes an operation on a later turn, so that no caller is ever re-entered.
  template <class T>
  void complete(Callback<T> done, std::type_identity_t<Result<T>> result) {
    post([done = std::move(done), result = std::move(result)]() mutable {
      done(std::move(result));
    });
  }
};

/// A member that lets an object be destroyed while its operations are still under way.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  /// `function`, made to do nothing once the owner is gone.
  template <class Function>
  [[nodiscard]] auto guard(Function function) const {
    return [alive = std::weak_ptr(token_),
            function = std::move(function)](auto&&... arguments) mutable {
      if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

/// Runs a task once on a later turn, however often it is requested before then. This is how
/// work that arrives together ends up in one batch.
class Deferred {
 public:
  Deferred(EventLoop& loop, Task task) : loop_(loop), task_(std::move(task)) {}

  void request() {
    if (std::exchange(requested_, true)) return;
    loop_.post(lifetime_.guard([this] {
      requested_ = false;
      task_();
    }));
  }

 private:
  EventLoop& loop_;
  Task task_;
  bool requested_ = false;
  Lifetime lifetime_;
};

}  // namespace weir
