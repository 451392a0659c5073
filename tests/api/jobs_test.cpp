// The public API on the embedded queue, with real threads.

#include <gmock/gmock.h>
#include <weir/testing.h>
#include <weir/weir.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "support/scoped.h"

namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::mutex events_mutex;
std::vector<std::string> events;

void note(const std::string& event) {
  const std::lock_guard lock(events_mutex);
  events.push_back(event);
}

struct Point {
  int x = 0;
  int y = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Point, x, y)

struct Say : weir::Job<Say> {
  static constexpr auto name = "Say";
  static void perform(const std::string& text) { note(text); }
};

struct Draw : weir::Job<Draw> {
  static constexpr auto name = "Draw";
  static void perform(const std::vector<Point>& points, std::uint8_t width,
                      std::optional<std::string> label, bool filled) {
    note(std::to_string(points.at(0).y + width) + std::move(label).value_or("-") +
         (filled ? "!" : ""));
  }
};

struct Flaky : weir::Job<Flaky> {
  static constexpr auto name = "Flaky";
  static weir::JobOptions options() { return {.attempts = 3, .backoff = 1ms}; }
  static void perform(const weir::Context& context, const std::string& how) {
    note(how + std::to_string(context.attempt()));
    if (how == "park") throw weir::Park("hopeless");
    if (how == "later" && context.attempt() == 1) throw weir::RetryIn(300ms);
    if (how == "fail") throw std::runtime_error("broken");
  }
};

/// Waits until it is told to stop, on its first attempt.
struct Linger : weir::Job<Linger> {
  static constexpr auto name = "Linger";
  std::function<void()> on_start = [] {};

  void perform(const weir::Context& context) const {
    note("start" + std::to_string(context.attempt()));
    on_start();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, context.stop_token(),
                                       [&] { return context.attempt() > 1; });
    note("end");
  }
};

template <class Type, class... Given>
concept Enqueues = requires(Given... arguments) { Type::perform_async(arguments...); };

static_assert(Enqueues<Say, const char*> && Enqueues<Say, std::string_view>);
static_assert(!Enqueues<Say> && !Enqueues<Say, int> && !Enqueues<Say, std::nullptr_t> &&
              !Enqueues<Say, std::string, int>);
static_assert(Enqueues<Draw, std::vector<Point>, int, std::nullopt_t, bool>);
static_assert(!Enqueues<Draw, std::vector<int>, int, std::string, bool>);
static_assert(!Enqueues<Draw, std::vector<Point>, double, std::string, bool>);
static_assert(!Enqueues<Draw, std::vector<Point>, int, std::string, const char*>);

class Jobs : public testing::Test {
 protected:
  Jobs() {
    events.clear();
    weir::configure(config);
  }
  ~Jobs() override { weir::configure({}); }

  static weir::WorkSummary drain(int concurrency = 1) {
    return weir::Worker().add<Say, Draw, Flaky, Linger>().run(
        {.concurrency = concurrency, .drain = true});
  }

  weir::test::TempFolder folder;
  weir::Config config{.queues = {{"default", "local:jobs"}, {"ordered", "local:jobs.fifo"}},
                      .data_dir = folder.path};
};

TEST_F(Jobs, CarryTypedArguments) {
  Draw::perform_async(std::vector<Point>{{1, 2}}, 3, "a", true);
  Draw::perform_bulk(std::vector{std::tuple(std::vector<Point>{{0, 5}}, 1, std::nullopt, false)});
  EXPECT_EQ(drain().done, 2U);
  EXPECT_THAT(events, ElementsAre("5a!", "6-"));
  EXPECT_THROW(Draw::perform_async(std::vector<Point>(), 300, "a", true), weir::Exception);
}

TEST_F(Jobs, FromManyThreadsEachRunOnceWhileAWorkerRuns) {
  std::jthread worker([](const std::stop_token& stop) { weir::Worker().add<Say>().run({}, stop); });
  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([caller] {
      std::vector<weir::Pending> pending;
      std::vector<std::string> bulk;
      for (int i = caller * 600; i < (caller + 1) * 600; ++i) {
        if (i % 30 == 0) {
          Say::perform_async(std::to_string(i));
        } else {
          i % 2 == 0 ? pending.push_back(Say::submit(std::to_string(i)))
                     : bulk.push_back(std::to_string(i));
        }
      }
      Say::perform_bulk(bulk);
    });
  }
  callers.clear();
  worker.request_stop();
  worker.join();
  drain(8);
  EXPECT_EQ(events.size(), 3600U);
  EXPECT_EQ(std::set(events.begin(), events.end()).size(), 3600U);
}

TEST_F(Jobs, AreRetriedAndParkedAsTheirTypeAndTheCallSay) {
  std::vector<std::string> errors;
  config.on_error = [&](const std::exception& error, const weir::Context&) {
    errors.emplace_back(error.what());
  };
  weir::configure(config);
  const auto ordered = Flaky::set({.queue = "ordered"});
  ordered.perform_async("fail");
  ordered.perform_async("park");
  Flaky::set({.queue = "ordered", .attempts = 1}).perform_async("fail");
  EXPECT_EQ(drain(4).parked, 3U);
  EXPECT_THAT(events, ElementsAre("fail1", "fail2", "fail3", "park1", "fail1"));
  EXPECT_THAT(errors, ElementsAre("broken", "broken", "broken", "hopeless", "broken"));
}

