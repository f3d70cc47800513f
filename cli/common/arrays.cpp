#include "common/arrays.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/spelling.hpp"
#include "gridstride/error.hpp"
#include "gridstride/generate.hpp"

namespace gridstride::cli {
namespace {

constexpr std::array<std::string_view, 6> generators{"zeros:", "ones:", "empty:", "iota:", "random:", "normal:"};

/// Takes the text up to `separator` off the front, or all of it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::argument, message); }

/// Runs `parse`, and puts the source's name in front of what it throws.
template <class Parse>
auto naming(const std::string& source, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw Error(error.kind(), source + ": " + error.message());
  }
}

/// TYPE[,big|little][,offset=BYTES][,shape=SHAPE]
RawOptions parse_raw_options(std::string_view text) {
  RawOptions raw{.dtype = parse_dtype(take_until(text, ','))};
  while (!text.empty()) {
    const std::string_view option = take_until(text, ',');
    const std::string_view value = option.substr(option.find('=') + 1);
    if (option == "big" || option == "little") {
      raw.byte_order = option == "big" ? std::endian::big : std::endian::little;
    } else if (option.starts_with("shape=")) {
      raw.shape = parse_shape(value);
    } else if (option.starts_with("offset=") && parse_shape(value).size() == 1) {
      raw.offset = parse_shape(value).front();
    } else {
      refuse(fmt::format("'{}' is not big, little, offset=BYTES (in decimal) or shape=ROWSxCOLUMNS", option));
    }
  }
  return raw;
}

char parse_delimiter(const std::string& word) {
  if (word == "tab" || word == "\\t") return '\t';
  if (word == "space") return ' ';
  if (word.size() != 1) refuse(fmt::format("--delimiter takes one character, tab or space, not '{}'", word));
  return word[0];
}

/// Neighbouring seeds must not share a stream with each other's later arguments. The first argument keeps the seed.
std::uint64_t seed_for(std::int64_t seed, std::uint64_t argument) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return static_cast<std::uint64_t>(seed) + argument * golden_ratio;
}

/// "1,2,3", or with brackets, which may nest.
Array parse_list(const std::string& text) {
  const std::string bracketed = text.starts_with('[') ? text : "[" + text + "]";
  const auto depth = bracketed.find_first_not_of("[ ");
  const std::size_t axes = std::ranges::count(bracketed.substr(0, depth), '[');
  if (std::cmp_greater(axes, max_dimensions)) refuse(fmt::format("an array has at most {} axes", max_dimensions));
  std::vector<double> values;
  Shape shape(axes);
  std::vector<std::int64_t> open;  // the items so far in each list that has not closed
  bool wants_item = true;
  for (const char *at = bracketed.c_str(), *const end = at + bracketed.size(); at < end;) {
    bool fits = true;
    if (*at == ' ') {
      ++at;
    } else if (*at == '[') {
      fits = wants_item && open.size() < axes;
      open.push_back(0);
      ++at;
    } else if (wants_item) {
      const auto [stop, error] = std::from_chars(at + (*at == '+' ? 1 : 0), end, values.emplace_back());
      fits = error == std::errc() && open.size() == axes;
      if (fits) ++open.back();
      at = stop;
      wants_item = false;
    } else if (*at == ']' && !open.empty()) {
      std::int64_t& extent = shape[open.size() - 1];
      if (extent != 0 && extent != open.back())
        refuse(fmt::format("one row has {} items and another {}", extent, open.back()));
      extent = open.back();
      open.pop_back();
      if (!open.empty()) ++open.back();
      ++at;
    } else {
      fits = *at++ == ',' && !open.empty();
      wants_item = true;
    }
    if (!fits || (at == end && !open.empty())) refuse("write a list as 1,2,3 or as [[1,2],[3,4]]");
  }
  return Array::of(values).reshape(shape);
}

}  // namespace

bool is_list(const std::string& word) {
  const bool has_form = word.starts_with('[') || word.find(',') != std::string::npos;
  return has_form && word.find_first_not_of("0123456789+-.,[] eEinfa") == std::string::npos &&
         word.find_first_of("0123456789") != std::string::npos && access(word.c_str(), F_OK) != 0;
}

