#include "backends/plans/matmul.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "backends/cpu/matmul/product.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cpu {
namespace {

template <class T>
void scale_only(const Product<T>& p) {
  for (std::int64_t line = 0; line < p.g.batches * p.g.m; ++line) {
    for (std::int64_t j = 0; j < p.g.n; ++j) {
      T& element = *p.c_at(line / p.g.m, line % p.g.m, j);
      element = p.beta == 0 ? 0 : p.beta * element;
    }
  }
}

/// The stride along an axis of one is never used, so it may as well be the one that every path likes.
MatmulGeometry with_unit_strides(MatmulGeometry g) {
  if (g.m == 1) g.a.line = g.c.row = 1;
  if (g.n == 1) g.b.line = g.c.column = 1;
  if (g.k == 1) g.a.k = g.b.k = 1;
  return g;
}

enum class Path : std::uint8_t { packed, skinny, dot };
constexpr std::array<std::string_view, 3> path_names{"packed", "skinny", "dot"};

/// Below this K, mirroring a triangle takes longer than computing it.
constexpr std::int64_t least_mirrored_steps = 32;

/// The limits come from timing the paths against each other with AVX2.
Path fastest_path(const MatmulGeometry& g, bool is_symmetric, std::int64_t lanes) {
  const std::int64_t thin_side = std::min(g.m, g.n);
  const bool larger_lies_along_k = (g.m > g.n ? g.a : g.b).k == 1;
  const bool fills_vectors = g.k >= (thin_side == 1 ? lanes + lanes / 2 : 8 * lanes);
  if (g.m * g.n == 1 || (larger_lies_along_k && thin_side < lanes && fills_vectors)) return Path::dot;
  if (g.m == 1 && g.b.k == 1 && g.k > 1 && g.k <= most_short_steps) return Path::dot;
  return thin_side > 128 && (g.k > 16 || is_symmetric) ? Path::packed : Path::skinny;
}

Path choose_path(const MatmulGeometry& g, bool is_symmetric, std::int64_t lanes) {
  const auto* const forced = std::ranges::find(path_names, setting("matmul_path"));
  const Path path = forced != path_names.end() ? static_cast<Path>(forced - path_names.begin())
                                               : fastest_path(g, is_symmetric, lanes);
  return path == Path::packed && g.c.column != 1 ? Path::skinny : path;
}

/// The skinny path likes A to lie along K, and B along N. Exchanging them makes it write the result by columns, which
/// only a long K repays.
bool prefers_transpose(const MatmulGeometry& g, Path path) {
  if (path != Path::skinny) return path == Path::dot && g.m > g.n;
  const auto awkward_lines = [](OperandStrides a, std::int64_t m, OperandStrides b, std::int64_t n) {
    return (a.k == 1 ? 0 : m) + (b.line == 1 ? 0 : n);
  };
  return g.k >= std::max<std::int64_t>(4 * std::min(g.m, g.n), 16) &&
         awkward_lines(g.b, g.n, g.a, g.m) < awkward_lines(g.a, g.m, g.b, g.n);
}

template <class T>
void multiply(const MatmulPlan& plan) {
  const MatmulGeometry g = with_unit_strides(plan.geometry);
  Product<T> p{.c = plan.c.data<T>(), .g = g, .alpha = static_cast<T>(plan.alpha), .beta = static_cast<T>(plan.beta)};
  if (g.k == 0) {
    TraceWriter::path("no sums");
    return scale_only(p);
  }
  p.a = plan.a.data<T>();
  p.b = plan.b.data<T>();

  const Path path = choose_path(g, plan.is_symmetric(), matmul_kernels<T>().columns / 2);
  // The packed path sums every element in one order, so it is symmetric even without the mirror.
  p.upper_only = plan.is_symmetric() && (path != Path::packed || g.k >= least_mirrored_steps);
  if (prefers_transpose(g, path)) p = p.transposed();
  path == Path::packed ? multiply_packed(p)
                       : multiply_skinny(p, path == Path::dot ? Vectors::along_k : Vectors::along_n);
  if (p.upper_only) mirror(p);
  if (TraceWriter::active()) {
    TraceWriter::path(std::string(path_names[static_cast<int>(path)]) +
                      (p.upper_only ? ", SIMD, one triangle" : ", SIMD"));
  }
}

}  // namespace

void execute(const MatmulPlan& plan, const Queue& /*queue*/) {
  plan.c.dtype() == DType::f32 ? multiply<float>(plan) : multiply<double>(plan);
}

}  // namespace gridstride::cpu
