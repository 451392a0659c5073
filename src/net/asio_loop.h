#pragma once

#include <memory>

#include "core/event_loop.h"

namespace boost::asio {
class io_context;
}

namespace weir {

/// The real event loop. It must outlive everything that uses it.
class AsioLoop final : public EventLoop {
 public:
  AsioLoop();
  ~AsioLoop() override;

  [[nodiscard]] TimePoint now() const override { return std::chrono::steady_clock::now(); }
  [[nodiscard]] WallTime wall_now() const override { return std::chrono::system_clock::now(); }
  void post(Task task) override;
  std::unique_ptr<Timer> make_timer() override;
  std::unique_ptr<ReadWatch> make_watch(int descriptor) override;
  void after(Duration wait, Task task) override;
  void run_until(const std::function<bool()>& done) override;

  /// Calls `handler` on each SIGINT and SIGTERM, for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> on_stop_signal(std::function<void(int)> handler);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

}  // namespace weir
