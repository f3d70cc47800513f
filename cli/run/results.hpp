#pragma once

#include <string>
#include <vector>

#include "run/trial.hpp"

namespace gridstride::cli {

/// What becomes of a kernel's arrays after it has run: --expect, --print, --save and -o.
class Results {
 public:
  /// Call before the launch. It works out what is expected from the inputs as they are, and refuses a wrong name or
  /// a file that could never be written.
  Results(const Kernel& kernel, const std::vector<KernelArgument>& arguments, const LaunchOptions& setting,
          const TrialOptions& options);

  /// Each array once, and twice where the kernel changed values that were not all zero.
  double bytes_moved() const;

  /// Prints and saves, and returns `verified`, `checks` and, under --json, `arrays`.
  Json check_and_deliver() const;

 private:
  struct Tracked {
    std::string name;
    Array array;
    std::optional<Array> before;  ///< kept only where a change matters

    bool has_changed() const;
  };

  struct Check {
    std::string subject;  ///< an array's name, or a call such as sum(out)
    Expected expected;
  };

  Check read_check(const std::string& word, const LaunchOptions& setting) const;
  const Tracked& find(const std::string& name, const std::string& option) const;
  std::vector<const Tracked*> changed() const;
  bool shows_changes() const;
  void print(Json& outcome) const;

  const TrialOptions& options_;
  const Kernel& kernel_;
  std::vector<NamedArray> values_;  ///< the arguments, whose arrays the launch changes
  std::vector<Tracked> arrays_;
  std::vector<Check> checks_;
};

}  // namespace gridstride::cli
