// syrk, herk and trsm by halves. Each level is one plain product, and two calls of half the order. Whatever gridstride
// leaves goes to cuBLAS as a call of its own, so a failure half-way loses nothing.

#include <array>

#include "accelerate/router.hpp"
#include "core/numbers.hpp"

namespace gridstride::accelerate {
namespace {

using Complex = std::array<float, 2>;

/// The block that starts at this row and column of the matrix as the routine sees it.
Matrix from(const Call& call, Matrix matrix, std::int64_t row, std::int64_t column) {
  if (matrix.is_transposed) std::swap(row, column);
  matrix.data = static_cast<const float*>(matrix.data) + (row + column * matrix.leading) * (call.is_complex ? 2 : 1);
  return matrix;
}

/// A range of rows or columns.
struct Part {
  std::int64_t begin;
  std::int64_t size;
};

/// The first half is whole tiles.
std::pair<Part, Part> halves_of(std::int64_t order) {
  const std::int64_t first = order > 256 ? round_up(order / 2, 128) : order / 2;
  return {{0, first}, {first, order - first}};
}

Status take_or_pass_on(const Call& product, Router& router) {
  return router.take(product) ? success : product.pass_on(product);
}

Status finish(const Call& call, Router& router) {
  const Outcome outcome = run_in_blocks(call, router);
  return outcome.is_done ? outcome.status : call.pass_on(call);
}

Outcome update_triangle(const Call& call, Router& router) {
  // A whole triangle goes through scratch of its square. Real scalars on the device cannot be given to a complex gemm.
  const bool is_whole =
      call.n <= (router.takes_all() ? 48 : 4096) || (call.routine == Routine::herk && call.has_device_scalars);
  if (is_whole) return {router.take(call)};
  const auto block = [&](Part rows, Part columns) {
    Call part = call;
    std::tie(part.m, part.n) = std::pair(rows.size, columns.size);
    part.a = from(call, call.a, rows.begin, 0);
    part.b = from(call, call.b, 0, columns.begin);
    part.c = part.d = from(call, call.d, rows.begin, columns.begin);
    return part;
  };
  const auto [first, second] = halves_of(call.n);
  Call product = call.is_lower ? block(second, first) : block(first, second);
  product.routine = Routine::gemm;
  Complex alpha{};
  Complex beta{};
  if (call.routine == Routine::herk) {
    alpha[0] = *static_cast<const float*>(call.alpha);
    beta[0] = *static_cast<const float*>(call.beta);
    std::tie(product.alpha, product.beta) = std::pair(alpha.data(), beta.data());
  }
  if (!router.take(product)) return {};
  const Status status = finish(block(first, first), router);
  return {true, status != success ? status : finish(block(second, second), router)};
}

Outcome solve(const Call& call, Router& router) {
  static constexpr Complex one{1, 0};
  static constexpr Complex minus_one{-1, 0};
  if (call.has_device_scalars) return {router.leave("its blocks would need scalars on the host")};
  if (call.k <= (router.takes_all() ? 16 : 256)) return {router.leave(reason::no_faster)};

  const auto of_x = [&](Part part) {
    Call block = call;
    (call.is_left ? block.m : block.n) = part.size;
    block.c = block.d = call.is_left ? from(call, call.d, part.begin, 0) : from(call, call.d, 0, part.begin);
    return block;
  };
  const auto diagonal = [&](Part part, const void* alpha) {
    Call block = of_x(part);
    std::tie(block.k, block.a, block.alpha) = std::tuple(part.size, from(call, call.a, part.begin, part.begin), alpha);
    return block;
  };
  auto [first, second] = halves_of(call.k);
  const bool is_seen_as_lower = call.is_lower != call.a.is_transposed;
  if (is_seen_as_lower != call.is_left) std::swap(first, second);

  // The half that is solved first is then taken out of the other's right-hand sides.
  Call product = of_x(second);
  product.routine = Routine::gemm;
  product.k = first.size;
  product.a = call.is_left ? from(call, call.a, second.begin, first.begin) : of_x(first).d;
  product.b = call.is_left ? of_x(first).d : from(call, call.a, first.begin, second.begin);
  std::tie(product.alpha, product.beta) = std::pair(minus_one.data(), call.alpha);
  if (!router.is_worth_taking(product)) return {router.leave(reason::no_faster)};

  Status status = finish(diagonal(first, call.alpha), router);
  if (status == success) status = take_or_pass_on(product, router);
  return {true, status != success ? status : finish(diagonal(second, one.data()), router)};
}

}  // namespace

Outcome run_in_blocks(const Call& call, Router& router) {
  return call.routine == Routine::trsm ? solve(call, router) : update_triangle(call, router);
}

}  // namespace gridstride::accelerate
