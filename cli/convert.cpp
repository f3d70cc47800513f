#include <memory>
#include <nlohmann/json.hpp>

#include "common/arrays.hpp"
#include "common/job.hpp"

namespace gridstride::cli {
namespace {

struct Convert {
  std::string source;
  std::string dtype;
  std::string shape;
  bool json = false;
  ArrayReader reader;
  ArrayWriter writer;

  Status run() {
    writer.check();
    const auto new_dtype = dtype.empty() ? std::nullopt : std::optional(parse_dtype(dtype));
    const auto new_shape = shape.empty() ? std::nullopt : std::optional(parse_shape(shape));
    reader.read_text_as(new_dtype, TableOptions::Cast::always);
    Array array = reader.read(source);
    if (new_dtype) array = array.astype(*new_dtype);
    if (new_shape) array = array.reshape(*new_shape);
    writer.deliver(array, json);
    if (json) print_json(writer.to_json(array));
    return Status::done;
  }
};

}  // namespace

Action define_convert(Command& command) {
  const auto convert = std::make_shared<Convert>();
  command.option("IN", convert->source, "A file, raw:TYPE:PATH, or a generator such as random:f32:100x64").required();
  convert->writer.add_as_positional(command);
  command.option("--dtype", convert->dtype, "Cast the values, as NumPy's astype does").shown_as("TYPE");
  command.option("--shape", convert->shape, "Give the same values another shape").shown_as("SHAPE");
  command.flag("--json", convert->json, "Print the type and shape as JSON");
  convert->reader.add_to(command);
  command.examples(
      "  gridstride convert stack.tif stack.npy\n"
      "  gridstride convert results.csv heights.npy --column height\n"
      "  gridstride convert depth.pfm depth.png --normalize\n"
      "  gridstride convert raw:u16,big,offset=512,shape=480x640:scan.bin scan.png");
  return [convert] { return convert->run(); };
}

}  // namespace gridstride::cli
