#pragma once

#include <cstdint>

// What the preloaded library and libgridstride say to each other. The first links nothing but libc, so this holds
// only plain data.
namespace gridstride::accelerate {

/// cublasStatus_t.
enum Status : int { success = 0, not_initialized = 1, execution_failed = 13 };

enum class Routine : std::uint8_t {
  gemm,  ///< d = alpha a b + beta c + bias
  syrk,  ///< one triangle of d = alpha a a' + beta d; b views a
  herk,  ///< the same with a's conjugate, and real scalars
  trsm,  ///< d becomes x, where a x = alpha d or x a = alpha d; k is the order of a
};

/// A column-major matrix. The flags say how the routine sees it.
struct Matrix {
  const void* data = nullptr;
  std::int64_t leading = 0;
  std::int64_t batch_stride = 0;
  bool is_transposed = false;
  bool is_conjugated = false;
};

/// One call of cuBLAS, in f32 or complex64, whose result d is m x n.
struct Call {
  const char* function = nullptr;
  const char* left_because =
      nullptr;  ///< set where the call is already known to be cuBLAS's, and is only to be counted
  Routine routine = Routine::gemm;
  bool is_complex = false;
  bool has_device_scalars = false;
  bool is_lower = false;  ///< the triangle that is stored: of d, or of trsm's a
  bool is_left = false;   ///< the side of x on which trsm's a stands
  bool has_unit_diagonal = false;
  std::int64_t m = 0, n = 0, k = 0, batches = 1;
  const void* alpha = nullptr;
  const void* beta = nullptr;
  Matrix a, b, c, d;
  Matrix bias;  ///< one column, or null
  void* stream = nullptr;
  void* handle = nullptr;
  Status (*pass_on)(const Call& part) = nullptr;  ///< gives one block of a syrk, herk or trsm to cuBLAS
};

struct Outcome {
  bool is_done;  ///< or else nothing of the caller's has changed, and the call is cuBLAS's
  Status status;
};

namespace reason {
inline constexpr const char* too_small = "too small to gain";
inline constexpr const char* no_faster = "cuBLAS is as fast for this shape on this GPU";
inline constexpr const char* invalid = "an invalid argument, which cuBLAS reports";
}  // namespace reason

/// Real multiply-adds, as a double since the sizes are unchecked.
inline double multiply_adds(Routine routine, bool is_complex, double m, double n, double k, double batches) {
  return m * n * k * batches * (is_complex ? 4 : 1) * (routine == Routine::gemm ? 1 : 0.5);
}

inline double multiply_adds(const Call& call) {
  const auto real = [](std::int64_t size) { return static_cast<double>(size); };
  return multiply_adds(call.routine, call.is_complex, real(call.m), real(call.n), real(call.k), real(call.batches));
}

}  // namespace gridstride::accelerate

extern "C" {
gridstride::accelerate::Outcome gridstride_accelerate_route(const gridstride::accelerate::Call* call) noexcept;

/// The report on this process's calls so far. The text lasts until the next call of this.
const char* gridstride_accelerate_report() noexcept;
}
