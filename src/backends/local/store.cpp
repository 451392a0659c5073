#include "backends/local/store.h"

#include <algorithm>

#include "backends/local/record.h"
#include "core/text.h"

namespace weir::local {
namespace {

constexpr std::int64_t kDedupWindowMillis = 5min / 1ms;
constexpr std::size_t kMaxReceiveBytes = 2 * kMiB;

/// Calls `visit(first, last)` for each run of consecutive ids. One statement per run is much
/// cheaper than one per message.
template <class Visit>
void for_each_run(std::vector<std::int64_t> ids, const Visit& visit) {
  std::ranges::sort(ids);
  for (std::size_t first = 0, next = 1; first < ids.size(); ++next) {
    if (next < ids.size() && ids[next] <= ids[next - 1] + 1) continue;
    visit(ids[first], ids[next - 1]);
    first = next;
  }
}

Result<void> still_ours(std::int64_t changed_rows) {
  if (changed_rows > 0) return {};
  return Error{.kind = ErrorKind::stale, .what = "the lease has passed to another consumer"};
}

}  // namespace

LeaseChange LeaseChange::from(const LeaseOrder& order) {
  const auto [id, lease] = cut(order.receipt, ':');
  return {.id = parse_number<std::int64_t>(id).value_or(0),
          .lease = parse_number<std::int64_t>(lease).value_or(-1),
          .hide_for = order.hide_for,
          .unstarted = order.unstarted};
}

/// The messages that one receive has gathered so far.
struct Store::Harvest {
  [[nodiscard]] bool full() const {
    return ids.size() + damaged_ids.size() >= max_messages || bytes >= kMaxReceiveBytes;
  }

