#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "weir/job.h"

/// For the tests of programs that enqueue jobs. While one of these objects lives, no job of the
/// process reaches a queue. Jobs still pass through middleware and through JSON.
namespace weir::testing {

/// Runs each job as it is enqueued, whatever its delay. What it throws reaches the caller.
class Inline {
 public:
  Inline();

 private:
  std::shared_ptr<void> interception_;
};

/// Keeps each job for the test to look at.
class Collector {
 public:
  Collector();

  /// In the order enqueued.
  [[nodiscard]] std::vector<JobData> jobs() const;

  /// The arguments of each job of one type, as tuples.
  template <class Type>
  [[nodiscard]] std::vector<detail::ValuesOf<Type>> arguments() const {
    std::vector<detail::ValuesOf<Type>> all;
    for (const JobData& job : jobs()) {
      if (job.name == Type::name) all.push_back(detail::decode_arguments<Type>(job.args));
    }
    return all;
  }

  /// Runs and removes the jobs, and those that they enqueue. Gives how many ran.
  std::size_t run_all();
  void clear();

 private:
  struct Jobs;
  std::shared_ptr<Jobs> jobs_;
  std::shared_ptr<void> interception_;
};

}  // namespace weir::testing
