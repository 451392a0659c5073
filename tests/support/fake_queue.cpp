#include "support/fake_queue.h"

#include <algorithm>
#include <set>

#include "core/text.h"

namespace weir::test {

FakeQueue::FakeQueue(EventLoop& loop, Address address)
    : own_limits{.batch_messages = 10,
                 .batch_bytes = kMiB,
                 .requests = 64,
                 .linger = 5ms,
                 .max_delay = address.fifo() ? 0min : 15min,
                 .ordered = address.fifo()},
      loop_(loop),
      address_(std::move(address)) {}

void FakeQueue::put(Message message) {
  if (message.delay > own_limits.max_delay) ++violations;
  const TimePoint visible_at =
      loop_.now() + std::chrono::seconds(whole_seconds(std::exchange(message.delay, {})));
  messages.push_back(
      {{std::move(message), std::to_string(++serial_), "", 0, loop_.wall_now()}, visible_at});
}

std::vector<std::string> FakeQueue::bodies() const {
  std::vector<std::string> all;
  all.reserve(messages.size());
  for (const Stored& stored : messages) all.push_back(stored.delivery.message.body);
  return all;
}

template <class T, class Effect>
void FakeQueue::call(const std::string& name, Duration round_trip, Callback<T> done,
                     Effect effect) {
  ++calls[name];
  loop_.after(round_trip / 2, [=, this, done = std::move(done), effect = std::move(effect)] {
    const Result<void> allowed = fault(name);
    const Result<T> result = allowed ? Result<T>(effect()) : allowed.error();
    loop_.after(round_trip / 2, [done, result] { done(result); });
  });
}

Result<std::size_t> FakeQueue::weigh(const Message& message) const {
  if (message.size() <= own_limits.batch_bytes) return message.size();
  return message_too_large(address_, message.size(), own_limits.batch_bytes);
}

void FakeQueue::open(Callback<void> done) {
  call("open", latency, std::move(done), [] { return Result<void>(); });
}

void FakeQueue::send(std::span<const Message> batch, BatchCallback done) {
  std::size_t bytes = 0;
  for (const Message& message : batch) bytes += message.size();
  if (batch.empty() || batch.size() > own_limits.batch_messages || bytes > own_limits.batch_bytes)
    ++violations;
  call("send", latency, std::move(done), [this, copy = std::vector(batch.begin(), batch.end())] {
    std::vector<Result<void>> results;
    for (const Message& message : copy) {
      if (results.emplace_back(entry_fault(message))) put(message);
    }
    return results;
  });
}

void FakeQueue::receive(const ReceiveRequest& request, Callback<std::vector<Delivery>> done) {
  ++calls["receive"];
  loop_.after(latency / 2, [=, this, done = std::move(done)] {
    const Result<void> allowed = fault("receive");
    allowed ? poll(request, loop_.now() + request.wait, done) : done(allowed.error());
  });
}

void FakeQueue::poll(const ReceiveRequest& request, TimePoint deadline,
                     const Callback<std::vector<Delivery>>& done) {
  std::vector<Delivery> taken = take(request);
  if (taken.empty() && loop_.now() < deadline)
    return loop_.after(250ms, [=, this] { poll(request, deadline, done); });
  loop_.after(latency / 2, [done, taken = std::move(taken)] { done(taken); });
}

std::vector<Delivery> FakeQueue::take(const ReceiveRequest& request) {
  const TimePoint now = loop_.now();
  redriven += messages.remove_if([&](const Stored& stored) {
    return own_terms.redrive && stored.visible_at <= now &&
           stored.delivery.receive_count >= own_terms.redrive->max_receives;
  });
  std::set<std::string> locked;
  for (const Stored& stored : messages) {
    if (own_limits.ordered && stored.visible_at > now) locked.insert(stored.delivery.message.group);
  }
  std::vector<Delivery> taken;
  for (Stored& stored : messages) {
    if (taken.size() == request.max_messages) break;
    if (stored.visible_at > now || locked.contains(stored.delivery.message.group)) continue;
    stored.received_at = now;
    stored.visible_at = now + request.lease;
    stored.delivery.receipt = std::to_string(++serial_);
    ++stored.delivery.receive_count;
    taken.push_back(stored.delivery);
  }
  return taken;
}

void FakeQueue::change(const std::string& name, Duration round_trip,
                       std::span<const LeaseOrder> batch, BatchCallback done) {
  std::vector<std::pair<std::string, Duration>> orders;
  for (const LeaseOrder& order : batch)
    orders.emplace_back(order.receipt, std::chrono::seconds(whole_seconds(order.hide_for)));
  call(name, round_trip, std::move(done), [this, name, orders] {
    std::vector<Result<void>> results;
    for (const auto& order : orders) {
      const auto found = std::ranges::find(
          messages, order.first, [](const Stored& stored) { return stored.delivery.receipt; });
      Result<void>& result = results.emplace_back();
      if (found == messages.end()) {
        result = Error{.kind = ErrorKind::stale};
      } else if (name == "ack") {
        messages.erase(found);
      } else if (loop_.now() + order.second > found->received_at + own_terms.max_lease) {
        ++violations;
        result = Error{.kind = ErrorKind::rejected};
      } else {
        found->visible_at = loop_.now() + order.second;
      }
    }
    return results;
  });
}

void FakeQueue::ack(std::span<const LeaseOrder> batch, BatchCallback done) {
  change("ack", latency, batch, std::move(done));
}

void FakeQueue::release(std::span<const LeaseOrder> batch, BatchCallback done) {
  change("release", latency, batch, std::move(done));
}

void FakeQueue::extend(std::span<const LeaseOrder> batch, BatchCallback done) {
  change("extend", extend_latency, batch, std::move(done));
}

void FakeQueue::depth(Callback<Depth> done) {
  call("depth", latency, std::move(done), [this] {
    Depth depth;
    for (const Stored& stored : messages) {
      std::size_t& hidden = stored.delivery.receive_count > 0 ? depth.in_flight : depth.delayed;
      ++(stored.visible_at <= loop_.now() ? depth.visible : hidden);
    }
    return depth;
  });
}

}  // namespace weir::test
