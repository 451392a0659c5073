// The worker against SQS's rules, on a clock that the test moves.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "settings/options.h"
#include "support/fake_queue.h"
#include "support/manual_loop.h"
#include "work/work_engine.h"

namespace weir {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Started {
  std::string body;
  int attempt = 0;
  Duration at{};
};

struct Bench {
  /// What a job does. `took` is how long it runs.
  using Script = std::function<RunResult(const Started&)>;

  class ScriptedRunner final : public Runner {
   public:
    ScriptedRunner(Bench& bench, Finished finished)
        : bench_(bench), finished_(std::move(finished)) {}

    void start(std::vector<RunPtr> runs) override {
      for (RunPtr& run : runs) {
        run->result = bench_.script(bench_.starts.emplace_back(
            run->lease->delivery.message.body, run->attempt, bench_.loop.elapsed()));
        const Duration took = run->result.took;
        auto ended = std::make_shared<std::vector<RunPtr>>();
        ended->push_back(std::move(run));
        bench_.loop.after(took, lifetime_.guard([this, ended] { finished_(std::move(*ended)); }));
      }
    }
    void interrupt() override {}

   private:
    Bench& bench_;
    Finished finished_;
    Lifetime lifetime_;
  };

  test::FakeQueue& add(const std::string& address, int weight = 1, double rate = 0) {
    options.queues.push_back({.address = *Address::parse(address), .weight = weight, .rate = rate});
    return backends[address];
  }

  std::unique_ptr<WorkEngine> start() {
    return std::make_unique<WorkEngine>(
        loop, backends, nullptr, options, [this](EventLoop&, Runner::Finished finished) {
          return std::make_unique<ScriptedRunner>(*this, std::move(finished));
        });
  }

  WorkTally drain() {
    options.drain = true;
    const auto engine = start();
    loop.run_until([&] { return engine->finished(); });
    return engine->tally();
  }

  /// Restarts the worker whenever a job called `killer` starts, until `queue` is empty.
  void supervise(const test::FakeQueue& queue) {
    bool killed = false;
    script = [&](const Started& job) {
      killed = killed || job.body == "killer";
      return RunResult{.took = 100ms};
    };
    while (!queue.messages.empty()) {
      killed = false;
      const auto engine = start();
      loop.run_until([&] { return killed || queue.messages.empty(); });
    }
  }

  [[nodiscard]] std::vector<Duration> times_of(const std::string& body) const {
    std::vector<Duration> times;
    for (const Started& job : starts) {
      if (job.body == body) times.push_back(job.at);
    }
    return times;
  }

  test::ManualLoop loop;
  test::FakeBackends backends{loop};
  EngineOptions options{.concurrency = 10, .retries = {3, 1s}, .grace = 25s};
  Script script = [](const Started&) { return RunResult{.took = 1ms}; };
  std::vector<Started> starts;
};

void fill(test::FakeQueue& queue, int count, const std::string& body = "") {
  for (int i = 0; i < count; ++i) queue.put({body.empty() ? std::to_string(i) : body});
}

RunResult failure(Duration took = 1ms) {
  return {.verdict = Verdict::failed, .error = "no", .took = took};
}

TEST(Engine, WorkThatOutlastsTheLeaseStartsOnce) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  queue.own_terms.lease = 2s;
  fill(queue, 10);
  bench.options.concurrency = 2;
  bench.script = [](const Started&) { return RunResult{.took = 6s}; };
  const auto one = bench.start();
  const auto other = bench.start();
  bench.loop.run_until([&] { return queue.messages.empty(); });
  EXPECT_EQ(bench.starts.size(), 10U);
  EXPECT_GE(std::min(one->tally().done, other->tally().done), 4U);
}

TEST(Engine, ALateRenewalNeverShortensABackoff) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  queue.own_terms.lease = 3s;
  queue.extend_latency = 600ms;
  fill(queue, 200);
  bench.options.retries = {5, 30s};
  bench.script = [](const Started& job) {
    return job.attempt == 1 ? failure(900ms + 3ms * std::stoi(job.body)) : RunResult{};
  };
  EXPECT_EQ(bench.drain().done, 200U);
  EXPECT_GT(queue.calls["extend"], 0U);
  for (int i = 0; i < 200; ++i) {
    const auto times = bench.times_of(std::to_string(i));
    EXPECT_GE(times.at(1) - times.at(0), 30s);
  }
}

TEST(Engine, ALongDelayCostsNoAttemptAndNoRedriveAllowance) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  queue.own_terms = {.lease = 3s, .max_lease = 12h, .redrive = Redrive{{Scheme::sqs, "dead"}, 2}};
  Sender sender(bench.loop, bench.backends.sink(queue.address()).or_throw(), {});
  sender.send({.body = "soon", .delay = 20s}, [](const Outcome&) {});
  sender.send({.body = "late", .delay = 40min}, [](const Outcome&) {});
  for (int restart = 0; restart < 7; ++restart) {
    const auto engine = bench.start();
    bench.loop.run_for(7min);
    engine->stop();
    bench.loop.run_until([&] { return engine->finished(); });
  }
  EXPECT_THAT(bench.times_of("soon"),
              ElementsAre(testing::AllOf(testing::Ge(20s), testing::Lt(22s))));
  EXPECT_THAT(bench.times_of("late"),
              ElementsAre(testing::AllOf(testing::Ge(40min), testing::Lt(41min))));
  EXPECT_THAT(bench.starts, Each(testing::Field(&Started::attempt, 1)));
  EXPECT_EQ(queue.violations + queue.redriven, 0U);
}

