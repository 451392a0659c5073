#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/runtime.h"
#include "delivery/parker.h"
#include "formats/line_splitter.h"
#include "os/background_thread.h"
#include "os/descriptor.h"

namespace weir::cli {

/// Exactly what became of the lines of one input.
struct InputAccount {
  /// A path, or `-`.
  std::string name;
  /// It cannot be read a second time, so its unsent lines are kept in `local:rejects`.
  bool is_pipe = false;
  std::vector<std::size_t> unsent;
  /// The first line that was never read, if reading stopped early.
  std::optional<std::size_t> unread_from = 1;
};

struct SendAccount {
  std::size_t sent = 0;
  std::size_t parked = 0;
  /// Unsent lines whose request got no answer.
  std::size_t in_doubt = 0;
  /// Unsent lines of pipes that are now in `local:rejects`, and those that it refused.
  std::size_t kept = 0;
  std::size_t not_kept = 0;
  std::vector<InputAccount> inputs;
  /// Why it stopped early.
  std::optional<Error> error;
};

/// Streams the lines of files into a destination, reading only as fast as it takes them.
class LineSender {
 public:
  /// Each line becomes the body of a copy of `envelope`.
  LineSender(Runtime& runtime, const Address& destination, Address dead_letter, Patience patience,
             Message envelope);

  /// Blocks until every line is accounted for.
  SendAccount run(const std::vector<std::string>& inputs);

  [[nodiscard]] const Sink& sink() const { return sender_.sink(); }

 private:
  void read_more();
  void take_bytes(const Result<std::string>& bytes);
  void take_line(Line line);
  void take_outcome(std::size_t input, std::size_t line, const Outcome& outcome);
  void park(const Message& message, const Error& why, const Callback<void>& done);
  void park_part(Line line, Message message);
  void note_unsent(std::size_t input, std::size_t line, Message message, const Error& why);
  void keep_started_line();
  void keep(Message message, std::string why);
  void stop(const Error& error);
  void show_progress();
  [[nodiscard]] ParkReason reason(std::string error) const;

  AsioLoop& loop_;
  Message envelope_;
  Parker dead_letter_;
  Parker rejects_;
  Sender sender_;
  SendAccount account_;

  std::size_t input_ = 0;
  /// Opened, read and closed on the thread.
  std::shared_ptr<Descriptor> file_;
  std::optional<LineSplitter> splitter_;
  bool reading_ = false;
  std::size_t parking_ = 0;
  TimePoint started_at_;
  std::unique_ptr<Timer> progress_;
  log::Throttle complaints_;
  BackgroundThread reader_;
};

}  // namespace weir::cli
