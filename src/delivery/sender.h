#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>

#include "core/event_loop.h"
#include "core/sink.h"
#include "delivery/ordered_backlog.h"
#include "delivery/retry.h"
#include "delivery/window.h"

namespace weir {

enum class Fate : std::uint8_t { sent, parked, failed };

struct Outcome {
  Fate fate = Fate::sent;
  /// Why it was parked or has failed.
  const Error* error = nullptr;
  /// The caller may take it.
  Message& message;

  [[nodiscard]] Result<void> result() const { return fate == Fate::sent ? Result<void>() : *error; }
};

struct SenderOptions {
  Patience patience;
  /// Keeps a message that the destination can never take. Without this, such a message fails.
  std::function<void(const Message&, const Error&, Callback<void>)> park;
};

/// Gets messages into a Sink: batches them, keeps FIFO groups in order, retries what may yet
/// succeed and parks what never will.
///
/// When it gives up on a batch, everything still waiting fails too, so that no group goes on
/// past a gap. It can be used again afterwards.
class Sender {
 public:
  /// Called once, on a later turn.
  using Completion = std::function<void(const Outcome&)>;

  Sender(EventLoop& loop, std::shared_ptr<Sink> sink, SenderOptions options);

  /// Opens the sink now rather than with the first message.
  void open(Callback<void> done);

  /// Always accepts. Producers should stop while the sender is `full`.
  void send(Message message, Completion done);

  /// Says that nothing more is about to come, so a part-filled batch need not wait.
  void hurry();

  /// Fails all that is waiting with `error`. What is in flight is not retried.
  void give_up(const Error& error);

  [[nodiscard]] bool full() const;
  [[nodiscard]] bool idle() const { return bytes_ == 0; }
  [[nodiscard]] const Sink& sink() const { return *sink_; }

  /// Called after completions, when `full` or `idle` may have changed.
  void on_progress(Task task) { on_progress_ = std::move(task); }

 private:
  /// What stays behind while a message is on its way.
  struct Ticket {
    Completion done;
    std::size_t bytes = 0;
  };
  struct Entry {
    Message message;
    Ticket ticket;
  };
  struct Batch;
  using BatchPtr = std::shared_ptr<Batch>;

  void finish_opening(const Result<void>& opened);
  void admit(Entry entry);
  Result<void> prepare(Message& message) const;
  [[nodiscard]] const std::string& lane_of(const Message& message) const;

  void pump();
  bool is_due();
  BatchPtr take_batch();
  void transmit(const BatchPtr& batch);
  void take_results(const BatchPtr& batch, const BatchResult& results, TimePoint sent_at);
  void try_again(const BatchPtr& batch, const Error& error, TimePoint sent_at);
  void refuse(Entry entry, const Error& error);
  void complete(Message& message, Ticket& ticket, Fate fate, const Error* error);

  EventLoop& loop_;
  std::shared_ptr<Sink> sink_;
  SenderOptions options_;
  Task on_progress_;

  bool open_ = false;
  std::vector<Callback<void>> opening_;
  std::deque<Entry> unopened_;

  OrderedBacklog<Entry> backlog_;
  /// Of everything not yet completed.
  std::size_t bytes_ = 0;
  std::size_t batches_ = 0;
  Window window_{1, 1};
  /// Grows with each `give_up`, which tells older batches to stop retrying.
  std::size_t era_ = 0;

  bool hurried_ = false;
  TimePoint last_batch_at_ = TimePoint::min();
  std::optional<TimePoint> lingering_since_;
  std::unique_ptr<Timer> linger_;
  Deferred pump_;
  log::Throttle complaints_;
  Lifetime lifetime_;
};

}  // namespace weir
