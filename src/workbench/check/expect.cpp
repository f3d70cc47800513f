#include "workbench/check/expect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "gridstride/histogram.hpp"
#include "gridstride/matmul.hpp"

#include "core/fail.hpp"
#include "expr/parse.hpp"
#include "gridstride/launch_formula.hpp"
#include "workbench/check/fold.hpp"
#include "workbench/check/words.hpp"

namespace gridstride::workbench {
namespace {

using Words = std::vector<std::string>;

/// Each call is evaluated by recursion, before `map` sees the text and applies its own limit.
void check_depth(const std::string& expression) {
  int depth = 0;
  for (const char c : expression) {
    depth = std::max(depth + static_cast<int>(c == '(') - static_cast<int>(c == ')'), 0);
    if (depth > expr::max_depth) fail(ErrorKind::argument, "it is nested more than {} deep", expr::max_depth);
  }
}

class Evaluation {
 public:
  Evaluation(const CheckScope& scope, Array target)
      : inputs_(scope.arguments), target_(std::move(target)), kernel_(*scope.kernel), warn_(scope.warn) {}

  /// In the shape and type that the expression itself has.
  Expected own_result(const std::string& expression) {
    const Array values = elementwise(expression);
    return {.values = values, .terms = terms_, .rounded_as = coarsest_};
  }

  Expected result(const std::string& expression) {
    Array values = shaped_like(elementwise(expression, true), target_);
    // A kernel's store converts to the array's type as C does.
    if (!is_float(target_.dtype())) values = values.astype(target_.dtype());
    return {values, terms_, has_folded_ && is_spread_ && target_.size() > 1};
  }

 private:
  Array elementwise(const std::string& expression, bool is_whole = false) {
    check_depth(expression);
    if (expression.find('@') != std::string::npos) fail(ErrorKind::argument, "write a @ b as matmul(a,b)");
    std::vector<NamedArray> used;
    const std::string text = replace_words(with_calls_done(expression), [&](const std::string& word) {
      if (word.ends_with(".T") && !has_input(word) && has_input(word.substr(0, word.size() - 2))) {
        inputs_.push_back({word, transposed(word.substr(0, word.size() - 2))});
      }
      const auto input = std::ranges::find(inputs_, word, &NamedArray::name);
      if (input == inputs_.end()) return constant_or_name(word);
      const DType dtype = input->array.dtype();
      if (is_float(dtype) && input->array.ndim() > 0 && (!coarsest_ || size_of(dtype) < size_of(*coarsest_)))
        coarsest_ = dtype;
      const std::string name =
          word.find_first_of(".:") == std::string::npos ? word : fmt::format("_{}", input - inputs_.begin());
      if (std::ranges::count(used, name, &NamedArray::name) == 0) used.push_back({name, input->array});
      return name;
    });
    const bool has_array = std::ranges::any_of(used, [](const NamedArray& input) { return input.array.ndim() > 0; });
    is_spread_ = is_whole && !has_array;
    try {
      return map(text, used, {.shape = is_spread_ ? std::optional(target_.shape()) : std::nullopt});
    } catch (const Error&) {
      // Given every argument, `map` can say which one an unknown name was meant for.
      for (const NamedArray& input : inputs_) {
        const bool is_plain = input.name.find_first_of(".:") == std::string::npos && !input.name.starts_with('_');
        if (is_plain && std::ranges::count(used, input.name, &NamedArray::name) == 0) used.push_back(input);
      }
      summarize_map(text, used);
      throw;
    }
  }

  bool has_input(const std::string& name) const { return std::ranges::count(inputs_, name, &NamedArray::name) > 0; }

  Array transposed(const std::string& expression) {
    const Array values = elementwise(expression);
    if (values.ndim() < 2 && warn_) {
      warn_(fmt::format("{} has one axis, so transposing changes nothing; give it a shape such as 64x64", expression));
    }
    return values.transpose();
  }

  std::string constant_or_name(const std::string& word) const {
    if (word == "i" || word == "row" || word == "col" || word == "rows" || word == "cols") return word;
    try {
      const double value = kernel_.evaluate(word);
      return std::isfinite(value) && word != "true" && word != "false" ? fmt::format("({})", value) : word;
    } catch (const Error&) {
      return word;  // `map` knows it, or says what it does know.
    }
  }

