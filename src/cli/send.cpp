#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/line_sender.h"
#include "formats/json_writer.h"

namespace weir::cli {
namespace {

Message envelope_for(const SendOptions& options) {
  Message envelope{.group = options.group, .delay = options.delay};
  for (const std::string& text : options.attributes) {
    const auto [name, value] = cut(text, '=');
    if (name.empty() || value.empty() || !is_utf8(text)) {
      fail(usage_error(fmt::format("the attribute '{}' is not NAME=VALUE", text)));
    }
    envelope.set({std::string(name), std::string(value)});
  }
  return envelope;
}

/// What would get every line refused is a mistake in the command.
void check_envelope(Message envelope, const Sink& sink) {
  const Duration most = sink.limits().max_delay;
  if (envelope.delay > most && most == 0s) fail(no_delays(sink.address()));
  if (envelope.delay > most) {
    fail(usage_error(fmt::format("{} delays a message by {} at most", sink.address().text(),
                                 format_duration(most)),
                     "jobs from 'weir enqueue' can wait longer"));
  }
  envelope.body.assign(1, '.');
  if (const auto size = sink.weigh(envelope); !size) fail(usage_error(size.error().what));
}

/// As in `3, 10-19, 31 to the end`. Empty if every line is sent or parked.
std::string unsent_lines(InputAccount input) {
  std::vector<std::size_t>& lines = input.unsent;
  if (input.unread_from) lines.push_back(*input.unread_from);
  std::ranges::sort(lines);
  std::string text;
  for (std::size_t first = 0, next = 1; first < lines.size(); ++next) {
    if (next < lines.size() && lines[next] <= lines[next - 1] + 1) continue;
    append(text, first == 0 ? "" : ", ", std::to_string(lines[first]));
    if (next == lines.size() && input.unread_from) {
      text += " to the end";
    } else if (lines[next - 1] > lines[first]) {
      append(text, '-', std::to_string(lines[next - 1]));
    }
    first = next;
  }
  return text;
}

void log_summary(const SendAccount& account, const Sink& sink, Duration took) {
  const Usage& usage = sink.usage();
  std::string line = fmt::format("sent {} to {} in {:.2f}s", counted(account.sent, "message"),
                                 sink.address().text(), in_seconds(took));
  if (usage.billed_requests > 0)
    append(line, ", ", counted(usage.billed_requests, "billed request"));
  if (usage.encoded > 0) append(line, ", ", with_commas(usage.encoded), " as base64");
  if (account.parked > 0) append(line, "; ", with_commas(account.parked), " parked");
  if (account.error) log::error("{}", account.error->text());
  log::at(account.parked > 0 || account.error ? log::Level::error : log::Level::info, "{}", line);

  for (const InputAccount& input : account.inputs) {
    const std::string lines = unsent_lines(input);
    if (!lines.empty())
      log::error("not sent: {} lines {}", input.name == "-" ? "standard input" : input.name, lines);
  }
  if (account.in_doubt > 0)
    log::error("{} of those got no clear answer, and may have arrived",
               with_commas(account.in_doubt));
  if (account.not_kept > 0) {
    log::error("{} already read from a pipe could not be kept; send again from the source",
               counted(account.not_kept, "line"));
  }
  if (account.kept > 0)
    log::error("{} already read from a pipe: kept in local:rejects", counted(account.kept, "line"));
}

std::string summary_json(const SendAccount& account, const Usage& usage) {
  JsonWriter json;
  json.number("sent", account.sent)
      .number("parked", account.parked)
      .number("encoded", usage.encoded);
  json.number("billed_requests", usage.billed_requests).number("in_doubt", account.in_doubt);
  json.number("kept", account.kept).number("not_kept", account.not_kept).begin_array("not_sent");
  for (const InputAccount& input : account.inputs) {
    const std::string lines = unsent_lines(input);
    if (!lines.empty())
      json.begin_item().text("input", printable(input.name)).text("lines", lines).end_object();
  }
  return json.end_array().finish();
}

}  // namespace

int send(const Arguments& arguments) {
  const CommandHelp help{
      .name = "weir send",
      .operands = "DEST [FILE...]",
      .summary = "Send each line of the files, or of stdin, as a message.",
      .details =
          R"(Empty lines are skipped. A line that the destination can never take is parked, the rest flows,
and the exit status is 1.

Example:
  weir send sqs:orders access.log --attribute source=web)"};
  Options options;
  bool json = false;
  Settings settings = options.send.settings();
  settings.add("json", json, "Print the summary on stdout too, as JSON");
  const auto operands = begin(help, settings, options, arguments, {.least = 1});
  if (!operands) return 0;
  const SendOptions& wanted = options.send;
  const Address destination = options.address(operands->front()).or_throw();
  const Address dead_letter =
      options.address(wanted.dead_letter.empty() ? "local:rejects" : wanted.dead_letter).or_throw();
  const Message envelope = envelope_for(wanted);

  Runtime runtime(options.global);
  const TimePoint started_at = runtime.loop().now();
  LineSender sender(runtime, destination, dead_letter, Patience::of(wanted.give_up_after),
                    envelope);
  check_envelope(envelope, sender.sink());
  const SendAccount account = sender.run(
      operands->size() > 1 ? Arguments(operands->begin() + 1, operands->end()) : Arguments{"-"});
  if (account.error && account.error->kind == ErrorKind::usage && account.sent + account.kept == 0)
    fail(*account.error);

  log_summary(account, sender.sink(), runtime.loop().now() - started_at);
  if (json) print_line(summary_json(account, sender.sink().usage()));
  const bool complete = std::ranges::all_of(
      account.inputs, [](const auto& input) { return unsent_lines(input).empty(); });
  return complete && account.parked == 0 ? 0 : 1;
}

}  // namespace weir::cli
