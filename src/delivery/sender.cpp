#include "delivery/sender.h"

#include <fmt/core.h>

#include "core/random.h"
#include "core/text.h"
#include "formats/history.h"

namespace weir {
namespace {

constexpr std::size_t kMaxBytes = 16 * kMiB;
constexpr std::size_t kMaxWaiting = 4000;
constexpr std::size_t kBookkeepingBytes = 256;
constexpr std::size_t kFirstWindow = 32;
constexpr std::string_view kDefaultGroup = "default";

}  // namespace

/// Messages that travel together, and are retried together until none is left.
struct Sender::Batch {
  void add(Message message, Ticket ticket) {
    messages.push_back(std::move(message));
    tickets.push_back(std::move(ticket));
  }

  std::vector<Message> messages;
  std::vector<Ticket> tickets;
  Failures failures;
  bool in_doubt = false;
  std::size_t era = 0;
  /// How many to send at once. It halves when the destination refuses a call as a whole.
  std::size_t step = 0;
};

Sender::Sender(EventLoop& loop, std::shared_ptr<Sink> sink, SenderOptions options)
    : loop_(loop),
      sink_(std::move(sink)),
      options_(std::move(options)),
      linger_(loop.make_timer()),
      pump_(loop, [this] { pump(); }) {}

void Sender::open(Callback<void> done) {
  if (open_) return loop_.complete(std::move(done), Result<void>());
  opening_.push_back(std::move(done));
  if (opening_.size() > 1) return;
  retry<void>(loop_, options_.patience,
              lifetime_.guard([this](const Callback<void>& opened) { sink_->open(opened); }),
              lifetime_.guard([this](const Result<void>& opened) { finish_opening(opened); }));
}

void Sender::finish_opening(const Result<void>& opened) {
  open_ = static_cast<bool>(opened);
  if (open_) window_ = Window(kFirstWindow, sink_->limits().requests);
  const auto waiters = std::exchange(opening_, {});
  for (Entry& entry : std::exchange(unopened_, {})) {
    open_ ? admit(std::move(entry))
          : complete(entry.message, entry.ticket, Fate::failed, &opened.error());
  }
  pump_.request();
  for (const Callback<void>& done : waiters) done(opened);
}

void Sender::send(Message message, Completion done) {
  Ticket ticket{std::move(done), message.size() + kBookkeepingBytes};
  bytes_ += ticket.bytes;
  if (open_) return admit({std::move(message), std::move(ticket)});
  unopened_.push_back({std::move(message), std::move(ticket)});
  if (opening_.empty()) open([](const Result<void>&) {});
}

void Sender::hurry() {
  hurried_ = true;
  pump_.request();
}

bool Sender::full() const {
  return bytes_ >= kMaxBytes ||
         unopened_.size() + backlog_.ready() + backlog_.blocked() >= kMaxWaiting;
}

void Sender::admit(Entry entry) {
  if (sink_->limits().ordered && entry.message.group.empty()) entry.message.group = kDefaultGroup;
  const std::string lane = lane_of(entry.message);
  backlog_.push(lane, std::move(entry));
  pump_.request();
}

// Where one entry of a batch can fail alone, its retry would land behind its successors. There a
// group has one message in flight at a time. Elsewhere one batch at a time keeps the order.
const std::string& Sender::lane_of(const Message& message) const {
  static const std::string kNone;
  return open_ && sink_->limits().ordered && !sink_->limits().atomic_batches ? message.group
                                                                             : kNone;
}

Result<void> Sender::prepare(Message& message) const {
  const Limits& limits = sink_->limits();
  // The same id on every try makes a repeat harmless, and a new one keeps equal bodies apart.
  if (!lane_of(message).empty() && message.dedup_id.empty())
    message.dedup_id = to_hex(random_bytes(16));
  if (message.delay <= limits.max_delay) return {};
  if (limits.max_delay == 0s) return no_delays(sink_->address());

  // The Receiver sends it round again until it is due.
  History history = History::take_from(message);
  history.due = loop_.wall_now() + message.delay;
  history.attach_to(message);
  message.delay = limits.max_delay;
  return {};
}

void Sender::pump() {
  while (open_ && batches_ < window_.size() && is_due()) {
    const BatchPtr batch = take_batch();
    if (batch->messages.empty()) continue;
    ++batches_;
    last_batch_at_ = loop_.now();
    transmit(batch);
  }
  if (backlog_.ready() == 0) hurried_ = false;
  if (on_progress_) on_progress_();
}

bool Sender::is_due() {
  const Limits& limits = sink_->limits();
  if (backlog_.ready() == 0) return false;
  if (backlog_.ready() >= limits.batch_messages || full()) return true;

  // After a quiet spell a message leaves at once. In a steady flow it waits for company.
  const TimePoint now = loop_.now();
  if (batches_ == 0 &&
      (hurried_ || backlog_.blocked() > 0 || now >= last_batch_at_ + limits.linger)) {
    return true;
  }
  const TimePoint since = lingering_since_.value_or(now);
  lingering_since_ = since;
  if (now >= since + limits.linger) return true;
  linger_->start(since + limits.linger - now, [this] { pump(); });
  return false;
}

Sender::BatchPtr Sender::take_batch() {
  const Limits& limits = sink_->limits();
  lingering_since_.reset();
  auto batch = std::make_shared<Batch>();
  batch->era = era_;
  batch->step = std::min(limits.batch_messages, backlog_.ready());
  batch->messages.reserve(batch->step);
  batch->tickets.reserve(batch->step);
  for (std::size_t bytes = 0; backlog_.ready() > 0 && batch->messages.size() < batch->step;) {
    Entry entry = backlog_.pop();
    const Result<void> prepared = prepare(entry.message);
    const auto size = prepared ? sink_->weigh(entry.message) : prepared.error();
    bytes += size ? *size : 0;
    if (!size) {
      refuse(std::move(entry), size.error());
    } else if (bytes > limits.batch_bytes && !batch->messages.empty()) {
      backlog_.restore(std::move(entry));
      break;
    } else {
      batch->add(std::move(entry.message), std::move(entry.ticket));
    }
  }
  return batch;
}

void Sender::transmit(const BatchPtr& batch) {
  batch->step = std::min(batch->step, batch->messages.size());
  sink_->send(std::span(batch->messages).first(batch->step),
              lifetime_.guard([this, batch, sent_at = loop_.now()](const BatchResult& results) {
                take_results(batch, results, sent_at);
              }));
}

void Sender::take_results(const BatchPtr& batch, const BatchResult& results, TimePoint sent_at) {
  pump_.request();
  if (!results && results.error().kind == ErrorKind::rejected && batch->step > 1) {
    batch->step /= 2;
    return transmit(batch);
  }

  const Error* failure = nullptr;
  std::vector<Message> messages = std::exchange(batch->messages, {});
  std::vector<Ticket> tickets = std::exchange(batch->tickets, {});
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const bool was_sent = i < batch->step;
    const Error* error = nullptr;
    if (was_sent && !(results && (*results)[i]))
      error = results ? &(*results)[i].error() : &results.error();

    if (was_sent && error == nullptr) {
      complete(messages[i], tickets[i], Fate::sent, nullptr);
    } else if (was_sent && error->kind == ErrorKind::rejected) {
      refuse({std::move(messages[i]), std::move(tickets[i])}, *error);
    } else {
      if (was_sent) failure = error;
      batch->add(std::move(messages[i]), std::move(tickets[i]));
    }
  }

