#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace gridstride {

/// Values that are slow to make, each made once. Making one does not hold up callers that want another.
template <class Value>
class OnceMap {
 public:
  template <class Make>
  Value& get(const std::string& key, const Make& make) {
    Entry& entry = entry_for(key);
    const std::scoped_lock lock(entry.mutex);
    if (!entry.value) entry.value.emplace(make());
    return *entry.value;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<Value> value;
  };

  Entry& entry_for(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    return entries_[key];
  }

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace gridstride
