#pragma once

#include <map>

#include "core/event_loop.h"

namespace weir::test {

/// A loop for one thread, whose clock jumps to whatever is due next. Days pass in milliseconds.
class ManualLoop final : public EventLoop {
 public:
  [[nodiscard]] TimePoint now() const override { return now_; }
  [[nodiscard]] WallTime wall_now() const override { return WallTime(1'800'000'000s + elapsed()); }
  [[nodiscard]] Duration elapsed() const { return now_ - kStart; }

  void post(Task task) override { after(0s, std::move(task)); }
  void after(Duration wait, Task task) override {
    tasks_.emplace(now_ + std::max(wait, Duration()), std::move(task));
  }
  std::unique_ptr<Timer> make_timer() override { return std::make_unique<ManualTimer>(*this); }
  std::unique_ptr<ReadWatch> make_watch(int /*descriptor*/) override {
    throw std::logic_error("no I/O here");
  }

  void run_until(const std::function<bool()>& done) override {
    for (const TimePoint limit = now_ + 100h; !done();) {
      if (tasks_.empty() || now_ > limit) throw std::logic_error("the condition will never hold");
      auto next = tasks_.extract(tasks_.begin());
      same_instant_ = next.key() == now_ ? same_instant_ + 1 : 0;
      if (same_instant_ > 1'000'000) throw std::logic_error("the loop spins");
      now_ = next.key();
      next.mapped()();
    }
  }

  void run_for(Duration duration) {
    const TimePoint end = now_ + duration;
    run_until([&] { return tasks_.empty() || tasks_.begin()->first > end; });
    now_ = end;
  }

 private:
  static constexpr TimePoint kStart{1000h};

  class ManualTimer final : public Timer {
   public:
    explicit ManualTimer(ManualLoop& loop) : loop_(loop) {}
    void start(Duration wait, Task task) override {
      task_ = std::make_shared<Task>(std::move(task));
      loop_.after(wait, [this, weak = std::weak_ptr(task_)] {
        if (!weak.expired()) (*std::exchange(task_, nullptr))();
      });
    }
    void cancel() override { task_.reset(); }
    [[nodiscard]] bool pending() const override { return task_ != nullptr; }

   private:
    ManualLoop& loop_;
    std::shared_ptr<Task> task_;
  };

  TimePoint now_ = kStart;
  std::multimap<TimePoint, Task> tasks_;
  std::size_t same_instant_ = 0;
};

}  // namespace weir::test
