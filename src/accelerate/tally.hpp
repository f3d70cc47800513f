#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "accelerate/call.hpp"

namespace gridstride::accelerate {

/// The calls that one process made, by shape and by what became of them.
class Tally {
 public:
  static Tally& of_process();

  /// `why_left` is empty for a call that was taken.
  void count(const Call& call, const std::string& why_left);

  std::string report(std::string_view program) const;

 private:
  struct Key {
    std::string_view function;
    std::int64_t m, n, k, batches;

    auto operator<=>(const Key&) const = default;
  };

  struct Sum {
    std::int64_t calls = 0;
    double multiply_adds = 0;
  };

  struct Group {
    Sum all;
    std::map<Key, Sum> shapes;
  };

  static std::string describe(const std::string& why_left, const Group& group, double all_multiply_adds);

  mutable std::mutex mutex_;
  std::map<std::string, Group> groups_;  ///< by the reason
};

}  // namespace gridstride::accelerate
