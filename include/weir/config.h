#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weir/context.h"

namespace weir {

/// An entry of the queue registry.
struct QueueConfig {
  std::string name{};
  /// `local:NAME`, `sqs:NAME` or a queue URL. By default the SQS queue called `name`.
  std::string url{};
  /// Its share of starts while several queues have jobs. Zero for a queue that is only sent to.
  int weight = 1;
  /// The pause after an empty receive.
  std::optional<std::chrono::milliseconds> sleep{};
  /// How long a receive waits when the queue is idle.
  std::optional<std::chrono::milliseconds> wait{};
  /// The visibility timeout. It is renewed while a job runs, so it only bounds how long a dead
  /// worker's jobs stay hidden.
  std::optional<std::chrono::milliseconds> timeout{};
  /// The most jobs that this process starts from it in a second. Zero is no limit.
  double rate = 0;
  /// Where its jobs are parked. By default its redrive target, else `NAME-dead`.
  std::string dead_letter{};
};

/// Runs the rest of a middleware chain.
using Next = std::function<void()>;

/// May change a job before it is sent. Not calling `next` cancels it, and its id is then empty.
using ClientMiddleware = std::function<void(JobData& job, const Next& next)>;

/// Wraps each attempt. Not calling `next` skips the job, which counts as done.
using ServerMiddleware =
    std::function<void(JobData& job, const Context& context, const Next& next)>;

/// Told of each failed attempt, on the job's thread.
using ErrorHook = std::function<void(const std::exception& error, const Context& context)>;

/// weir.toml, `WEIR_*` variables and flags override what is set here.
struct Config {
  /// The first is the default.
  std::vector<QueueConfig> queues{};
  /// Where `local:` queues live.
  std::string data_dir{};
  /// The first is outermost. Middleware and the hook are called from many threads at once.
  std::vector<ClientMiddleware> client_middleware{};
  std::vector<ServerMiddleware> server_middleware{};
  ErrorHook on_error{};
};

/// Sets the process up, replacing any earlier call. Throws Exception if a setting is wrong.
void configure(Config config);

}  // namespace weir
