#include "cli/line_sender.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"

namespace weir::cli {
namespace {

// The most that a local queue takes. A longer line is parked in parts of this size.
constexpr std::size_t kMaxLineBytes = 8 * kMiB;
constexpr std::size_t kReadBytes = 64 * kKiB;

const Address kRejects{Scheme::local, "rejects"};

/// Checks every input before the first line leaves, without opening a named pipe.
InputAccount account_for(const std::string& name) {
  struct stat status{};
  const bool found = name == "-"
                         ? fstat(STDIN_FILENO, &status) == 0
                         : stat(name.c_str(), &status) == 0 && access(name.c_str(), R_OK) == 0;
  if (!found || S_ISDIR(status.st_mode))
    fail(usage_error(system_error("cannot read " + name, found ? EISDIR : errno).what));
  return {.name = name, .is_pipe = !S_ISREG(status.st_mode)};
}

}  // namespace

LineSender::LineSender(Runtime& runtime, const Address& destination, Address dead_letter,
                       Patience patience, Message envelope)
    : loop_(runtime.loop()),
      envelope_(std::move(envelope)),
      dead_letter_(loop_, runtime, std::move(dead_letter), /*create=*/false),
      rejects_(loop_, runtime, kRejects, /*create=*/false),
      sender_(loop_, runtime.sink(destination).or_throw(),
              {.patience = patience,
               .park = [this](const Message& message, const Error& why,
                              const Callback<void>& done) { park(message, why, done); }}),
      started_at_(loop_.now()),
      progress_(loop_.make_timer()),
      reader_(loop_, BackgroundThread::AtExit::abandon) {
  sender_.on_progress([this] { read_more(); });
}

SendAccount LineSender::run(const std::vector<std::string>& inputs) {
  for (const std::string& name : inputs) account_.inputs.push_back(account_for(name));
  const auto signals = loop_.on_stop_signal([this](int /*signal*/) {
    if (account_.error || !splitter_) sender_.give_up({.what = "interrupted"});
    log::info(
        "stopping: waiting for answers to what is on its way; signal again to give up retries");
    stop({.what = "interrupted"});
  });
  // Nothing is taken from a pipe until the destination is known to exist.
  reading_ = true;
  sender_.open([this](const Result<void>& opened) {
    reading_ = false;
    opened ? read_more() : stop(opened.error());
  });
  progress_->start(500ms, [this] { show_progress(); });

  loop_.run_until([this] {
    return (account_.error || input_ == account_.inputs.size()) && sender_.idle() && parking_ == 0;
  });
  if (splitter_) account_.inputs[input_].unread_from = splitter_->next_line();
  log::progress({});
  return account_;
}

void LineSender::read_more() {
  if (reading_ || account_.error || input_ == account_.inputs.size() || sender_.full() ||
      parking_ > 0)
    return;
  if (!splitter_) {
    splitter_.emplace(kMaxLineBytes, [this](Line line) { take_line(std::move(line)); });
    file_ = std::make_shared<Descriptor>();
  }
  reading_ = true;
  const InputAccount& input = account_.inputs[input_];
  const auto descriptor = [file = file_, name = input.name] {
    if (name != "-" && !*file) *file = open_for_reading(name).or_throw();
    return name == "-" ? STDIN_FILENO : file->get();
  };
  if (!input.is_pipe) {
    return reader_.run([descriptor] { return read_some(descriptor(), kReadBytes).or_throw(); },
                       [this](const Result<std::string>& bytes) { take_bytes(bytes); });
  }
  // The thread may be abandoned at any moment, so it only waits: bytes that it took would be lost.
  reader_.run([descriptor] { wait_readable(descriptor()); },
              [this, descriptor](const Result<void>& ready) {
                if (!account_.error)
                  take_bytes(ready ? read_some(descriptor(), kReadBytes) : ready.error());
              });
}

void LineSender::take_bytes(const Result<std::string>& bytes) {
  reading_ = false;
  InputAccount& input = account_.inputs[input_];
  if (!bytes) return stop(bytes.error().within(input.name));
  if (!splitter_ || account_.error) return;
  if (splitter_->next_line() == 1 &&
      (bytes->starts_with("\xFF\xFE") || bytes->starts_with("\xFE\xFF"))) {
    log::warn("{} looks like UTF-16, but is split and sent as bytes; convert it with iconv",
              input.name);
  }
  if (!bytes->empty()) {
    splitter_->feed(*bytes);

    return read_more();
  }
  splitter_->finish();
  splitter_.reset();
  input.unread_from.reset();
  ++input_ == account_.inputs.size() ? sender_.hurry() : read_more();
}

void LineSender::take_line(Line line) {
  Message message = envelope_;
  message.body = std::move(line.text);

  if (line.part > 0) return park_part(std::move(line), std::move(message));
  // Both numbers share a word, which keeps the callback small enough to need no allocation.
  const std::size_t inputs = account_.inputs.size();
  sender_.send(
      std::move(message), [this, place = line.number * inputs + input_](const Outcome& outcome) {
        take_outcome(place % account_.inputs.size(), place / account_.inputs.size(), outcome);
      });
}

void LineSender::take_outcome(std::size_t input, std::size_t line, const Outcome& outcome) {
  if (outcome.fate == Fate::sent) {
    ++account_.sent;
  } else if (outcome.fate == Fate::parked) {
    if (++account_.parked <= 10 || complaints_.allows(loop_.now())) {
      log::warn("{} line {} is parked: {}", account_.inputs[input].name, line,
                outcome.error->text());
    }
  } else {
    if (outcome.error->in_doubt) ++account_.in_doubt;
    note_unsent(input, line, std::move(outcome.message), *outcome.error);
    stop(*outcome.error);
  }
}

ParkReason LineSender::reason(std::string error) const {
  return {.error = std::move(error), .origin = sink().address().text()};
}

// A line too large for the destination may be too large for its dead-letter queue too.
void LineSender::park(const Message& message, const Error& why, const Callback<void>& done) {
  dead_letter_.park(message, reason(why.what),
                    [this, &message, why, done](const Result<void>& parked) {
                      if (parked || dead_letter_.target() == kRejects) return done(parked);
                      if (complaints_.allows(loop_.now()))
                        log::warn("parking in local:rejects instead: {}", parked.error().text());
                      rejects_.park(message, reason(why.what), done);
                    });
}

void LineSender::park_part(Line line, Message message) {
  const std::string what =
      fmt::format("{} line {} is longer than 8 MiB", account_.inputs[input_].name, line.number);
  Parker& parker = dead_letter_.target().scheme == Scheme::local ? dead_letter_ : rejects_;
  if (line.part == 1) {
    ++account_.parked;
    log::warn("{}, and is parked in parts in {}", what, parker.target().text());
  }
  ++parking_;
  parker.park(std::move(message), reason(fmt::format("{}; this is part {}", what, line.part)),
              [this, input = input_, number = line.number](const Result<void>& parked) {
                --parking_;
                if (parked) return read_more();
                --account_.parked;
                account_.inputs[input].unsent.push_back(number);
                stop(parked.error());
              });
}

void LineSender::note_unsent(std::size_t input, std::size_t line, Message message,
                             const Error& why) {
  account_.inputs[input].unsent.push_back(line);
  if (account_.inputs[input].is_pipe)
    keep(std::move(message), fmt::format("line {} was not sent: {}", line, why.what));
}

void LineSender::keep(Message message, std::string why) {
  ++parking_;
  rejects_.park(std::move(message), reason(std::move(why)), [this](const Result<void>& parked) {
    --parking_;
    ++(parked ? account_.kept : account_.not_kept);
    if (!parked && complaints_.allows(loop_.now())) log::error("{}", parked.error().text());
  });
}

void LineSender::stop(const Error& error) {
  if (account_.error) return;
  account_.error = error;
  if (splitter_ && account_.inputs[input_].is_pipe) keep_started_line();
  sender_.hurry();
}

/// The start of a line cannot be put back into a pipe.
void LineSender::keep_started_line() {
  const std::size_t line = splitter_->next_line();
  Message message = envelope_;
  message.body = splitter_->take_unfinished();
  if (!message.body.empty())
    keep(std::move(message), fmt::format("incomplete: only this piece of line {} was read", line));
}

void LineSender::show_progress() {
  const double rate = static_cast<double>(account_.sent) / in_seconds(loop_.now() - started_at_);
  log::progress(fmt::format(
      "{} sent, {}/s{}", with_commas(account_.sent), with_commas(static_cast<std::size_t>(rate)),
      account_.parked > 0 ? ", " + with_commas(account_.parked) + " parked" : ""));
  progress_->start(500ms, [this] { show_progress(); });
}

}  // namespace weir::cli
