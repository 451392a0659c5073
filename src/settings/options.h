#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/address.h"
#include "settings/setting.h"

/// Everything that users can set, with its default. `settings()` declares each group once.
namespace weir {

struct GlobalOptions {
  std::string data_dir;
  std::string log_level = "info";
  std::string log_format = "text";
  std::string region;
  std::string profile;
  std::string endpoint_url;
  std::string ca_file;

  Settings settings();
};

struct SendOptions {
  std::vector<std::string> attributes;
  Duration delay{};
  std::string group;
  std::string dead_letter;
  Duration give_up_after = 1min;

  Settings settings();
};

struct WorkOptions {
  /// From the command line. Empty means every named queue.
  std::vector<std::string> queues;
  int concurrency = 10;
  Duration timeout{};
  int max_attempts = 15;
  Duration backoff = 5s;
  Duration grace = 25s;
  bool drain = false;
  bool strict = false;
  std::string listen;
  // Defaults for each queue.
  std::string dead_letter;
  std::optional<Duration> lease;
  Duration wait = 20s;
  Duration sleep{};
  std::optional<Rate> rate;

  Settings settings();
};

/// A queue with a name, or one given by its address.
struct QueueOptions {
  std::string name;
  /// Empty means the SQS queue called `name`.
  std::string url;
  int weight = 1;
  std::string dead_letter;
  std::optional<Duration> lease;
  std::optional<Duration> wait;
  std::optional<Duration> sleep;
  std::optional<Rate> rate;

  Settings settings();
  [[nodiscard]] Result<Address> address() const;
};

struct Options {
  GlobalOptions global;
  SendOptions send;
  WorkOptions work;
  /// In the order defined. The first is the default.
  std::deque<QueueOptions> queues;

  /// Those of `work`, for flags and variables: they also override what each named queue has.
  Settings work_overrides();

  /// The queue of that name, added if it is new.
  QueueOptions& define_queue(const std::string& name);

  /// A defined name or an address.
  [[nodiscard]] Result<QueueOptions> queue(std::string_view text) const;
  [[nodiscard]] Result<Address> address(std::string_view text) const;

  /// `QUEUE[,WEIGHT][,KEY=VALUE]...`
  [[nodiscard]] Result<QueueOptions> queue_to_work(std::string_view text) const;
};

}  // namespace weir
