#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gridstride {

struct Define {
  Define(std::string_view macro, std::string_view text) : name(macro), value(text) {}
  Define(std::string_view macro, std::int64_t number) : name(macro), value(std::to_string(number)) {}

  std::string name;
  std::string value;
};

/// One of the library's own kernel files, with the constants that specialise it.
struct Program {
  std::string file;  ///< its path from src/, such as "backends/cuda/map/kernels/map.cu"
  std::vector<Define> defines;
  std::string generated;  ///< stands in for `#include "generated.h"`

  /// Tells programs apart within one process, cheaply.
  std::string key() const;

  /// One self-contained text: the defines, then the file with each `#include "..."` filled in, once.
  std::string source() const;
};

/// A file in a kernels/ or assets/ folder, by its path from src/, as it was at build time.
std::string_view embedded_file(std::string_view name);

}  // namespace gridstride