bool is_generator(std::string_view word) {
  return std::ranges::any_of(generators, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

bool names_array(const std::string& word) {
  return is_generator(word) || word.starts_with("raw:") || word == "-" || access(word.c_str(), F_OK) == 0;
}

void ArrayReader::add_to(Command& command) {
  command.option("--seed", seed_, "Seed for random: and normal: arrays (default 0)");
  command.option("--column", columns_, "Read this column of a table, by name or number from 1; may repeat")
      .shown_as("NAME");
  command.option("--delimiter", delimiter_, "What parts a table's columns: a character, tab or space").shown_as("CHAR");
  command.option("--decimal", decimal_, "A table's decimal mark").one_of({".", ","});
  command.option("--header", header_, "Whether a table's first row names its columns").one_of({"yes", "no"});
  command.option("--skip-lines", skip_lines_, "Pass over this many lines above a table");
}

TableOptions ArrayReader::table_options(const std::vector<std::string>& columns) const {
  TableOptions table{.columns = columns, .skip_lines = skip_lines_.value_or(0)};
  if (!delimiter_.empty()) table.delimiter = parse_delimiter(delimiter_);
  if (!decimal_.empty()) table.decimal = decimal_[0];
  if (!header_.empty()) table.header = header_ == "yes";
  return table;
}

Array ArrayReader::generate(const std::string& source) {
  std::string_view rest = source;
  const std::string_view kind = take_until(rest, ':');
  const std::string_view type = take_until(rest, ':');
  if (rest.empty()) refuse(fmt::format("write {0}:TYPE:SHAPE, as in {0}:f32:100x64", kind));
  const DType dtype = parse_dtype(type);
  const Shape shape = parse_shape(rest);
  if (kind == "iota") return iota(shape, dtype);
  if (kind == "ones") return full(shape, dtype, 1);
  if (kind == "zeros" || kind == "empty") return Array::zeros(shape, dtype);
  const std::uint64_t seed = seed_for(seed_.value_or(0), arrays_read_++);
  return kind == "random" ? random(shape, dtype, seed) : normal(shape, dtype, seed);
}

ChunkReader ArrayReader::open(const std::string& source, ChunkReader::Order order) {
  return open(source, table_options(columns_), order);
}

ChunkReader ArrayReader::open_columns(const std::string& source, const std::vector<std::string>& columns) {
  return open(source, table_options(columns), ChunkReader::Order::row_major);
}

ChunkReader ArrayReader::open(const std::string& source, const TableOptions& table, ChunkReader::Order order) {
  if (is_generator(source)) return ChunkReader(naming(source, [&] { return generate(source); }));
  if (is_list(source)) return ChunkReader(naming(source, [&] { return parse_list(source); }));
  if (is_generator(source + ":") && !names_array(source)) {
    refuse(
        fmt::format("{0}: there is no such file; a generator is written {0}:TYPE:SHAPE, as in {0}:f32:100x64", source));
  }
  LoadOptions options{.table = table, .warn = warn, .spelling = flag_spelling()};
  std::string_view path = source;
  if (source.starts_with("raw:")) {
    take_until(path, ':');
    const std::string_view layout = take_until(path, ':');
    if (path.empty()) refuse(fmt::format("{}: write raw:TYPE:PATH, as in raw:u16:scan.bin", source));
    options.raw = naming(source, [&] { return parse_raw_options(layout); });
  } else if (std::ranges::count(source, ':') == 2 && !names_array(source)) {
    refuse(fmt::format(
        "{}: there is no such file, and a source starts with raw:, zeros:, ones:, empty:, iota:, random: or normal:",
        source));
  }
  if (path == "-" && std::exchange(read_standard_input_, true)) refuse("standard input can be only one of the arrays");
  return ChunkReader(std::string(path), options, order);
}

Array ArrayReader::read(const std::string& source) { return open(source).read_all(); }

void ArrayWriter::add_to(Command& command) {
  command.option("-o,--output", path_, "Write the result: .npy .csv .tsv .txt .png .pfm .pgm .ppm .raw")
      .shown_as("FILE");
  add_format_options(command);
}

void ArrayWriter::add_as_positional(Command& command) {
  command
      .option("OUT", path_, "The file to write: .npy .csv .tsv .txt .png .pfm .pgm .ppm .raw, or - for standard output")
      .required();
  add_format_options(command);
}

void ArrayWriter::add_format_options(Command& command) {
  command.option("--format", format_, "Write this format, whatever the file's extension").shown_as("EXT");
  command.flag("--normalize", normalize_, "Stretch the values over an image's full range");
}

SaveOptions ArrayWriter::save_options() const {
  return {.format = format_, .normalize = normalize_, .warn = warn, .spelling = flag_spelling()};
}

std::string ArrayWriter::format() const { return format_asked_for(path_, save_options()); }

void ArrayWriter::check() const {
  if (!path_.empty()) return check_savable(path_, save_options());
  if (normalize_ || !format_.empty()) refuse("--format and --normalize need -o FILE, or -o - for standard output");
}

void ArrayWriter::deliver(const Array& result, bool json) const {
  if (json && path_ == "-") refuse("--json and the output - would share standard output; write to a file");
  if (!path_.empty()) {
    std::fflush(stdout);
    save(path_, result, save_options());
  } else if (!json) {
    print_array(result);
  }
}

nlohmann::ordered_json ArrayWriter::to_json(const Array& result) const {
  nlohmann::ordered_json json;
  json["dtype"] = to_string(result.dtype());
  json["shape"] = result.shape();
  if (path_.empty()) {
    json["values"] = values_to_json(result);
  } else {
    json["output"] = path_;
  }
  return json;
}

namespace {

/// The elements from `next` on, as lists that nest from `axis` inwards.
template <class T>
nlohmann::ordered_json nest(const T*& next, const Shape& shape, std::size_t axis) {
  if (axis < shape.size()) {
    auto list = nlohmann::ordered_json::array();
    for (std::int64_t i = 0; i < shape[axis]; ++i) list.push_back(nest(next, shape, axis + 1));
    return list;
  }
  const T value = *next++;
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > T{} ? "inf" : "-inf";
}

template <class T>
nlohmann::ordered_json nest_as(const Array& array) {
  const Array values = array.astype(dtype_of<T>()).contiguous();
  const T* next = values.data<T>();
  return nest(next, values.shape(), 0);
}

}  // namespace

nlohmann::ordered_json values_to_json(const Array& array) {
  if (is_complex(array.dtype())) return nest_as<double>(array.contiguous().view_as_real());
  if (array.dtype() == DType::boolean) return nest_as<bool>(array);
  if (array.dtype() == DType::u64) return nest_as<std::uint64_t>(array);
  return is_float(array.dtype()) ? nest_as<double>(array) : nest_as<std::int64_t>(array);
}

}  // namespace gridstride::cli
