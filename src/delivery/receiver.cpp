#include "delivery/receiver.h"

#include <fmt/core.h>

#include "core/text.h"

namespace weir {
namespace {

// Receives are sized to stay under the first. The second is for when messages suddenly grow.
constexpr std::size_t kPlannedBytes = 16 * kMiB;
constexpr std::size_t kMaxBytes = 28 * kMiB;
constexpr std::size_t kMaxUnsentAcks = 6000;
constexpr Duration kUnparkedWait = 5min;
// Every resend has a fallback, so it need not wait long.
constexpr Patience kResendPatience{.outage = 15s, .denial = 0s};

}  // namespace

Receiver::Receiver(EventLoop& loop, Backends& backends, std::shared_ptr<Queue> queue,
                   ReceiverOptions options, Events events)
    : loop_(loop),
      backends_(backends),
      queue_(std::move(queue)),
      options_(std::move(options)),
      events_(std::move(events)),
      resender_(loop, queue_, {.patience = kResendPatience}),
      poller_(loop, *queue_, options_.polling,
              {.opened =
                   [this] {
                     keeper_ = std::make_unique<LeaseKeeper>(
                         loop_, *queue_, poller_.lease(), options_.polling.patience,
                         LeaseKeeper::Events{events_.changed, [this](const Error& error) {
                                               events_.failed(error, false);
                                             }});
                     events_.changed();
                   },
               .received = [this](std::vector<Delivery> deliveries,
                                  Duration granted) { take(std::move(deliveries), granted); },
               .failed = [this](const Error& error) { events_.failed(error, true); },
               .changed = events_.changed}) {
  resender_.on_progress(events_.changed);
}

void Receiver::set_demand(const Demand& demand) {
  if (!open()) return;
  const bool backed_up = keeper_->problem() || keeper_->settling() >= kMaxUnsentAcks ||
                         keeper_->bytes() >= kPlannedBytes;
  poller_.set_demand(demand, backed_up ? 0 : kPlannedBytes - keeper_->bytes());
}

void Receiver::take(std::vector<Delivery> deliveries, Duration granted) {
  const bool unwanted = stopped_ || keeper_->bytes() > kMaxBytes;
  const WallTime now = loop_.wall_now();
  std::vector<LeasePtr> leases;
  leases.reserve(deliveries.size());
  for (Delivery& delivery : deliveries) {
    ++received_;
    History history = History::take_from(delivery.message);
    if (!history.id.empty()) delivery.id = history.id;
    if (history.sent_at) delivery.sent_at = *history.sent_at;
    LeasePtr lease = keeper_->hold(std::move(delivery), granted);
    lease->history = std::move(history);

    if (const WallTime due = lease->history.due.value_or(now); due > now) {
      requeue(lease, lease->history, due - now,
              [this, lease, wait = due - now](const Result<void>& resent) {
                if (!resent) hide(lease, wait);
              });
    } else if (unwanted) {
      hand_back(lease);
    } else {
      leases.push_back(std::move(lease));
    }
  }
  if (!leases.empty()) events_.received(std::move(leases));
  events_.changed();
}

void Receiver::hand_back(const LeasePtr& lease) {
  if (!lease->ours(loop_.now()) && !queue_->terms().exact) return keeper_->forget(lease);
  // Where a receive cannot be taken off the count, a second one would look like a crash.
  const bool needs_copy =
      lease->history.alone && lease->delivery.receive_count == 1 && !queue_->terms().exact;
  if (!needs_copy) return keeper_->release(lease, 0s, /*unstarted=*/true);
  requeue(lease, lease->history, 0s, [this, lease](const Result<void>& resent) {
    if (!resent) keeper_->release(lease, 0s, /*unstarted=*/true);
  });
}

void Receiver::retry(const LeasePtr& lease, Duration wait, std::optional<int> attempts) {
  if (!attempts && wait <= keeper_->time_left(*lease)) {
    expect_back_after(wait);
    return hide(lease, wait);
  }
  requeue(lease, {.attempts = attempts.value_or(lease->attempt())}, wait,
          [this, lease, wait](const Result<void>& resent) {
            expect_back_after(resent ? wait : std::min(wait, keeper_->time_left(*lease)));
            if (!resent) hide(lease, wait);
          });
}

// The delay outlasts a long poll that the dead worker left open. SQS could hand the copy to that,
// and its next receive would then look like a second crash.
void Receiver::mark_alone(const LeasePtr& lease, int attempts, Callback<void> done) {
  const Duration delay = queue_->terms().exact ? 0s : options_.polling.wait;
  requeue(lease, {.attempts = attempts, .alone = true}, delay,
          [this, delay, done = std::move(done)](const Result<void>& marked) {
            if (marked) expect_back_after(delay);
            done(marked);
          });
}

void Receiver::hide(const LeasePtr& lease, Duration wait) {
  if (const Duration most = keeper_->time_left(*lease); wait > most) {
    log::warn("{}: message {} comes back in {}, not {}: the queue can hide it no longer",
              queue_->address().text(), lease->delivery.id, format_duration(most),
              format_duration(wait));
  }
  keeper_->release(lease, wait, /*unstarted=*/false);
}

// SQS counts in whole seconds.
void Receiver::expect_back_after(Duration wait) {
  retries_due_at_ =
      std::max(retries_due_at_, loop_.now() + wait + (queue_->terms().exact ? 0s : 1s));
}

void Receiver::requeue(const LeasePtr& lease, History history, Duration delay,
                       Callback<void> done) {
  history.id = lease->delivery.id;
  history.sent_at = lease->delivery.sent_at;
  history.due = delay > 0s ? std::optional(loop_.wall_now() + delay) : std::nullopt;

  if (DirectAccess* direct = queue_->direct_access()) {
    Message stamped{.attributes = lease->delivery.message.attributes};
    history.attach_to(stamped);
    return direct->rewrite(
        lease->delivery.receipt, std::move(stamped.attributes), delay,
        lifetime_.guard([this, lease, done = std::move(done)](const Result<void>& rewritten) {
          if (rewritten) keeper_->forget(lease);
          done(rewritten);
        }));
  }
  if (queue_->limits().ordered) {
    return loop_.complete<void>(lifetime_.guard(std::move(done)),
                                Error{.what = "a copy would lose its place in its group"});
  }

  Message copy = lease->delivery.message;
  copy.delay = delay;
  history.attach_to(copy);
  resender_.send(std::move(copy), [this, lease, done = std::move(done)](const Outcome& outcome) {
    if (outcome.fate == Fate::sent) {
      keeper_->ack(lease);
      return done({});
    }
    if (complaints_.allows(loop_.now())) {
      log::warn("cannot send message {} to its queue again, so its receives keep counting: {}",
                lease->delivery.id, outcome.error->text());
    }
    done(*outcome.error);
  });
}

Address Receiver::dead_letter() const {
  if (options_.dead_letter) return *options_.dead_letter;
  const auto& redrive = queue_->terms().redrive;
  return redrive ? redrive->target : queue_->address().dead_letter();
}

void Receiver::park(const LeasePtr& lease, std::string error, int attempts, Callback<void> done) {
  if (!parker_) {
    const bool ours_to_create = !options_.dead_letter && !queue_->terms().redrive;
    parker_ = std::make_unique<Parker>(loop_, backends_, dead_letter(), ours_to_create);
  }
  ParkReason reason{.error = std::move(error),
                    .origin = queue_->address().text(),
                    .id = lease->delivery.id,
                    .attempts = attempts,
                    .sent_at = lease->delivery.sent_at};
  parker_->park(
      lease->delivery.message, std::move(reason),
      lifetime_.guard([this, lease, done = std::move(done)](const Result<void>& parked) {
        if (parked) {
          keeper_->ack(lease);
          return done({});
        }
        ++left_behind_;
        keeper_->release(lease, kUnparkedWait, /*unstarted=*/false);
        done(parked.error().within(fmt::format("cannot park message {}, which stays in {}",
                                               lease->delivery.id, queue_->address().text())));
      }));
}

void Receiver::stop() {
  stopped_ = true;
  poller_.stop();
}

std::optional<std::string> Receiver::problem() const {
  return open() && keeper_->problem() ? keeper_->problem() : poller_.problem();
}

bool Receiver::finished() const { return poller_.quiet() && (!open() || keeper_->held() == 0); }

}  // namespace weir
