// The job library's side of the `jobs` suite, written as a user would write it.

#include <weir/weir.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <iostream>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kBulk = 10'000;

std::atomic<long> jobs_left;
std::stop_source all_done;
std::vector<std::int64_t> waits_us;

void count_job() {
  if (--jobs_left == 0) all_done.request_stop();
}

struct Noop : weir::Job<Noop> {
  static constexpr auto name = "Noop";
  static void perform(const std::string& /*payload*/) { count_job(); }
};

std::int64_t now_us() { return Clock::now().time_since_epoch() / std::chrono::microseconds(1); }

struct Timed : weir::Job<Timed> {
  static constexpr auto name = "Timed";
  static void perform(std::size_t index, std::int64_t enqueued_us) {
    waits_us.at(index) = now_us() - enqueued_us;
    count_job();
  }
};

void enqueue(const std::string& path, bool in_bulk) {
  std::ifstream file(path);
  std::vector<std::string> bulk;
  for (std::string line; std::getline(file, line);) {
    if (!in_bulk) {
      Noop::perform_async(line);
      continue;
    }
    bulk.push_back(line);
    if (bulk.size() == kBulk) Noop::perform_bulk(std::exchange(bulk, {}));
  }
  Noop::perform_bulk(bulk);
}

void work(long count, std::optional<int> concurrency) {
  jobs_left = count;
  weir::Worker().add<Noop, Timed>().run({.concurrency = concurrency}, all_done.get_token());
}

void measure_latency(std::size_t count) {
  waits_us.resize(count);
  std::thread worker(work, static_cast<long>(count), std::nullopt);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (std::size_t index = 0; index < count; ++index) {
    Timed::perform_async(index, now_us());
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  worker.join();
  std::ranges::sort(waits_us);
  std::cout << weir::Json{{"p50_us", waits_us[count / 2]}, {"p99_us", waits_us[count * 99 / 100]}}
            << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& mode = arguments.at(0);
  weir::configure({.queues = {{.name = "q", .url = arguments.at(1)}}});
  if (mode == "work") {
    work(std::stol(arguments.at(2)),
         arguments.size() > 3 ? std::optional(std::stoi(arguments[3])) : std::nullopt);
  } else if (mode == "latency") {
    measure_latency(std::stoul(arguments.at(2)));
  } else {
    enqueue(arguments.at(2), mode == "enqueue");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr
      << error.what()
      << "\nusage: weir-jobs enqueue|enqueue-each|work|latency ADDRESS FILE|N [CONCURRENCY]\n";
  return 1;
}
