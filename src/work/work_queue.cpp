#include "work/work_queue.h"

#include <algorithm>

#include "core/random.h"
#include "core/text.h"

namespace weir {
namespace {

constexpr std::size_t kMaxLookahead = 5000;
constexpr std::size_t kMaxBlocked = 4000;
constexpr std::size_t kMaxResting = 300;
constexpr Duration kSurplusAge = 5s;
constexpr const char* kKilledItsWorker = "the worker died while this job was running alone";

/// Lets a callback, which must be copyable, own a run.
std::shared_ptr<RunPtr> boxed(RunPtr run) { return std::make_shared<RunPtr>(std::move(run)); }

}  // namespace

WorkQueue::WorkQueue(const Host& host, const WorkQueueOptions& options)
    : host_(host),
      address_(options.address.text()),
      receiver_(host.loop, host.backends, host.backends.queue(options.address).or_throw(),
                options.receiving,
                {.received = [this](std::vector<LeasePtr> leases) { accept(std::move(leases)); },
                 .changed = host.changed,
                 .failed = host.failed}),
      wake_(host.loop.make_timer()),
      rate_(options.rate),
      metrics_(host.metrics == nullptr ? nullptr : WorkMetrics::create(*host.metrics, address_)) {}

void WorkQueue::accept(std::vector<LeasePtr> leases) {
  const bool ordered = receiver_.queue().limits().ordered;
  const TimePoint now = host_.loop.now();
  std::vector<RunPtr> marked;
  for (LeasePtr& lease : leases) {
    auto run = std::make_unique<Run>();
    run->queue = this;
    run->queue_address = address_;
    run->attempt = lease->attempt();
    run->waiting_since = now;
    if (ordered) run->group = lease->delivery.message.group;
    const bool alone = lease->history.alone;
    run->lease = std::move(lease);

    Run& added = *run;
    const std::size_t ready = backlog_.ready();
    backlog_.push(added.group, std::move(run));
    added.follower = backlog_.ready() == ready;
    // Its earlier receives were only for standing behind another.
    if (added.follower && !receiver_.queue().terms().exact) added.attempt = 1;
    // It must not wait here while other jobs start: their crash would count against it.
    if (alone && !added.follower) marked.push_back(backlog_.pop_back());
  }
  for (RunPtr& run : marked) admit(run);
}

RetryPolicy WorkQueue::policy_for(const Run& run) const {
  RetryPolicy policy = host_.policy_for(run.lease->delivery);
  if (const auto& redrive = receiver_.queue().terms().redrive) {
    policy.max_attempts = std::min(policy.max_attempts, redrive->max_receives);
  }
  return policy;
}

RunPtr WorkQueue::take(TimePoint now) {
  RunPtr run = backlog_.pop();
  if (!run->lease->ours(now)) {
    hand_back(std::move(run));
    return nullptr;
  }
  if (!run->admitted) admit(run);
  if (run) started(now);
  return run;
}

void WorkQueue::started(TimePoint now) {
  rate_.started(now);
  ++running_;
}

/// Takes `run` away unless it may start like any other.
void WorkQueue::admit(RunPtr& run) {
  const Arrival arrival{run->lease->attempt(), run->lease->delivery.receive_count,
                        run->lease->history.alone};
  run->admitted = true;
  if (arrival.receive_count == 1 && !arrival.marked_alone) return;
  const int max_attempts = policy_for(*run).max_attempts;
  const int attempts = run->lease->history.attempts + 1;
  switch (how_to_start(arrival, max_attempts)) {
    case Start::normally:
      return;
    case Start::suspect:
      return investigate(std::move(run), max_attempts);
    case Start::alone:
      return isolate(std::move(run));
    case Start::never:
      return park(std::move(run), kKilledItsWorker, attempts);
  }
}

void WorkQueue::investigate(RunPtr run, int max_attempts) {
  host_.suspicion();
  ++moving_;
  const LeasePtr lease = run->lease;
  receiver_.mark_alone(
      lease, max_attempts - 1,
      [this, box = boxed(std::move(run)), max_attempts](const Result<void>& marked) {
        --moving_;
        RunPtr& suspect = *box;
        const int attempts = suspect->lease->attempt() - 1;
        if (marked) {
          leave_group(suspect->group);
        } else if (attempts < max_attempts && !stopped_) {
          // Where no copy can be made, a last attempt after a reported failure looks the same.
          backlog_.restore(std::move(suspect));
        } else if (attempts >= max_attempts + kUnmarkedRounds && !suspect->follower) {
          park(std::move(suspect), "it kept coming back without a result", attempts);
        } else {
          isolate(std::move(suspect));
        }
        host_.changed();
      });
}

void WorkQueue::isolate(RunPtr run) {
  run->alone = true;
  if (!stopped_) host_.isolate(run);
  if (run) hand_back(std::move(run));
}

void WorkQueue::finish(RunPtr run, TimePoint now) {
  --running_;
  const RunResult& result = run->result;
  if (result.verdict == Verdict::withdrawn && !stopped_ && !run->alone)
    return backlog_.restore(std::move(run));
  if (result.verdict == Verdict::withdrawn || result.verdict == Verdict::broken)
    return hand_back(std::move(run));

  throughput_.finished(now);
  if (metrics_) {
    const Duration age =
        host_.loop.wall_now() - (now - result.started_at) - run->lease->delivery.sent_at;
    metrics_->observe(result.job_name, result.took,
                      run->attempt == 1 ? std::max(age, Duration()) : -1s);
  }
  if (result.verdict == Verdict::done) {
    count(*run, Ending::done);
    receiver_.ack(run->lease);
    return stopped_ ? leave_group(run->group) : backlog_.finished(run->group);
  }
  if (result.verdict != Verdict::interrupted) return fail(std::move(run));
  log::warn("{}: message {} did not finish in time and goes back", address_,
            run->lease->delivery.id);
  count(*run, Ending::interrupted);
  hand_back(std::move(run));
}

void WorkQueue::fail(RunPtr run) {
  const RetryPolicy policy = policy_for(*run);
  const int attempt = run->attempt;
  const std::string error = run->result.error;
  if (run->result.verdict == Verdict::park || attempt >= policy.max_attempts) {
    return park(std::move(run), error, attempt);
  }

  const Duration wait =
      run->result.retry_after.value_or(policy.wait_after(attempt, random_fraction()));
  log::warn("{}: message {} failed on attempt {} of {}: {}; trying again in {}", address_,
            run->lease->delivery.id, attempt, policy.max_attempts, shortened(error, kKiB),
            format_duration(wait));
  count(*run, Ending::retried);

  // On SQS the rest of a FIFO group would be received again with every retry, and use up its own
  // attempts and redrive allowance without running. So the group waits here.
  const bool rests = !run->group.empty() && !receiver_.queue().terms().exact && !stopped_ &&
                     resting_.size() < kMaxResting &&
                     wait + 1h < receiver_.keeper().time_left(*run->lease);
  if (!rests) {
    const bool last_is_next = attempt + 1 == policy.max_attempts;
    return retry_elsewhere(std::move(run), wait,
                           last_is_next ? std::optional(attempt) : std::nullopt);
  }
  ++run->attempt;
  resting_.emplace(host_.loop.now() + wait, std::move(run));
  wake_resting();
}

void WorkQueue::retry_elsewhere(RunPtr run, Duration wait, std::optional<int> attempts) {
  receiver_.retry(run->lease, wait, attempts);
  leave_group(run->group);
}

void WorkQueue::wake_resting() {
  const TimePoint now = host_.loop.now();
  while (!resting_.empty() && resting_.begin()->first <= now) {
    RunPtr run = std::move(resting_.extract(resting_.begin()).mapped());
    run->waiting_since = now;
    run->alone = false;
    backlog_.restore(std::move(run));
    host_.changed();
  }
  if (!resting_.empty()) wake_->start(resting_.begin()->first - now, [this] { wake_resting(); });
}

void WorkQueue::park(RunPtr run, const std::string& error, int attempts) {
  ++moving_;
  const LeasePtr lease = run->lease;
  receiver_.park(lease, error, attempts,
                 [this, box = boxed(std::move(run)), error, attempts](const Result<void>& parked) {
                   --moving_;
                   const Run& ended = **box;
                   if (parked) {
                     log::error("{}: message {} is parked in {} after {}: {}", address_,
                                ended.lease->delivery.id, receiver_.dead_letter().text(),
                                counted(static_cast<std::size_t>(attempts), "attempt"),
                                shortened(error, kKiB));
                     count(ended, Ending::parked);
                   } else {
                     log::error("{}", parked.error().text());
                     ++host_.tally.troubles;
                   }
                   parked && !stopped_ ? backlog_.finished(ended.group) : leave_group(ended.group);
                   host_.changed();
                 });
}

void WorkQueue::hand_back(RunPtr run) {
  receiver_.hand_back(run->lease);
  leave_group(run->group);
}

/// The group's head is no longer ours, so nothing behind it may run here.
void WorkQueue::leave_group(const std::string& group) {
  for (const RunPtr& follower : backlog_.take_followers(group))
    receiver_.hand_back(follower->lease);
  backlog_.finished(group);
}

void WorkQueue::count(const Run& run, Ending ending) {
  if (ending == Ending::done) ++host_.tally.done;
  if (ending == Ending::retried) ++host_.tally.retried;
  if (ending == Ending::parked) ++host_.tally.parked;
  if (metrics_) metrics_->count(run.result.job_name, ending);
}

void WorkQueue::restock(std::size_t free_slots, std::size_t reserve, bool brief, TimePoint now) {
  const std::size_t soon = free_slots + std::min(recent(now), kMaxLookahead);
  target_ = std::max(reserve, std::min(soon, rate_.starts_within(Throughput::kSpan)));
  if (backlog_.blocked() >= kMaxBlocked) return pause_fetching();
  receiver_.set_demand({.target = target_, .waiting = backlog_.ready() + moving_, .brief = brief});
}

void WorkQueue::search() {
  receiver_.set_demand({.target = 2 * target_ + 30, .waiting = backlog_.ready(), .brief = true});
}

// A few too many are kept, since on SQS giving one back counts as a receive.
void WorkQueue::shed_surplus(TimePoint now) {
  while (backlog_.ready() > target_ + 10 && now - backlog_.back()->waiting_since >= kSurplusAge) {
    hand_back(backlog_.pop_back());
  }
}

void WorkQueue::stop() {
  stopped_ = true;
  receiver_.stop();
  while (backlog_.ready() > 0) hand_back(backlog_.pop());
  for (auto& [due, run] : std::exchange(resting_, {})) {
    retry_elsewhere(std::move(run), due - host_.loop.now(), std::nullopt);
  }
}

bool WorkQueue::settled() const {
  return !receiver_.open() || (moving_ == 0 && receiver_.keeper().settling() == 0 &&
                               !receiver_.requeueing() && !receiver_.poller().receiving());
}

void WorkQueue::refresh_metrics() {
  if (metrics_) metrics_->refresh(running_, receiver_.queue().usage());
}

}  // namespace weir
