#include "app/work.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "app/runtime.h"
#include "core/text.h"
#include "net/http_server.h"
#include "work/work_engine.h"

namespace weir {
namespace {

std::vector<QueueOptions> chosen_queues(const Options& options) {
  std::vector<QueueOptions> queues(options.queues.begin(), options.queues.end());
  if (!options.work.queues.empty()) queues.clear();
  for (const std::string& text : options.work.queues)
    queues.push_back(options.queue_to_work(text).or_throw());
  std::erase_if(queues, [](const QueueOptions& queue) { return queue.weight == 0; });
  if (queues.empty())
    fail(usage_error("no queue to work", "name one, such as local:jobs or sqs:jobs"));
  return queues;
}

WorkQueueOptions work_queue_options(const QueueOptions& queue, const Options& options) {
  const WorkOptions& work = options.work;
  WorkQueueOptions result{.address = queue.address().or_throw(),
                          .weight = queue.weight,
                          .rate = queue.rate.value_or(work.rate.value_or(Rate{})).per_second};
  PollOptions& polling = result.receiving.polling;
  polling.wait = std::min<Duration>(queue.wait.value_or(work.wait), work.drain ? 1s : 20s);
  polling.sleep = std::min(queue.sleep.value_or(work.sleep), work.drain ? 1s : kLongestDuration);
  polling.lease = queue.lease ? queue.lease : work.lease;
  if (work.drain) polling.patience = Patience{.denial = 15s};

  const std::string& dead_letter = queue.dead_letter.empty() ? work.dead_letter : queue.dead_letter;
  if (!dead_letter.empty()) result.receiving.dead_letter = options.address(dead_letter).or_throw();
  if (result.receiving.dead_letter == result.address) {
    fail(usage_error(result.address.text() + " cannot be its own dead-letter queue"));
  }
  return result;
}

EngineOptions engine_options(const Options& options) {
  const WorkOptions& work = options.work;
  EngineOptions engine{.concurrency = static_cast<std::size_t>(work.concurrency),
                       .retries = {work.max_attempts, work.backoff},
                       .strict = work.strict,
                       .drain = work.drain,
                       .grace = work.grace};
  for (const QueueOptions& queue : chosen_queues(options)) {
    const Address& address = engine.queues.emplace_back(work_queue_options(queue, options)).address;
    if (std::ranges::count(engine.queues, address, &WorkQueueOptions::address) > 1) {
      fail(usage_error(address.text() + " is named twice",
                       "give it a weight instead: " + address.text() + ",2"));
    }
  }
  return engine;
}

HttpMessage status_page(const HttpMessage& request, WorkEngine& engine, const Metrics& metrics) {
  if (request.method != "GET" && request.method != "HEAD") return text_response(405, "use GET\n");
  const std::string_view path = cut(request.target, '?').first;
  if (path == "/healthz") {
    const auto problem = engine.problem();
    return problem ? text_response(503, printable(*problem) + "\n") : text_response(200, "ok\n");
  }
  if (path != "/metrics") return text_response(404, "try /metrics or /healthz\n");
  engine.refresh_metrics();
  return text_response(200, metrics.text(), "text/plain; version=0.0.4; charset=utf-8");
}

// A supervisor may repeat SIGTERM, so only a person's second Ctrl-C cuts jobs short.
void handle_signal(WorkEngine& engine, int signal, int count, Duration grace) {
  if (count > 1 && signal == SIGINT) return engine.interrupt();
  log::info("stopping: {} running, with up to {} to finish", counted(engine.running(), "job"),
            format_duration(grace));
  engine.stop();
}

void report(const WorkEngine& engine) {
  const WorkTally& tally = engine.tally();
  log::info("{} done, {} retried, {} parked", with_commas(tally.done), with_commas(tally.retried),
            with_commas(tally.parked));
  const Depth left = engine.leftover().value_or(Depth{});
  if (left.delayed > 0) log::info("{} still delayed", counted(left.delayed, "message"));
  if (left.in_flight + left.visible > 0) {
    log::warn("{} out of reach: held by another consumer, or waiting for its retry",
              counted(left.in_flight + left.visible, "message"));
  }
}

}  // namespace

WorkTally run_worker(const Options& options, const RunnerFactory& make_runner,
                     const std::optional<std::stop_token>& stop) {
  const EngineOptions settings = engine_options(options);
  const bool listens = !options.work.listen.empty();
  Runtime runtime(options.global);
  AsioLoop& loop = runtime.loop();
  Metrics metrics;
  WorkEngine engine(loop, runtime, listens ? &metrics : nullptr, settings, make_runner);

  std::optional<HttpServer> server;
  if (listens) {
    server.emplace(
        loop, HostPort::parse(options.work.listen).or_throw(),
        [&](const HttpMessage& request) { return status_page(request, engine, metrics); });
    log::info("serving /metrics and /healthz on http://{}", server->address().text());
  }
  int signals = 0;
  const auto handlers = stop ? nullptr : loop.on_stop_signal([&](int signal) {
    handle_signal(engine, signal, ++signals, settings.grace);
  });
  const std::stop_callback on_stop(stop.value_or(std::stop_token()),
                                   [&] { loop.post([&] { engine.stop(); }); });
  std::string names;
  for (const WorkQueueOptions& queue : settings.queues) append(names, queue.address.text(), ", ");
  log::info("working {}{} at a time", names, settings.concurrency);

  // Inside someone else's program a job that ignores its stop token must be waited for.
  loop.run_until(
      [&] { return engine.finished() || (engine.overdue() && (!stop || engine.running() == 0)); });
  report(engine);
  WorkTally tally = engine.tally();
  for (const WorkQueueOptions& queue : settings.queues) {
    tally.troubles += runtime.queue(queue.address).or_throw()->usage().damaged;
  }
  if (settings.drain && !engine.leftover() && !engine.error()) {
    log::error("stopped before the queues were empty");
    ++tally.troubles;
  }
  if (!engine.finished()) {
    log::error("could not stop in time; unfinished messages come back when their leases end");
    ++tally.troubles;
  }
  if (engine.running() > 0) {
    std::fflush(nullptr);
    std::_Exit(1);
  }
  if (const auto& error = engine.error()) fail(*error);
  return tally;
}

int exit_status_of(const WorkTally& tally, const WorkOptions& options) {
  return tally.troubles > 0 || (options.drain && tally.parked > 0) ? 1 : 0;
}

}  // namespace weir
