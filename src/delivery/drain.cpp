#include "delivery/drain.h"

#include <algorithm>

namespace weir {
namespace {

// How long to believe counts that no receive confirms. Those of SQS lag behind.
constexpr Duration kDoubt = 5s;

}  // namespace

Drain::Drain(EventLoop& loop, std::vector<Receiver*> receivers, Options options,
             std::function<void(const Depth&)> done)
    : loop_(loop),
      receivers_(std::move(receivers)),
      options_(std::move(options)),
      done_(std::move(done)),
      next_check_(loop.make_timer()) {}

std::size_t Drain::received() const {
  std::size_t total = 0;
  for (const Receiver* receiver : receivers_) total += receiver->received();
  return total;
}

bool Drain::idle() const {
  return !options_.busy() && std::ranges::all_of(receivers_, [this](const Receiver* receiver) {
    return receiver->open() && receiver->retries_due_at() <= loop_.now();
  });
}

void Drain::check() {
  if (!done_ || measuring_) return;
  if (!idle() || received() != received_when_idle_) idle_since_.reset();
  if (!idle()) return next_check_->start(100ms, [this] { check(); });
  if (idle_since_ && next_check_->pending()) return;
  const TimePoint since = idle_since_.value_or(loop_.now());
  idle_since_ = since;
  received_when_idle_ = received();
  next_check_->cancel();

  measuring_ = std::ranges::all_of(receivers_, [since](const Receiver* receiver) {
    return receiver->queue().terms().exact || receiver->poller().empty_at() >= since;
  });
  if (measuring_) measure(0, {}, true);
}

void Drain::measure(std::size_t index, Depth total, bool counted) {
  if (index == receivers_.size()) return decide(total, counted);
  const Receiver& receiver = *receivers_[index];
  receiver.queue().depth(lifetime_.guard([=, this, &receiver](const Result<Depth>& depth) mutable {
    if (depth) {
      const std::size_t ours = receiver.keeper().held() + receiver.left_behind();
      total.visible += depth->visible;
      total.in_flight += depth->in_flight - std::min(depth->in_flight, ours);
      total.delayed += depth->delayed;
    }
    measure(index + 1, total, counted && depth);
  }));
}

void Drain::decide(const Depth& total, bool counted) {
  measuring_ = false;
  if (!idle_since_ || !idle() || received() != received_when_idle_) return check();
  const bool others = options_.wait_for_others && total.in_flight > 0;
  const bool empty = counted && total.visible == 0 && !others;
  const bool given_up =
      std::ranges::all_of(receivers_, [&, since = *idle_since_](const Receiver* receiver) {
        const Duration doubt = receiver->queue().terms().exact ? 0s : kDoubt;
        return receiver->poller().empty_at() >=
               since + doubt + (others ? receiver->poller().lease() : 0s);
      });
  if (empty || given_up) return std::exchange(done_, nullptr)(total);
  next_check_->start(receivers_.front()->queue().terms().exact ? 100ms : 1s, [this] { check(); });
}

}  // namespace weir
