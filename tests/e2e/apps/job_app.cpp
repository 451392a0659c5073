// A user's program, for test_jobs.py. Its jobs record what they do in the file `journal`.
//
//   job-app [FLAG...] [QUEUE...]       is a worker
//   job-app enqueue QUEUE ORDER...     enqueues a Task for each Order, and prints the ids
//   job-app greet QUEUE                enqueues a Greet, and prints its id
//   job-app threads|submit|bulk QUEUE  enqueues 400 Tasks in that way, and prints the ids

#include <unistd.h>
#include <weir/weir.h>

#include <condition_variable>
#include <csignal>
#include <fstream>
#include <future>
#include <iostream>
#include <mutex>
#include <span>
#include <thread>

namespace {

using std::chrono::milliseconds;

void record(const std::string& event, const std::string& tag, const weir::Context& context) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const std::string line = event + ' ' + std::to_string(context.attempt()) + ' ' +
                           std::to_string(std::chrono::duration<double>(now).count()) + ' ' +
                           std::to_string(getpid()) + ' ' + tag + '\n';
  std::ofstream("journal", std::ios::app) << line;
}

/// False if it was told to stop first.
bool sleep_unless_stopped(milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

struct Plan {
  int sleep_ms = 0;
  /// Sleeps without looking at its stop token.
  bool stubborn = false;
  /// How many attempts fail.
  int failures = 0;
  int retry_in_ms = 0;
  bool park = false;
  bool kill_worker = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Plan, sleep_ms, stubborn, failures, retry_in_ms,
                                                park, kill_worker)

struct Task : weir::Job<Task> {
  static constexpr auto name = "Task";

  static void perform(const weir::Context& context, const std::string& tag, const Plan& plan) {
    record("start", tag, context);
    const milliseconds sleep(plan.sleep_ms);
    if (plan.stubborn) {
      std::this_thread::sleep_for(sleep);
    } else if (plan.sleep_ms > 0 && !sleep_unless_stopped(sleep, context.stop_token())) {
      return record("stopped", tag, context);
    }
    if (plan.kill_worker) kill(getpid(), SIGKILL);
    if (plan.park) throw weir::Park("no such customer");
    if (context.attempt() > plan.failures) return record("done", tag, context);
    if (plan.retry_in_ms > 0) throw weir::RetryIn(milliseconds(plan.retry_in_ms));
    throw std::runtime_error("the database is down");
  }
};

struct Greet : weir::Job<Greet> {
  static constexpr auto name = "Greet";

  static weir::JobOptions options() { return {.attempts = 2, .backoff = milliseconds(10)}; }

  static void perform(const weir::Context& context, const std::string& who, int times) {
    context.log().info("hello " + who);
    record("done", who + ' ' + std::to_string(times) + ' ' + context.id(), context);
  }
};

/// An Order is an object with a tag, any fields of a Plan, and any of the options read here.
std::string enqueue(const std::string& queue, const weir::Json& order) {
  weir::JobOptions options{
      .queue = queue, .group = order.value("group", ""), .unique_key = order.value("key", "")};
  if (order.contains("attempts")) options.attempts = order["attempts"].get<int>();
  if (order.contains("timeout_ms")) options.timeout = milliseconds(order.value("timeout_ms", 0));
  const auto tag = order["tag"].get<std::string>();
  const auto plan = order.get<Plan>();
  const auto tasks = Task::set(options);
  if (order.contains("at_ms")) {
    const std::chrono::system_clock::time_point time(milliseconds(order["at_ms"].get<int64_t>()));
    return tasks.perform_at(time, tag, plan);
  }
  if (order.contains("in_ms"))
    return tasks.perform_in(milliseconds(order.value("in_ms", 0)), tag, plan);
  return tasks.perform_async(tag, plan);
}

std::vector<std::string> enqueue_many(const std::string& way, const std::string& queue) {
  constexpr std::size_t kJobs = 400;
  constexpr std::size_t kThreads = 40;
  const auto tasks = Task::set({.queue = queue});
  if (way == "bulk") {
    std::vector<std::pair<std::string, Plan>> items(kJobs);
    for (std::size_t i = 0; i < kJobs; ++i) items[i].first = std::to_string(i);
    return tasks.perform_bulk(items);
  }
  std::vector<std::string> ids(kJobs);
  if (way == "submit") {
    std::vector<weir::Pending> pending;
    pending.reserve(kJobs);
    for (std::size_t i = 0; i < kJobs; ++i)
      pending.push_back(tasks.submit(std::to_string(i), Plan{}));
    for (std::size_t i = 0; i < kJobs; ++i) ids[i] = pending[i].get();
    return ids;
  }
  std::vector<std::future<void>> callers(kThreads);
  for (std::size_t first = 0; first < kThreads; ++first) {
    callers[first] = std::async(std::launch::async, [&, first] {
      for (std::size_t i = first; i < kJobs; i += kThreads)
        ids[i] = tasks.perform_async(std::to_string(i), Plan{});
    });
  }
  for (auto& caller : callers) caller.get();
  return ids;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string mode = words.size() < 2 ? "" : words[0];
  if (mode == "enqueue") {
    for (const std::string& order : std::span(words).subspan(2))
      std::cout << enqueue(words[1], weir::Json::parse(order)) << '\n';
  } else if (mode == "greet") {
    std::cout << Greet::set({.queue = words[1]}).perform_async("Bob", 5) << '\n';
  } else if (mode == "threads" || mode == "submit" || mode == "bulk") {
    for (const std::string& id : enqueue_many(mode, words[1])) std::cout << id << '\n';
  } else {
    return weir::work<Task, Greet>(argc, argv);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
