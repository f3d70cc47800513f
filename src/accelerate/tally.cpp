#include "accelerate/tally.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <vector>

namespace gridstride::accelerate {
namespace {

// A factorization has a new shape in each call.
constexpr std::size_t most_shapes_kept = 10'000;
constexpr std::size_t most_shapes_shown = 12;

std::string calls_in_words(std::int64_t calls) { return fmt::format("{} call{}", calls, calls == 1 ? "" : "s"); }

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

}  // namespace

Tally& Tally::of_process() {
  static auto* const only = new Tally;
  return *only;
}

void Tally::count(const Call& call, const std::string& why_left) {
  const std::scoped_lock lock(mutex_);
  const auto add_to = [&](Sum& sum) {
    ++sum.calls;
    sum.multiply_adds += std::max(multiply_adds(call), 0.0);
  };
  Group& group = groups_[why_left];
  add_to(group.all);
  const Key key{call.function, call.m, call.n, call.k, call.batches};
  if (group.shapes.size() < most_shapes_kept || group.shapes.contains(key)) add_to(group.shapes[key]);
}

std::string Tally::describe(const std::string& why_left, const Group& group, double all_multiply_adds) {
  std::vector<std::pair<Key, Sum>> shapes(group.shapes.begin(), group.shapes.end());
  std::ranges::stable_sort(shapes, std::greater(), [](const auto& shape) { return shape.second.multiply_adds; });
  shapes.resize(std::min(shapes.size(), most_shapes_shown));
  std::string text = why_left.empty() ? "taken\n" : fmt::format("left to cuBLAS: {}\n", why_left);
  Sum rest = group.all;
  const auto row = [&](const Sum& sum, const std::string& what) {
    text += fmt::format("  {:5.1f}% {:>13}  {}\n", percent(sum.multiply_adds, all_multiply_adds),
                        calls_in_words(sum.calls), what);
  };
  for (const auto& [key, sum] : shapes) {
    row(sum, fmt::format("{} {}{} x {} x {}", key.function, key.batches == 1 ? "" : fmt::format("{} of ", key.batches),
                         key.m, key.n, key.k));
    rest = {rest.calls - sum.calls, std::max(rest.multiply_adds - sum.multiply_adds, 0.0)};
  }
  if (rest.calls > 0) row(rest, "of other shapes");
  return text;
}

std::string Tally::report(std::string_view program) const {
  const std::scoped_lock lock(mutex_);
  Sum all;
  for (const auto& [why_left, group] : groups_)
    all = {all.calls + group.all.calls, all.multiply_adds + group.all.multiply_adds};
  const Sum taken = groups_.contains("") ? groups_.at("").all : Sum{};
  std::string text =
      fmt::format("accelerate: {}: took {} of {}, with {:.1f}% of the multiply-adds\n", program, taken.calls,
                  calls_in_words(all.calls), percent(taken.multiply_adds, all.multiply_adds));
  for (const auto& [why_left, group] : groups_) text += describe(why_left, group, all.multiply_adds);
  return text;
}

}  // namespace gridstride::accelerate

const char* gridstride_accelerate_report() noexcept {
  try {
    static auto* const text = new std::string;
    return text->assign(gridstride::accelerate::Tally::of_process().report(program_invocation_short_name)).c_str();
  } catch (const std::exception&) {
    return "accelerate: too little memory for the report\n";
  }
}
