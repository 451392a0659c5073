#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <unordered_set>

#include "app/runtime.h"
#include "backends/stream/stream_sink.h"
#include "cli/commands.h"
#include "core/text.h"
#include "delivery/drain.h"
#include "formats/record_line.h"

namespace weir::cli {
namespace {

constexpr std::size_t kMaxUnwritten = 5000;
// Without --delete every message stays leased until the end, so that none is printed twice.
constexpr std::size_t kMaxLookedAt = 20'000;
// A queue that allows this many receives can spare one.
constexpr int kGenerousRedrive = 100;
constexpr Patience kPatience{.denial = 5s};

struct ReceiveOptions {
  int count = 0;
  bool remove = false;
  bool json = false;
  bool force = false;

  [[nodiscard]] std::size_t limit() const {
    return count > 0 ? static_cast<std::size_t>(count) : SIZE_MAX;
  }
  [[nodiscard]] Message line_for(const Delivery& delivery) const {
    return {.body = json ? to_record_line(delivery) : delivery.message.body};
  }
};

void refuse_harmful_look(const Queue& queue) {
  const QueueTerms& terms = queue.terms();
  if (terms.known && (!terms.redrive || terms.redrive->max_receives >= kGenerousRedrive)) return;
  const std::string risk =
      terms.redrive
          ? fmt::format("it moves a message to {} after {}", terms.redrive->target.text(),
                        counted(static_cast<std::size_t>(terms.redrive->max_receives), "receive"))
          : "its redrive policy cannot be read without sqs:GetQueueAttributes";
  fail(usage_error(fmt::format("reading {} counts as a receive of each message, and {}",
                               queue.address().text(), risk),
                   "add --force to read anyway, or --delete to consume"));
}

/// Prints without leasing. Gives how many.
std::size_t browse(EventLoop& loop, DirectAccess& queue, Sink& output,
                   const ReceiveOptions& options) {
  std::size_t printed = 0;
  for (std::string after; printed < options.limit();) {
    const std::size_t wanted = std::min(options.limit() - printed, output.limits().batch_messages);
    const auto page =
        loop.await<std::vector<Delivery>>([&](auto done) { queue.browse(after, wanted, done); })
            .or_throw();
    if (page.empty()) break;
    std::vector<Message> lines(page.size());
    std::ranges::transform(page, lines.begin(),
                           [&](const Delivery& delivery) { return options.line_for(delivery); });
    loop.await<std::vector<Result<void>>>([&](auto done) { output.send(lines, done); }).or_throw();
    printed += page.size();
    after = page.back().receipt;
  }
  return printed;
}

/// Leases messages and prints them. Each is deleted once it is written, or given back at the end.
class Printer {
 public:
  Printer(Runtime& runtime, std::shared_ptr<Queue> queue, std::shared_ptr<Sink> output,
          ReceiveOptions options)
      : loop_(runtime.loop()),
        options_(options),
        limit_(options.remove ? options.limit() : std::min(options.limit(), kMaxLookedAt)),
        advance_(loop_, [this] { advance(); }),
        output_(loop_, std::move(output), {}),
        receiver_(loop_, runtime, std::move(queue),
                  {.polling = {.wait = 1s, .patience = kPatience}},
                  {.received = [this](std::vector<LeasePtr> leases) { print(std::move(leases)); },
                   .changed = [this] { advance_.request(); },
                   .failed = [this](const Error& error, bool /*fatal*/) { stop(error); }}),
        drain_(loop_, {&receiver_},
               {.busy = [this] { return stopped_ || receiver_.keeper().held() > seen_.size(); }},
               [this](const Depth& left) { drained(left); }) {}

  std::size_t run() {
    const auto signals = loop_.on_stop_signal([this](int /*signal*/) {
      abandoned_ = stopped_;
      stop({.what = "interrupted"});
    });
    loop_.run_until([this] { return abandoned_ || (stopped_ && receiver_.finished()); });
    if (error_) fail(*error_);
    if (taken_ == limit_ && limit_ < options_.limit()) {
      fail({.what =
                "stopped after " + counted(limit_, "message") + ", the most that a look may hold",
            .hint = "add --delete to read any number"});
    }
    return taken_;
  }

