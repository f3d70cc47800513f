#pragma once

#include <string>

#include "bench.hpp"
#include "gridstride/matmul.hpp"

namespace gridstride::bench {

/// A product's inputs and output on one device.
struct Product {
  Product(Array left, Array right);

  /// Normal data. `layout` is "NN", "NT", "TN" or "TT", where T stores that input by columns.
  static Product normal(Device device, std::int64_t m, std::int64_t n, std::int64_t k, const std::string& layout = "NN",
                        DType dtype = DType::f32, std::int64_t batches = 1);

  /// A row that times gridstride, and checks a sample of the result's rows and columns.
  Row row(const std::string& work, double bar, std::vector<Contender> rivals,
          Precision precision = Precision::automatic) const;

  Array a;
  Array b;
  Array c;
};

}  // namespace gridstride::bench
