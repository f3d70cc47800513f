#pragma once

#include <cstdint>

#include "backends/plans/dispatch.hpp"
#include "gridstride/matmul.hpp"

namespace gridstride {

/// A product treats its operands alike: each is a stack of lines (A's rows, B's columns) that run along K.
struct OperandStrides {
  std::int64_t batch;
  std::int64_t line;
  std::int64_t k;

  bool operator==(const OperandStrides&) const = default;
};

struct OutputStrides {
  std::int64_t batch;
  std::int64_t row;
  std::int64_t column;

  OutputStrides transposed() const { return {batch, column, row}; }
};

/// The GPU kernels take this as it is, and declare the same fields.
struct MatmulGeometry {
  std::int64_t batches;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  OperandStrides a;
  OperandStrides b;
  OutputStrides c;
};

/// c = alpha * a @ b + beta * addend. The arrays give the first elements, and the strides say where the rest lie.
/// All are f32, or all f64; if the device `multiplies_16_bits`, all but the addend may be f16 or bf16.
/// Only K may be zero, and c overlaps neither input. The addend is c itself, unless the
/// device `reads_addend_in_place`.
struct MatmulPlan {
  Array a;
  Array b;
  Array c;
  MatmulGeometry geometry;
  double alpha;
  double beta;
  Precision precision;
  Array addend;
  OutputStrides addend_strides;

  /// Whether c is a multiple of a @ a.T, and so must come out exactly symmetric.
  bool is_symmetric() const;

  /// The same work, seen as the transpose of c.
  MatmulPlan transposed() const {
    const MatmulGeometry& g = geometry;
    const MatmulGeometry turned{g.batches, g.n, g.m, g.k, g.b, g.a, g.c.transposed()};
    return {b, a, c, turned, alpha, beta, precision, addend, addend_strides.transposed()};
  }
};

GRIDSTRIDE_DECLARE_OPERATION(MatmulPlan)

}  // namespace gridstride