 private:
  void print(std::vector<LeasePtr> leases) {
    for (LeasePtr& lease : leases) {
      if (taken_ == limit_) {
        receiver_.hand_back(lease);
      } else if (!options_.remove && !ids_.insert(lease->delivery.id).second) {
        seen_.push_back(std::move(lease));
      } else {
        ++taken_;
        Message line = options_.line_for(lease->delivery);
        receiver_.keeper().shrink(*lease, line.body.size());
        unwritten_.push_back(std::move(lease));
        // The stream completes its lines in order.
        output_.send(std::move(line), [this](const Outcome& outcome) { written(outcome); });
      }
    }
  }

  void written(const Outcome& outcome) {
    LeasePtr lease = std::move(unwritten_.front());
    unwritten_.pop_front();
    advance_.request();
    if (outcome.fate == Fate::sent && options_.remove) return receiver_.ack(lease);
    receiver_.keeper().shrink(*lease, 0);
    seen_.push_back(std::move(lease));
    if (outcome.fate != Fate::sent) stop(*outcome.error);
  }

  void advance() {
    if (taken_ == limit_) stopped_ = true;
    if (stopped_) {
      receiver_.stop();
      // A receive that is still open would catch them again, and count twice.
      if (receiver_.poller().receiving()) return;
      for (const LeasePtr& lease : std::exchange(seen_, {})) receiver_.hand_back(lease);
    } else if (receiver_.open()) {
      const std::size_t target =
          std::min(kMaxUnwritten, std::min(kMaxUnwritten, limit_ - taken_) + unwritten_.size());
      receiver_.set_demand({.target = target, .waiting = unwritten_.size()});
      drain_.check();
    }
  }

  void drained(const Depth& left) {
    if (left.in_flight > 0 && receiver_.poller().lost_a_reply()) {
      stop({.what = "a reply was lost or damaged, and " + counted(left.in_flight, "message") +
                    " may have been in it",
            .hint = "run this again in " + format_duration(receiver_.poller().lease())});
    }
    if (left.visible > 0 && receiver_.queue().limits().ordered) {
      log::warn("{} not shown: a FIFO group gives out no more while its first messages are held",
                counted(left.visible, "message"));
    }
    stopped_ = true;
    advance_.request();
  }

  void stop(const Error& error) {
    if (!error_) error_ = error;
    stopped_ = true;
    receiver_.stop();
    advance_.request();
  }

  AsioLoop& loop_;
  ReceiveOptions options_;
  std::size_t limit_;
  std::size_t taken_ = 0;
  std::deque<LeasePtr> unwritten_;
  std::vector<LeasePtr> seen_;
  std::unordered_set<std::string> ids_;
  bool stopped_ = false;
  bool abandoned_ = false;
  std::optional<Error> error_;
  Deferred advance_;
  Sender output_;
  Receiver receiver_;
  Drain drain_;
};

}  // namespace

int receive(const Arguments& arguments) {
  const CommandHelp help{
      .name = "weir receive",
      .operands = "QUEUE",
      .summary = "Print messages, one per line, until the queue is empty.",
      .details =
          R"(Without --delete they stay in the queue. With it, each is deleted once it has been written.

Example:
  weir receive sqs:orders-dead --count 10 --json)"};
  ReceiveOptions wanted;
  Settings settings;
  settings.add_number("count", wanted.count, 1, INT_MAX, "Stop after this many")
      .only_as_flag()
      .or_short('n');
  settings.add("delete", wanted.remove, "Delete what has been printed").only_as_flag();
  settings.add("json", wanted.json, "Print full records: id, body, attributes, group and times");
  settings.add("force", wanted.force, "Read even if that could dead-letter messages")
      .only_as_flag();
  Options options;
  const auto operands = begin(help, settings, options, arguments, {1, 1});
  if (!operands) return 0;

  Runtime runtime(options.global);
  AsioLoop& loop = runtime.loop();
  const auto queue = runtime.queue(options.address(operands->front()).or_throw()).or_throw();
  loop.await<void>([&](auto done) {
        retry<void>(
            loop, kInteractive, [&](const Callback<void>& opened) { queue->open(opened); }, done);
      })
      .or_throw();

  const auto output = make_stream_sink(loop, STDOUT_FILENO, /*durable=*/wanted.remove);
  DirectAccess* direct = wanted.remove ? nullptr : queue->direct_access();
  if (!wanted.remove && !wanted.force) refuse_harmful_look(*queue);
  const std::size_t count = direct != nullptr ? browse(loop, *direct, *output, wanted)
                                              : Printer(runtime, queue, output, wanted).run();
  log::info("{} {} from {}", wanted.remove ? "took" : "read", counted(count, "message"),
            queue->address().text());
  return queue->usage().damaged > 0 ? 1 : 0;
}

}  // namespace weir::cli
