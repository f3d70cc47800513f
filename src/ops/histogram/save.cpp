#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "gridstride/plot.hpp"
#include "ops/histogram/saved.hpp"

namespace gridstride {
namespace {

using Json = nlohmann::ordered_json;

/// The elements from `next` on, as lists that nest from `axis` inwards. JSON has no NaN or infinity.
template <class T>
Json nested(const T*& next, const Shape& shape, std::size_t axis) {
  if (axis < shape.size()) {
    Json list = Json::array();
    for (std::int64_t k = 0; k < shape[axis]; ++k) list.push_back(nested(next, shape, axis + 1));
    return list;
  }
  const T value = *next++;
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > T{} ? "inf" : "-inf";
}

template <class T>
Json nested_as(const Array& array) {
  const Array values = array.to(Device::cpu()).astype(dtype_of<T>()).contiguous();
  const T* next = values.data<T>();
  return nested(next, values.shape(), 0);
}

Json json_of(const Array& array) {
  if (array.dtype() == DType::boolean) return nested_as<bool>(array);
  if (array.dtype() == DType::u64) return nested_as<std::uint64_t>(array);
  return is_float(array.dtype()) ? nested_as<double>(array) : nested_as<std::int64_t>(array);
}

void require_edges(const Histogram& result) {
  if (result.dimension_edges.empty()) fail(ErrorKind::argument, "histogram: these counts have no edges to write");
}

/// A column's name comes from the user's file, so it is quoted, and kept from being read as a formula.
std::string header_cell(const std::string& name) {
  std::string cell = name.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : printable(name)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string table_of(const Histogram& result, char separator, const CountHeadings& headings) {
  std::string table;
  for (std::size_t dimension = 0; dimension < result.dimension_edges.size(); ++dimension) {
    const std::string suffix = result.dimension_edges.size() == 1 ? "" : fmt::format("_{}", dimension);
    table += fmt::format("left{0}{1}right{0}{1}", suffix, separator);
  }
  const std::int64_t rows = histogram_rows(result).shape(0);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (std::ssize(headings.names) == rows) {
      table += header_cell(headings.names[row]) + separator;
    } else {
      table += headings.label + (rows == 1 ? "" : fmt::format("_{}", row)) + separator;
    }
  }
  table.back() = '\n';
  for_each_bin_line(result, separator, true, [&](const std::string& line) { table += line; });
  return table;
}

}  // namespace

Array histogram_rows(const Histogram& result) {
  require_edges(result);
  std::int64_t bins = 1;
  for (const Array& edges : result.dimension_edges) bins *= edges.size() - 1;
  if (bins < 1) fail(ErrorKind::argument, "histogram: each dimension must have two or more edges");
  return result.counts.to(Device::cpu()).reshape({result.counts.size() / bins, bins});
}

Json edges_json(const Histogram& result) {
  Json edges = Json::array();
  for (const Array& each : result.dimension_edges) edges.push_back(json_of(each));
  return edges.size() == 1 ? edges.front() : edges;
}

std::string histogram_json(const Histogram& result) {
  require_edges(result);
  Shape kept = result.counts.shape();
  kept.resize(kept.size() - std::min(kept.size(), result.dimension_edges.size()));
  Json json{{"counts", json_of(result.counts)}, {"edges", edges_json(result)}};
  for (int k = 0; k < std::ssize(outside_keys); ++k) {
    const bool is_known = result.outside.size() > 0;
    json[outside_keys[k]] =
        json_of(is_known ? result.outside.select(-1, k) : Array::zeros(kept, result.counts.dtype()));
  }
  return json.dump();
}

void for_each_bin_line(const Histogram& result, char separator, bool right_edges,
                       const std::function<void(const std::string&)>& write) {
  const Array rows = histogram_rows(result);
  std::vector<Array> all_edges = result.dimension_edges;
  for (Array& edges : all_edges) edges = edges.to(Device::cpu());
  const std::int64_t bins = rows.shape(1);
  std::string line;
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    line.clear();
    std::int64_t inner_bins = bins;
    for (const Array& edges : all_edges) {
      inner_bins /= edges.size() - 1;
      const std::int64_t index = bin / inner_bins % (edges.size() - 1);
      line += format_element(edges, index) + separator;
      if (right_edges) line += format_element(edges, index + 1) + separator;
    }
    for (std::int64_t row = 0; row < rows.shape(0); ++row) line += format_element(rows, row * bins + bin) + separator;
    line.back() = '\n';
    write(line);
  }
}

bool format_holds_edges(const std::string& format) {
  return format == "json" || format == "csv" || format == "tsv" || format == "txt";
}

void save_histogram(const std::string& path, const Histogram& result, const SaveOptions& options,
                    const CountHeadings& headings) {
  const std::string format = format_asked_for(path, options);
  if (!format_holds_edges(format)) return save(path, result.counts, options);
  write_file(path, format == "json" ? histogram_json(result) + "\n"
                                    : table_of(result, format == "csv" ? ',' : '\t', headings));
}

}  // namespace gridstride
