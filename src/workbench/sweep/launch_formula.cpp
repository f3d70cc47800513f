#include "gridstride/launch_formula.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "workbench/check/words.hpp"

namespace gridstride {
namespace {

/// Runs `work`, and says in what it throws which part of the formula was being read.
template <class Work>
auto reading(Option option, const std::string& text, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.kind(), Advice{option} + (" " + text + ": ") + error.message());
  }
}

KernelLaunch threads_of(const LaunchFormula& formula, const Kernel& kernel, const Definitions& numbers) {
  const Advice grid{Option::grid};
  const Advice size{Option::size};
  if (!formula.grid.empty() && !formula.size.empty()) {
    fail(ErrorKind::argument,
         "give " + grid + ", which counts blocks, or " + size + ", which counts threads, but not both");
  }
  if (formula.size.empty() && (formula.grid.empty() || formula.block.empty())) {
    fail(ErrorKind::argument, "say how many threads to launch, with " + grid + " and " + Advice{Option::block} +
                                  ", or with " + size + "\n  " + kernel.signature().text);
  }
  const auto read = [&](Option option, const std::string& text) {
    return reading(option, text, [&] { return parse_dim3(to_string(kernel.evaluate_extents(text, numbers))); });
  };
  if (formula.size.empty()) return {read(Option::grid, formula.grid), read(Option::block, formula.block)};
  const Dim3 wanted = read(Option::size, formula.size);
  const int axes = wanted.z > 1 ? 3 : wanted.y > 1 ? 2 : 1;
  const Dim3 each =
      formula.block.empty() ? default_block(kernel.signature(), axes) : read(Option::block, formula.block);
  return {grid_covering(wanted, each), each};
}

}  // namespace

KernelLaunch LaunchFormula::resolve(const Kernel& kernel, const Definitions& numbers) const {
  KernelLaunch launch = threads_of(*this, kernel, numbers);
  if (shared.empty()) return launch;
  launch.shared_bytes = reading(Option::shared_bytes, shared,
                                [&] { return element_count(kernel.evaluate_extents(shared, names(kernel, numbers))); });
  return launch;
}

Definitions LaunchFormula::names(const Kernel& kernel, const Definitions& numbers) const {
  const KernelLaunch launch = threads_of(*this, kernel, numbers);
  const auto volume = [](const Dim3& extents) { return fmt::format("{}*{}*{}", extents.x, extents.y, extents.z); };
  Definitions all{{"block", volume(launch.block)}, {"grid", volume(launch.grid)}};
  all.insert(all.end(), numbers.begin(), numbers.end());
  return all;
}

Dim3 default_block(const Signature& signature, int axes) {
  if (signature.required_block) return *signature.required_block;
  Dim3 block = std::array<Dim3, 3>{{{256}, {16, 16}, {8, 8, 4}}}[axes - 1];
  const std::int64_t most = signature.most_threads.value_or(block.count());
  if (axes == 1) return {std::min(block.x, most)};
  while (block.count() > most) (block.z > 1 ? block.z : block.y > 1 ? block.y : block.x) /= 2;
  return block;
}

std::pair<std::string, std::string> split_assignment(const std::string& text) {
  const std::size_t length = workbench::name_length(text);
  if (length == 0 || text[length] != '=') return {"", text};
  return {text.substr(0, length), text.substr(length + 1)};
}

std::string substitute(std::string_view text, const Definitions& names) {
  return workbench::replace_words(text, [&](const std::string& word) {
    const auto found = std::ranges::find(names.rbegin(), names.rend(), word, &Definitions::value_type::first);
    return found == names.rend() ? word : "(" + found->second + ")";
  });
}

}  // namespace gridstride
