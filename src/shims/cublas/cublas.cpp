#include <cmath>

#include "gridstride/matmul.hpp"
#include "shims/session/cuda.hpp"

// The part of cuBLAS that programs check their own kernels against. Products run on the CPU's matmul.
namespace gridstride::shims {

struct Handle {
  void* stream = nullptr;
  int scalars_on_device = 0;
  int math_mode = 0;
};

namespace {

using Operand = sim::Routine::Operand;
using Data = std::vector<std::byte*>;

int blas_call(const char* name, Body body) {
  constexpr int invalid_value = 7;
  constexpr int execution_failed = 13;
  const Status status = call(name, body);
  return status == Status::success ? 0 : status < Status::illegal_address ? invalid_value : execution_failed;
}

std::string public_name(std::string_view function) { return std::string(function.substr(0, function.find("_v2"))); }

/// A column-major matrix, or a batch of them.
struct Matrix {
  const void* data;
  DType type;
  std::int64_t leading;
  bool is_transposed = false;
  std::int64_t batch_stride = 0;

  /// For a shape that is `rows` by `columns` after any transposition.
  Operand operand(std::int64_t rows, std::int64_t columns, std::int64_t batches) const {
    if (is_transposed) std::swap(rows, columns);
    if (leading < std::max<std::int64_t>(rows, 1))
      reject(Status::invalid_value, "a leading dimension of {} is less than the matrix's {} rows", leading, rows);
    const std::int64_t bytes = size_of(type);
    return {{address_of(data), leading * bytes, batch_stride * bytes}, {rows * bytes, columns, batches}};
  }

  Array view(std::byte* at, std::int64_t rows, std::int64_t columns, std::int64_t batches) const {
    return Array::wrap(at, {batches, rows, columns}, type, Device::cpu(),
                       {batch_stride, is_transposed ? leading : 1, is_transposed ? 1 : leading});
  }
};

/// A vector as a matrix of one row.
Matrix vector(const void* data, DType type, int step) {
  if (step <= 0)
    throw sim::NotSimulated("a vector with an increment below 1 is not simulated; run this program on a GPU");
  return {data, type, step};
}

/// A scalar is read at once from the host, and in the stream's order from the device.
struct Scalar {
  Scalar(const Handle& handle, const void* pointer, DType of) : type(of) {
    if (pointer == nullptr) reject(Status::invalid_value, "a scalar's pointer is null");
    if (handle.scalars_on_device != 0) {
      operand = {{address_of(pointer)}, {size_of(type)}};
    } else {
      known = read(pointer);
    }
  }

  double read(const void* from) const {
    return *Array::wrap(const_cast<void*>(from), {1}, type).astype(DType::f64).data<double>();
  }
  double value(const std::byte* on_device) const { return known ? *known : read(on_device); }

