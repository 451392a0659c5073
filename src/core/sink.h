#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/address.h"
#include "core/error.h"
#include "core/message.h"

namespace weir {

/// What a backend can take. Policy lives above the backends and reads only this.
struct Limits {
  std::size_t batch_messages = 1;
  std::size_t batch_bytes = 0;
  /// The most calls that are worth having in flight.
  std::size_t requests = 1;
  /// How long a part-filled batch is worth holding back for more.
  Duration linger{};
  /// The longest delay of one message. Zero where delays are refused.
  Duration max_delay{};
  /// Messages need a group, and keep their order within it.
  bool ordered = false;
  /// A batch keeps its order whatever fails, and a failed batch was not stored.
  bool atomic_batches = false;

  /// A consumer shares `requests` between its receives and its acks.
  [[nodiscard]] std::size_t half_requests() const { return (requests + 1) / 2; }
};

/// What a backend has done so far, for summaries and metrics.
struct Usage {
  std::size_t billed_requests = 0;
  /// Bodies sent as base64 because the destination forbids their bytes.
  std::size_t encoded = 0;
  /// Stored messages that failed their checksum and were set aside.
  std::size_t damaged = 0;
};

/// One result per item, in order. The outer error means that the whole call failed.
using BatchResult = Result<std::vector<Result<void>>>;
using BatchCallback = std::function<void(BatchResult)>;

/// A destination for messages. It translates and never retries.
///
/// Every call is made on the event loop, reads its arguments before it returns, and completes
/// on a later turn. Callbacks are dropped if the sink is destroyed first.
class Sink {
 public:
  virtual ~Sink() = default;

  [[nodiscard]] virtual const Address& address() const = 0;
  [[nodiscard]] virtual const Usage& usage() const = 0;

  /// Finds the destination and learns its limits. Must succeed before any call below, and may
  /// be repeated.
  virtual void open(Callback<void> done) = 0;

  [[nodiscard]] virtual const Limits& limits() const = 0;

  /// The bytes that `message` counts against `batch_bytes`, or why it can never be sent.
  [[nodiscard]] virtual Result<std::size_t> weigh(const Message& message) const = 0;

  /// Success means that the destination holds the message.
  virtual void send(std::span<const Message> batch, BatchCallback done) = 0;
};

Error message_too_large(const Address& address, std::size_t size, std::size_t limit);
Error no_delays(const Address& address);

}  // namespace weir
