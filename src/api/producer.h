#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "app/runtime.h"
#include "delivery/sender.h"

namespace weir {
namespace detail {
class Submission;
}

/// The jobs of one call, which their caller can wait for.
class detail::Submission {
 public:
  /// Gives the job's index. With `in_flight`, `finish` must follow.
  std::size_t add(std::string id, bool in_flight);
  void finish(std::size_t index, const Error* error);

  /// Waits for every job. Those that failed have an empty id.
  std::vector<std::string>& wait();
  /// The first failure, after `wait`.
  [[nodiscard]] const std::optional<Error>& error() const { return error_; }

  /// The caller has been told how it went.
  bool reported = false;

 private:
  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t in_flight_ = 0;
  std::vector<std::string> ids_;
  std::optional<Error> error_;
};

/// Lets any thread send messages, through Senders on a thread of its own.
class Producer {
 public:
  struct Item {
    Address address;
    Message message;
    std::shared_ptr<detail::Submission> submission;
    std::size_t index = 0;
  };

  explicit Producer(GlobalOptions options);
  /// Waits for what is on its way.
  ~Producer();

  /// Blocks while too much is waiting to leave.
  void send(std::vector<Item> items, bool hurry);

 private:
  void take_inbox();
  void start(Item& item);
  void return_room();

  Runtime runtime_;
  // These belong to the loop's thread.
  std::map<std::string, Sender> senders_;
  std::size_t freed_bytes_ = 0;
  Deferred return_room_;
  bool closed_ = false;

  std::mutex mutex_;
  std::condition_variable room_;
  std::vector<Item> inbox_;
  bool hurry_ = false;
  std::size_t bytes_ = 0;

  std::thread thread_;
};

}  // namespace weir
