#include "delivery/poller.h"

#include <algorithm>

#include "core/text.h"

namespace weir {
namespace {

constexpr Duration kShortWait = 1s;
constexpr Duration kShortestLease = 2s;
// SQS may hand a message to a long poll whose caller has gone. It then stays hidden only this
// long, which is why stopping need not wait 20 s for the poll to end.
constexpr Duration kLongPollLease = 10s;
constexpr Duration kLastCall = 1s;
// Keeps a server that ignores the wait from being asked in a tight loop.
constexpr Duration kLeastIdleCycle = 100ms;
constexpr std::size_t kReplyBytes = 2 * kMiB;

}  // namespace

std::size_t receive_size(const Demand& demand, std::size_t asked, std::size_t batch) {
  const std::size_t coming = demand.waiting + asked;
  const std::size_t room = demand.target - std::min(demand.target, coming);
  const bool worthwhile = room >= std::min(batch, std::max<std::size_t>(10, demand.target / 2));
  return worthwhile || coming == 0 ? std::min(room, batch) : 0;
}

Poller::Poller(EventLoop& loop, Queue& queue, PollOptions options, Events events)
    : loop_(loop),
      queue_(queue),
      options_(options),
      events_(std::move(events)),
      last_event_at_(loop.now()),
      pause_(loop.make_timer()) {
  open();
}

void Poller::open() {
  queue_.open(lifetime_.guard([this, began = loop_.now()](const Result<void>& opened) {
    if (stopped_) return;
    if (!opened) return back_off(opened.error(), began);
    open_ = true;
    failures_ = {};
    window_ = Window(1, queue_.limits().half_requests());
    events_.opened();
    poll();
  }));
}

Duration Poller::lease() const {
  return std::clamp(options_.lease.value_or(queue_.terms().lease), kShortestLease,
                    queue_.terms().max_lease / 2);
}

void Poller::set_demand(const Demand& demand, std::size_t free_bytes) {
  demand_ = demand;
  free_bytes_ = free_bytes;
  poll();
}

void Poller::poll() {
  if (!open_ || stopped_ || pause_->pending()) return;
  const std::size_t batch =
      std::clamp<std::size_t>(kReplyBytes / message_bytes_, 1, queue_.limits().batch_messages);
  while (receives_ < (busy_ ? window_.size() : 1) && asked_ * message_bytes_ < free_bytes_) {
    const std::size_t size = receive_size(demand_, asked_, batch);
    if (size == 0) return;
    start_receive(size);
  }
}

void Poller::start_receive(std::size_t size) {
  ReceiveRequest request{.max_messages = size, .wait = options_.wait, .lease = lease()};
  // After a failure too, so that recovery shows at once.
  if (busy_ || demand_.brief || failures_.count() > 0)
    request.wait = std::min(request.wait, kShortWait);
  if (request.wait > kShortWait) {
    long_poll_ = true;
    if (!queue_.terms().exact) request.lease = std::min(request.lease, kLongPollLease);
  }
  ++receives_;
  asked_ += size;
  last_event_at_ = loop_.now();
  queue_.receive(request, lifetime_.guard([this, request, sent_at = last_event_at_](
                                              Result<std::vector<Delivery>> result) {
    take(request, std::move(result), sent_at);
  }));
}

void Poller::take(const ReceiveRequest& request, Result<std::vector<Delivery>> result,
                  TimePoint sent_at) {
  const TimePoint now = last_event_at_ = loop_.now();
  --receives_;
  asked_ -= request.max_messages;
  if (request.wait > kShortWait) long_poll_ = false;
  if (!result) return stopped_ ? events_.changed() : back_off(result.error(), sent_at);

  failures_ = {};
  const std::size_t count = result->size();
  // SQS often returns fewer than it could, so half a batch already means a backlog.
  const bool plenty = count * 2 > request.max_messages;
  plenty ? window_.succeeded(now - sent_at, receives_ + 1 >= window_.size() / 2)
         : window_.underused();
  busy_ = (plenty && count > 1) || (count > 0 && window_.size() > 2);
  more_likely_ = plenty;
  if (count > 0) {
    std::size_t bytes = 0;
    for (const Delivery& delivery : *result) bytes += delivery.message.size();
    message_bytes_ = std::max(bytes / count + 1, message_bytes_ - message_bytes_ / 8);
  } else {
    empty_at_ = now;
    const Duration pause = std::max(options_.sleep, kLeastIdleCycle - (now - sent_at));
    if (pause > 0s && receives_ == 0 && !stopped_) pause_->start(pause, [this] { poll(); });
  }
  // The consumer states its demand anew once it has seen these.
  demand_ = {};
  events_.received(std::move(*result), request.lease);
}

void Poller::back_off(const Error& error, TimePoint sent_at) {
  const TimePoint now = loop_.now();
  busy_ = more_likely_ = false;
  window_.refused(sent_at, now);
  last_error_ = error.text();
  lost_a_reply_ = lost_a_reply_ || (open_ && error.in_doubt);
  // Even a service gives up on a queue that it cannot find in the first place.
  const auto patience =
      open_ ? options_.patience : options_.patience.value_or(Patience::of(kLongestDuration));
  const auto wait = failures_.add(error, patience, sent_at, now);
  if (!wait) {
    stop();
    return events_.failed(error);
  }
  if (complaints_.allows(now)) log::warn("cannot receive: {}; trying again", last_error_);
  pause_->start(*wait, [this] { open_ ? poll() : open(); });
}

void Poller::stop() {
  if (std::exchange(stopped_, true)) return;
  pause_->cancel();
  if (queue_.cancel_receives()) {
    long_poll_ = false;
  } else if (long_poll_) {
    pause_->start(kLastCall, events_.changed);
  }
}

bool Poller::quiet() const {
  return receives_ == 0 || (receives_ == 1 && long_poll_ && !pause_->pending());
}

TimePoint Poller::expected_until() const {
  if (!more_likely_ || stopped_) return TimePoint::min();
  return last_event_at_ + 3 * std::min<Duration>(window_.fastest(), 80ms) + 10ms;
}

std::optional<std::string> Poller::problem() const {
  const TimePoint now = loop_.now();
  if (failures_.count() >= 2 && now - failures_.since() >= 5s) return last_error_;
  if (receives_ > 0 && now - last_event_at_ > options_.wait + 30s) {
    return queue_.address().text() + ": a receive has not returned";
  }
  return std::nullopt;
}

}  // namespace weir
