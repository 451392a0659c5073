#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "api/producer.h"
#include "settings/options.h"
#include "weir/config.h"
#include "weir/job.h"

namespace weir {

/// What `configure` was given, with the settings from outside applied. It never changes; a new one
/// replaces it, while calls under way keep the old.
class Setup {
 public:
  Setup(Config given, Options resolved) : config(std::move(given)), options(std::move(resolved)) {}

  /// Made from the settings alone if `configure` was never called. Throws Failure.
  static std::shared_ptr<Setup> current();
  /// What `configure` was last given, without reading any settings.
  static Config config_so_far();
  static void install(std::shared_ptr<Setup> setup);

  /// Started by the first job.
  Producer& producer();

  /// Runs one attempt inside the server middleware.
  void perform(const detail::JobType& type, JobData& job, Context& context) const;

  const Config config;
  const Options options;

 private:
  std::once_flag started_;
  std::unique_ptr<Producer> producer_;
};

/// `config` alone, before any setting from outside.
Options options_of(const Config& config);

/// Takes jobs in place of their queues, for tests.
using Interceptor = std::function<void(const detail::JobType&, JobData)>;
std::shared_ptr<const Interceptor> interceptor();
/// In force until the result is destroyed.
std::shared_ptr<void> intercept(Interceptor replacement);

/// Calls each middleware with `arguments` and the rest of the chain, and then `last`.
template <class Middleware, class Last, class... Arguments>
void run_chain(std::span<const Middleware> chain, const Last& last, Arguments&... arguments) {
  if (chain.empty()) return last();
  chain.front()(arguments..., [&] { run_chain(chain.subspan(1), last, arguments...); });
}

/// Runs code at the edge of the library, where users expect Exception and not Failure.
template <class Function>
auto for_users(const Function& function) {
  try {
    return function();
  } catch (const Failure& failure) {
    throw Exception(failure.what());
  }
}

}  // namespace weir
