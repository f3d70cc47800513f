#pragma once

#include <cstdint>
#include <string>

#include "gridstride/io.hpp"
#include "io/input.hpp"

namespace gridstride::io {

struct TableLayout {
  char delimiter = ',';
  std::int64_t width = 0;
  std::int64_t header_line = 0;  ///< 0 for none
  std::int64_t first_data_line = 0;
  std::int64_t last_sampled_line = 0;  ///< of the last whole row: the sample may end inside the next
  bool header_is_short = false;        ///< it has no name for the first column, which names the rows, as R writes it
  std::int64_t doubtful_line = 0;      ///< of a row that is read as data, but may be a header
};

/// Works out a table's form from `sample`, its first whole lines. Warnings and errors go through `input`.
TableLayout infer_layout(const Input& input, const std::string& sample, const TableOptions& options);

[[noreturn]] void refuse_header_alone(const Input& input, std::int64_t header_line);

}  // namespace gridstride::io
