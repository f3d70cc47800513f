#pragma once

#include <string>
#include <unordered_map>
#include <utility>

namespace gridstride {

/// The result of `load()`, which this thread only calls for a key that it has not seen lately. Each caller has its
/// own keys. Writing a kernel's program out, to find it by its text, takes longer than launching it.
template <class Load>
auto remembered(std::string key, const Load& load) {
  constexpr std::size_t capacity = 1024;
  thread_local std::unordered_map<std::string, decltype(load())> known;
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() == capacity) known.clear();
  return known.emplace(std::move(key), load()).first->second;
}

}  // namespace gridstride