  if (failure != nullptr) return try_again(batch, *failure, sent_at);
  window_.succeeded(loop_.now() - sent_at, backlog_.ready() >= sink_->limits().batch_messages &&
                                               batches_ >= window_.size() / 2);
  batch->failures = {};
  if (!batch->messages.empty()) return transmit(batch);
  --batches_;
}

// The batch keeps its place in the window while it waits, so an outage slows the producer down.
void Sender::try_again(const BatchPtr& batch, const Error& error, TimePoint sent_at) {
  const TimePoint now = loop_.now();
  window_.refused(sent_at, now);
  batch->in_doubt = batch->in_doubt || error.in_doubt;
  const auto wait = batch->failures.add(error, options_.patience, sent_at, now);
  if (wait && batch->era == era_) {
    if (complaints_.allows(now)) log::warn("{}; trying again", error.text());
    return loop_.after(*wait, lifetime_.guard([this, batch] { transmit(batch); }));
  }

  --batches_;
  give_up(error);
  Error last = error;
  last.in_doubt = batch->in_doubt;
  for (std::size_t i = 0; i < batch->messages.size(); ++i) {
    complete(batch->messages[i], batch->tickets[i], Fate::failed, &last);
  }
}

void Sender::give_up(const Error& error) {
  ++era_;
  pump_.request();
  Error untried = error;
  untried.in_doubt = false;
  std::list<Entry> followers = backlog_.take_blocked();
  std::vector<Entry> heads;
  while (backlog_.ready() > 0) heads.push_back(backlog_.pop());
  for (Entry& entry : followers) {
    bytes_ -= entry.ticket.bytes;
    entry.ticket.done({Fate::failed, &untried, entry.message});
  }
  for (Entry& entry : heads) complete(entry.message, entry.ticket, Fate::failed, &untried);
}

void Sender::refuse(Entry entry, const Error& error) {
  pump_.request();
  if (!options_.park) return complete(entry.message, entry.ticket, Fate::failed, &error);
  const auto held = std::make_shared<Entry>(std::move(entry));
  options_.park(
      held->message, error, lifetime_.guard([this, held, error](const Result<void>& parked) {
        pump_.request();
        if (parked) return complete(held->message, held->ticket, Fate::parked, &error);
        const Error both = parked.error().within(error.what + ", and it cannot be parked");
        complete(held->message, held->ticket, Fate::failed, &both);
      }));
}

void Sender::complete(Message& message, Ticket& ticket, Fate fate, const Error* error) {
  bytes_ -= ticket.bytes;
  backlog_.finished(lane_of(message));
  ticket.done({fate, error, message});
}

}  // namespace weir
