#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gridstride/dtype.hpp"

namespace gridstride {

struct PrecompileOptions {
  /// The compute capability times ten, such as 90, which needs no GPU. By default, those of the GPUs present.
  std::optional<int> architecture{};
  std::vector<DType> dtypes{DType::f32};  ///< of the inputs
};

struct Precompiled {
  std::int64_t kernels = 0;  ///< with those that the cache held already
  std::string folder;
};

/// Fills the disk cache with the CUDA kernels that `matmul` chooses among, on all the CPU's threads. They cover any
/// shape, with each input stored by rows or by columns, and with or without a row to add.
Precompiled precompile_matmul(const PrecompileOptions& options = {});

}  // namespace gridstride