TEST_F(Jobs, MayChooseTheirOwnWait) {
  Flaky::perform_async("later");
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(drain().done, 1U);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 300ms);
}

TEST_F(Jobs, ThatAreDelayedDoNotRunEarly) {
  Say::perform_in(1h, "in");
  Say::perform_at(std::chrono::system_clock::now() + 1h, "at");
  Say::perform_at(std::chrono::system_clock::now() - 1h, "past");
  drain();
  EXPECT_THAT(events, ElementsAre("past"));
}

TEST_F(Jobs, MergeOnlyByAUniquenessKey) {
  for (int i = 0; i < 2; ++i) {
    Say::set({.queue = "ordered"}).perform_async("twice");
    Say::set({.queue = "ordered", .unique_key = "k"}).perform_async("once");
  }
  drain();
  EXPECT_THAT(events, ElementsAre("twice", "once", "twice"));
  EXPECT_THAT([] { Say::set({.unique_key = "k"}).perform_async("a"); },
              ThrowsMessage<weir::Exception>(HasSubstr("FIFO")));
}

TEST_F(Jobs, ThatTimeOutHaveEndedBeforeTheirRetry) {
  Linger::set({.backoff = 1ms, .timeout = 100ms}).perform_async();
  EXPECT_EQ(drain(4).retried, 1U);
  EXPECT_THAT(events, ElementsAre("start1", "end", "start2", "end"));
}

TEST_F(Jobs, ThatAreCutShortByAStopAreNotLost) {
  Linger::perform_async();
  for (int run = 0; run < 2; ++run) {
    const std::stop_source stop;
    const auto summary = weir::Worker()
                             .add(Linger{.on_start = [&] { stop.request_stop(); }})
                             .run({.grace = 0s}, stop.get_token());
    EXPECT_EQ(summary.done, 0U);
  }
  EXPECT_THAT(events, ElementsAre("start1", "end", "start1", "end"));
}

TEST_F(Jobs, PassThroughMiddlewareOutermostFirst) {
  config.client_middleware = {[](weir::JobData& job, const weir::Next& next) {
    job.fields["trace"] = "t";
    if (job.args[0] != "cancelled") next();
  }};
  for (const std::string layer : {"outer", "inner"}) {
    config.server_middleware.emplace_back(
        [layer](weir::JobData& job, const weir::Context&, const weir::Next& next) {
          note(layer + job.fields["trace"].get<std::string>());
          if (job.args[0] != "skipped") next();
        });
  }
  weir::configure(config);
  EXPECT_THAT(Say::perform_bulk(std::vector{"a", "cancelled", "skipped"}),
              ElementsAre(Not(IsEmpty()), "", Not(IsEmpty())));
  EXPECT_EQ(drain().done, 2U);
  EXPECT_THAT(events, ElementsAre("outert", "innert", "a", "outert"));
}

TEST_F(Jobs, ABulkThatPartlyFailsSaysWhichAreIn) {
  try {
    Say::perform_bulk(std::vector<std::string>{"a", std::string(9 * weir::kMiB, 'x'), "b"});
    FAIL() << "the large job was accepted";
  } catch (const weir::BulkException& error) {
    EXPECT_THAT(error.ids(), ElementsAre(Not(IsEmpty()), "", Not(IsEmpty())));
  }
  drain();
  EXPECT_THAT(events, ElementsAre("a", "b"));
}

TEST_F(Jobs, AnUnknownQueueNameIsRefused) {
  EXPECT_THAT([] { Say::set({.queue = "defualt"}).perform_async("a"); },
              ThrowsMessage<weir::Exception>(HasSubstr("defualt")));
}

TEST_F(Jobs, AForkedChildIsRefusedRatherThanLeftHanging) {
  Say::perform_async("parent");
  const auto enqueue = [] {
    try {
      Say::perform_async("child");
    } catch (const weir::Exception& error) {
      std::fputs(error.what(), stderr);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(enqueue(), testing::ExitedWithCode(0), "fork first");
}

TEST_F(Jobs, RunInlineInTests) {
  const weir::testing::Inline inline_jobs;
  Say::perform_in(1h, "now");
  EXPECT_THAT(events, ElementsAre("now"));
  EXPECT_THROW(Flaky::perform_async("park"), weir::Park);
}

TEST_F(Jobs, AreCollectedInTestsAndReachNoQueue) {
  {
    weir::testing::Collector collector;
    const std::string id = Say::perform_in(1min, "a");
    EXPECT_THAT(collector.arguments<Say>(), ElementsAre(std::tuple("a")));
    const weir::JobData job = collector.jobs().at(0);
    EXPECT_EQ(std::tie(job.id, job.options.queue, job.delay), std::make_tuple(id, "default", 1min));
    EXPECT_THAT(events, IsEmpty());
    EXPECT_EQ(collector.run_all(), 1U);
  }
  Say::perform_async("b");
  EXPECT_EQ(drain().done, 1U);
  EXPECT_THAT(events, ElementsAre("a", "b"));
}

}  // namespace