  DType type;
  Operand operand;
  std::optional<double> known;
};

int product(const char* name, Handle* handle, MatmulSize extent, const void* alpha, const Matrix& a, const Matrix& b,
            const void* beta, const Matrix& c, DType scalars) {
  return blas_call(name, [&](sim::Device& device) {
    const auto [m, n, k, batches] = extent;
    if (std::min({m, n, k, batches}) < 0) reject(Status::invalid_value, "a size is negative");
    const Scalar scale(out(handle), alpha, scalars);
    const Scalar kept(*handle, beta, scalars);
    Operand result = c.operand(m, n, batches);
    result.reads = kept.known.value_or(0) != 0;
    result.writes = true;
    const auto run = [a, b, c, scale, kept, extent](const Data& data) {
      if (data[2] == nullptr) return;
      matmul(a.view(data[0], extent.m, extent.k, extent.batches), b.view(data[1], extent.k, extent.n, extent.batches),
             {.dtype = c.type,
              .out = c.view(data[2], extent.m, extent.n, extent.batches),
              .alpha = scale.value(data[3]),
              .beta = kept.value(data[4])});
    };
    device.enqueue(
        stream_of(device, handle->stream),
        {sim::Routine{public_name(name),
                      {a.operand(m, k, batches), b.operand(k, n, batches), result, scale.operand, kept.operand},
                      run}});
  });
}

template <class T>
int gemv(const char* name, Handle* handle, int transposed, int m, int n, const T* alpha, const T* a, int lda,
         const T* x, int x_step, const T* beta, T* y, int y_step) {
  constexpr DType type = dtype_of<T>();
  if (x_step <= 0 || y_step <= 0) refuse_function("a vector with an increment below 1");
  if (transposed != 0) std::swap(m, n);
  // As a row, a vector's increment is a leading dimension. So this is y' = x' A'.
  return product(name, handle, {1, m, n}, alpha, {x, type, x_step}, {a, type, lda, transposed == 0}, beta,
                 {y, type, y_step}, type);
}

/// y = alpha x + y, or with no `x`, y = alpha y.
template <class T>
int scale_or_add(const char* name, Handle* handle, int n, const T* alpha, const T* x, int x_step, T* y, int y_step) {
  return blas_call(name, [&](sim::Device& device) {
    const Scalar scale(out(handle), alpha, dtype_of<T>());
    Operand result = vector(y, dtype_of<T>(), y_step).operand(1, std::max(n, 0), 1);
    result.writes = true;
    const auto run = [=](const Data& data) {
      const auto factor = static_cast<T>(scale.value(data[2]));
      for (std::int64_t index = 0; index < n; ++index) {
        T& value = reinterpret_cast<T*>(data[1])[index * y_step];
        value = x != nullptr ? std::fma(factor, reinterpret_cast<T*>(data[0])[index * x_step], value) : factor * value;
      }
    };
    const Operand input = x != nullptr ? vector(x, dtype_of<T>(), x_step).operand(1, std::max(n, 0), 1) : Operand{};
    device.enqueue(stream_of(device, handle->stream),
                   {sim::Routine{public_name(name), {input, result, scale.operand}, run}});
  });
}

template <class T>
int dot(const char* name, Handle* handle, int n, const T* x, int x_step, const T* y, int y_step, T* result,
        bool takes_root) {
  return blas_call(name, [&](sim::Device& device) {
    const bool stays = out(handle).scalars_on_device != 0;
    const auto run = [=, into = &out(result)](const Data& data) {
      double sum = 0;
      for (std::int64_t index = 0; index < n; ++index)
        sum += static_cast<double>(reinterpret_cast<T*>(data[0])[index * x_step]) *
               reinterpret_cast<T*>(data[1])[index * y_step];
      *(stays ? reinterpret_cast<T*>(data[2]) : into) = static_cast<T>(takes_root ? std::sqrt(sum) : sum);
    };
    const auto input = [&](const T* values, int step) {
      return vector(values, dtype_of<T>(), step).operand(1, std::max(n, 0), 1);
    };
    const Operand output = stays ? Operand{{address_of(result)}, {sizeof(T)}, false, true} : Operand{};
    sim::Stream& stream = stream_of(device, handle->stream);
    device.enqueue(stream, {sim::Routine{public_name(name), {input(x, x_step), input(y, y_step), output}, run}});
    if (!stays) device.synchronise(stream);
  });
}

int transfer(const char* name, int rows, int columns, std::int64_t bytes, const void* from, int from_leading, void* to,
             int to_leading, sim::Copy::Direction direction) {
  const sim::Copy copy{{address_of(to), to_leading * bytes},
                       {address_of(from), from_leading * bytes},
                       {rows * bytes, columns},
                       direction};
  return blas_call(name, [&](sim::Device& device) { device.copy(device.default_stream, copy, false); });
}

DType type_of(int cuda_data_type) {
  switch (cuda_data_type) {
    case 0: return DType::f32;
    case 1: return DType::f64;
    case 2: return DType::f16;
    case 14: return DType::bf16;
    default: refuse_function("a product of integer, complex or 8-bit matrices");
  }
}

/// Old programs pass a data type where new ones pass a compute type.
DType scalars_of(int compute_type) {
  if (compute_type < 64) return type_of(compute_type);
  return compute_type <= 65 ? DType::f16 : compute_type == 70 || compute_type == 71 ? DType::f64 : DType::f32;
}

}  // namespace

extern "C" {

int cublasCreate_v2(Handle** handle) {
  return blas_call(__func__, [&](sim::Device&) { out(handle) = new Handle; });
}
int cublasDestroy_v2(Handle* handle) {
  return blas_call(__func__, [&](sim::Device& device) { device.synchronise(), delete handle; });
}
int cublasSetStream_v2(Handle* handle, void* stream) {
  return blas_call(__func__, [&](sim::Device&) { out(handle).stream = stream; });
}
int cublasGetStream_v2(Handle* handle, void** stream) {
  return blas_call(__func__, [&](sim::Device&) { out(stream) = out(handle).stream; });
}
int cublasSetPointerMode_v2(Handle* handle, int mode) {
  return blas_call(__func__, [&](sim::Device&) { out(handle).scalars_on_device = mode; });
}
int cublasSetMathMode(Handle* handle, int mode) {
  return blas_call(__func__, [&](sim::Device&) { out(handle).math_mode = mode; });
}
int cublasGetMathMode(Handle* handle, int* mode) {
  return blas_call(__func__, [&](sim::Device&) { out(mode) = out(handle).math_mode; });
}

const char* cublasGetStatusName(int status) {
  return status == 0   ? "CUBLAS_STATUS_SUCCESS"
         : status == 7 ? "CUBLAS_STATUS_INVALID_VALUE"
                       : "CUBLAS_STATUS_EXECUTION_FAILED";
}
const char* cublasGetStatusString(int status) { return cublasGetStatusName(status); }

int cublasSetMatrix(int rows, int columns, int bytes, const void* from, int from_leading, void* to, int to_leading) {
  return transfer(__func__, rows, columns, bytes, from, from_leading, to, to_leading, sim::Copy::Direction::to_device);
}
int cublasGetMatrix(int rows, int columns, int bytes, const void* from, int from_leading, void* to, int to_leading) {
  return transfer(__func__, rows, columns, bytes, from, from_leading, to, to_leading, sim::Copy::Direction::to_host);
}
int cublasSetVector(int n, int bytes, const void* from, int from_step, void* to, int to_step) {
  return cublasSetMatrix(1, n, bytes, from, from_step, to, to_step);
}
int cublasGetVector(int n, int bytes, const void* from, int from_step, void* to, int to_step) {
  return cublasGetMatrix(1, n, bytes, from, from_step, to, to_step);
}

int cublasGemmStridedBatchedEx(Handle* handle, int ta, int tb, int m, int n, int k, const void* alpha, const void* a,
                               int a_type, int lda, long long a_stride, const void* b, int b_type, int ldb,
                               long long b_stride, const void* beta, void* c, int c_type, int ldc, long long c_stride,
                               int batches, int compute_type) {
  return product(__func__, handle, {m, n, k, batches}, alpha, {a, type_of(a_type), lda, ta != 0, a_stride},
                 {b, type_of(b_type), ldb, tb != 0, b_stride}, beta, {c, type_of(c_type), ldc, false, c_stride},
                 scalars_of(compute_type));
}

int cublasGemmEx(Handle* handle, int ta, int tb, int m, int n, int k, const void* alpha, const void* a, int a_type,
                 int lda, const void* b, int b_type, int ldb, const void* beta, void* c, int c_type, int ldc,
                 int compute_type) {
  return product(__func__, handle, {m, n, k}, alpha, {a, type_of(a_type), lda, ta != 0},
                 {b, type_of(b_type), ldb, tb != 0}, beta, {c, type_of(c_type), ldc}, scalars_of(compute_type));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type.
#define GRIDSTRIDE_GEMM(plain, batched, type)                                                                     \
  int plain(Handle* handle, int ta, int tb, int m, int n, int k, const void* alpha, const void* a, int lda,       \
            const void* b, int ldb, const void* beta, void* c, int ldc) {                                         \
    return product(__func__, handle, {m, n, k}, alpha, {a, type, lda, ta != 0}, {b, type, ldb, tb != 0}, beta,    \
                   {c, type, ldc}, type);                                                                         \
  }                                                                                                               \
  int batched(Handle* handle, int ta, int tb, int m, int n, int k, const void* alpha, const void* a, int lda,     \
              long long a_stride, const void* b, int ldb, long long b_stride, const void* beta, void* c, int ldc, \
              long long c_stride, int batches) {                                                                  \
    return product(__func__, handle, {m, n, k, batches}, alpha, {a, type, lda, ta != 0, a_stride},                \
                   {b, type, ldb, tb != 0, b_stride}, beta, {c, type, ldc, false, c_stride}, type);               \
  }

#define GRIDSTRIDE_VECTORS(letter, T)                                                                            \
  int cublas##letter##gemv_v2(Handle* handle, int transposed, int m, int n, const T* alpha, const T* a, int lda, \
                              const T* x, int x_step, const T* beta, T* y, int y_step) {                         \
    return gemv(__func__, handle, transposed, m, n, alpha, a, lda, x, x_step, beta, y, y_step);                  \
  }                                                                                                              \
  int cublas##letter##axpy_v2(Handle* handle, int n, const T* alpha, const T* x, int x_step, T* y, int y_step) { \
    return scale_or_add(__func__, handle, n, alpha, x, x_step, y, y_step);                                       \
  }                                                                                                              \
  int cublas##letter##scal_v2(Handle* handle, int n, const T* alpha, T* x, int step) {                           \
    return scale_or_add<T>(__func__, handle, n, alpha, nullptr, 1, x, step);                                     \
  }                                                                                                              \
  int cublas##letter##dot_v2(Handle* handle, int n, const T* x, int x_step, const T* y, int y_step, T* result) { \
    return dot(__func__, handle, n, x, x_step, y, y_step, result, false);                                        \
  }                                                                                                              \
  int cublas##letter##nrm2_v2(Handle* handle, int n, const T* x, int step, T* result) {                          \
    return dot(__func__, handle, n, x, step, x, step, result, true);                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

GRIDSTRIDE_GEMM(cublasSgemm_v2, cublasSgemmStridedBatched, DType::f32)
GRIDSTRIDE_GEMM(cublasDgemm_v2, cublasDgemmStridedBatched, DType::f64)
GRIDSTRIDE_GEMM(cublasHgemm, cublasHgemmStridedBatched, DType::f16)
GRIDSTRIDE_VECTORS(S, float)
GRIDSTRIDE_VECTORS(D, double)

}  // extern "C"

}  // namespace gridstride::shims
