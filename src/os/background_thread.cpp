#include "os/background_thread.h"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace weir {

struct BackgroundThread::Shared {
  explicit Shared(EventLoop& event_loop) : loop(event_loop) {}

  void serve() {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [this] { return closed || !calls.empty(); });
      if (closed) return;
      auto call = std::move(calls.front());
      calls.pop_front();
      busy = true;
      lock.unlock();
      Task completion = std::exchange(call, nullptr)();
      lock.lock();
      busy = false;
      // Once closed, the loop may be gone.
      if (!closed) loop.post(std::move(completion));
    }
  }

  EventLoop& loop;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<Task()>> calls;
  bool busy = false;
  bool closed = false;
};

BackgroundThread::BackgroundThread(EventLoop& loop, AtExit at_exit)
    : at_exit_(at_exit), shared_(std::make_shared<Shared>(loop)) {}

BackgroundThread::~BackgroundThread() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(shared_->mutex);
  shared_->closed = true;
  const bool abandon = shared_->busy && at_exit_ == AtExit::abandon;
  lock.unlock();
  shared_->changed.notify_one();
  abandon ? thread_.detach() : thread_.join();
}

void BackgroundThread::submit(std::function<Task()> call) {
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->calls.push_back(std::move(call));
  }
  shared_->changed.notify_one();
  if (!thread_.joinable()) thread_ = std::thread([shared = shared_] { shared->serve(); });
}

}  // namespace weir
