#include "api/setup.h"

#include <unistd.h>

#include <atomic>

#include "settings/config_file.h"

namespace weir {
namespace {

struct Globals {
  std::mutex mutex;
  std::shared_ptr<Setup> setup;
  std::shared_ptr<const Interceptor> interceptor;
};

// Never destroyed: other threads may still be enqueueing while the program exits.
Globals& globals() {
  static auto* const instance = new Globals;
  return *instance;
}

std::atomic<pid_t> producing_process = 0;

// A forked child has none of the threads, and must not touch its parent's SQLite locks or sockets.
void refuse_forked_child() {
  if (const pid_t owner = producing_process; owner != 0 && owner != getpid()) {
    fail(usage_error("this process was forked after its parent had enqueued a job",
                     "fork first, or exec"));
  }
}

std::shared_ptr<Setup> make_setup(Config config) {
  Options options = options_of(config);
  load_config({}, options).or_throw();
  options.global.settings().read_environment().or_throw();
  configure_logging(options.global);
  return std::make_shared<Setup>(std::move(config), std::move(options));
}

}  // namespace

Options options_of(const Config& config) {
  Options options;
  options.global.data_dir = config.data_dir;
  for (const QueueConfig& queue : config.queues) {
    if (queue.name.empty() || queue.weight < 0 || !(queue.rate == 0 || queue.rate >= 1e-6)) {
      fail(usage_error("the queue '" + queue.name +
                       "' needs a name, and a weight and rate that are not negative"));
    }
    QueueOptions& defined = options.define_queue(queue.name);
    defined = {.name = queue.name,
               .url = queue.url,
               .weight = queue.weight,
               .dead_letter = queue.dead_letter,
               .lease = queue.timeout,
               .wait = queue.wait,
               .sleep = queue.sleep,
               .rate = queue.rate > 0 ? std::optional(Rate{queue.rate}) : std::nullopt};
    defined.address().or_throw();
  }
  return options;
}

void configure(Config config) {
  for_users([&] { Setup::install(make_setup(std::move(config))); });
}

std::shared_ptr<Setup> Setup::current() {
  refuse_forked_child();
  const std::lock_guard lock(globals().mutex);
  if (!globals().setup) globals().setup = make_setup({});
  return globals().setup;
}

Config Setup::config_so_far() {
  const std::lock_guard lock(globals().mutex);
  return globals().setup ? globals().setup->config : Config{};
}

// The old one ends up in `setup`, and waits for its jobs after the lock is released.
void Setup::install(std::shared_ptr<Setup> setup) {
  refuse_forked_child();
  const std::lock_guard lock(globals().mutex);
  globals().setup.swap(setup);
}

Producer& Setup::producer() {
  std::call_once(started_, [this] {
    producing_process = getpid();
    producer_ = std::make_unique<Producer>(options.global);
  });
  return *producer_;
}

void Setup::perform(const detail::JobType& type, JobData& job, Context& context) const {
  if (!type.perform)
    throw Exception(type.name + " has no default constructor, so only a Worker can run it");
  run_chain<ServerMiddleware>(
      config.server_middleware, [&] { type.perform(context); }, job, context);
}

std::shared_ptr<const Interceptor> interceptor() {
  const std::lock_guard lock(globals().mutex);
  return globals().interceptor;
}

std::shared_ptr<void> intercept(Interceptor replacement) {
  const std::lock_guard lock(globals().mutex);
  auto outer = std::exchange(globals().interceptor,
                             std::make_shared<const Interceptor>(std::move(replacement)));
  return {nullptr, [outer = std::move(outer)](void*) {
            const std::lock_guard restoring(globals().mutex);
            globals().interceptor = outer;
          }};
}

}  // namespace weir
