#include "work/work_engine.h"

#include <algorithm>

#include "core/random.h"

namespace weir {
namespace {

constexpr Duration kTimeToGiveUp = 4s;
constexpr std::size_t kMaxQueuedRuns = 1000;

std::vector<int> weights_of(const std::vector<WorkQueueOptions>& queues) {
  std::vector<int> weights(queues.size());
  std::ranges::transform(queues, weights.begin(), &WorkQueueOptions::weight);
  return weights;
}

}  // namespace

WorkEngine::WorkEngine(EventLoop& loop, Backends& backends, Metrics* metrics, EngineOptions options,
                       const RunnerFactory& make_runner)
    : loop_(loop),
      options_(std::move(options)),
      advance_(loop, [this] { advance(); }),
      host_{.loop = loop,
            .backends = backends,
            .metrics = metrics,
            .tally = tally_,
            .policy_for =
                [this](const Delivery& delivery) {
                  return runner_->policy_for(delivery, options_.retries);
                },
            .isolate = [this](RunPtr& run) { isolate(run); },
            .suspicion = [this] { wary_until_ = loop_.now() + 1min; },
            .changed = [this] { advance_.request(); },
            .failed = [this](const Error& error, bool fatal) { handle_failure(error, fatal); }},
      chooser_(weights_of(options_.queues), options_.strict),
      next_turn_(loop.make_timer()),
      tidy_(loop.make_timer()),
      deadline_(loop.make_timer()),
      runner_(
          make_runner(loop, [this](std::vector<RunPtr> runs) { take_results(std::move(runs)); })) {
  std::vector<Receiver*> receivers;
  receivers.reserve(options_.queues.size());
  for (const WorkQueueOptions& queue : options_.queues) {
    receivers.push_back(
        &queues_.emplace_back(std::make_unique<WorkQueue>(host_, queue))->receiver());
  }
  if (!options_.drain) return;
  const auto busy = [this] { return stopping_ || std::ranges::any_of(queues_, &WorkQueue::busy); };
  drain_.emplace(loop, std::move(receivers), Drain::Options{.busy = busy, .wait_for_others = true},
                 [this](const Depth& leftover) {
                   leftover_ = leftover;
                   stop();
                 });
}

void WorkEngine::advance() {
  if (stopping_) return;
  const TimePoint now = loop_.now();
  if (isolation_.active() && running_ == 0) advance_isolation(now);
  if (!isolation_.active()) dispatch(now);
  restock(now);
  if (drain_) drain_->check();
  if (!tidy_->pending() && std::ranges::any_of(queues_, &WorkQueue::busy)) {
    tidy_->start(Throughput::kSpan, [this] { tidy(); });
  }
}

/// The runner's slots, and for very short jobs a few milliseconds' worth more.
std::size_t WorkEngine::capacity(TimePoint now) const {
  std::size_t recent = 0;
  for (const auto& queue : queues_) recent += queue->recent(now);
  return options_.concurrency +
         (runner_->queues_runs() ? std::min(recent / 64, kMaxQueuedRuns) : 0);
}

void WorkEngine::dispatch(TimePoint now) {
  // A queue whose messages are about to arrive keeps its turn. Otherwise priorities and weights
  // would hold only as long as every queue had a message at hand.
  TimePoint look_again = TimePoint::max();
  const auto competes = [&](std::size_t index) {
    WorkQueue& queue = *queues_[index];
    const TimePoint change =
        queue.has_ready() ? queue.next_start() : queue.receiver().poller().expected_until();
    if (change > now) look_again = std::min(look_again, change);
    return queue.next_start() <= now && (queue.has_ready() || change > now);
  };

  std::vector<RunPtr> runs;
  for (const std::size_t most = capacity(now); running_ < most && !isolation_.active();) {
    const auto chosen = chooser_.choose(competes);
    if (!chosen || !queues_[*chosen]->has_ready()) break;
    chooser_.charge(*chosen, competes);
    if (RunPtr run = queues_[*chosen]->take(now)) {
      ++running_;
      runs.push_back(std::move(run));
    }
    // So that a queue which has just run dry is known to have more on the way.
    if (queues_.size() > 1 && !queues_[*chosen]->has_ready()) restock(now);
  }
  if (!runs.empty()) runner_->start(std::move(runs));
  if (look_again != TimePoint::max()) next_turn_->start(look_again - now, [this] { advance(); });
}

void WorkEngine::isolate(RunPtr& run) {
  if (isolation_notes_.allows(loop_.now())) {
    log::info(
        "{}: message {} has come back without a result; nothing else starts until it has run alone",
        run->queue_address, run->lease->delivery.id);
  }
  host_.suspicion();
  isolation_.offer(run, running_);
  for (const auto& queue : queues_) {
    queue->pause_fetching();
    queue->receiver().queue().cancel_receives();
  }
  advance_.request();
}

void WorkEngine::advance_isolation(TimePoint now) {
  if (!isolation_.has_waiting()) {
    const auto until = isolation_.search_until(now);
    if (!until) return;
    for (const auto& queue : queues_) queue->search();
    return next_turn_->start(*until - now, [this] { advance(); });
  }
  if (!std::ranges::all_of(queues_, &WorkQueue::settled)) return;
  std::vector<RunPtr> runs;
  runs.emplace_back(isolation_.start_next(random_fraction()))->queue->started(now);
  ++running_;
  runner_->start(std::move(runs));
}

void WorkEngine::restock(TimePoint now) {
  if (isolation_.active()) return;
  const std::size_t free_slots = options_.concurrency - std::min(options_.concurrency, running_);
  // To choose between queues when a slot frees up, each must have something at hand.
  const std::size_t reserve = queues_.size() > 1 ? 2 : 0;
  for (const auto& queue : queues_) queue->restock(free_slots, reserve, now < wary_until_, now);
}

void WorkEngine::take_results(std::vector<RunPtr> runs) {
  const TimePoint now = loop_.now();
  running_ -= runs.size();
  isolation_.finished();
  for (RunPtr& run : runs) {
    if (run->result.verdict == Verdict::broken)
      handle_failure(usage_error(run->result.error), true);
    WorkQueue* queue = run->queue;
    queue->finish(std::move(run), now);
  }
  advance_.request();
}

/// Undoes what was fetched for a pace that the jobs no longer have.
void WorkEngine::tidy() {
  const TimePoint now = loop_.now();
  if (running_ > capacity(now)) runner_->withdraw();
  advance();
  for (const auto& queue : queues_) queue->shed_surplus(now);
}

void WorkEngine::handle_failure(const Error& error, bool fatal) {
  // A drain that cannot delete would run the same jobs for ever.
  if (fatal || options_.drain) {
    if (!error_) error_ = error;
    return stop();
  }
  ++tally_.troubles;
  log::error("{}", error.text());
}

void WorkEngine::stop() {
  if (std::exchange(stopping_, true)) return;
  for (const auto& queue : queues_) queue->stop();
  while (RunPtr run = isolation_.start_next(0)) {
    WorkQueue* queue = run->queue;
    queue->hand_back(std::move(run));
  }
  runner_->withdraw();
  deadline_->start(options_.grace, [this] { interrupt(); });
}

void WorkEngine::interrupt() {
  stop();
  if (std::exchange(interrupted_, true)) return;
  runner_->interrupt();
  deadline_->start(kTimeToGiveUp, [this] { overdue_ = true; });
}

bool WorkEngine::finished() const {
  return stopping_ && running_ == 0 && std::ranges::all_of(queues_, [](const auto& queue) {
           return queue->receiver().finished();
         });
}

std::optional<std::string> WorkEngine::problem() const {
  for (const auto& queue : queues_) {
    if (auto problem = queue->receiver().problem()) return problem;
  }
  return std::nullopt;
}

void WorkEngine::refresh_metrics() {
  for (const auto& queue : queues_) queue->refresh_metrics();
}

}  // namespace weir
