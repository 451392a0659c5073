#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/job.h"

namespace weir {

/// What is not set comes from weir.toml and `WEIR_*` variables, as for `weir work`.
struct WorkerOptions {
  /// Names or addresses, as in `mail` or `sqs:mail,3`. By default the whole registry.
  std::vector<std::string> queues{};
  std::optional<int> concurrency{};
  /// How long running jobs get after a stop before their own stop tokens are triggered.
  std::optional<std::chrono::milliseconds> grace{};
  /// Take from a queue only when those before it are empty.
  bool strict = false;
  /// Return once the queues are empty.
  bool drain = false;
  /// `HOST:PORT` for `/metrics` and `/healthz`.
  std::string listen{};
};

/// How the attempts of one run ended.
struct WorkSummary {
  std::size_t done = 0;
  std::size_t retried = 0;
  std::size_t parked = 0;
  /// What else went wrong, such as a job that could not be parked. The log has each cause.
  std::size_t troubles = 0;
};

/// Runs jobs of the types that it was given, and no others, on a pool of threads.
class Worker {
 public:
  template <class... Types>
  Worker& add() {
    static_assert((std::is_default_constructible_v<Types> && ...),
                  "pass add() an object to copy for each attempt");
    (add_type(detail::type_of<Types>()), ...);
    return *this;
  }

  /// For a job with members, such as a handle to a database. Each attempt runs on a copy.
  template <class Type>
  Worker& add(Type prototype) {
    detail::JobType type = detail::type_of<Type>();
    type.perform = [prototype = std::move(prototype)](Context& context) {
      detail::perform(prototype, context);
    };
    add_type(std::move(type));
    return *this;
  }

  /// Makes the program a worker, with the flags, signals, logs and exit status of `weir work`.
  [[nodiscard]] int main(int argc, const char* const* argv) const;

  /// Works on this thread until `stop` is requested or the queues are drained, and leaves signals
  /// alone. Throws Exception.
  WorkSummary run(const WorkerOptions& options, const std::stop_token& stop = {}) const;

 private:
  void add_type(detail::JobType type);

  std::vector<detail::JobType> types_;
};

/// `return weir::work<SendWelcome, ResizeImage>(argc, argv);` is a whole worker.
template <class... Types>
[[nodiscard]] int work(int argc, const char* const* argv) {
  return Worker().add<Types...>().main(argc, argv);
}

}  // namespace weir
