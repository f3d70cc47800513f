#include "backends/cuda/matmul/small_batches.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/gpu/matmul/tiles.hpp"
#include "core/numbers.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cuda {
namespace {

constexpr std::int64_t threads = 128;
constexpr std::int64_t most_side = 32;
constexpr std::int64_t least_batches = 32;
// Of both inputs, for each block. The kernel's reciprocals are exact up to 8192.
constexpr std::int64_t most_values = 5120;
// So that offsets within a block's matrices fit 32 bits.
constexpr std::int64_t most_stride = std::int64_t{1} << 23;

// These mirror the kernel's own.

struct Steps {
  std::int32_t piece, line, matrix;
};

struct Walk {
  std::uint32_t pieces, by_pieces_in_line, by_lines, has_vectors;
  Steps global, shared;
};

struct Rows {
  std::int32_t start, matrix, pitch;
};

struct SmallBatches {
  Walk a, b, c;
  Rows a_rows, b_rows, c_rows;
  std::uint32_t matrices, across, down;
};

std::int32_t narrow(std::int64_t value) { return static_cast<std::int32_t>(value); }

/// An odd number of quads, so that threads whose quads are this far apart use different banks.
std::int64_t staggered(std::int64_t values) { return round_up(values, 4) | 4; }

Rows rows_of(std::int64_t rows, std::int64_t pitch) { return {0, narrow(staggered(rows * pitch)), narrow(pitch)}; }

/// Lines are the rows, or the columns if those lie together in global memory.
Walk walk_of(const Array& first, std::int64_t lines, std::int64_t pieces, OutputStrides global, const Rows& rows) {
  OutputStrides shared{rows.matrix, rows.pitch, 1};
  if (lines > 1 && (pieces == 1 || std::abs(global.row) < std::abs(global.column))) {
    std::swap(lines, pieces);
    global = global.transposed();
    shared = shared.transposed();
  }
  const std::int64_t vector = 16 / size_of(first.dtype());
  const bool has_vectors =
      shared.column == 1 && pieces % vector == 0 && has_aligned_vectors(first, global.column, global.row, global.batch);
  const std::int64_t width = has_vectors ? vector : 1;
  pieces /= width;
  const auto steps = [&](const OutputStrides& s) {
    return Steps{narrow(s.column * width), narrow(s.row - pieces * width * s.column), narrow(s.batch - lines * s.row)};
  };
  const auto reciprocal = [](std::int64_t divisor) { return static_cast<std::uint32_t>(ceil_div(1 << 18, divisor)); };
  return {static_cast<std::uint32_t>(lines * pieces),
          reciprocal(pieces),
          reciprocal(lines),
          has_vectors ? 1U : 0U,
          steps(global),
          steps(shared)};
}

class SmallBatchesRoute final : public Route {
 public:
  explicit SmallBatchesRoute(const MatmulPlan& plan) : dtype_(plan.c.dtype()) {
    const MatmulGeometry& g = plan.geometry;
    const std::int64_t across = ceil_div(g.n, 4);
    const std::int64_t down = ceil_div(g.m, 4);
    job_.a_rows = rows_of(4 * down, staggered(g.k));
    job_.b_rows = rows_of(g.k, 4 * across);
    job_.c_rows = rows_of(4 * down, 4 * across);
    const std::int64_t inputs = job_.a_rows.matrix + job_.b_rows.matrix;
    const std::int64_t matrices = std::min(threads / (across * down), most_values / inputs);
    job_.b_rows.start = narrow(matrices * job_.a_rows.matrix);
    job_.a = walk_of(plan.a, g.m, g.k, {g.a.batch, g.a.line, g.a.k}, job_.a_rows);
    job_.b = walk_of(plan.b, g.k, g.n, {g.b.batch, g.b.k, g.b.line}, job_.b_rows);
    job_.c = walk_of(plan.c, g.m, g.n, g.c, job_.c_rows);
    job_.matrices = narrow(matrices);
    job_.across = narrow(across);
    job_.down = narrow(down);
    shape_ = {{ceil_div(g.batches, matrices)},
              {threads},
              matrices * std::max<std::int64_t>(inputs, job_.c_rows.matrix) * size_of(dtype_)};
  }

  std::vector<KernelName> kernels() const override {
    return {{{"backends/cuda/matmul/kernels/small_batches.cu",
              {{"REAL", dtype_ == DType::f32 ? "float" : "double"}, {"THREADS", threads}}},
             "matmul_small_batches"}};
  }

  bool run(const MatmulPlan& plan, const std::vector<Function>& loaded, const Queue& queue) const override {
    const auto arguments = [&](const auto& out) { return Arguments::of(plan.a, plan.b, out, plan.geometry, job_); };
    launch(
        queue, loaded.front(), shape_,
        dtype_ == DType::f32 ? arguments(Output<float>::of(plan, queue)) : arguments(Output<double>::of(plan, queue)));
    if (TraceWriter::active()) TraceWriter::path("fma, small batches");
    return true;
  }

 private:
  DType dtype_;
  SmallBatches job_{};
  Launch shape_;
};

}  // namespace

std::unique_ptr<Route> small_batches_route(const MatmulPlan& plan) {
  const MatmulGeometry& g = plan.geometry;
  const std::string forced = setting("matmul_path");
  const bool is_wanted = forced.empty() ? g.batches >= least_batches : forced == "batches";
  const auto strides = {g.a.batch, g.a.line, g.a.k, g.b.batch, g.b.line, g.b.k, g.c.batch, g.c.row, g.c.column};
  const bool fits = g.k > 0 && std::max({g.m, g.n, g.k}) <= most_side &&
                    std::ranges::all_of(strides, [](std::int64_t stride) { return std::abs(stride) <= most_stride; });
  return is_wanted && fits ? std::make_unique<SmallBatchesRoute>(plan) : nullptr;
}

}  // namespace gridstride::cuda
