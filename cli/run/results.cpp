#include "run/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "common/spelling.hpp"
#include "common/terminal.hpp"
#include "run/words.hpp"

namespace gridstride::cli {
namespace {

// An array from elsewhere may be a long sum, added in another order than the kernel's.
constexpr std::int64_t terms_assumed_of_an_array = 1024;

const Parameter& parameter_of(const Kernel& kernel, const KernelArgument& argument) {
  return *std::ranges::find(kernel.signature().parameters, argument.name, &Parameter::name);
}

std::pair<std::string, std::string> named(const std::string& word, const char* option, const char* form) {
  auto parts = split_assignment(word);
  if (parts.first.empty() || parts.second.empty())
    refuse_option(fmt::format("{} takes {}, not '{}'", option, form, word));
  return parts;
}

/// Of a check, which may be written with spaces or with ==. Its left side is a name or a call.
std::pair<std::string, std::string> sides_of(const std::string& word) {
  const std::size_t name = name_length(word);
  const std::size_t close = closing_bracket(word, name);
  const std::size_t end = close == std::string::npos ? name : close + 1;
  const std::size_t equals = word.find_first_not_of(' ', end);
  const std::size_t right = word.find_first_not_of("= ", end);
  if (name == 0 || right == std::string::npos || word[equals] != '=') {
    refuse_option(fmt::format("--expect takes NAME=ARRAY or NAME=EXPRESSION, not '{}'", word));
  }
  return {word.substr(0, end), word.substr(right)};
}

bool is_call(const std::string& subject) { return subject.ends_with(')'); }

bool is_all_zero(const Array& array) {
  const auto* bytes = static_cast<const char*>(array.data());
  return array.size() == 0 || (bytes[0] == 0 && std::memcmp(bytes, bytes + 1, array.bytes() - 1) == 0);
}

Array duplicate(const Array& array) {
  Array twin = Array::empty(array.shape(), array.dtype());
  copy(array, twin);
  return twin;
}

}  // namespace

Results::Results(const Kernel& kernel, const std::vector<KernelArgument>& arguments, const LaunchOptions& setting,
                 const TrialOptions& options)
    : options_(options), kernel_(kernel), values_(kernel.values_of(arguments)) {
  const bool tracks_changes = options.time || shows_changes() || !options.output.path().empty();
  for (const KernelArgument& argument : arguments) {
    const Array* array = std::get_if<Array>(&argument.value);
    const Parameter& parameter = parameter_of(kernel, argument);
    if (array == nullptr || parameter.kind == Parameter::Kind::local) continue;
    arrays_.push_back({argument.name, *array});
    if (tracks_changes && !parameter.read_only) arrays_.back().before = duplicate(*array);
  }

  for (const std::string& name : options.prints) find(name, "--print");
  for (const std::string& word : options.saves) {
    const auto [name, path] = named(word, "--save", "NAME=FILE");
    find(name, "--save");
    check_savable(path);
  }
  for (const std::string& word : options.expectations) checks_.push_back(read_check(word, setting));
}

Results::Check Results::read_check(const std::string& word, const LaunchOptions& setting) const {
  const auto [subject, source] = sides_of(word);
  if (!is_call(subject)) find(subject, "--expect");
  try {
    const Expected left =
        is_call(subject) ? evaluate_subject(subject, values_, kernel_) : Expected{find(subject, "").array};
    const bool is_input = std::ranges::any_of(values_, [&, &text = source](const NamedArray& input) {
      return text == input.name || text == input.name + ".T";
    });
    const bool is_file_name =
        source.ends_with(".npy") || (name_length(source) == source.size() && source.find('.') != std::string::npos);
    Expected right;
    if (!is_input && (names_array(source) || is_file_name || is_list(source))) {
      const Array values = ArrayReader(setting.reader).read(setting.with_shape_resolved(source, kernel_));
      right = {shaped_like(values, left.values), terms_assumed_of_an_array};
    } else {
      right = evaluate_expectation(source, values_, left.values, kernel_);
    }
    right.terms = std::max(right.terms, left.terms);
    right.rounded_as = left.rounded_as;
    return {subject, right};
  } catch (const Error& error) {
    throw Error(error.kind(), "--expect " + word + ": " + error.message());
  }
}

bool Results::Tracked::has_changed() const {
  return before && array.size() > 0 && std::memcmp(array.data(), before->data(), array.bytes()) != 0;
}

const Results::Tracked& Results::find(const std::string& name, const std::string& option) const {
  const auto found = std::ranges::find(arrays_, name, &Tracked::name);
  if (found != arrays_.end()) return *found;
  for (const Parameter& parameter : kernel_.signature().parameters) {
    if (parameter.name != name || parameter.kind != Parameter::Kind::variable || !parameter.dtype) continue;
    refuse_option(fmt::format("{0} {1}: give the variable an array to start from, as in {1}=zeros:{2}:{3}", option,
                              name, to_string(*parameter.dtype), parameter.count));
  }
  std::string names;
  for (const Tracked& tracked : arrays_) names += (names.empty() ? "" : ", ") + tracked.name;
  refuse_option(fmt::format("{} {}: no array of that name is given; {}", option, name,
                            names.empty() ? "there are none" : "the arrays are " + names));
}

std::vector<const Results::Tracked*> Results::changed() const {
  std::vector<const Tracked*> found;
  for (const Tracked& tracked : arrays_) {
    if (tracked.has_changed()) found.push_back(&tracked);
  }
  return found;
}

bool Results::shows_changes() const {
  return options_.prints.empty() && options_.saves.empty() && options_.expectations.empty() &&
         options_.output.path().empty() && !options_.time && !options_.is_sweep;
}

double Results::bytes_moved() const {
  std::int64_t bytes = 0;
  for (const Tracked& tracked : arrays_)
    bytes += tracked.array.bytes() * (tracked.has_changed() && !is_all_zero(*tracked.before) ? 2 : 1);
  return static_cast<double>(bytes);
}

void Results::print(Json& outcome) const {
  std::vector<const Tracked*> shown = shows_changes() ? changed() : std::vector<const Tracked*>();
  for (const std::string& name : options_.prints) shown.push_back(&find(name, "--print"));
  for (const Tracked* tracked : shown) {
    if (options_.json) {
      outcome["arrays"][tracked->name] = ArrayWriter().to_json(tracked->array);
      continue;
    }
    if (shown.size() > 1 || shows_changes()) fmt::print("{}: {}\n", tracked->name, describe(tracked->array));
    if (shows_changes()) {
      print_excerpt(tracked->array, terminal().value_or(Screen()));
    } else {
      print_array(tracked->array);
    }
  }
  if (shown.empty() && shows_changes() && !arrays_.empty()) warn("the kernel changed none of its arrays");
}

Json Results::check_and_deliver() const {
  Json outcome = Json::object();
  for (const auto& [name, expected] : checks_) {
    const Array got = is_call(name) ? evaluate_subject(name, values_, kernel_).values : find(name, "--expect").array;
    const Comparison comparison = compare(name, got, expected, options_.tolerance);
    outcome["verified"] = outcome.value("verified", true) && comparison.wrong == 0;
    outcome["checks"].push_back({{"array", name}, {"wrong", comparison.wrong}, {"message", comparison.message}});
  }
  print(outcome);
  for (const std::string& word : options_.saves) {
    const auto [name, path] = split_assignment(word);
    save(path, find(name, "--save").array, {.warn = warn, .spelling = flag_spelling()});
  }
  if (!options_.output.path().empty()) {
    auto written = changed();
    const auto is_writable = [](const Tracked& tracked) { return tracked.before.has_value(); };
    if (std::ranges::count_if(arrays_, is_writable) == 1) written = {&*std::ranges::find_if(arrays_, is_writable)};
    if (written.size() != 1) {
      refuse_option(fmt::format(
          "-o writes the one array that the kernel changes, but it changed {}; use --save NAME=FILE", written.size()));
    }
    options_.output.deliver(written[0]->array, options_.json);
  }
  return outcome;
}

}  // namespace gridstride::cli
