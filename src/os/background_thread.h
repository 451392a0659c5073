#pragma once

#include <cstdint>
#include <memory>
#include <thread>

#include "core/event_loop.h"

namespace weir {

/// Runs blocking calls one after another, away from the event loop.
class BackgroundThread {
 public:
  /// What the destructor does about a call that is still running.
  enum class AtExit : std::uint8_t {
    wait,
    /// For calls that may never return, such as a read from a pipe. They must own all they use.
    abandon,
  };

  BackgroundThread(EventLoop& loop, AtExit at_exit);
  ~BackgroundThread();

  /// Runs `work` on the thread, then `done` on the loop with its value or its Failure.
  template <class Work, class Done>
  void run(Work work, Done done) {
    submit([work = std::move(work), done = lifetime_.guard(std::move(done))]() mutable -> Task {
      return
          [result = capture(work), done = std::move(done)]() mutable { done(std::move(result)); };
    });
  }

 private:
  struct Shared;
  /// `call` returns the task to run on the loop.
  void submit(std::function<Task()> call);

  AtExit at_exit_;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
  Lifetime lifetime_;
};

}  // namespace weir
