#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "core/event_loop.h"
#include "core/queue.h"

namespace weir::test {

/// SQS's rules, in memory and on the loop's clock. A call takes effect halfway through its latency.
class FakeQueue final : public Queue {
 public:
  struct Stored {
    Delivery delivery;
    TimePoint visible_at;
    TimePoint received_at;
  };

  FakeQueue(EventLoop& loop, Address address);

  void put(Message message);
  [[nodiscard]] std::vector<std::string> bodies() const;

  [[nodiscard]] const Address& address() const override { return address_; }
  [[nodiscard]] const Usage& usage() const override { return usage_; }
  [[nodiscard]] const Limits& limits() const override { return own_limits; }
  [[nodiscard]] const QueueTerms& terms() const override { return own_terms; }
  [[nodiscard]] Result<std::size_t> weigh(const Message& message) const override;
  void open(Callback<void> done) override;
  void send(std::span<const Message> batch, BatchCallback done) override;
  void receive(const ReceiveRequest& request, Callback<std::vector<Delivery>> done) override;
  bool cancel_receives() override { return false; }
  void ack(std::span<const LeaseOrder> batch, BatchCallback done) override;
  void release(std::span<const LeaseOrder> batch, BatchCallback done) override;
  void extend(std::span<const LeaseOrder> batch, BatchCallback done) override;
  void depth(Callback<Depth> done) override;

  Limits own_limits;
  QueueTerms own_terms{.max_lease = 12h};
  Duration latency = 20ms;
  Duration extend_latency = 20ms;
  /// Fails a whole call, by its name.
  std::function<Result<void>(const std::string& call)> fault = [](const std::string&) {
    return Result<void>();
  };
  std::function<Result<void>(const Message&)> entry_fault = [](const Message&) {
    return Result<void>();
  };

  std::list<Stored> messages;
  std::map<std::string, std::size_t> calls;
  /// Calls that broke a limit, and messages that the redrive policy took.
  std::size_t violations = 0;
  std::size_t redriven = 0;

 private:
  template <class T, class Effect>
  void call(const std::string& name, Duration round_trip, Callback<T> done, Effect effect);
  void change(const std::string& name, Duration round_trip, std::span<const LeaseOrder> batch,
              BatchCallback done);
  void poll(const ReceiveRequest& request, TimePoint deadline,
            const Callback<std::vector<Delivery>>& done);
  std::vector<Delivery> take(const ReceiveRequest& request);

  EventLoop& loop_;
  Address address_;
  Usage usage_;
  std::size_t serial_ = 0;
};

/// Makes a FakeQueue for any address.
class FakeBackends final : public Backends {
 public:
  explicit FakeBackends(EventLoop& loop) : loop_(loop) {}

  FakeQueue& operator[](const std::string& address) {
    return *find(Address::parse(address).or_throw());
  }
  Result<std::shared_ptr<Sink>> sink(const Address& address) override { return {find(address)}; }
  Result<std::shared_ptr<Queue>> queue(const Address& address) override { return {find(address)}; }
  Result<QueueAdmin*> admin(Scheme /*scheme*/) override { return Error{.what = "no admin here"}; }

 private:
  std::shared_ptr<FakeQueue> find(const Address& address) {
    auto& queue = queues_[address.text()];
    return queue ? queue : queue = std::make_shared<FakeQueue>(loop_, address);
  }

  EventLoop& loop_;
  std::map<std::string, std::shared_ptr<FakeQueue>> queues_;
};

}  // namespace weir::test