TEST(Engine, ABackoffBeyondTwelveHoursIsReachedInLegalSteps) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  fill(queue, 1);
  bench.options.retries = {5, 24h};
  bench.script = [](const Started& job) { return job.attempt == 1 ? failure(5s) : RunResult{}; };
  const auto engine = bench.start();
  bench.loop.run_until([&] { return bench.starts.size() == 2; });
  EXPECT_GE(bench.starts[1].at, 24h);
  EXPECT_EQ(bench.starts[1].attempt, 2);
  EXPECT_EQ(queue.violations, 0U);
}

TEST(Engine, TheDefaultRetriesEndWithinADay) {
  const WorkOptions defaults;
  const RetryPolicy policy{defaults.max_attempts, defaults.backoff};
  Duration total{};
  for (int attempt = 1; attempt < policy.max_attempts; ++attempt)
    total += policy.wait_after(attempt, 0.999);
  EXPECT_GT(total, 12h);
  EXPECT_LT(total, 24h);
}

TEST(Engine, ParksWithItsReasonBeforeTheQueuesOwnRedriveWould) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  queue.own_terms.redrive = Redrive{{Scheme::sqs, "theirs"}, 2};
  fill(queue, 1);
  bench.options.retries = {15, 1s};
  bench.script = [](const Started&) { return failure(); };
  EXPECT_EQ(bench.drain().parked, 1U);
  EXPECT_EQ(bench.starts.size(), 2U);
  EXPECT_THAT(bench.backends["sqs:theirs"].messages.front().delivery.message.attributes,
              ElementsAre(testing::Field(&Attribute::value, HasSubstr(R"("attempts":2)"))));
}

TEST(Engine, AMessageThatCannotBeParkedIsNeverDeleted) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  fill(queue, 1);
  bench.backends["sqs:q-dead"].fault = [](const std::string&) {
    return Error{.kind = ErrorKind::denied, .what = "refused by the test"};
  };
  bench.script = [](const Started&) { return RunResult{.verdict = Verdict::park}; };
  EXPECT_EQ(bench.drain().troubles, 1U);
  EXPECT_THAT(queue.bodies(), ElementsAre("0"));
}

TEST(Engine, ALastAttemptStallsNothingEvenWithoutPermissionToSend) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  queue.fault = [](const std::string& call) {
    return call == "send" ? Error{.kind = ErrorKind::denied} : Result<void>();
  };
  fill(queue, 1, "slow");
  fill(queue, 1, "flaky");
  bench.script = [](const Started& job) {
    return job.body == "slow" ? RunResult{.took = 10min} : failure();
  };
  bench.drain();
  EXPECT_THAT(bench.times_of("flaky"), testing::AllOf(testing::SizeIs(3), Each(testing::Lt(1min))));
}

RC_GTEST_PROP(Engine, FifoGroupsRunInOrderWithoutOverlapThroughFailures, (std::uint32_t seed)) {
  Bench bench;
  auto& queue = bench.add("sqs:q.fifo");
  queue.own_terms.redrive = Redrive{{Scheme::sqs, "dead.fifo"}, 3};
  std::mt19937 dice(seed);
  for (char job = '0'; job < '6'; ++job) {
    for (const char group : {'a', 'b', 'c'}) queue.put({{group, job}, {}, {group}});
  }
  std::map<char, std::pair<char, Duration>> next = {
      {'a', {'0', 0s}}, {'b', {'0', 0s}}, {'c', {'0', 0s}}};
  bench.options.concurrency = 1 + dice() % 8;
  bench.script = [&](const Started& job) {
    auto& [expected, free_at] = next[job.body[0]];
    RC_ASSERT(job.body[1] == expected);
    RC_ASSERT((job.at >= free_at));
    const Duration took = 1ms * (dice() % 300);
    free_at = job.at + took;
    if (job.attempt < 3 && dice() % 3 == 0) return failure(took);
    ++expected;
    return RunResult{.took = took};
  };
  RC_ASSERT(bench.drain().done == 18U);
}

TEST(Engine, AJobThatKillsItsWorkerIsParkedAloneAfterItsAttempts) {
  for (int place = 0; place <= 20; place += 4) {
    Bench bench;
    auto& queue = bench.add("sqs:q");
    fill(queue, place);
    fill(queue, 1, "killer");
    fill(queue, 20 - place);
    bench.supervise(queue);
    EXPECT_EQ(bench.times_of("killer").size(), 3U);
    EXPECT_THAT(bench.backends["sqs:q-dead"].bodies(), ElementsAre("killer"));
  }
}

