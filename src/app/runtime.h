#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/queue.h"
#include "net/asio_loop.h"
#include "settings/options.h"

namespace weir {

namespace aws {
class Session;
}

/// An event loop and the backends that live on it. Each is set up when first needed, and one
/// address always gives the same queue, so that its users share transactions and connections.
class Runtime final : public Backends {
 public:
  explicit Runtime(GlobalOptions options);
  ~Runtime() override;

  AsioLoop& loop() { return loop_; }

  Result<std::shared_ptr<Sink>> sink(const Address& address) override;
  Result<std::shared_ptr<Queue>> queue(const Address& address) override;
  Result<QueueAdmin*> admin(Scheme scheme) override;

 private:
  aws::Session& aws();
  [[nodiscard]] std::string data_dir() const;

  GlobalOptions options_;
  AsioLoop loop_;
  std::unique_ptr<aws::Session> aws_;
  std::map<std::string, std::shared_ptr<Queue>> queues_;
  std::map<Scheme, std::unique_ptr<QueueAdmin>> admins_;
};

void configure_logging(const GlobalOptions& options);

/// Runs the body of a program: logs a Failure, and gives 2 for bad usage and 1 for the rest.
int exit_status_of(const std::function<int()>& body);

}  // namespace weir
