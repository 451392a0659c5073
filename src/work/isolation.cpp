#include "work/isolation.h"

namespace weir {
namespace {

constexpr Duration kSearchTime = 2s;
// Behind a long backlog on SQS the message would never be found, so in the end it is held.
constexpr int kMostSearches = 2;

}  // namespace

void Isolation::offer(RunPtr& run, std::size_t running) {
  if (!run->lease->history.alone) return unmarked_.push_back(std::move(run));
  if (marked_ || running_) return;
  clearing_ = running > 0 && fruitless_searches_ < kMostSearches;
  search_until_.reset();
  if (clearing_) return;
  fruitless_searches_ = 0;
  marked_ = std::move(run);
}

std::optional<TimePoint> Isolation::search_until(TimePoint now) {
  if (!clearing_) return std::nullopt;
  if (!search_until_) search_until_ = now + kSearchTime;
  if (now < *search_until_) return search_until_;
  clearing_ = false;
  ++fruitless_searches_;
  return std::nullopt;
}

RunPtr Isolation::start_next(double dice) {
  running_ = has_waiting();
  if (marked_ || !running_) return std::move(marked_);
  std::swap(unmarked_.at(static_cast<std::size_t>(dice * static_cast<double>(unmarked_.size()))),
            unmarked_.back());
  RunPtr run = std::move(unmarked_.back());
  unmarked_.pop_back();
  return run;
}

}  // namespace weir
