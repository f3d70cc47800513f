// cuBLAS's gemm, syrk, herk and trsm. Each describes its arguments as a Call, and passes them on as they came if that
// is not taken.

#include "shims/accelerate/preload.hpp"

namespace gridstride::accelerate {
namespace {

using Handle = void*;
using In = const void*;
using Out = void*;
using Long = std::int64_t;

template <int major>
struct Cublas {
  static constexpr const char* version = version_of(major);
  static constinit inline Real math_mode{"cublasGetMathMode", version}, stream{"cublasGetStream_v2", version},
      pointer_mode{"cublasGetPointerMode_v2", version}, multiprocessors{"cublasGetSmCountTarget", version},
      sgemm{"cublasSgemm_v2_64", version}, cgemm{"cublasCgemm_v2_64", version}, ssyrk{"cublasSsyrk_v2_64", version},
      csyrk{"cublasCsyrk_v2_64", version}, cherk{"cublasCherk_v2_64", version}, strsm{"cublasStrsm_v2_64", version},
      ctrsm{"cublasCtrsm_v2_64", version};

  static Status pass_on(const Call& part) {
    const auto operation = [&](const Matrix& matrix) {
      return matrix.is_transposed ? (matrix.is_conjugated ? 2 : 1) : 0;
    };
    const Matrix &a = part.a, &b = part.b, &d = part.d;
    const int fill = part.is_lower ? 0 : 1;
    if (part.routine == Routine::gemm) {
      return (part.is_complex ? cgemm : sgemm)(part.handle, operation(a), operation(b), part.m, part.n, part.k,
                                               part.alpha, a.data, a.leading, b.data, b.leading, part.beta, d.data,
                                               d.leading);
    }
    if (part.routine == Routine::trsm) {
      return (part.is_complex ? ctrsm : strsm)(part.handle, part.is_left ? 0 : 1, fill, operation(a),
                                               part.has_unit_diagonal ? 1 : 0, part.m, part.n, part.alpha, a.data,
                                               a.leading, d.data, d.leading);
    }
    Real& symmetric = part.is_complex ? csyrk : ssyrk;
    return (part.routine == Routine::herk ? cherk : symmetric)(
        part.handle, fill, operation(a), part.n, part.k, part.alpha, a.data, a.leading, part.beta, d.data, d.leading);
  }

  /// Fills in what the handle says. Returns why the call is cuBLAS's, or null.
  static const char* read_handle(Call& call) {
    // These two flags concern only other types.
    constexpr int fixed_point_f64 = 8;
    constexpr int no_reduced_precision_reduction = 16;
    int math = 0;
    int mode = 0;
    int limit = 0;
    if (call.handle == nullptr || math_mode(call.handle, &math) != success) return reason::invalid;
    if ((math & ~(fixed_point_f64 | no_reduced_precision_reduction)) != 0) return reason::other_math;
    if (stream(call.handle, &call.stream) != success || pointer_mode(call.handle, &mode) != success ||
        multiprocessors(call.handle, &limit) != success)
      return reason::invalid;
    call.has_device_scalars = mode != 0;
    return limit != 0 ? reason::fewer_multiprocessors : nullptr;
  }

  static std::optional<Status> offer(Call call, const Real& real, Handle handle) {
    call.function = real.name;
    call.handle = handle;
    call.c = call.d;
    call.pass_on = pass_on;
    if (call.left_because == nullptr) call.left_because = why_never_taken(multiply_adds(call));
    if (call.left_because == nullptr) call.left_because = read_handle(call);
    return accelerate::offer(call);
  }
};

bool is_of_interest(Routine routine, bool is_complex, Long m, Long n, Long k, Long batches = 1) {
  const auto real = [](Long size) { return static_cast<double>(size); };
  return accelerate::is_of_interest(multiply_adds(routine, is_complex, real(m), real(n), real(k), real(batches)));
}

/// The types of an `Ex` form.
struct Types {
  int a, b, c;
  int compute = compute_f32;
  int algorithm = -1;

