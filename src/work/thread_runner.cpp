#include "work/thread_runner.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace weir {
namespace {

// Waking a thread costs about as much as a job this short. Such jobs go to one thread and come
// back in bulk. If one turns out to be slow after all, the next round wakes the other threads.
constexpr Duration kShortJob = 20us;
constexpr Duration kBusyRound = 1ms;
constexpr Duration kQuietRound = 25ms;

TimePoint now() { return std::chrono::steady_clock::now(); }

class ThreadRunner final : public Runner {
 public:
  ThreadRunner(EventLoop& loop, std::shared_ptr<const JobHandler> handler, std::size_t threads,
               Finished finished)
      : loop_(loop),
        handler_(std::move(handler)),
        finished_(std::move(finished)),
        round_(loop.make_timer()),
        slots_(threads) {
    for (Slot& slot : slots_) slot.thread = std::thread([this, &slot] { serve(slot); });
  }

  ~ThreadRunner() override {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    work_.notify_all();
    stop_slots(/*only_overdue=*/false);
    for (Slot& slot : slots_) slot.thread.join();
  }

  void start(std::vector<RunPtr> runs) override {
    outstanding_ += runs.size();
    std::unique_lock lock(mutex_);
    for (RunPtr& run : runs) waiting_.push_back(std::move(run));
    const std::size_t wakes = typical_ < kShortJob ? 1 : std::min(runs.size(), slots_.size());
    const bool backlog = waiting_.size() > 1 || outstanding_ > runs.size();
    lock.unlock();
    for (std::size_t i = 0; i < wakes; ++i) work_.notify_one();
    if (!busy_round_) schedule_round(backlog);
  }

  [[nodiscard]] bool queues_runs() const override { return true; }

  void withdraw() override {
    const std::lock_guard lock(mutex_);
    for (RunPtr& run : std::exchange(waiting_, {})) {
      run->result = {.verdict = Verdict::withdrawn};
      ended_.push_back(std::move(run));
    }
    tell_loop();
  }

  void interrupt() override { stop_slots(/*only_overdue=*/false); }

  [[nodiscard]] RetryPolicy policy_for(const Delivery& delivery,
                                       RetryPolicy policy) const override {
    return handler_->policy_for(delivery, policy);
  }

 private:
  struct Slot {
    std::thread thread;
    StopControl stop;
    /// Set while a job runs.
    std::optional<TimePoint> started_at;
    bool stopped = false;
    bool timed_out = false;
  };

  void serve(Slot& slot) {
    std::unique_lock lock(mutex_);
    for (;;) {
      work_.wait(lock, [this] { return closed_ || !waiting_.empty(); });
      if (closed_) return;
      RunPtr run = std::move(waiting_.front());
      waiting_.pop_front();
      const TimePoint started_at = now();
      slot.started_at = started_at;
      lock.unlock();
      run->result = handler_->handle(*run, slot.stop);
      run->result.started_at = started_at;
      const Duration took = run->result.took = now() - started_at;
      lock.lock();

      end_job(slot, run->result);
      ended_.push_back(std::move(run));
      typical_ += (std::min(took, 10 * kShortJob) - typical_) / 8;
      if (typical_ >= kShortJob || waiting_.empty()) tell_loop();
    }
  }

  static void end_job(Slot& slot, RunResult& result) {
    const bool unfinished =
        result.verdict == Verdict::interrupted || result.verdict == Verdict::failed;
    if (slot.stopped && unfinished) {
      result.verdict = slot.timed_out ? Verdict::failed : Verdict::interrupted;
      result.error = "timed out after " + format_duration(slot.stop.timeout);
    }
    if (slot.stopped) slot.stop.source = {};
    slot.stop.timeout.store({}, std::memory_order_relaxed);
    slot.started_at.reset();
    slot.stopped = slot.timed_out = false;
  }

  /// With the mutex held.
  void tell_loop() {
    if (!std::exchange(loop_told_, true)) loop_.post(lifetime_.guard([this] { collect(); }));
  }

  void collect() {
    std::unique_lock lock(mutex_);
    loop_told_ = false;
    std::vector<RunPtr> ended = std::exchange(ended_, {});
    lock.unlock();
    outstanding_ -= ended.size();
    if (!ended.empty()) finished_(std::move(ended));
  }

  void schedule_round(bool busy) {
    busy_round_ = busy;
    if (!busy && round_->pending()) return;
    round_->start(busy ? kBusyRound : kQuietRound, [this] { make_round(); });
  }

  void make_round() {
    stop_slots(/*only_overdue=*/true);
    std::unique_lock lock(mutex_);
    const bool backlog = !waiting_.empty();
    const bool stalled = backlog && (ended_.empty() || typical_ >= kShortJob / 4);
    const bool short_jobs = typical_ < kShortJob;
    lock.unlock();
    if (stalled) work_.notify_all();
    busy_round_ = false;
    if (outstanding_ > 0) schedule_round(backlog && short_jobs);
    collect();
  }

  void stop_slots(bool only_overdue) {
    std::vector<std::stop_source> sources;
    std::unique_lock lock(mutex_);
    const TimePoint time = now();
    for (Slot& slot : slots_) {
      if (!slot.started_at || slot.stopped) continue;
      const Duration timeout = slot.stop.timeout;
      slot.timed_out = timeout > 0s && time >= *slot.started_at + timeout;
      slot.stopped = slot.timed_out || !only_overdue;
      if (slot.stopped) sources.push_back(slot.stop.source);
    }
    // A request runs the job's own stop callbacks.
    lock.unlock();
    for (const std::stop_source& source : sources) source.request_stop();
  }

  EventLoop& loop_;
  std::shared_ptr<const JobHandler> handler_;
  Finished finished_;
  std::size_t outstanding_ = 0;
  std::unique_ptr<Timer> round_;
  bool busy_round_ = false;

  std::mutex mutex_;
  std::condition_variable work_;
  std::deque<RunPtr> waiting_;
  std::vector<RunPtr> ended_;
  std::vector<Slot> slots_;
  Duration typical_ = 10 * kShortJob;
  bool loop_told_ = false;
  bool closed_ = false;
  Lifetime lifetime_;
};

}  // namespace

RunnerFactory run_in_threads(std::shared_ptr<const JobHandler> handler, std::size_t threads) {
  return [handler = std::move(handler), threads](EventLoop& loop, Runner::Finished finished) {
    return std::make_unique<ThreadRunner>(loop, handler, threads, std::move(finished));
  };
}

}  // namespace weir
