#include "workbench/check/checked_run.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "io/printable.hpp"
#include "workbench/check/expect.hpp"
#include "workbench/check/words.hpp"
#include "workbench/execute/binding.hpp"
#include "workbench/execute/staging.hpp"

namespace gridstride {
namespace workbench {
namespace {

// An array from elsewhere may be a long sum, added in another order than the kernel's.
constexpr std::int64_t terms_assumed_of_an_array = 1024;

bool is_call(const std::string& subject) { return subject.ends_with(')'); }

bool is_all_zero(const Array& array) {
  const auto* bytes = static_cast<const char*>(array.data());
  return array.size() == 0 || (bytes[0] == 0 && std::memcmp(bytes, bytes + 1, array.bytes() - 1) == 0);
}

class Checker {
 public:
  Checker(const Kernel& kernel, const std::vector<KernelArgument>& arguments, const RunOptions& options)
      : kernel_(kernel), arguments_(arguments), options_(options) {
    if (options.checks.empty()) return;
    const CheckScope before = scope();
    for (const Check& check : options.checks) {
      try {
        expected_.push_back(expected_of(check, before));
      } catch (const Error& error) {
        const std::string label = check.label.empty() ? "the check of " + check.subject : check.label;
        fail(error.kind(), io::shortened(label, 200) + ": " + error.message());
      }
    }
  }

  std::vector<CheckResult> results() const {
    std::vector<CheckResult> all;
    if (expected_.empty()) return all;
    CheckScope after = scope();
    after.warn = nullptr;  // The same warnings were given before the launch.
    for (const Check& check : options_.checks) {
      all.push_back(compare(check.subject, subject_of(check, after).values, expected_[all.size()], check.tolerance));
    }
    return all;
  }

 private:
  CheckScope scope() const {
    CheckScope now{&kernel_, kernel_.values_of(arguments_), options_.warn};
    for (NamedArray& argument : now.arguments) argument.array = argument.array.to(Device::cpu(), options_.stream);
    return now;
  }

  Expected subject_of(const Check& check, const CheckScope& now) const {
    if (is_call(check.subject)) return evaluate_subject(check.subject, now);
    kernel_.array_of(check.subject, arguments_);
    return {std::ranges::find(now.arguments, check.subject, &NamedArray::name)->array};
  }

  Expected expected_of(const Check& check, const CheckScope& before) const {
    const bool is_valid = check.tolerance.relative.value_or(0) >= 0 && check.tolerance.absolute.value_or(0) >= 0;
    if (!is_valid) fail(ErrorKind::argument, "a tolerance is a number of 0 or more");
    const Expected left = subject_of(check, before);
    Expected right;
    if (const Array* values = std::get_if<Array>(&check.expected)) {
      // The kernel may be about to change this very array.
      right = {shaped_like(duplicate(*values, Device::cpu(), options_.stream), left.values), terms_assumed_of_an_array};
    } else {
      right = evaluate_expectation(std::get<std::string>(check.expected), before, left.values);
    }
    right.terms = std::max(right.terms, left.terms);
    right.rounded_as = left.rounded_as;
    return right;
  }

  const Kernel& kernel_;
  const std::vector<KernelArgument>& arguments_;
  const RunOptions& options_;
  std::vector<Expected> expected_;
};

/// Finds which arrays a launch changed.
class ChangeFinder {
 public:
  ChangeFinder(const Kernel& kernel, const std::vector<KernelArgument>& arguments, Stream stream)
      : stream_(std::move(stream)) {
    for (BoundArray& given : given_arrays(kernel.signature(), arguments)) {
      const Array before = given.parameter.read_only ? Array() : duplicate(given.array, Device::cpu(), stream_);
      arrays_.push_back({std::move(given), before});
    }
  }

  void add_to(RunReport& report) const {
    for (const auto& [given, before] : arrays_) {
      report.bytes_moved += given.array.bytes();
      if (before.size() == 0) continue;
      const Array after = given.array.to(Device::cpu(), stream_).contiguous();
      if (std::memcmp(after.data(), before.data(), after.bytes()) == 0) continue;
      report.changed.push_back(given.parameter.name);
      if (!is_all_zero(before)) report.bytes_moved += after.bytes();
    }
  }

 private:
  struct Watched {
    BoundArray given;
    Array before;  ///< empty if the kernel cannot write it
  };

  Stream stream_;
  std::vector<Watched> arrays_;
};

}  // namespace

RunReport checked_run(const Kernel& kernel, const std::vector<KernelArgument>& arguments, const RunOptions& options,
                      const std::function<RunReport()>& launch) {
  const Checker checker(kernel, arguments, options);
  std::optional<ChangeFinder> changes;
  if (options.find_changes) changes.emplace(kernel, arguments, options.stream);
  RunReport report = launch();
  report.checks = checker.results();
  if (changes) changes->add_to(report);
  return report;
}

}  // namespace workbench

std::optional<Check> Check::parse(const std::string& text) {
  const std::size_t name = workbench::name_length(text);
  const std::size_t close = workbench::closing_bracket(text, name);
  const std::size_t end = close == std::string::npos ? name : close + 1;
  const std::size_t equals = text.find_first_not_of(' ', end);
  const std::size_t right = text.find_first_not_of("= ", end);
  if (name == 0 || right == std::string::npos || text[equals] != '=') return std::nullopt;
  return Check{text.substr(0, end), text.substr(right)};
}

bool RunReport::ok() const { return std::ranges::all_of(checks, &CheckResult::ok); }

}  // namespace gridstride