  const char* why_left() const {
    if (a != c || b != c || (c != real_f32 && c != complex_f32)) return reason::other_type;
    // From sm_80, which is all that gains, every algorithm means the default.
    const bool is_known = (algorithm >= -1 && algorithm <= 23) || (algorithm >= 99 && algorithm <= 115);
    return is_known ? why_compute_is_left(compute) : "it asks for an algorithm of cuBLAS's own";
  }
};

constexpr Types all(int type) { return {type, type, type}; }

/// SgemmEx and CgemmEx each refuse the other's type.
constexpr Types named(int type, int a, int b, int c) { return {a, b, c, c == type ? compute_f32 : -1}; }

struct Batch {
  Long a = 0, b = 0, c = 0, count = 1;
};

struct Gemm {
  Types types;
  Batch batch;
  Handle handle;
  int transpose_a, transpose_b;
  Long m, n, k;
  In alpha, a;
  Long lda;
  In b;
  Long ldb;
  In beta, c;
  Long ldc;
};

template <int major, class... Given>
Status gemm(Real& real, const Gemm& g, Given... given) {
  const bool is_complex = g.types.c == complex_f32;
  if (!is_of_interest(Routine::gemm, is_complex, g.m, g.n, g.k, g.batch.count)) return real(given...);
  const bool is_valid = is_operation(g.transpose_a) && is_operation(g.transpose_b);
  const Call call{.left_because = is_valid ? g.types.why_left() : reason::invalid,
                  .is_complex = is_complex,
                  .m = g.m,
                  .n = g.n,
                  .k = g.k,
                  .batches = g.batch.count,
                  .alpha = g.alpha,
                  .beta = g.beta,
                  .a = operand(g.a, g.lda, g.transpose_a, g.batch.a),
                  .b = operand(g.b, g.ldb, g.transpose_b, g.batch.b),
                  .d = operand(g.c, g.ldc, 0, g.batch.c)};
  const std::optional<Status> status = Cublas<major>::offer(call, real, g.handle);
  return status ? *status : real(given...);
}

template <int major, class Int>
Status syrk(Real& real, Routine routine, int type, Handle handle, int fill, int operation, Int n, Int k, In alpha, In a,
            Int lda, In beta, Out c, Int ldc) {
  const bool is_complex = type == complex_f32;
  const bool is_hermitian = routine == Routine::herk;
  if (is_of_interest(routine, is_complex, n, n, k)) {
    const bool is_valid =
        (fill == 0 || fill == 1) && is_operation(operation) && (!is_complex || operation != (is_hermitian ? 1 : 2));
    const Call call{.left_because = is_valid ? nullptr : reason::invalid,
                    .routine = routine,
                    .is_complex = is_complex,
                    .is_lower = fill == 0,
                    .m = n,
                    .n = n,
                    .k = k,
                    .alpha = alpha,
                    .beta = beta,
                    .a = operand(a, lda, operation),
                    .b = operand(a, lda, operation != 0 ? 0 : (is_hermitian ? 2 : 1)),
                    .d = operand(c, ldc, 0)};
    if (const std::optional<Status> status = Cublas<major>::offer(call, real, handle)) return *status;
  }
  return real(handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc);
}

template <int major, class Int>
Status trsm(Real& real, int type, Handle handle, int side, int fill, int operation, int diagonal, Int m, Int n,
            In alpha, In a, Int lda, Out b, Int ldb) {
  const Int order = side == 0 ? m : n;
  if (is_of_interest(Routine::trsm, type == complex_f32, m, n, order)) {
    const bool is_valid = ((side | fill | diagonal) & ~1) == 0 && is_operation(operation);
    const Call call{.left_because = is_valid ? nullptr : reason::invalid,
                    .routine = Routine::trsm,
                    .is_complex = type == complex_f32,
                    .is_lower = fill == 0,
                    .is_left = side == 0,
                    .has_unit_diagonal = diagonal == 1,
                    .m = m,
                    .n = n,
                    .k = order,
                    .alpha = alpha,
                    .a = operand(a, lda, operation),
                    .d = operand(b, ldb, 0)};
    if (const std::optional<Status> status = Cublas<major>::offer(call, real, handle)) return *status;
  }
  return real(handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): Int is a type.
#define INTERPOSE(...) GRIDSTRIDE_INTERPOSE("libcublas", __VA_ARGS__)
#define WITH_64(form, name, ...) form(name, int, __VA_ARGS__) form(name##_64, Long, __VA_ARGS__)
#define GEMM_HEAD(Int) Handle handle, int ta, int tb, Int m, Int n, Int k, In alpha
#define GEMM_CALL(types, ...)                                                                                          \
  Gemm{types, Batch{__VA_ARGS__}, handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}, handle, ta, tb, m, n, \
      k, alpha

#define GEMM(name, Int, type)                                                                                          \
  INTERPOSE(name, gemm, (GEMM_HEAD(Int), In a, Int lda, In b, Int ldb, In beta, Out c, Int ldc), GEMM_CALL(all(type)), \
            a, lda, b, ldb, beta, c, ldc)

#define GEMM_STRIDED(name, Int, type)                                                                                \
  INTERPOSE(                                                                                                         \
      name, gemm,                                                                                                    \
      (GEMM_HEAD(Int), In a, Int lda, Long sa, In b, Int ldb, Long sb, In beta, Out c, Int ldc, Long sc, Int count), \
      GEMM_CALL(all(type), sa, sb, sc, count), a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count)

#define GEMM_TYPED(name, Int, type)                                                                          \
  INTERPOSE(name, gemm,                                                                                      \
            (GEMM_HEAD(Int), In a, int at, Int lda, In b, int bt, Int ldb, In beta, Out c, int ct, Int ldc), \
            GEMM_CALL(named(type, at, bt, ct)), a, at, lda, b, bt, ldb, beta, c, ct, ldc)

#define GEMM_EX(name, Int, ...)                                                                                    \
  INTERPOSE(name, gemm,                                                                                            \
            (GEMM_HEAD(Int), In a, int at, Int lda, In b, int bt, Int ldb, In beta, Out c, int ct, Int ldc,        \
             int compute, int algorithm),                                                                          \
            GEMM_CALL((Types{at, bt, ct, compute, algorithm})), a, at, lda, b, bt, ldb, beta, c, ct, ldc, compute, \
            algorithm)

#define GEMM_STRIDED_EX(name, Int, ...)                                                                              \
  INTERPOSE(name, gemm,                                                                                              \
            (GEMM_HEAD(Int), In a, int at, Int lda, Long sa, In b, int bt, Int ldb, Long sb, In beta, Out c, int ct, \
             Int ldc, Long sc, Int count, int compute, int algorithm),                                               \
            GEMM_CALL((Types{at, bt, ct, compute, algorithm}), sa, sb, sc, count), a, at, lda, sa, b, bt, ldb, sb,   \
            beta, c, ct, ldc, sc, count, compute, algorithm)

#define SYRK(name, Int, routine, type)                                                                                \
  INTERPOSE(name, syrk,                                                                                               \
            (Handle handle, int fill, int operation, Int n, Int k, In alpha, In a, Int lda, In beta, Out c, Int ldc), \
            routine, type, handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc)

#define TRSM(name, Int, type)                                                                                       \
  INTERPOSE(name, trsm,                                                                                             \
            (Handle handle, int side, int fill, int operation, int diagonal, Int m, Int n, In alpha, In a, Int lda, \
             Out b, Int ldb),                                                                                       \
            type, handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb)
// NOLINTEND(bugprone-macro-parentheses)

WITH_64(GEMM, cublasSgemm_v2, real_f32)
WITH_64(GEMM, cublasCgemm_v2, complex_f32)
WITH_64(GEMM_STRIDED, cublasSgemmStridedBatched, real_f32)
WITH_64(GEMM_STRIDED, cublasCgemmStridedBatched, complex_f32)
WITH_64(GEMM_TYPED, cublasSgemmEx, real_f32)
WITH_64(GEMM_TYPED, cublasCgemmEx, complex_f32)
WITH_64(GEMM_EX, cublasGemmEx, )
WITH_64(GEMM_STRIDED_EX, cublasGemmStridedBatchedEx, )
WITH_64(SYRK, cublasSsyrk_v2, Routine::syrk, real_f32)
WITH_64(SYRK, cublasCsyrk_v2, Routine::syrk, complex_f32)
WITH_64(SYRK, cublasCherk_v2, Routine::herk, complex_f32)
WITH_64(TRSM, cublasStrsm_v2, real_f32)
WITH_64(TRSM, cublasCtrsm_v2, complex_f32)

}  // namespace gridstride::accelerate
