#pragma once

#include <cstdint>
#include <optional>

#include "gridstride/array.hpp"
#include "gridstride/verdict.hpp"

namespace gridstride {

/// Both meet a plain dot product's error bound on any input. See docs/matmul.md.
enum class Precision : std::uint8_t {
  automatic,  ///< f32 may use the tensor cores
  fma,        ///< fused multiply-adds alone
};

struct MatmulOptions {
  std::optional<DType> dtype{};  ///< casts both inputs
  Precision precision = Precision::automatic;
  std::optional<Array> out{};  ///< any view of the result's shape; may overlap an input
  double alpha = 1;            ///< at 0, neither input is read
  double beta = 0;             ///< scales `addend`, or else `out`; at 0, neither is read
  Stream stream{};
  std::optional<Array> addend{};  ///< broadcasts to the result's shape, as a bias row does; `out` is then never read
};

/// alpha * a @ b + beta * (addend, or else out), with NumPy's rules for vectors and batches. Integers are multiplied
/// in f64, and give f64. 16-bit floats are multiplied in f32.
Array matmul(const Array& a, const Array& b, const MatmulOptions& options = {});

/// The shape of a @ b. Throws if they cannot be multiplied.
Shape matmul_shape(const Shape& a, const Shape& b);

/// The type of a @ b, or of both cast to `cast`.
DType matmul_dtype(DType a, DType b, std::optional<DType> cast = {});

/// The size of a @ b, for Device::best_for.
Work matmul_work(const Array& a, const Array& b);

/// `batches` products of m x k by k x n.
struct MatmulSize {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  std::int64_t batches = 1;
};

/// A GPU as another library describes it, so that asking about one loads no driver.
struct GpuArchitecture {
  enum class Vendor : std::uint8_t { nvidia, other };

  Vendor vendor = Vendor::other;
  int major = 0;  ///< of the compute capability
  int minor = 0;
};

/// Below this, the host takes longer to queue gridstride's kernels than a GPU takes over the vendor's.
inline constexpr double least_multiply_adds_to_beat_vendor = 1e9;

/// Whether `matmul` of f32 is expected to beat the vendor's library at f32's full accuracy, so without TF32.
bool is_faster_than_vendor(const MatmulSize& size, const GpuArchitecture& gpu);

/// Holds each element of `product` to the error bound of a plain dot product, against sums in a wider type.
Verdict verify_matmul(const Array& a, const Array& b, const Array& product);

/// cublasSgemm, with a stream in place of the handle: column-major CUDA pointers, and scalars on the host.
/// A transposition is a cublasOperation_t, or one of BLAS's letters 'N', 'T' and 'C'.
void sgemm(const Stream& stream, int transpose_a, int transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
           const float* alpha, const float* a, std::int64_t lda, const float* b, std::int64_t ldb, const float* beta,
           float* c, std::int64_t ldc);

/// The same on any device. The matrices are host pointers, CUDA pointers or cl_mem handles.
void sgemm(Device device, const Stream& stream, int transpose_a, int transpose_b, std::int64_t m, std::int64_t n,
           std::int64_t k, const float* alpha, const void* a, std::int64_t lda, const void* b, std::int64_t ldb,
           const float* beta, void* c, std::int64_t ldc);

}  // namespace gridstride
