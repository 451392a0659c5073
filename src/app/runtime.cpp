#include "app/runtime.h"

#include <unistd.h>

#include "backends/aws/session.h"
#include "backends/aws/sqs.h"
#include "backends/local/local_admin.h"
#include "backends/local/local_queue.h"
#include "backends/stream/stream_sink.h"
#include "os/environment.h"

namespace weir {
namespace {

Error not_a_queue() {
  return usage_error("'-' is not a queue", "use local:NAME, sqs:NAME or a queue URL");
}

}  // namespace

Runtime::Runtime(GlobalOptions options) : options_(std::move(options)) {}

Runtime::~Runtime() = default;

aws::Session& Runtime::aws() {
  if (!aws_) {
    aws_ = std::make_unique<aws::Session>(
        loop_,
        aws::Options{options_.profile, options_.region, options_.endpoint_url, options_.ca_file});
  }
  return *aws_;
}

std::string Runtime::data_dir() const {
  if (!options_.data_dir.empty()) return options_.data_dir;
  if (const std::string state = env("XDG_STATE_HOME"); state.starts_with('/'))
    return state + "/weir";
  if (const std::string home = env("HOME"); !home.empty()) return home + "/.local/state/weir";
  fail(usage_error("there is no folder for local: queues", "set --data-dir or WEIR_DATA_DIR"));
}

Result<std::shared_ptr<Sink>> Runtime::sink(const Address& address) {
  if (address.scheme == Scheme::stream)
    return make_stream_sink(loop_, STDOUT_FILENO, /*durable=*/true);
  return capture([&] { return std::shared_ptr<Sink>(queue(address).or_throw()); });
}

Result<std::shared_ptr<Queue>> Runtime::queue(const Address& address) {
  if (address.scheme == Scheme::stream) return not_a_queue();
  return capture([&] {
    auto& queue = queues_[address.text()];
    if (queue) return queue;
    return queue = address.scheme == Scheme::local ? local::make_queue(loop_, data_dir(), address)
                                                   : aws::make_sqs_queue(aws(), address);
  });
}

Result<QueueAdmin*> Runtime::admin(Scheme scheme) {
  if (scheme == Scheme::stream) return not_a_queue();
  return capture([&] {
    auto& admin = admins_[scheme];
    if (!admin)
      admin = scheme == Scheme::local ? local::make_admin(loop_, data_dir())
                                      : aws::make_sqs_admin(aws());
    return admin.get();
  });
}

void configure_logging(const GlobalOptions& options) {
  const std::map<std::string, log::Level> levels = {{"debug", log::Level::debug},
                                                    {"info", log::Level::info},
                                                    {"warn", log::Level::warn},
                                                    {"error", log::Level::error}};
  log::configure(levels.at(options.log_level),
                 options.log_format == "json" ? log::Format::json : log::Format::text);
}

int exit_status_of(const std::function<int()>& body) {
  try {
    return body();
  } catch (const Failure& failure) {
    log::error("{}", failure.what());
    return failure.error().kind == ErrorKind::usage ? 2 : 1;
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return 1;
  }
}

}  // namespace weir
