#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <string>
#include <unordered_map>
#include <utility>

namespace weir {

/// Items that wait their turn. Those of one group come out one at a time, each only after the
/// one before is `finished`. Items without a group are independent.
template <class Item>
class OrderedBacklog {
 public:
  void push(const std::string& group, Item item) {
    if (!group.empty()) {
      const auto [followers, first] = followers_.try_emplace(group);
      if (!first) {
        ++blocked_;
        return followers->second.push_back(std::move(item));
      }
    }
    ready_.push_back(std::move(item));
  }

  [[nodiscard]] std::size_t ready() const { return ready_.size(); }
  [[nodiscard]] std::size_t blocked() const { return blocked_; }
  [[nodiscard]] const Item& front() const { return ready_.front(); }
  [[nodiscard]] const Item& back() const { return ready_.back(); }

  Item pop() {
    Item item = std::move(ready_.front());
    ready_.pop_front();
    return item;
  }

  Item pop_back() {
    Item item = std::move(ready_.back());
    ready_.pop_back();
    return item;
  }

  /// Puts a popped item back, still at the head of its group.
  void restore(Item item) { ready_.push_front(std::move(item)); }

  /// The group's popped item is done with, so the next may come out.
  void finished(const std::string& group) {
    const auto followers = group.empty() ? followers_.end() : followers_.find(group);
    if (followers == followers_.end()) return;
    if (followers->second.empty()) return void(followers_.erase(followers));
    ready_.push_back(std::move(followers->second.front()));
    followers->second.pop_front();
    --blocked_;
  }

  /// Takes out whatever waits behind the group's popped item.
  std::list<Item> take_followers(const std::string& group) {
    const auto followers = followers_.find(group);
    if (followers == followers_.end()) return {};
    blocked_ -= followers->second.size();
    return std::exchange(followers->second, {});
  }

  /// Takes out every item that is not ready.
  std::list<Item> take_blocked() {
    std::list<Item> all;
    for (auto& [group, followers] : followers_) all.splice(all.end(), followers);
    blocked_ = 0;
    return all;
  }

 private:
  std::deque<Item> ready_;
  /// Has an entry for each group with an item that is ready or popped.
  std::unordered_map<std::string, std::list<Item>> followers_;
  std::size_t blocked_ = 0;
};

}  // namespace weir