TEST(Engine, OnFifoAKillerIsParkedLaterButItsGroupSurvives) {
  Bench bench;
  auto& queue = bench.add("sqs:q.fifo");
  for (const char* body : {"killer", "behind", "behind"}) queue.put({body, {}, "a"});
  bench.supervise(queue);
  EXPECT_LE(bench.times_of("killer").size(), 3U + kUnmarkedRounds);
  EXPECT_THAT(bench.backends["sqs:q-dead.fifo"].bodies(), ElementsAre("killer"));
}

TEST(Engine, AnIdleQueueStallsNothingAndCostsThreeReceivesAMinute) {
  Bench bench;
  auto& high = bench.add("sqs:high");
  auto& low = bench.add("sqs:low");
  bench.options.strict = true;
  fill(low, 1, "slow");
  fill(low, 200);
  bench.script = [](const Started& job) {
    return RunResult{.took = job.body == "slow" ? 30s : 0s};
  };
  const auto engine = bench.start();
  bench.loop.run_for(2s);
  EXPECT_EQ(engine->tally().done, 200U);

  bench.loop.run_for(1min);
  high.calls = low.calls = {};
  bench.loop.run_for(10min);
  EXPECT_NEAR(static_cast<double>(high.calls["receive"]), 30, 1);
  EXPECT_NEAR(static_cast<double>(low.calls["receive"]), 30, 1);
}

TEST(Engine, WeightsShareTheStartsForSlowAndForFastJobs) {
  for (const Duration took : {Duration(1ms), Duration(5s)}) {
    Bench bench;
    fill(bench.add("sqs:a", 3), 1000, "a");
    fill(bench.add("sqs:b", 1), 1000, "b");
    bench.script = [took](const Started&) { return RunResult{.took = took}; };
    const auto engine = bench.start();
    bench.loop.run_until([&] { return bench.starts.size() >= 800; });
    EXPECT_NEAR(static_cast<double>(bench.times_of("b").size()), 200, 15);
  }
}

TEST(Engine, StrictPriorityEmptiesTheFirstQueueFirst) {
  Bench bench;
  fill(bench.add("sqs:high"), 300, "high");
  fill(bench.add("sqs:low"), 300, "low");
  bench.options.strict = true;
  bench.drain();
  EXPECT_LE(bench.times_of("high").back(), bench.times_of("low").front());
}

TEST(Engine, ARateLimitSpacesStartsAndHoldsFewMessages) {
  Bench bench;
  auto& queue = bench.add("sqs:q", 1, 4);
  fill(queue, 100);
  const auto engine = bench.start();
  bench.loop.run_for(10s);
  EXPECT_NEAR(static_cast<double>(bench.starts.size()), 40, 1);
  EXPECT_LE(std::ranges::count_if(queue.messages,
                                  [](const auto& held) { return held.delivery.receive_count > 0; }),
            5);
}

TEST(Engine, WhatWasFetchedForFastJobsGoesBackWhenTheyTurnSlow) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  fill(queue, 500, "fast");
  fill(queue, 500, "slow");
  bench.script = [](const Started& job) { return RunResult{.took = job.body == "slow" ? 1h : 0h}; };
  const auto engine = bench.start();
  bench.loop.run_for(10s);
  EXPECT_LE(bench.loop.await<Depth>([&](auto done) { queue.depth(done); })->in_flight, 20U);
}

TEST(Engine, UnderLoadAMessageCostsAFifthOfARequest) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  fill(queue, 3000);
  bench.script = [](const Started&) { return RunResult{.took = 10ms}; };
  bench.drain();
  EXPECT_LE(queue.calls["receive"] + queue.calls["ack"], 660U);
}

TEST(Engine, StoppingFinishesTheRunningJobAndHandsBackALateOne) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  queue.own_terms.lease = 300s;
  fill(queue, 1, "running");
  bench.script = [](const Started&) { return RunResult{.took = 3s}; };
  const auto engine = bench.start();
  bench.loop.run_for(500ms);
  engine->stop();
  const std::size_t receives = queue.calls["receive"];
  bench.loop.run_for(200ms);
  fill(queue, 1, "late");
  bench.loop.run_until([&] { return engine->finished(); });
  EXPECT_THAT(queue.bodies(), ElementsAre("late"));
  EXPECT_THAT(bench.times_of("late"), IsEmpty());
  EXPECT_LE(queue.messages.front().visible_at, bench.loop.now());
  EXPECT_EQ(queue.calls["receive"], receives);
}

TEST(Engine, IsUnhealthyWhilePollsFailAndRecoversUnaided) {
  Bench bench;
  auto& queue = bench.add("sqs:q");
  bool down = true;
  queue.fault = [&](const std::string&) {
    return down ? Error{.kind = ErrorKind::transient, .what = "no answer"} : Result<void>();
  };
  const auto engine = bench.start();
  bench.loop.run_for(1h);
  EXPECT_EQ(engine->problem(), "no answer");
  down = false;
  fill(queue, 1);
  bench.loop.run_for(10s);
  EXPECT_EQ(engine->problem(), std::nullopt);
  EXPECT_EQ(engine->tally().done, 1U);
}

}  // namespace
}  // namespace weir
