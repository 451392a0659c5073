#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/local/queue_file.h"
#include "core/queue.h"

namespace weir::local {

/// Messages encoded for the store, in one piece of memory.
struct EncodedBatch {
  struct Entry {
    std::size_t record_size = 0;
    Duration delay{};
    /// Only for FIFO queues.
    std::string group;
    std::string dedup_id;
  };
  std::string records;
  std::vector<Entry> entries;
};

/// A LeaseOrder with its receipt taken apart.
struct LeaseChange {
  std::int64_t id = 0;
  std::int64_t lease = 0;
  Duration hide_for{};
  bool unstarted = false;

  static LeaseChange from(const LeaseOrder& order);
};

struct Received {
  std::vector<Delivery> deliveries;
  /// With no deliveries: when a hidden message next becomes visible.
  std::optional<WallTime> next_due;
  std::size_t damaged = 0;
};

/// One queue's rules, as SQL. Blocks, throws Failure, and belongs to one thread.
///
/// A FIFO group can be received when its oldest message is visible. That message then brings
/// along the visible ones behind it.
class Store {
 public:
  Store(const std::string& data_dir, const Address& address);

  [[nodiscard]] bool created() const { return file_.created; }

  /// Runs `work`, which uses the calls below, and makes it durable or undoes all of it.
  void transact(WallTime now, const std::function<void()>& work);

  void send(const EncodedBatch& batch);
  Received receive(std::size_t max_messages, Duration lease);
  Received browse(std::int64_t after_id, std::size_t max_messages);
  void ack(std::span<const LeaseChange> batch);
  std::vector<Result<void>> release(std::span<const LeaseChange> batch);
  std::vector<Result<void>> extend(std::span<const LeaseChange> batch);
  Result<void> rewrite(const LeaseChange& change, std::vector<Attribute> attributes);
  Depth depth();
  void purge();

  /// Gives unused space back to the file system. Not inside a transaction.
  void shrink();

 private:
  struct Counters {
    std::int64_t last_id = 0;
    std::int64_t last_lease = 0;
    std::int64_t total = 0;
    bool operator==(const Counters&) const = default;
  };
  struct Harvest;

  [[nodiscard]] std::int64_t visible_after(Duration wait) const;
  bool is_duplicate(const std::string& dedup_id);
  void gather_fronts(Harvest& harvest, std::int64_t earliest, std::int64_t latest);
  void gather_group(Harvest& harvest, std::string_view group, std::int64_t front_id);
  void gather(Harvest& harvest, const sqlite::Rows& row);
  Received finish(Harvest& harvest);
  void remove(std::vector<std::int64_t> ids);

  QueueFile file_;
  sqlite::Database& database_;
  bool fifo_;
  /// Makes message ids differ from those of any other queue, even one of the same name.
  std::string instance_;
  Counters counters_;
  std::int64_t now_ = 0;
};

}  // namespace weir::local
