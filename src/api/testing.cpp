#include "weir/testing.h"

#include <deque>

#include "api/setup.h"

namespace weir::testing {
namespace {

void perform_now(const detail::JobType& type, JobData job) {
  Context context(job, 1, {});
  for_users(Setup::current)->perform(type, job, context);
}

}  // namespace

Inline::Inline() : interception_(intercept(perform_now)) {}

struct Collector::Jobs {
  std::mutex mutex;
  std::deque<std::pair<const detail::JobType*, JobData>> waiting;
};

Collector::Collector()
    : jobs_(std::make_shared<Jobs>()),
      interception_(intercept([jobs = jobs_](const detail::JobType& type, JobData job) {
        const std::lock_guard lock(jobs->mutex);
        jobs->waiting.emplace_back(&type, std::move(job));
      })) {}

std::vector<JobData> Collector::jobs() const {
  const std::lock_guard lock(jobs_->mutex);
  std::vector<JobData> all;
  for (const auto& [type, job] : jobs_->waiting) all.push_back(job);
  return all;
}

std::size_t Collector::run_all() {
  for (std::size_t count = 0;; ++count) {
    std::unique_lock lock(jobs_->mutex);
    if (jobs_->waiting.empty()) return count;
    auto [type, job] = std::move(jobs_->waiting.front());
    jobs_->waiting.pop_front();
    lock.unlock();
    perform_now(*type, std::move(job));
  }
}

void Collector::clear() {
  const std::lock_guard lock(jobs_->mutex);
  jobs_->waiting.clear();
}

}  // namespace weir::testing