  /// Replaces each call to a function of whole arrays by the name of its result.
  std::string with_calls_done(const std::string& expression) {
    std::string text;
    for (std::size_t at = 0; at < expression.size();) {
      const std::string word = expression.substr(at, std::max<std::size_t>(name_length(expression.substr(at)), 1));
      at += word.size();
      const std::size_t close = name_length(word) > 0 ? closing_bracket(expression, at) : std::string::npos;
      const auto value =
          close == std::string::npos ? std::nullopt : call(word, split_list(expression.substr(at + 1, close - at - 1)));
      if (value) {
        inputs_.push_back({fmt::format("_{}", inputs_.size()), *value});
        at = close + 1;
      }
      text += value ? inputs_.back().name : word;
    }
    return text;
  }

  std::optional<Array> call(const std::string& function, const Words& arguments) {
    if (function == "matmul" || function == "dot") return product(arguments);
    if (function == "histogram") return counts(arguments);
    if (function == "transpose" && arguments.size() == 1) return transposed(arguments[0]);
    if (!is_fold(function)) return std::nullopt;
    const Folded folded = fold(function, elementwise(arguments[0]), fold_options(function, arguments));
    terms_ = std::max(terms_, folded.terms);
    has_folded_ = true;
    return folded.values;
  }

  FoldOptions fold_options(const std::string& function, const Words& arguments) const {
    FoldOptions options;
    for (std::size_t at = 1; at < arguments.size(); ++at) {
      std::string argument = arguments[at];
      std::erase(argument, ' ');
      const auto [name, value] = split_assignment(argument);
      if (name == "keepdims" && (value == "True" || value == "False")) {
        options.keeps_axis = value == "True";
      } else if (name.empty() && (function == "min" || function == "max")) {
        // C and NumPy read max(x, 1) differently.
        fail(ErrorKind::argument, "write {0}imum(a, b) to choose element by element, or {0}(x, axis=1)", function);
      } else if (name == "axis" || (name.empty() && at == 1)) {
        const double axis = kernel_.evaluate(value);
        if (axis != std::trunc(axis) || std::abs(axis) > max_dimensions)
          fail(ErrorKind::argument, "{} is not an axis", value);
        options.axis = static_cast<int>(axis);
      } else {
        fail(ErrorKind::argument, "write {0}(x), {0}(x, axis=1) or {0}(x, axis=1, keepdims=True)", function);
      }
    }
    return options;
  }

  Array product(const Words& arguments) {
    if (arguments.size() != 2) fail(ErrorKind::argument, "matmul takes two arrays, as in matmul(a,b)");
    const Array a = elementwise(arguments[0]);
    const Array b = elementwise(arguments[1]);
    if (a.ndim() == 1 && b.ndim() == 1 && target_.size() > 1) {
      fail(ErrorKind::argument, "matmul needs to know the rows and columns; give its arrays shapes such as 64x64");
    }
    const Array values = matmul(a.astype(DType::f64), b.astype(DType::f64));
    terms_ = std::max(terms_, a.shape(-1));
    return is_float(a.dtype()) || is_float(b.dtype()) ? values : values.astype(DType::i64);
  }

  /// The array that is being checked says how many bins there are.
  Array counts(const Words& arguments) {
    if (arguments.size() != 1 && arguments.size() != 3)
      fail(ErrorKind::argument, "write histogram(x), or histogram(x,LOW,HIGH)");
    const Array values = elementwise(arguments[0]);
    HistogramOptions options{.bins = target_.size()};
    if (arguments.size() == 3) {
      options.range = {elementwise(arguments[1]).to_vector<double>().at(0),
                       elementwise(arguments[2]).to_vector<double>().at(0)};
    } else if (!is_float(values.dtype())) {
      options.range = {-0.5, static_cast<double>(options.bins) - 0.5};
    }
    return histogram(values, options).counts;
  }

  std::vector<NamedArray> inputs_;
  Array target_;
  const Kernel& kernel_;
  std::function<void(const Message&)> warn_;
  std::int64_t terms_ = 1;
  bool has_folded_ = false;
  bool is_spread_ = false;         ///< the last expression had only numbers, and took its shape from the target
  std::optional<DType> coarsest_;  ///< of the float arrays used
};

}  // namespace

Expected evaluate_expectation(const std::string& expression, const CheckScope& scope, const Array& target) {
  return Evaluation(scope, target).result(expression);
}

Expected evaluate_subject(const std::string& expression, const CheckScope& scope) {
  return Evaluation(scope, Array::zeros({}, DType::f64)).own_result(expression);
}

Array shaped_like(const Array& values, const Array& target) {
  if (values.size() == target.size()) return values.reshape(target.shape());
  try {
    return values.broadcast_to(target.shape());
  } catch (const Error&) {
    fail(ErrorKind::argument, "that is {}, but the array is {}", describe(values), describe(target));
  }
}

}  // namespace gridstride::workbench
