#include "delivery/sender.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "delivery/parker.h"
#include "support/fake_queue.h"
#include "support/manual_loop.h"

namespace weir {
namespace {

using testing::ElementsAre;

const Error kOutage{.kind = ErrorKind::transient, .what = "down"};
const Error kRefusal{.kind = ErrorKind::rejected, .what = "never"};

struct Bench {
  explicit Bench(const std::string& address = "sqs:q")
      : queue(backends[address]),
        sender(
            loop, backends.sink(queue.address()).or_throw(),
            {.park = [this](const Message& message, const Error& why, const Callback<void>& done) {
              parker.park(message, {.error = why.what}, done);
            }}) {
    loop.await<void>([&](auto done) { sender.open(done); }).or_throw();
  }

  void send(Message message) {
    sender.send(std::move(message), [this](const Outcome& outcome) { ++fates[outcome.fate]; });
  }
  void finish() {
    loop.run_until([this] { return sender.idle(); });
  }

  test::ManualLoop loop;
  test::FakeBackends backends{loop};
  test::FakeQueue& queue;
  Parker parker{loop, backends, {Scheme::sqs, "dead"}, false};
  Sender sender;
  std::map<Fate, std::size_t> fates;
};

TEST(Sender, ALoneMessageLeavesAtOnce) {
  Bench bench;
  bench.send({"a"});
  bench.loop.run_for(0s);
  EXPECT_EQ(bench.queue.calls["send"], 1U);
}

TEST(Sender, NoMessageWaitsLongForCompany) {
  Bench bench;
  bench.send({"a"});
  bench.loop.run_for(1ms);
  bench.send({"b"});
  bench.loop.run_for(5ms);
  EXPECT_EQ(bench.queue.calls["send"], 2U);
}

TEST(Sender, FillsBatchesAndWidensItsWindowUnderLoad) {
  Bench bench;
  for (int i = 0; i < 20'000; ++i) {
    bench.loop.run_until([&] { return !bench.sender.full(); });
    bench.send({"a"});
  }
  bench.finish();
  EXPECT_EQ(bench.queue.calls["send"], 2000U);
  EXPECT_LT(bench.loop.elapsed(), 1s);
}

TEST(Sender, PushesBackInAnOutageAndGivesUpInBoundedTime) {
  Bench bench;
  bench.queue.fault = [](const std::string&) { return kOutage; };
  std::size_t accepted = 0;
  for (; !bench.sender.full(); ++accepted) bench.send({std::string(100'000, 'x')});
  bench.finish();
  EXPECT_LT(accepted, 200U);
  EXPECT_EQ(bench.fates[Fate::failed], accepted);
  EXPECT_GE(bench.loop.elapsed(), 1min);
  EXPECT_LT(bench.loop.elapsed(), 70s);

  bench.queue.fault = [](const std::string&) { return Result<void>(); };
  bench.send({"later"});
  bench.finish();
  EXPECT_THAT(bench.queue.bodies(), ElementsAre("later"));
}

TEST(Sender, AGroupNeverGoesOnPastAMessageThatFailed) {
  Bench bench("sqs:q.fifo");
  bench.queue.entry_fault = [](const Message& message) {
    return message.body == "2" ? kOutage : Result<void>();
  };
  for (const char* body : {"1", "2", "3"}) bench.send({body});
  bench.finish();
  EXPECT_THAT(bench.queue.bodies(), ElementsAre("1"));
  EXPECT_EQ(bench.fates[Fate::failed], 2U);
}

RC_GTEST_PROP(Sender, EachMessageIsStoredOrParkedOnceAndGroupsKeepTheirOrder,
              (bool fifo, std::uint32_t seed)) {
  Bench bench(fifo ? "sqs:q.fifo" : "sqs:q");
  std::mt19937 dice(seed);
  bench.queue.own_limits.batch_bytes = 100;
  bench.queue.fault = [&](const std::string&) {
    return dice() % 8 == 0 ? kOutage : Result<void>();
  };
  bench.queue.entry_fault = [&](const Message& message) {
    if (message.body.ends_with('!')) return Result<void>(kRefusal);
    return dice() % 8 == 0 ? kOutage : Result<void>();
  };
  std::map<std::string, std::vector<std::string>> expected;
  std::size_t unfit = 0;
  for (int i = 0; i < 40; ++i) {
    const Message message{
        std::to_string(i) + std::string(dice() % 110, '.') + (dice() % 10 == 0 ? "!" : ""),
        {},
        std::to_string(dice() % 3)};
    const bool fits = message.size() <= 100 && !message.body.ends_with('!');
    fits ? expected[message.group].push_back(message.body) : void(++unfit);
    bench.send(message);
    bench.loop.run_for(1ms * (dice() % 4));
  }
  bench.finish();

  std::map<std::string, std::vector<std::string>> stored;
  for (const auto& held : bench.queue.messages)
    stored[held.delivery.message.group].push_back(held.delivery.message.body);
  for (auto& [group, bodies] : stored) {
    if (!fifo)
      std::ranges::sort(bodies, {}, [](const std::string& body) { return std::stoi(body); });
  }
  RC_ASSERT(stored == expected);
  RC_ASSERT(bench.backends["sqs:dead"].messages.size() == unfit);
  RC_ASSERT(bench.fates[Fate::parked] == unfit);
  RC_ASSERT(bench.queue.violations == 0U);
}

TEST(Window, HalvesOncePerRoundOfRefusalsAndThenGrowsSlowly) {
  Window window(64, 384);
  const TimePoint start{1h};
  for (int i = 0; i < 64; ++i) window.refused(start, start + 20ms);
  EXPECT_EQ(window.size(), 32U);
  for (int i = 0; i < 32; ++i) window.succeeded(20ms, true);
  EXPECT_EQ(window.size(), 34U);
}

TEST(Window, StopsGrowingWhenRepliesSlowDown) {
  Window window(8, 384);
  window.succeeded(1ms, true);
  window.succeeded(5ms, true);
  EXPECT_EQ(window.size(), 9U);
}

}  // namespace
}  // namespace weir
