#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weir/detail/arguments.h"

namespace weir {
namespace detail {

/// A job type, with the type erased.
struct JobType {
  std::string name;
  JobOptions options;
  /// Empty if the type cannot be made without arguments.
  std::function<void(Context&)> perform;
};

template <class Type>
const JobType& type_of() {
  static const JobType type = [] {
    JobType made{std::string(Type::name), Type::options(), {}};
    if constexpr (std::is_default_constructible_v<Type>) {
      made.perform = [](Context& context) { detail::perform(Type(), context); };
    }
    return made;
  }();
  return type;
}

class Submission;

/// Starts sending jobs. `hurry` says that the caller is about to wait for them.
std::shared_ptr<Submission> submit(const JobType& type, const JobOptions& overrides,
                                   std::chrono::milliseconds delay,
                                   const std::function<bool(Json& args)>& next, bool hurry);
std::string id_of(Submission& submission);
std::vector<std::string> ids_of(Submission& submission);
void abandon(Submission& submission) noexcept;

}  // namespace detail

/// A job on its way to its queue. The destructor waits for it, and logs a failure that nobody
/// asked about, so a job cannot be lost silently.
class [[nodiscard]] Pending {
 public:
  explicit Pending(std::shared_ptr<detail::Submission> submission)
      : submission_(std::move(submission)) {}
  Pending(Pending&&) noexcept = default;
  Pending& operator=(Pending&& other) noexcept {
    std::swap(submission_, other.submission_);
    return *this;
  }
  ~Pending() {
    if (submission_) detail::abandon(*submission_);
  }

  /// Waits until the queue holds the job, and gives its id. Throws Exception.
  std::string get() { return detail::id_of(*submission_); }

 private:
  std::shared_ptr<detail::Submission> submission_;
};

/// Enqueues jobs of one type with some options overridden. `Job::set` makes one.
///
/// Every call is safe from any thread, and calls made at the same time share batches. They return
/// the job's id once the queue holds the job, or throw Exception.
template <class Type>
class Enqueuer {
 public:
  explicit Enqueuer(JobOptions overrides = {}) : overrides_(std::move(overrides)) {}

  /// The same, with every job delayed.
  [[nodiscard]] Enqueuer in(std::chrono::duration<double> delay) const {
    // Anything this far off is refused when it is enqueued.
    constexpr std::chrono::duration<double> kBeyondLimit{1e10};
    Enqueuer later = *this;
    later.delay_ =
        std::chrono::ceil<std::chrono::milliseconds>(std::clamp(delay, {}, kBeyondLimit));
    return later;
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  std::string perform_async(Given&&... arguments) const {
    return start(true, std::forward<Given>(arguments)...).get();
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  std::string perform_in(std::chrono::duration<double> delay, Given&&... arguments) const {
    return in(delay).perform_async(std::forward<Given>(arguments)...);
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  std::string perform_at(std::chrono::system_clock::time_point time, Given&&... arguments) const {
    return perform_in(time - std::chrono::system_clock::now(), std::forward<Given>(arguments)...);
  }

  /// Returns at once, unless 16 MiB of jobs are already waiting to leave.
  template <class... Given>
    requires detail::Accepts<Type, Given...>
  Pending submit(Given&&... arguments) const {
    return start(false, std::forward<Given>(arguments)...);
  }

  /// One job for each item: its argument, or a tuple or pair of its arguments. Throws
  /// BulkException if any is not enqueued.
  template <class Range>
  std::vector<std::string> perform_bulk(Range&& items) const {
    auto item = std::begin(items);
    const auto next = [&](Json& args) {
      if (item == std::end(items)) return false;
      args = encode_item(*item);
      ++item;
      return true;
    };
    return detail::ids_of(*detail::submit(detail::type_of<Type>(), overrides_, delay_, next, true));
  }

 private:
  template <class... Given>
  Pending start(bool hurry, Given&&... arguments) const {
    Json encoded = detail::encode_arguments<Type>(std::forward<Given>(arguments)...);
    const auto next = [&encoded](Json& args) {
      args = std::exchange(encoded, nullptr);
      return !args.is_null();
    };
    return Pending(detail::submit(detail::type_of<Type>(), overrides_, delay_, next, hurry));
  }

  template <class Item>
  static Json encode_item(const Item& item) {
    if constexpr (detail::Accepts<Type, const Item&>) {
      return detail::encode_arguments<Type>(item);
    } else {
      return std::apply(
          []<class... Given>(const Given&... given) {
            static_assert(detail::Accepts<Type, const Given&...>,
                          "the items do not match the parameters of perform");
            return detail::encode_arguments<Type>(given...);
          },
          item);
    }
  }

  JobOptions overrides_;
  std::chrono::milliseconds delay_{};
};

/// The base of a job type, which has a `name`, a `perform` and optionally `options()`:
///
///     struct Greet : weir::Job<Greet> {
///       static constexpr auto name = "Greet";
///       void perform(const std::string& who, int times);
///     };
///
/// Parameters are any types that nlohmann::json converts, or optionals of them, and may follow a
/// `const Context&`. Returning completes the job; throwing retries it. See Enqueuer for the calls.
template <class Type>
struct Job {
  static JobOptions options() { return {}; }

  [[nodiscard]] static Enqueuer<Type> set(JobOptions overrides) {
    return Enqueuer<Type>(std::move(overrides));
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  static std::string perform_async(Given&&... arguments) {
    return set({}).perform_async(std::forward<Given>(arguments)...);
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  static std::string perform_in(std::chrono::duration<double> delay, Given&&... arguments) {
    return set({}).perform_in(delay, std::forward<Given>(arguments)...);
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  static std::string perform_at(std::chrono::system_clock::time_point time, Given&&... arguments) {
    return set({}).perform_at(time, std::forward<Given>(arguments)...);
  }

  template <class... Given>
    requires detail::Accepts<Type, Given...>
  static Pending submit(Given&&... arguments) {
    return set({}).submit(std::forward<Given>(arguments)...);
  }

  template <class Range>
  static std::vector<std::string> perform_bulk(Range&& items) {
    return set({}).perform_bulk(std::forward<Range>(items));
  }
};

}  // namespace weir
