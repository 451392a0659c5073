#include "delivery/lease_keeper.h"

#include <algorithm>

namespace weir {
namespace {

// A message that cannot be released comes back by itself.
constexpr Patience kReleasePatience{.outage = 1min, .denial = 2s};
// The queue counts its ceiling from its own moment of receive, a little before ours.
constexpr Duration kCeilingMargin = 1min;
constexpr std::size_t kFirstWindow = 8;

}  // namespace

LeaseKeeper::LeaseKeeper(EventLoop& loop, Queue& queue, Duration length,
                         std::optional<Patience> patience, Events events)
    : loop_(loop),
      queue_(queue),
      length_(length),
      patience_(patience),
      events_(std::move(events)),
      lanes_{{{Action::ack, {kFirstWindow, queue.limits().half_requests()}},
              {Action::release, {kFirstWindow, queue.limits().half_requests()}},
              {Action::renew, {kFirstWindow, queue.limits().half_requests()}}}},
      renewal_(loop.make_timer()),
      linger_(loop.make_timer()),
      flush_(loop, [this] { flush(); }) {}

LeasePtr LeaseKeeper::hold(Delivery delivery, Duration granted) {
  auto lease = std::make_shared<Lease>();
  lease->delivery = std::move(delivery);
  lease->index_ = held_.size();
  lease->bytes_ = lease->delivery.message.size();
  lease->received_at_ = loop_.now();
  lease->expires_at_ = lease->received_at_ + granted;
  lease->renew_at_ = lease->received_at_ + granted / 3;
  bytes_ += lease->bytes_;
  held_.push_back(lease);
  if (!renewal_->pending())
    renewal_->start(std::min<Duration>(length_ / 8, 1s), [this] { renew_due(); });
  return lease;
}

void LeaseKeeper::ack(const LeasePtr& lease) {
  begin_settling(*lease);
  lane(Action::ack).waiting.push_back(lease);
}

void LeaseKeeper::release(const LeasePtr& lease, Duration hide_for, bool unstarted) {
  begin_settling(*lease);
  lease->hide_until_ = loop_.now() + hide_for;
  lease->unstarted_ = unstarted;
  lease->releasing_ = true;
  // A renewal that landed after the release would cut the wait short.
  lease->release_waits_ = lease->renewing_;
  if (!lease->release_waits_) lane(Action::release).waiting.push_back(lease);
}

void LeaseKeeper::forget(const LeasePtr& lease) {
  begin_settling(*lease);
  remove(*lease);
}

void LeaseKeeper::begin_settling(Lease& lease) {
  lease.settling_ = true;
  ++settling_;
  shrink(lease, 0);
  flush_.request();
}

void LeaseKeeper::shrink(Lease& lease, std::size_t bytes) {
  bytes_ += bytes - std::exchange(lease.bytes_, bytes);
  if (lease.history.alone && !lease.settling_) return;
  const Message dropped = std::move(lease.delivery.message);
}

void LeaseKeeper::remove(Lease& lease) {
  --settling_;
  const std::size_t index = lease.index_;
  held_.back()->index_ = index;
  std::swap(held_[index], held_.back());
  held_.pop_back();
}

Duration LeaseKeeper::time_left(const Lease& lease) const {
  const Duration used = loop_.now() - lease.received_at_;
  return std::max(Duration::zero(), queue_.terms().max_lease - kCeilingMargin - used);
}

void LeaseKeeper::renew_due() {
  const TimePoint now = loop_.now();
  for (const LeasePtr& lease : held_) {
    // One whose ack is slow in getting through is still renewed, or its job would run again.
    if (lease->releasing_ || lease->renewing_ || now < lease->renew_at_) continue;
    if (time_left(*lease) < 2s) {
      log::warn("{}: message {} has been held as long as the queue allows, and may now run twice",
                queue_.address().text(), lease->delivery.id);
      lease->renew_at_ = TimePoint::max();
      continue;
    }
    lease->renewing_ = true;
    lane(Action::renew).waiting.push_back(lease);
  }
  if (!held_.empty()) renewal_->start(std::min<Duration>(length_ / 8, 1s), [this] { renew_due(); });
  flush();
}

void LeaseKeeper::flush() {
  const Limits& limits = queue_.limits();
  // Nobody waits for an ack, so it waits for company, unless none can come or a group is stuck
  // behind it.
  const bool hold_acks = !acks_due_ && settling_ < held_.size() && !limits.ordered;
  for (Lane& lane : lanes_) {
    const std::size_t least = lane.action == Action::ack && hold_acks ? limits.batch_messages : 1;
    while (lane.waiting.size() >= least && lane.requests < lane.window.size()) {
      const auto end = lane.waiting.begin() + static_cast<std::ptrdiff_t>(std::min(
                                                  lane.waiting.size(), limits.batch_messages));
      Batch batch(std::make_move_iterator(lane.waiting.begin()), std::make_move_iterator(end));
      lane.waiting.erase(lane.waiting.begin(), end);
      ++lane.requests;
      transmit(lane, std::move(batch), {});
      if (lane.action != Action::ack) continue;
      acks_due_ = false;
      linger_->cancel();
    }
  }
  if (!lane(Action::ack).waiting.empty() && !acks_due_ && !linger_->pending()) {
    linger_->start(2ms + 10 * limits.linger, [this] {
      acks_due_ = true;
      flush();
    });
  }
  events_.settled();
}

void LeaseKeeper::transmit(Lane& lane, Batch batch, Failures failures) {
  const TimePoint now = loop_.now();
  std::vector<LeaseOrder> orders;
  orders.reserve(batch.size());
  for (const LeasePtr& lease : batch) {
    LeaseOrder& order = orders.emplace_back(lease->delivery.receipt);
    if (lane.action == Action::ack) continue;
    const Duration wanted = lane.action == Action::renew ? length_ : lease->hide_until_ - now;
    order.hide_for = std::clamp(wanted, Duration::zero(), time_left(*lease));
    order.unstarted = lease->unstarted_;
  }
  const BatchCallback done = lifetime_.guard(
      [this, &lane, batch = std::move(batch), now, failures](const BatchResult& results) {
        take_results(lane, batch, results, now, failures);
      });
  if (lane.action == Action::ack) return queue_.ack(orders, done);
  lane.action == Action::release ? queue_.release(orders, done) : queue_.extend(orders, done);
}

void LeaseKeeper::take_results(Lane& lane, const Batch& batch, const BatchResult& results,
                               TimePoint sent_at, Failures failures) {
  flush_.request();
  Batch again;
  const Error* failure = nullptr;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Error* error = nullptr;
    if (!results || !(*results)[i]) error = results ? &(*results)[i].error() : &results.error();
    // SQS calls an expired receipt an invalid parameter.
    const bool gone =
        error != nullptr && (error->kind == ErrorKind::stale || error->kind == ErrorKind::rejected);
    if (lane.action == Action::renew) {
      if (gone) batch[i]->expires_at_ = {};
      take_renewal(batch[i], error, sent_at);
    } else if (error == nullptr || gone) {
      if (gone && lane.action == Action::ack && complaints_.allows(loop_.now())) {
        log::warn("message {} was done after its lease had ended, so it may run twice: {}",
                  batch[i]->delivery.id, error->text());
      }
      remove(*batch[i]);
    } else {
      failure = error;
      again.push_back(batch[i]);
    }
  }