  std::size_t max_messages = 0;
  /// Zero when only browsing.
  std::int64_t lease = 0;
  std::size_t bytes = 0;
  std::vector<Delivery> deliveries;
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> damaged_ids;
};

Store::Store(const std::string& data_dir, const Address& address)
    : file_(open_queue_file(data_dir, address)), database_(*file_.database), fifo_(address.fifo()) {
  auto row = database_.query("SELECT instance FROM queue");
  if (row.next()) instance_ = row.bytes(0);
}

void Store::transact(WallTime now, const std::function<void()>& work) {
  now_ = epoch_millis(now);
  database_.run("BEGIN IMMEDIATE");
  try {
    if (auto row = database_.query("SELECT last_id, last_lease, total FROM queue"); row.next()) {
      counters_ = {row.integer(0), row.integer(1), row.integer(2)};
    }
    const Counters before = counters_;
    work();
    if (counters_ != before) {
      database_.run("UPDATE queue SET last_id = ?, last_lease = ?, total = ?", counters_.last_id,
                    counters_.last_lease, counters_.total);
    }
    database_.run("COMMIT");
  } catch (...) {
    database_.roll_back();
    throw;
  }
}

// One more millisecond, because `now_` is rounded down.
std::int64_t Store::visible_after(Duration wait) const {
  return wait > Duration::zero() ? now_ + whole_millis(wait) + 1 : 0;
}

void Store::send(const EncodedBatch& batch) {
  if (fifo_) database_.run("DELETE FROM recent WHERE sent_at <= ?", now_ - kDedupWindowMillis);
  std::string_view records = batch.records;
  for (const EncodedBatch::Entry& entry : batch.entries) {
    const sqlite::Blob record{records.substr(0, entry.record_size)};
    records.remove_prefix(entry.record_size);
    if (is_duplicate(entry.dedup_id)) continue;
    const bool front =
        !fifo_ || database_.integer("SELECT 1 FROM messages WHERE group_id = ?", entry.group) == 0;
    const std::int64_t id = ++counters_.last_id;
    database_.run("INSERT INTO messages VALUES (?, ?, ?)", id, entry.group, record);
    database_.run("INSERT INTO states VALUES (?, ?, ?, 0, 0)", id, front ? 1 : 0,
                  visible_after(entry.delay));
    ++counters_.total;
  }
}

bool Store::is_duplicate(const std::string& dedup_id) {
  return !dedup_id.empty() &&
         database_.run("INSERT OR IGNORE INTO recent VALUES (?, ?)", dedup_id, now_) == 0;
}

Received Store::receive(std::size_t max_messages, Duration lease) {
  Harvest harvest{.max_messages = max_messages, .lease = counters_.last_lease + 1};
  // What has fallen due goes first, so that a backlog does not stretch delays and retries.
  gather_fronts(harvest, 1, now_);
  gather_fronts(harvest, 0, 0);
  Received received = finish(harvest);

  for_each_run(harvest.ids, [&](std::int64_t first, std::int64_t last) {
    counters_.last_lease = harvest.lease;
    database_.run(
        "UPDATE states SET visible_at = ?, receives = receives + 1, lease = ?"
        " WHERE id BETWEEN ? AND ?",
        visible_after(lease), harvest.lease, first, last);
  });
  if (harvest.ids.empty()) {
    auto next = database_.query("SELECT visible_at FROM states WHERE front = 1 ORDER BY 1 LIMIT 1");
    if (next.next()) received.next_due = from_epoch_millis(next.integer(0));
  }
  return received;
}

void Store::gather_fronts(Harvest& harvest, std::int64_t earliest, std::int64_t latest) {
  auto rows = database_.query(
      "SELECT id, receives, record, group_id FROM states CROSS JOIN messages USING (id)"
      " WHERE front = 1 AND visible_at BETWEEN ? AND ? ORDER BY visible_at, id",
      earliest, latest);
  while (!harvest.full() && rows.next()) {
    gather(harvest, rows);
    if (fifo_) gather_group(harvest, rows.bytes(3), rows.integer(0));
  }
}

void Store::gather_group(Harvest& harvest, std::string_view group, std::int64_t front_id) {
  auto rows = database_.query(
      "SELECT id, receives, record, visible_at FROM messages CROSS JOIN states USING (id)"
      " WHERE group_id = ? AND id > ? ORDER BY id",
      group, front_id);
  while (!harvest.full() && rows.next() && rows.integer(3) <= now_) gather(harvest, rows);
}

Received Store::browse(std::int64_t after_id, std::size_t max_messages) {
  Harvest harvest{.max_messages = max_messages};
  std::size_t damaged = 0;
  for (;;) {
    {
      auto rows = database_.query(
          "SELECT id, receives, record FROM states NOT INDEXED CROSS JOIN messages USING (id)"
          " WHERE id > ? AND visible_at <= ? ORDER BY id",
          after_id, now_);
      while (!harvest.full() && rows.next()) gather(harvest, rows);
    }
    Received received = finish(harvest);
    // An empty result means the end, so damage alone must not produce one.
    const bool only_damage = received.deliveries.empty() && received.damaged > 0;
    received.damaged = damaged += received.damaged;
    if (!only_damage) return received;
  }
}

void Store::gather(Harvest& harvest, const sqlite::Rows& row) {
  const std::int64_t id = row.integer(0);
  const std::string_view record = row.bytes(2);
  auto delivery = read_record(record);
  if (!delivery) return harvest.damaged_ids.push_back(id);

  const std::string number = std::to_string(id);
  delivery->id.reserve(instance_.size() + 1 + number.size());
  append(delivery->id, instance_, '-', number);
  append(delivery->receipt, number, ':', std::to_string(harvest.lease));
  delivery->receive_count = static_cast<int>(row.integer(1)) + (harvest.lease == 0 ? 0 : 1);
  harvest.bytes += record.size();
  harvest.ids.push_back(id);
  harvest.deliveries.push_back(std::move(*delivery));
}

Received Store::finish(Harvest& harvest) {
  for (const std::int64_t id : harvest.damaged_ids) {
    database_.run("INSERT OR REPLACE INTO damaged SELECT id, record FROM messages WHERE id = ?",
                  id);
  }
  const std::size_t damaged = harvest.damaged_ids.size();
  remove(std::exchange(harvest.damaged_ids, {}));
  return {.deliveries = std::exchange(harvest.deliveries, {}), .damaged = damaged};
}

// A late ack counts too: the work is done, and ids are never reused.
void Store::ack(std::span<const LeaseChange> batch) {
  std::vector<std::int64_t> ids(batch.size());
  std::ranges::transform(batch, ids.begin(), &LeaseChange::id);
  remove(std::move(ids));
}

void Store::remove(std::vector<std::int64_t> ids) {
  std::vector<std::string> groups;
  for_each_run(std::move(ids), [&](std::int64_t first, std::int64_t last) {
    if (fifo_) {
      auto rows = database_.query(
          "SELECT DISTINCT +group_id FROM messages WHERE id BETWEEN ? AND ?", first, last);
      while (rows.next()) groups.emplace_back(rows.bytes(0));
    }
    database_.run("DELETE FROM messages WHERE id BETWEEN ? AND ?", first, last);
    counters_.total -= database_.run("DELETE FROM states WHERE id BETWEEN ? AND ?", first, last);
  });
  for (const std::string& group : groups) {
    database_.run(
        "UPDATE states SET front = 1 WHERE id = (SELECT min(id) FROM messages WHERE group_id = ?)",
        group);
  }
}

std::vector<Result<void>> Store::release(std::span<const LeaseChange> batch) {
  std::vector<Result<void>> results;
  for (const LeaseChange& change : batch) {
    results.push_back(still_ours(database_.run(
        "UPDATE states SET visible_at = ?, receives = receives - ?, lease = 0"
        " WHERE id = ? AND lease = ?",
        visible_after(change.hide_for), change.unstarted ? 1 : 0, change.id, change.lease)));
  }
  return results;
}

std::vector<Result<void>> Store::extend(std::span<const LeaseChange> batch) {
  std::vector<Result<void>> results;
  for (const LeaseChange& change : batch) {
    results.push_back(
        still_ours(database_.run("UPDATE states SET visible_at = ? WHERE id = ? AND lease = ?",
                                 visible_after(change.hide_for), change.id, change.lease)));
  }
  return results;
}

Result<void> Store::rewrite(const LeaseChange& change, std::vector<Attribute> attributes) {
  std::optional<Delivery> stored;
  if (auto row = database_.query(
          "SELECT record FROM states CROSS JOIN messages USING (id) WHERE id = ? AND lease = ?",
          change.id, change.lease);
      row.next()) {
    stored = read_record(row.bytes(0));
  }
  if (!stored) return still_ours(0);

  stored->message.attributes = std::move(attributes);
  std::string record;
  append_record(record, stored->message, stored->sent_at);
  database_.run("UPDATE messages SET record = ? WHERE id = ?", sqlite::Blob{record}, change.id);
  database_.run("UPDATE states SET visible_at = ?, receives = 0, lease = 0 WHERE id = ?",
                visible_after(change.hide_for), change.id);
  return {};
}

// Only hidden messages are counted one by one, so a long backlog costs nothing here.
Depth Store::depth() {
  auto hidden = database_.query(
      "SELECT count(*), sum(receives > 0), (SELECT count(*) FROM damaged)"
      " FROM states WHERE front IN (0, 1) AND visible_at > ?",
      now_);
  hidden.next();
  const auto size = [](std::int64_t count) { return static_cast<std::size_t>(count); };
  return {.visible = size(counters_.total - hidden.integer(0)),
          .in_flight = size(hidden.integer(1)),
          .delayed = size(hidden.integer(0) - hidden.integer(1)),
          .damaged = size(hidden.integer(2))};
}

void Store::purge() {
  database_.script("DELETE FROM messages; DELETE FROM states; DELETE FROM damaged");
  counters_.total = 0;
}

void Store::shrink() { database_.script("VACUUM"); }

}  // namespace weir::local
