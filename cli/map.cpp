#include "gridstride/map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/arrays.hpp"
#include "common/job.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

constexpr const char* examples_and_language = R"(  gridstride map 'x + 100' x=iota:f32:10
  gridstride map 'sqrt(x*x + w*w)' x=dx.npy w=dy.npy -o length.npy
  gridstride map 'col / cols' --shape 256x256 --dtype f32 -o gradient.pfm

Expressions follow NumPy 2:
  operators   + - * / // % **   == != < <= > >=   & | ^ ~ << >>
  choice      where minimum maximum fmin fmax clip
  signs       abs sign copysign fmod isnan isinf isfinite signbit logical_and logical_or logical_not
  rounding    floor ceil trunc rint round
  powers      sqrt cbrt square hypot exp exp2 expm1 log log2 log10 log1p erf
  angles      sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh degrees radians
  complex     real imag conj angle complex 1j; complex numbers also take + - * / ** square abs exp sqrt
  casts       bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128
  constants   pi e inf nan True False
  position    i (flat index), row, col, rows, cols (of the last two axes))";

/// Cuts NAME=ARRAY in two.
std::pair<std::string, std::string> split_input(const std::string& word) {
  const auto refusal = [&](const std::string& advice) {
    return Error(ErrorKind::argument, fmt::format("map: cannot use '{}': {}", word, advice));
  };
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == word.size()) {
    throw refusal(names_array(word) && word != "-" ? "give the array a name, as in x=" + word
                                                   : "write NAME=ARRAY, and put the whole expression in quotes");
  }
  const std::string source = word.substr(equals + 1);
  if (!names_array(source) && source.find_first_not_of("0123456789.+-e") == std::string::npos) {
    throw refusal("a name stands for an array; write a number in the expression itself");
  }
  return {word.substr(0, equals), source};
}

struct MapCommand {
  std::string expression;
  std::vector<std::string> arrays;
  std::string shape;
  std::string dtype;
  JobOptions job_options;
  ArrayReader reader;
  ArrayWriter writer;

  std::vector<NamedArray> read_inputs() {
    std::vector<std::string> names(arrays.size());
    std::ranges::transform(arrays, names.begin(), [](const std::string& word) { return split_input(word).first; });
    reader.expect_names(names);
    std::vector<NamedArray> inputs;
    for (const std::string& word : arrays) {
      const auto [name, source] = split_input(word);
      inputs.push_back({name, reader.open_named(name, source).read_all()});
    }
    return inputs;
  }

  Status run() {
    writer.check();
    if (expression.starts_with(" -")) expression.erase(0, 1);  // The space hid it from the parser of options.
    MapOptions options;
    if (!shape.empty()) options.shape = parse_shape(shape);
    if (!dtype.empty()) options.dtype = parse_dtype(dtype);
    reader.read_text_as(options.dtype, TableOptions::Cast::if_needed);
    std::vector<NamedArray> inputs = read_inputs();

    const MapSummary summary = summarize_map(expression, inputs, options);
    const bool lends_shape = summary.names.empty() && !options.shape;
    std::erase_if(inputs, [&](const NamedArray& input) {
      const bool unused = std::find(summary.names.begin(), summary.names.end(), input.name) == summary.names.end();
      if (unused && !lends_shape) warn(fmt::format("the expression does not use {}", input.name));
      return unused;
    });

    Job job(job_options, summary.work);
    for (NamedArray& input : inputs) input.array = job.upload(input.array);
    options.out = Array::empty(summary.shape, summary.dtype, job.device());
    job.run([&] { map(expression, inputs, options); });
    const Array result = job.download(*options.out);
    job.verify([&] { return verify_map(expression, inputs, result, options); });
    writer.deliver(result, job_options.json);
    return job_options.json ? job.finish(writer.to_json(result)) : job.finish();
  }
};

}  // namespace

Action define_map(Command& command) {
  const auto self = std::make_shared<MapCommand>();
  command.option("expression", self->expression, "What to compute for each element, in quotes").required();
  command.option("arrays", self->arrays, "The arrays that it names, each as NAME=ARRAY");
  command.option("--shape", self->shape, "The result's shape, rows first; arrays broadcast to it").shown_as("SHAPE");
  command.option("--dtype", self->dtype, "Cast the result to this type, such as f32 or u8").shown_as("TYPE");
  self->writer.add_to(command);
  self->job_options.add_to(command);
  self->reader.add_to(command);
  command.examples(examples_and_language);
  return [self] { return self->run(); };
}

}  // namespace gridstride::cli
