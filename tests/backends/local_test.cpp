#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "backends/local/record.h"
#include "backends/local/store.h"
#include "support/scoped.h"

namespace weir::local {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

RC_GTEST_PROP(Record, ReadsBackExactlyAndNoticesAnyChangedBit,
              (const std::string& body, const std::string& value)) {
  std::string record;
  append_record(record, {body, {{"name", value, "Binary"}}, "group", "id"}, from_epoch_millis(5));
  const Message read = read_record(record).value_or(Delivery{}).message;
  RC_ASSERT(read.body == body);
  RC_ASSERT(read.attributes.at(0).value == value);

  char& byte = record.at(*rc::gen::inRange<std::size_t>(0, record.size()));
  byte = static_cast<char>(byte ^ (1 << *rc::gen::inRange(0, 8)));
  RC_ASSERT(!read_record(record).has_value());
}

/// A store with a clock that the test moves.
struct Bench {
  explicit Bench(const std::string& name) : store(folder.path, {Scheme::local, name}) {}

  void send(const std::string& body, const std::string& group = "",
            const std::string& dedup_id = "") {
    EncodedBatch batch;
    append_record(batch.records, {.body = body, .group = group}, now);
    batch.entries.push_back({batch.records.size(), 0s, group, dedup_id});
    store.transact(now, [&] { store.send(batch); });
  }

  std::vector<Delivery> receive(std::size_t most = 10) {
    Received received;
    store.transact(now, [&] { received = store.receive(most, 30s); });
    return received.deliveries;
  }

  std::vector<std::string> bodies() {
    std::vector<std::string> all;
    for (const Delivery& delivery : receive()) all.push_back(delivery.message.body);
    return all;
  }

  void ack(const Delivery& delivery) {
    store.transact(now, [&] { store.ack(std::vector{LeaseChange::from({delivery.receipt})}); });
  }

  Result<void> release(const Delivery& delivery, Duration hide_for, bool unstarted = false) {
    Result<void> result;
    store.transact(now, [&] {
      result =
          store.release(std::vector{LeaseChange::from({delivery.receipt, hide_for, unstarted})})
              .at(0);
    });
    return result;
  }

  test::TempFolder folder;
  Store store;
  WallTime now = from_epoch_millis(1'800'000'000'000);
};

TEST(Store, AnOldReceiptCannotTouchTheNewHoldersLease) {
  Bench bench("q");
  bench.send("a");
  const Delivery old = bench.receive().at(0);
  bench.now += 31s;
  ASSERT_THAT(bench.bodies(), ElementsAre("a"));
  EXPECT_EQ(bench.release(old, 0s).error().kind, ErrorKind::stale);
  EXPECT_THAT(bench.bodies(), IsEmpty());
}

TEST(Store, AnUnstartedMessageKeepsItsPlaceAndItsAttempts) {
  Bench bench("q");
  bench.send("a");
  bench.send("b");
  bench.release(bench.receive(1).at(0), 0s, /*unstarted=*/true).or_throw();
  const Delivery again = bench.receive(1).at(0);
  EXPECT_EQ(std::pair(again.message.body, again.receive_count), std::pair(std::string("a"), 1));
}

TEST(Store, AClockStepBackHidesNothing) {
  Bench bench("q");
  bench.send("a");
  bench.now -= 24h;
  EXPECT_THAT(bench.bodies(), ElementsAre("a"));
}

TEST(Store, RemembersADeduplicationIdForFiveMinutesEvenAfterTheAck) {
  Bench bench("q.fifo");
  bench.send("first", "g", "id");
  bench.ack(bench.receive().at(0));
  bench.now += 299s;
  bench.send("dropped", "g", "id");
  bench.now += 2s;
  bench.send("kept", "g", "id");
  EXPECT_THAT(bench.bodies(), ElementsAre("kept"));
}

TEST(Store, AFailedTransactionLeavesNoTrace) {
  Bench bench("q");
  bench.send("a");
  EXPECT_THROW(bench.store.transact(bench.now,
                                    [&] {
                                      bench.store.purge();
                                      fail({.what = "disk full"});
                                    }),
               Failure);
  EXPECT_THAT(bench.bodies(), ElementsAre("a"));
}

TEST(Store, FifoGroupsCompleteInOrderUnderRandomFailures) {
  Bench bench("q.fifo");
  std::mt19937 dice(1);
  std::map<std::string, int> sent;
  std::map<std::string, int> done;
  for (int round = 0; round < 150 || sent != done; ++round) {
    ASSERT_LT(round, 1000);
    const std::string group(1, static_cast<char>('a' + dice() % 4));
    if (round < 150) bench.send(std::to_string(++sent[group]), group);
    std::set<std::string> stopped;
    for (const Delivery& delivery : bench.receive(dice() % 5)) {
      const std::string& its_group = delivery.message.group;
      if (stopped.contains(its_group)) continue;
      ASSERT_EQ(delivery.message.body, std::to_string(done[its_group] + 1));
      if (dice() % 3 != 0) {
        bench.ack(delivery);
        ++done[its_group];
        continue;
      }
      stopped.insert(its_group);
      if (dice() % 2 == 0) bench.release(delivery, 1s * (dice() % 20)).or_throw();
    }
    bench.now += 1s * (dice() % 15);
  }
}

}  // namespace
}  // namespace weir::local
