#include "net/asio_loop.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>

namespace weir {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using SteadyTimer = asio::basic_waitable_timer<std::chrono::steady_clock,
                                               asio::wait_traits<std::chrono::steady_clock>,
                                               asio::io_context::executor_type>;

// Deadlines move on every request and almost never pass. So a later deadline leaves Asio's timer
// alone, and it is set again only when it fires too early.
class AsioTimer final : public Timer {
 public:
  explicit AsioTimer(asio::io_context& context) : timer_(context) {}

  void start(Duration wait, Task task) override {
    task_ = std::move(task);
    due_ = std::chrono::steady_clock::now() + wait;
    if (!armed_ || due_ < timer_.expiry()) arm();
  }
  void cancel() override { task_ = nullptr; }
  [[nodiscard]] bool pending() const override { return task_ != nullptr; }

 private:
  void arm() {
    armed_ = true;
    timer_.expires_at(due_);
    timer_.async_wait(lifetime_.guard([this](error_code error) {
      if (error) return;
      armed_ = false;
      if (!task_) return;
      if (std::chrono::steady_clock::now() < due_) return arm();
      std::exchange(task_, nullptr)();
    }));
  }

  SteadyTimer timer_;
  Task task_;
  TimePoint due_;
  bool armed_ = false;
  Lifetime lifetime_;
};

class AsioWatch final : public ReadWatch {
 public:
  AsioWatch(asio::io_context& context, int descriptor) : descriptor_(context, descriptor) {}
  ~AsioWatch() override { descriptor_.release(); }

  void when_readable(Task task) override {
    descriptor_.async_wait(asio::posix::descriptor_base::wait_read,
                           lifetime_.guard([task = std::move(task)](error_code) { task(); }));
  }

 private:
  asio::posix::basic_stream_descriptor<asio::io_context::executor_type> descriptor_;
  Lifetime lifetime_;
};

class StopSignals {
 public:
  StopSignals(asio::io_context& context, std::function<void(int)> handler)
      : signals_(context, SIGINT, SIGTERM), handler_(std::move(handler)) {
    listen();
  }

 private:
  void listen() {
    signals_.async_wait(lifetime_.guard([this](error_code error, int signal) {
      if (error) return;
      listen();
      handler_(signal);
    }));
  }

  asio::basic_signal_set<asio::io_context::executor_type> signals_;
  std::function<void(int)> handler_;
  Lifetime lifetime_;
};

}  // namespace

AsioLoop::AsioLoop() : context_(std::make_unique<asio::io_context>(1)) {
  // Otherwise the context stops whenever all it waits for is another thread.
  context_->get_executor().on_work_started();
}

AsioLoop::~AsioLoop() = default;

void AsioLoop::post(Task task) { asio::post(*context_, std::move(task)); }

std::unique_ptr<Timer> AsioLoop::make_timer() { return std::make_unique<AsioTimer>(*context_); }

std::unique_ptr<ReadWatch> AsioLoop::make_watch(int descriptor) {
  return std::make_unique<AsioWatch>(*context_, descriptor);
}

void AsioLoop::after(Duration wait, Task task) {
  auto timer = std::make_shared<SteadyTimer>(*context_, wait);
  timer->async_wait([timer, task = std::move(task)](error_code) { task(); });
}

void AsioLoop::run_until(const std::function<bool()>& done) {
  while (!done()) context_->run_one();
}

std::shared_ptr<void> AsioLoop::on_stop_signal(std::function<void(int)> handler) {
  return std::make_shared<StopSignals>(*context_, std::move(handler));
}

}  // namespace weir
