#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "app/runtime.h"
#include "cli/commands.h"
#include "delivery/retry.h"
#include "formats/json_writer.h"
#include "os/descriptor.h"

namespace weir::cli {
namespace {

/// Makes one call on a backend's admin, with retries.
template <class T, class Call>
Result<T> ask(Runtime& runtime, Scheme scheme, Call call) {
  QueueAdmin* admin = runtime.admin(scheme).or_throw();
  return runtime.loop().await<T>([&](const Callback<T>& done) {
    retry<T>(
        runtime.loop(), kInteractive, [&](const Callback<T>& answered) { call(*admin, answered); },
        done);
  });
}

std::vector<Address> addresses_of(const Arguments& names, const Options& options) {
  std::vector<Address> addresses;
  for (const std::string& name : names) addresses.push_back(options.address(name).or_throw());
  return addresses;
}

Result<Depth> depth_of(Runtime& runtime, const Address& address) {
  return ask<Depth>(runtime, address.scheme,
                    [&](QueueAdmin& admin, const auto& done) { admin.depth(address, done); });
}

void create(Runtime& runtime, const Address& address, const std::optional<Address>& dead_letter) {
  const bool created = ask<bool>(runtime, address.scheme, [&](QueueAdmin& admin, const auto& done) {
                         admin.create(address, dead_letter, done);
                       }).or_throw();
  created ? log::info("created {}", address.text())
          : log::info("{} exists, and was left as it is", address.text());
}

void confirm(Runtime& runtime, const Address& address, std::string_view verb) {
  if (isatty(STDIN_FILENO) != 1) {
    fail(usage_error(fmt::format("refusing to {} {} unasked", verb, address.text()), "add --yes"));
  }
  const auto depth = depth_of(runtime, address);
  if (!depth && depth.error().kind == ErrorKind::missing) fail(depth.error());
  const std::string contents =
      depth ? counted(depth->visible + depth->in_flight + depth->delayed, "message")
            : "its messages";
  fmt::print(stderr, "Really {} {} and lose {}? [y/N] ", verb, address.text(), contents);
  const std::string answer = to_lower(trim(read_some(STDIN_FILENO, kKiB).or_throw()));
  if (answer != "y" && answer != "yes") fail({.what = "nothing was changed"});
}

int destroy(const CommandHelp& help, const Arguments& arguments, std::string_view verb,
            void (QueueAdmin::*action)(const Address&, Callback<void>)) {
  bool yes = false;
  Settings settings;
  settings.add("yes", yes, "Do not ask first").only_as_flag().or_short('y');
  Options options;
  const auto operands = begin(help, settings, options, arguments, {1, 1});
  if (!operands) return 0;
  const Address address = options.address(operands->front()).or_throw();
  Runtime runtime(options.global);
  if (!yes) confirm(runtime, address, verb);
  ask<void>(runtime, address.scheme, [&](QueueAdmin& admin, const auto& done) {
    (admin.*action)(address, done);
  }).or_throw();
  log::info("{}d {}", verb, address.text());
  return 0;
}

std::string stats_json(const Address& address, const Depth& depth) {
  JsonWriter json;
  json.text("queue", address.text()).number("visible", depth.visible);
  json.number("in_flight", depth.in_flight).number("delayed", depth.delayed);
  if (depth.damaged > 0) json.number("damaged", depth.damaged);
  return json.finish();
}

}  // namespace

int queue_create(const Arguments& arguments) {
  const CommandHelp help{
      .name = "weir queue create",
      .operands = "QUEUE...",
      .summary = "Create a queue and its dead-letter queue, NAME-dead.",
      .details =
          R"(A name that ends in .fifo makes a FIFO queue. On SQS both keep messages for 14 days.

Example:
  weir queue create sqs:orders)"};
  Options options;
  const auto operands = begin(help, {}, options, arguments, {.least = 1});
  if (!operands) return 0;
  Runtime runtime(options.global);
  for (const Address& address : addresses_of(*operands, options)) {
    create(runtime, address.dead_letter(), std::nullopt);
    create(runtime, address, address.dead_letter());
  }
  return 0;
}

int queue_list(const Arguments& arguments) {
  const CommandHelp help{.name = "weir queue list",
                         .operands = "[local:[PREFIX] | sqs:[PREFIX]]",
                         .summary = "List queues: the local ones, unless told otherwise.",
                         .details = "Example:\n  weir queue list sqs:orders-"};
  bool json = false;
  Settings settings;
  settings.add("json", json, "Print a JSON object per queue");
  Options options;
  const auto operands = begin(help, settings, options, arguments, {.most = 1});
  if (!operands) return 0;
  const std::string pattern = operands->empty() ? "local:" : operands->front();
  const std::string kind = to_lower(cut(pattern, ':').first);
  std::string prefix(cut(pattern, ':').second);
  if (prefix.ends_with('*')) prefix.pop_back();
  if ((kind != "local" && kind != "sqs") || !is_alphanumeric(prefix, "-_.")) {
    fail(usage_error(fmt::format("cannot list '{}'", pattern),
                     "write local: or sqs:, and optionally how the names start"));
  }

  Runtime runtime(options.global);
  auto queues = ask<std::vector<Address>>(
                    runtime, kind == "sqs" ? Scheme::sqs : Scheme::local,
                    [&](QueueAdmin& admin, const auto& done) { admin.list(prefix, done); })
                    .or_throw();
  std::ranges::sort(queues, {}, &Address::name);
  for (const Address& queue : queues) {
    print_line(json ? JsonWriter().text("queue", queue.text()).finish() : printable(queue.text()));
  }
  return 0;
}

int queue_stats(const Arguments& arguments) {
  const CommandHelp help{
      .name = "weir queue stats",
      .operands = "QUEUE...",
      .summary = "Count the messages in queues.",
      .details =
          R"(In flight means received and hidden: running, or waiting for a retry. The counts of SQS can lag
by a minute.

Example:
  weir queue stats sqs:orders sqs:orders-dead)"};
  bool json = false;
  Settings settings;
  settings.add("json", json, "Print a JSON object per queue");
  Options options;
  const auto operands = begin(help, settings, options, arguments, {.least = 1});
  if (!operands) return 0;
  const std::vector<Address> queues = addresses_of(*operands, options);
  std::size_t width = 5;
  for (const Address& queue : queues) width = std::max(width, queue.text().size());
  const auto print_row = [width](const std::string& queue, const auto&... counts) {
    print_line(fmt::format("{:{}}{:>12}{:>12}{:>12}", queue, width, counts...));
  };

  Runtime runtime(options.global);
  int status = 0;
  bool headed = json;
  for (const Address& queue : queues) {
    const auto depth = depth_of(runtime, queue);
    if (!depth) {
      if (depth.error().kind == ErrorKind::usage) fail(depth.error());
      log::error("{}", depth.error().text());
      status = 1;
      continue;
    }
    if (!std::exchange(headed, true)) print_row("QUEUE", "VISIBLE", "IN FLIGHT", "DELAYED");
    json ? print_line(stats_json(queue, *depth))
         : print_row(queue.text(), with_commas(depth->visible), with_commas(depth->in_flight),
                     with_commas(depth->delayed));
    if (depth->damaged > 0)
      log::warn("{} has set {} aside as damaged", queue.text(), counted(depth->damaged, "message"));
  }
  return status;
}

int queue_purge(const Arguments& arguments) {
  return destroy({.name = "weir queue purge",
                  .operands = "QUEUE",
                  .summary = "Remove every message from a queue. This cannot be undone.",
                  .details = "Example:\n  weir queue purge local:orders-dead --yes"},
                 arguments, "purge", &QueueAdmin::purge);
}

int queue_delete(const Arguments& arguments) {
  return destroy({.name = "weir queue delete",
                  .operands = "QUEUE",
                  .summary = "Delete a queue and its messages. Its dead-letter queue stays.",
                  .details = "Example:\n  weir queue delete sqs:orders --yes"},
                 arguments, "delete", &QueueAdmin::remove);
}

}  // namespace weir::cli
