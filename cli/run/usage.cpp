#include "run/usage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/spelling.hpp"

namespace gridstride::cli {
namespace {

using Kind = Parameter::Kind;

constexpr double seconds_for_a_trial = 0.25;
constexpr int most_timeouts = 4;

struct Guess {
  std::string size;
  Dim3 block;
  std::string shape;   ///< of every array
  std::string number;  ///< for every integer that could be a size
  std::string local = "block";
  std::string shared = "block*8";
  bool indexes_safely = false;  ///< integer inputs are zeros, in case they are indices
};

/// The plainest first. The others leave room for a kernel that reaches further, or wants a block of its own size.
std::vector<Guess> guesses(const Signature& signature) {
  const int axes = signature.dimensions;
  const std::string shape = std::array{"1024", "64x64", "16x16x16"}[axes - 1];
  const std::array<std::vector<Dim3>, 3> usual{{{{128}, {64}, {32}, {16}, {8}, {1}},
                                                {{32, 32}, {32, 8}, {8, 8}, {4, 4}, {1, 1}},
                                                {{4, 4, 4}, {2, 2, 2}, {1, 1, 1}}}};
  std::vector<Dim3> blocks{default_block(signature, axes)};
  for (const Dim3& block : signature.required_block ? std::vector<Dim3>() : usual[axes - 1]) {
    if (block.count() <= signature.most_threads.value_or(block.count())) blocks.push_back(block);
  }
  std::vector<Guess> all;
  for (const Dim3& block : blocks) {
    all.push_back({shape, block, shape, shape.substr(0, shape.find('x'))});
    for (const char* number : {"32", "1"})
      all.push_back({to_string(block), block, "65536", number, "4096", "32768", true});
  }
  return all;
}

std::string sample_value(const Parameter& parameter, bool is_output, const Guess& guess) {
  if (parameter.is_texture) return fmt::format("{}:f32:{}", parameter.read_only ? "random" : "zeros", guess.shape);
  const DType dtype = parameter.dtype.value_or(DType::u8);
  const std::int64_t lanes = std::max<std::int64_t>(parameter.element_bytes / size_of(dtype), 1);
  switch (parameter.kind) {
    case Kind::array: {
      const bool is_zeros = is_output || !parameter.dtype || (guess.indexes_safely && !is_float(dtype));
      // An iota of bytes would not fit.
      const char* values = is_zeros ? "zeros" : is_float(dtype) || size_of(dtype) < 4 ? "random" : "iota";
      // Where the element's size is not known, eight bytes each will do for most.
      const std::int64_t each = parameter.element_bytes == 0 && !parameter.dtype ? 8 : lanes;
      return fmt::format("{}:{}:{}{}", values, to_string(dtype), guess.shape, each > 1 ? fmt::format("x{}", each) : "");
    }
    case Kind::variable: return fmt::format("{}:{}:{}", parameter.dtype ? "ones" : "zeros", to_string(dtype), lanes);
    case Kind::local: return guess.local;
    case Kind::value: break;
  }
  std::string numbers = is_integer(dtype) && size_of(dtype) >= 4 && parameter.count == 1 ? guess.number : "1";
  for (std::int64_t i = 1; i < parameter.count; ++i) numbers += ",1";
  return numbers;
}

LaunchOptions with_guess(LaunchOptions options, const Signature& signature, const Guess& guess) {
  options.formula = {.block = to_string(guess.block), .size = guess.size};
  if (signature.uses_dynamic_shared) options.formula.shared = guess.shared;
  const auto is_input = [](const Parameter& p) { return p.kind == Kind::array && p.read_only; };
  const bool has_input = std::ranges::any_of(signature.parameters, is_input);
  for (const Parameter& parameter : signature.parameters) {
    if (!parameter.required) continue;
    options.arguments.push_back(parameter.name + "=" +
                                sample_value(parameter, has_input && !parameter.read_only, guess));
  }
  return options;
}

/// The first guess that runs, and true; or else the plainest, and whether it is free of blame.
std::pair<LaunchOptions, bool> best_guess(const LaunchOptions& given, const Kernel& kernel) {
  const std::vector<Guess> all = guesses(kernel.signature());
  int timeouts = 0;
  bool faulted = false;
  for (const Guess& guess : all) {
    const LaunchOptions options = with_guess(given, kernel.signature(), guess);
    try {
      kernel.run(options.launch(kernel), options.read_arguments(kernel),
                 {.device = "sim", .timeout_seconds = seconds_for_a_trial});
      return {options, true};
    } catch (const KernelFault& fault) {
      faulted = true;
      if (fault.cause() == "timeout" && ++timeouts == most_timeouts) break;
    } catch (const Error& error) {
      // With no compiler, or an instruction that is not simulated, no guess can be tried.
      if (error.kind() != ErrorKind::argument) break;
    }
  }
  return {with_guess(given, kernel.signature(), all[0]), !faulted};
}

}  // namespace

std::string usage(const LaunchOptions& given, const Kernel& kernel, const std::string& command) {
  std::string text = kernel.signature().text + "\n";
  for (const Parameter& parameter : kernel.signature().parameters) {
    if (parameter.kind == Kind::variable) text += fmt::format("  {}: {}\n", parameter.name, parameter.type);
  }
  const auto [options, runs] = best_guess(given, kernel);
  std::string line = fmt::format("gridstride {} {}", command,
                                 shell_word(options.file.starts_with('-') ? "./" + options.file : options.file));
  if (!options.kernel.empty()) line += " --kernel " + shell_word(options.kernel);
  for (const std::string& define : options.defines) line += " -D " + shell_word(define);
  for (const std::string& folder : options.include_dirs) line += " -I " + shell_word(folder);
  if (!options.architecture.empty()) line += " --arch " + options.architecture;
  line += fmt::format(" --size {} --block {}", options.formula.size, options.formula.block);
  if (!options.formula.shared.empty()) line += " --shared " + shell_word(options.formula.shared);
  for (const std::string& argument : options.arguments) line += " " + argument;
  return fmt::format(
      "{}\nA command to start from, whose sizes are guesses:\n  {}\n{}", text, line,
      runs ? "" : "The kernel faulted on the simulator with these sizes, and with all others that were tried.\n");
}

}  // namespace gridstride::cli
