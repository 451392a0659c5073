#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace weir {

using Json = nlohmann::json;

/// What is not set falls back on the job type's `options()`, then on the worker's settings.
struct JobOptions {
  /// A name from the registry, or an address such as `local:mail`. By default the first queue.
  std::string queue{};
  /// How many times it may start, the first included.
  std::optional<int> attempts{};
  /// The wait after the first failure. It doubles with each one.
  std::optional<std::chrono::milliseconds> backoff{};
  /// After this long its stop token is triggered, and the attempt counts as failed.
  std::optional<std::chrono::milliseconds> timeout{};
  /// On a FIFO queue, jobs of one group run one at a time, in order.
  std::string group{};
  /// On a FIFO queue, a job is dropped if one of its type had this key in the last five minutes.
  std::string unique_key{};
};

/// A job as it travels, and as middleware and tests see it.
struct JobData {
  std::string name{};
  std::string id{};
  /// An array, with one item for each parameter of `perform`.
  Json args{};
  /// Any other fields of the job's JSON. Middleware can pass data in them.
  Json fields{};
  JobOptions options{};
  std::chrono::milliseconds delay{};
};

}  // namespace weir