  if (failure != nullptr) return try_again(lane, again, *failure, sent_at, failures);
  if (lane.action == Action::ack) problem_.reset();
  lane.window.succeeded(loop_.now() - sent_at,
                        lane.waiting.size() >= queue_.limits().batch_messages);
  --lane.requests;
}

void LeaseKeeper::try_again(Lane& lane, const Batch& batch, const Error& error, TimePoint sent_at,
                            Failures failures) {
  const TimePoint now = loop_.now();
  const bool ack = lane.action == Action::ack;
  const Error explained =
      error.within(ack ? "cannot delete finished messages" : "cannot give messages back");
  lane.window.refused(sent_at, now);
  const auto wait = failures.add(error, ack ? patience_ : kReleasePatience, sent_at, now);
  if (!wait) {
    --lane.requests;
    for (const LeasePtr& lease : batch) remove(*lease);
    return events_.failed(explained);
  }
  if (ack && failures.count() > 3) problem_ = explained.text();
  if (complaints_.allows(now)) log::warn("{}; trying again", explained.text());
  loop_.after(*wait,
              lifetime_.guard([this, &lane, batch, failures] { transmit(lane, batch, failures); }));
}

// A failed renewal is not repeated here: it is still due on the next round.
void LeaseKeeper::take_renewal(const LeasePtr& lease, const Error* error, TimePoint sent_at) {
  lease->renewing_ = false;
  if (std::exchange(lease->release_waits_, false)) lane(Action::release).waiting.push_back(lease);
  if (error == nullptr) {
    lease->expires_at_ = sent_at + std::min(length_, time_left(*lease));
    lease->renew_at_ = sent_at + length_ / 3;
    return;
  }
  if (lease->expires_at_ == TimePoint()) lease->renew_at_ = TimePoint::max();
  if (!lease->settling_ && complaints_.allows(loop_.now())) {
    log::warn("cannot renew the lease of message {}, so it may run twice: {}", lease->delivery.id,
              error->text());
  }
}

}  // namespace weir
