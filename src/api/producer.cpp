#include "api/producer.h"

#include "core/text.h"

namespace weir {
namespace {

constexpr std::size_t kMaxBytes = 16 * kMiB;
// A caller is waiting, often inside a web request.
constexpr Patience kPatience{.outage = 30s, .denial = 5s};

std::size_t footprint(const Message& message) { return message.size() + kKiB; }

}  // namespace

std::size_t detail::Submission::add(std::string id, bool in_flight) {
  const std::lock_guard lock(mutex_);
  if (in_flight) ++in_flight_;
  ids_.push_back(std::move(id));
  return ids_.size() - 1;
}

void detail::Submission::finish(std::size_t index, const Error* error) {
  std::unique_lock lock(mutex_);
  if (error != nullptr) ids_[index].clear();
  if (error != nullptr && !error_) error_ = *error;
  if (--in_flight_ > 0) return;
  lock.unlock();
  finished_.notify_all();
}

std::vector<std::string>& detail::Submission::wait() {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return in_flight_ == 0; });
  return ids_;
}

Producer::Producer(GlobalOptions options)
    : runtime_(std::move(options)),
      return_room_(runtime_.loop(), [this] { return_room(); }),

      thread_([this] { runtime_.loop().run_until([this] { return closed_; }); }) {}

Producer::~Producer() {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [this] { return bytes_ == 0; });
  lock.unlock();
  runtime_.loop().post([this] { closed_ = true; });
  thread_.join();
}

void Producer::send(std::vector<Item> items, bool hurry) {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [this] { return bytes_ < kMaxBytes; });
  const bool first = inbox_.empty();
  for (Item& item : items) {
    bytes_ += footprint(item.message);
    inbox_.push_back(std::move(item));
  }
  hurry_ = hurry_ || hurry;
  lock.unlock();
  if (first) runtime_.loop().post([this] { take_inbox(); });
}

void Producer::take_inbox() {
  std::unique_lock lock(mutex_);
  std::vector<Item> items = std::exchange(inbox_, {});
  const bool hurry = std::exchange(hurry_, false);
  lock.unlock();
  for (Item& item : items) start(item);
  for (auto& [address, sender] : senders_) {
    if (hurry) sender.hurry();
  }
}

void Producer::start(Item& item) {
  auto finish = [this, submission = std::move(item.submission), index = item.index,
                 bytes = footprint(item.message)](const Error* error) {
    submission->finish(index, error);
    freed_bytes_ += bytes;
    return_room_.request();
  };
  const std::string address = item.address.text();
  auto sender = senders_.find(address);
  if (sender == senders_.end()) {
    auto queue = runtime_.queue(item.address);
    if (!queue) return finish(&queue.error());
    sender =
        senders_.try_emplace(address, runtime_.loop(), *queue, SenderOptions{.patience = kPatience})
            .first;
  }
  sender->second.send(
      std::move(item.message),
      [finish = std::move(finish)](const Outcome& outcome) { finish(outcome.error); });
}

void Producer::return_room() {
  const std::lock_guard lock(mutex_);
  bytes_ -= std::exchange(freed_bytes_, 0);
  room_.notify_all();
}

}  // namespace weir
