#include "backends/local/local_queue.h"

#include <algorithm>
#include <list>

#include "backends/local/record.h"
#include "backends/local/store.h"
#include "core/log.h"
#include "core/text.h"
#include "os/background_thread.h"
#include "os/folder_watch.h"

namespace weir::local {
namespace {

constexpr std::size_t kMaxMessageBytes = 8 * kMiB;
// Lets a line of the largest size be parked together with its reason.
constexpr std::size_t kAttributeAllowance = 16 * kKiB;

/// Calls wait here while a transaction is under way, and then share the next one. That is the
/// group commit: one flush serves them all, and a lone call waits for nobody.
class LocalQueue final : public Queue, public DirectAccess {
 public:
  LocalQueue(EventLoop& loop, std::string data_dir, Address address)
      : loop_(loop),
        data_dir_(std::move(data_dir)),
        address_(std::move(address)),
        limits_{.batch_messages = 2000,
                .batch_bytes = 2 * kMiB,
                .max_delay = kLongestDuration,
                .ordered = address_.fifo(),
                .atomic_batches = true},
        commit_(loop, [this] { commit(); }),
        thread_(loop, BackgroundThread::AtExit::wait) {}

  [[nodiscard]] const Address& address() const override { return address_; }
  [[nodiscard]] const Usage& usage() const override { return usage_; }
  [[nodiscard]] const Limits& limits() const override { return limits_; }
  [[nodiscard]] const QueueTerms& terms() const override { return terms_; }
  DirectAccess* direct_access() override { return this; }

  void open(Callback<void> done) override {
    thread_.run(
        [this] {
          if (!store_) store_ = std::make_unique<Store>(data_dir_, address_);
        },
        std::move(done));
  }

  [[nodiscard]] Result<std::size_t> weigh(const Message& message) const override {
    const std::size_t size = message.size();
    if (message.body.size() <= kMaxMessageBytes && size <= kMaxMessageBytes + kAttributeAllowance) {
      return size;
    }
    return message_too_large(address_, size, kMaxMessageBytes);
  }

  void send(std::span<const Message> batch, BatchCallback done) override {
    std::size_t bytes = 0;
    for (const Message& message : batch) bytes += message.size() + 64;
    EncodedBatch encoded;
    encoded.records.reserve(bytes);
    encoded.entries.reserve(batch.size());
    const WallTime now = loop_.wall_now();
    for (const Message& message : batch) {
      const std::size_t start = encoded.records.size();
      append_record(encoded.records, message, now);
      auto& entry = encoded.entries.emplace_back();
      entry.record_size = encoded.records.size() - start;
      entry.delay = message.delay;
      if (!limits_.ordered) continue;
      entry.group = message.group;
      entry.dedup_id = message.dedup_id;
    }
    call(std::move(done), [encoded = std::move(encoded)](Store& store) {
      store.send(encoded);
      return std::vector<Result<void>>(encoded.entries.size());
    });
  }

  void receive(const ReceiveRequest& request, Callback<std::vector<Delivery>> done) override {
    receives_.push_back({request, loop_.now() + request.wait, std::move(done), loop_.make_timer()});
    try_receive(std::prev(receives_.end()));
  }

  bool cancel_receives() override {
    for (Receive& receive : receives_) receive.deadline = {};
    wake_receives();
    return true;
  }

  void ack(std::span<const LeaseOrder> batch, BatchCallback done) override {
    call(std::move(done), [changes = changes_of(batch)](Store& store) {
      store.ack(changes);
      return std::vector<Result<void>>(changes.size());
    });
  }

  void release(std::span<const LeaseOrder> batch, BatchCallback done) override {
    call(std::move(done),
         [changes = changes_of(batch)](Store& store) { return store.release(changes); });
  }

  void extend(std::span<const LeaseOrder> batch, BatchCallback done) override {
    call(std::move(done),
         [changes = changes_of(batch)](Store& store) { return store.extend(changes); });
  }

  void depth(Callback<Depth> done) override {
    call(std::move(done), [](Store& store) { return store.depth(); });
  }

  void browse(std::string_view after, std::size_t max_messages,
              Callback<std::vector<Delivery>> done) override {
    const std::int64_t after_id = LeaseChange::from({after}).id;
    call<Received>([this, done = std::move(done)](
                       Result<Received> received) { done(deliveries_of(std::move(received))); },
                   [=](Store& store) { return store.browse(after_id, max_messages); });
  }

