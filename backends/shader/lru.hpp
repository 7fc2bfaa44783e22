#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <unordered_map>
#include <utility>

namespace opgate::shader {

/// A map that drops its least recently used entry when it is full.
template <class Item>
class Lru {
 public:
  explicit Lru(size_t capacity) : capacity_(capacity) {}

  /// The item under `key`, from `make()` if there is none.
  template <class Make>
  Item get(const std::string& key, Make&& make) {
    if (const auto found = index_.find(key); found != index_.end()) {
      items_.splice(items_.begin(), items_, found->second);
      return items_.front().second;
    }
    items_.emplace_front(key, make());
    index_.emplace(key, items_.begin());
    if (items_.size() > capacity_) {
      index_.erase(items_.back().first);
      items_.pop_back();
    }
    return items_.front().second;
  }

 private:
  using Items = std::list<std::pair<std::string, Item>>;

  size_t capacity_;
  Items items_;
  std::unordered_map<std::string, typename Items::iterator> index_;
};

}  // namespace opgate::shader
