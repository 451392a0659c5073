#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace weir {

/// weir could not do what was asked. The text says what failed and what to do.
class Exception : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Some jobs of a bulk enqueue are not in their queue.
class BulkException : public Exception {
 public:
  BulkException(const std::string& what, std::vector<std::string> ids)
      : Exception(what), ids_(std::move(ids)) {}

  /// One for each job, in order. Empty for those that failed.
  [[nodiscard]] const std::vector<std::string>& ids() const { return ids_; }

 private:
  std::vector<std::string> ids_;
};

/// Throw this from a job to choose the wait before its next attempt. It uses up an attempt.
class RetryIn : public std::runtime_error {
 public:
  explicit RetryIn(std::chrono::milliseconds wait,
                   const std::string& why = "the job asked for a retry")
      : std::runtime_error(why), wait_(wait) {}

  [[nodiscard]] std::chrono::milliseconds wait() const { return wait_; }

 private:
  std::chrono::milliseconds wait_;
};

/// Throw this from a job that no further attempt could complete.
class Park : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weir
