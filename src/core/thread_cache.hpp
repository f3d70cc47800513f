#pragma once

#include <string>
#include <unordered_map>
#include <utility>

namespace gridstride {

/// Values by key, for one thread, so that a lookup takes no lock. It forgets them all when it is full.
template <class Value>
class ThreadCache {
 public:
  /// Null if the key is new. It dangles after the next `keep`.
  const Value* find(const std::string& key) const {
    const auto found = known_.find(key);
    return found == known_.end() ? nullptr : &found->second;
  }

  const Value& keep(std::string key, Value value) {
    if (known_.size() == capacity) known_.clear();
    return known_.emplace(std::move(key), std::move(value)).first->second;
  }

 private:
  static constexpr std::size_t capacity = 1024;

  std::unordered_map<std::string, Value> known_;
};

/// The result of `load()`, which this thread only calls for a key that it has not seen lately. Each caller has its
/// own keys.
template <class Load>
auto thread_cached(const std::string& key, const Load& load) {
  thread_local ThreadCache<decltype(load())> known;
  const auto* const found = known.find(key);
  return found != nullptr ? *found : known.keep(key, load());
}

}  // namespace gridstride
