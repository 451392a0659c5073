#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/sink.h"

namespace weir {

/// The queue's own rule for moving a message that was received too often.
struct Redrive {
  Address target;
  int max_receives = 0;
};

/// How a queue treats its consumers.
struct QueueTerms {
  /// The queue's own visibility timeout.
  Duration lease = 30s;
  /// How long one receive can keep a message hidden, extensions included.
  Duration max_lease = kLongestDuration;
  std::optional<Redrive> redrive;
  /// False if we may not read the queue's settings, so that the above are guesses.
  bool known = true;
  /// `depth` is exact, and an empty receive proves that nothing is visible.
  bool exact = false;
};

struct ReceiveRequest {
  std::size_t max_messages = 1;
  /// How long to wait for a first message.
  Duration wait{};
  Duration lease = 30s;
};

/// What to do with one lease.
struct LeaseOrder {
  std::string_view receipt;
  /// Counted from now. Not used by `ack`.
  Duration hide_for{};
  /// The message was never started. A queue that can takes the receive off its count.
  bool unstarted = false;
};

struct Depth {
  std::size_t visible = 0;
  /// Received and hidden: running, or waiting for a retry.
  std::size_t in_flight = 0;
  std::size_t delayed = 0;
  std::size_t damaged = 0;
};

/// What only a queue on our own disk allows.
class DirectAccess {
 public:
  virtual ~DirectAccess() = default;

  /// Visible messages after the one with receipt `after`, oldest first, without leasing them.
  virtual void browse(std::string_view after, std::size_t max_messages,
                      Callback<std::vector<Delivery>> done) = 0;

  /// Ends a lease and gives the message new attributes, a delay and a receive count of zero.
  /// It keeps its place in its group.
  virtual void rewrite(std::string_view receipt, std::vector<Attribute> attributes, Duration delay,
                       Callback<void> done) = 0;
};

/// A queue that delivers each message at least once. Sink's rules for calls apply.
class Queue : public Sink {
 public:
  [[nodiscard]] virtual const QueueTerms& terms() const = 0;

  /// Leases messages to the caller. One that is never acked returns when its lease ends.
  virtual void receive(const ReceiveRequest& request, Callback<std::vector<Delivery>> done) = 0;

  /// Ends the receives that are still waiting. False if they must run their course.
  virtual bool cancel_receives() = 0;

  /// Removes the messages.
  virtual void ack(std::span<const LeaseOrder> batch, BatchCallback done) = 0;

  /// Gives up the leases. Each message becomes visible after its `hide_for`.
  virtual void release(std::span<const LeaseOrder> batch, BatchCallback done) = 0;

  /// Keeps the leases for another `hide_for`.
  virtual void extend(std::span<const LeaseOrder> batch, BatchCallback done) = 0;

  virtual void depth(Callback<Depth> done) = 0;

  /// Null for a remote queue.
  virtual DirectAccess* direct_access() { return nullptr; }
};

/// Makes, lists and removes the queues of one backend.
class QueueAdmin {
 public:
  virtual ~QueueAdmin() = default;

  /// Creates a queue with the longest retention. One that exists is left as it is; the result
  /// says whether it is new. With `dead_letter`, which must exist, it gets that redrive target.
  virtual void create(const Address& address, const std::optional<Address>& dead_letter,
                      Callback<bool> done) = 0;

  /// Fails with `missing` rather than create the queue.
  virtual void depth(const Address& address, Callback<Depth> done) = 0;
  virtual void list(const std::string& prefix, Callback<std::vector<Address>> done) = 0;
  virtual void purge(const Address& address, Callback<void> done) = 0;
  virtual void remove(const Address& address, Callback<void> done) = 0;
};

/// Turns addresses into the objects above, none of them opened yet.
class Backends {
 public:
  virtual ~Backends() = default;
  virtual Result<std::shared_ptr<Sink>> sink(const Address& address) = 0;
  virtual Result<std::shared_ptr<Queue>> queue(const Address& address) = 0;
  virtual Result<QueueAdmin*> admin(Scheme scheme) = 0;
};

}  // namespace weir