  void rewrite(std::string_view receipt, std::vector<Attribute> attributes, Duration delay,
               Callback<void> done) override {
    call(std::move(done),
         [change = LeaseChange::from({receipt, delay}), attributes = std::move(attributes)](
             Store& store) { return store.rewrite(change, attributes); });
  }

 private:
  struct Call {
    std::function<void(Store&)> work;
    Callback<void> finish;
  };

  struct Receive {
    ReceiveRequest request;
    TimePoint deadline;
    Callback<std::vector<Delivery>> done;
    /// Pending while the receive sleeps.
    std::unique_ptr<Timer> alarm;
  };
  using ReceiveRef = std::list<Receive>::iterator;

  static std::vector<LeaseChange> changes_of(std::span<const LeaseOrder> batch) {
    std::vector<LeaseChange> changes(batch.size());
    std::ranges::transform(batch, changes.begin(), LeaseChange::from);
    return changes;
  }

  /// Runs `work` in the next transaction, and passes on its result once that is durable.
  template <class T, class Work>
  void call(Callback<T> done, Work work) {
    auto result = std::make_shared<Result<T>>(Error{});
    calls_.push_back({[result, work = std::move(work)](Store& store) { *result = work(store); },
                      [result, done = std::move(done)](const Result<void>& committed) {
                        committed ? done(std::move(*result)) : done(committed.error());
                      }});
    commit_.request();
  }

  void commit() {
    if (!committing_.empty() || calls_.empty()) return;
    committing_.swap(calls_);
    thread_.run(
        [this, now = loop_.wall_now()] {
          store_->transact(now, [this] {
            for (Call& call : committing_) std::exchange(call.work, nullptr)(*store_);
          });
        },
        [this](const Result<void>& committed) {
          commit_.request();
          const auto finish = lifetime_.guard([&](const Call& call) { call.finish(committed); });
          std::ranges::for_each(std::exchange(committing_, {}), finish);
        });
  }

  void try_receive(ReceiveRef receive) {
    receive->alarm->cancel();
    // Before the first look, so that no write can slip in between the two.
    if (!watch_ && receive->request.wait > 0s) {
      watch_.emplace(loop_, queue_folder(data_dir_, address_), [this] { wake_receives(); });
    }
    call<Received>(
        [this, receive, wakes = wakes_](Result<Received> received) {
          const bool nothing = received && received->deliveries.empty() && received->damaged == 0;
          if (nothing && loop_.now() < receive->deadline) {
            return wakes == wakes_ ? sleep(receive, received->next_due) : try_receive(receive);
          }
          const auto done = std::move(receive->done);
          receives_.erase(receive);
          done(deliveries_of(std::move(received)));
        },
        [request = receive->request](Store& store) {
          return store.receive(request.max_messages, request.lease);
        });
  }

  void sleep(ReceiveRef receive, std::optional<WallTime> next_due) {
    Duration wait = receive->deadline - loop_.now();
    if (next_due) wait = std::min(wait, *next_due - loop_.wall_now());
    receive->alarm->start(wait, [this, receive] { try_receive(receive); });
    if (watch_) watch_->arm();
  }

  void wake_receives() {
    ++wakes_;
    for (auto receive = receives_.begin(); receive != receives_.end(); ++receive) {
      if (receive->alarm->pending()) try_receive(receive);
    }
  }

  Result<std::vector<Delivery>> deliveries_of(Result<Received> received) {
    if (!received) return received.error();
    if (received->damaged > 0) {
      usage_.damaged += received->damaged;
      log::error("{}: checksum mismatch in {}, moved to the table 'damaged' in {}; check the disk",
                 address_.text(), counted(received->damaged, "message"),
                 queue_folder(data_dir_, address_));
    }
    return std::move(received->deliveries);
  }

  EventLoop& loop_;
  std::string data_dir_;
  Address address_;
  Limits limits_;
  QueueTerms terms_{.exact = true};
  Usage usage_;

  std::list<Receive> receives_;
  std::optional<FolderWatch> watch_;
  std::size_t wakes_ = 0;

  std::vector<Call> calls_;
  Deferred commit_;
  // These two belong to the thread while it runs, so it is declared after them.
  std::vector<Call> committing_;
  std::unique_ptr<Store> store_;
  BackgroundThread thread_;
  Lifetime lifetime_;
};

}  // namespace

std::shared_ptr<Queue> make_queue(EventLoop& loop, std::string data_dir, Address address) {
  return std::make_shared<LocalQueue>(loop, std::move(data_dir), std::move(address));
}

}  // namespace weir::local
