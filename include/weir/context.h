#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <string_view>

#include "weir/job_data.h"

namespace weir {

/// Writes to the worker's log, naming the job on each line.
class Logger {
 public:
  explicit Logger(const JobData& job) : job_(job) {}

  void debug(std::string_view message) const;
  void info(std::string_view message) const;
  void warn(std::string_view message) const;
  void error(std::string_view message) const;

 private:
  const JobData& job_;
};

/// What a running job can know about itself. `perform` may take it as its first parameter.
class Context {
 public:
  Context(const JobData& job, int attempt, std::stop_token stop)
      : job_(job), attempt_(attempt), stop_(std::move(stop)) {}

  [[nodiscard]] const JobData& job() const { return job_; }
  /// The same on every attempt, so it can serve as an idempotency key.
  [[nodiscard]] const std::string& id() const { return job_.id; }
  /// Counted from 1.
  [[nodiscard]] int attempt() const { return attempt_; }
  [[nodiscard]] Logger log() const { return Logger(job_); }

  /// Triggered by the job's timeout, and at the end of a stopping worker's grace period. A job
  /// that may have seen the request counts as unfinished however it ends, and runs again.
  [[nodiscard]] std::stop_token stop_token() const {
    watched_ = true;
    return stop_;
  }

  [[nodiscard]] bool stop_requested() const {
    if (!stop_.stop_requested()) return false;
    watched_ = true;
    return true;
  }

  /// Whether the job may have returned early because it was told to stop.
  [[nodiscard]] bool cut_short() const { return watched_ && stop_.stop_requested(); }

 private:
  const JobData& job_;
  int attempt_;
  std::stop_token stop_;
  mutable std::atomic<bool> watched_ = false;
};

}  // namespace weir
