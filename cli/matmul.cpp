#include "gridstride/matmul.hpp"

#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "common/arrays.hpp"
#include "common/job.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

struct Options {
  std::string a;
  std::string b;
  std::string dtype;
  std::string precision = "auto";
  JobOptions job;
  ArrayReader reader;
  ArrayWriter writer;
};

/// The library's message, with the user's names for the inputs.
void check_shapes(const Options& options, const Array& a, const Array& b) {
  try {
    matmul_shape(a.shape(), b.shape());
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::size_t advice = message.find("; the columns");
    if (advice == std::string::npos) throw;
    throw Error(error.kind(), fmt::format("matmul: {} is {} and {} is {}{}", options.a, to_string(a.shape()), options.b,
                                          to_string(b.shape()), message.substr(advice)));
  }
}

Status run(Options& options) {
  options.writer.check();
  const auto dtype = options.dtype.empty() ? std::nullopt : std::optional(parse_dtype(options.dtype));
  const auto read = [&](const std::string& source) {
    const Array array = options.reader.read(source);
    return array.astype(dtype.value_or(array.dtype()));
  };
  const Array a = read(options.a);
  const Array b = read(options.b);
  check_shapes(options, a, b);

  Job job(options.job, matmul_work(a, b), true);
  const Array left = job.upload(a);
  const Array right = job.upload(b);
  MatmulOptions settings{.precision = options.precision == "fma" ? Precision::fma : Precision::automatic};
  job.run([&] { settings.out = matmul(left, right, settings); });
  const Array product = job.download(*settings.out);
  job.verify([&] { return verify_matmul(a, b, product); });
  options.writer.deliver(product, options.job.json);
  return options.job.json ? job.finish(options.writer.to_json(product)) : job.finish();
}

}  // namespace

Action define_matmul(Command& command) {
  const auto options = std::make_shared<Options>();
  command.option("A", options->a, "The left matrix, vector or stack of matrices").required().shown_as("ARRAY");
  command.option("B", options->b, "The right one").required().shown_as("ARRAY");
  command.option("--dtype", options->dtype, "Cast both inputs to this type first").shown_as("TYPE");
  command.option("--precision", options->precision, "auto may use tensor cores for f32; fma never does")
      .one_of({"auto", "fma"});
  options->writer.add_to(command);
  options->job.add_to(command);
  options->reader.add_to(command);
  command.examples(
      "  gridstride matmul a.npy b.npy -o c.npy\n"
      "  gridstride matmul normal:f32:4096x4096 normal:f32:4096x4096 --device cuda --time -o c.npy");
  return [options] { return run(*options); };
}

}  // namespace gridstride::cli
