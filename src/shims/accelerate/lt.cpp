// cublasLtMatmul, with no epilogue or a bias. Its descriptors are opaque, so each is asked for its attributes.

#include <utility>

#include "shims/accelerate/preload.hpp"

namespace gridstride::accelerate {
namespace {

using Descriptor = void*;

// cublasLtMatrixLayoutAttribute_t and cublasLtMatmulDescAttributes_t.
namespace layout {
enum : int { type, order, rows, columns, leading, batches, batch_stride, plane_offset, batch_mode };
}
namespace matmul {
enum : int {
  compute_type,
  scale_type,
  pointer_mode,
  transpose_a,
  transpose_b,
  transpose_c,
  fill_mode,
  epilogue,
  bias_pointer,
  bias_batch_stride = 10,
  multiprocessors = 15,
  a_scale = 17,
  amax_d = 21,  // the last of five pointers for narrow types
  bias_type = 26,
};
}

template <int major>
struct Attributes {
  static constinit inline Real of_layout{"cublasLtMatrixLayoutGetAttribute", version_of(major, true)},
      of_matmul{"cublasLtMatmulDescGetAttribute", version_of(major, true)};
};

/// Reads one descriptor. An attribute that cannot be read counts as zero, and is remembered.
struct Reader {
  Real& get;
  Descriptor descriptor;
  bool& has_failed;

  template <class Value = int>
  Value read(int attribute) const {
    Value value{};
    std::size_t written = 0;
    has_failed |= descriptor == nullptr || get(descriptor, attribute, &value, sizeof value, &written) != success;
    return value;
  }
};

/// A matrix as a product sees it.
struct Operand {
  Matrix matrix;
  std::int64_t rows, columns;
  int type, batches;
  bool is_plain;

  Operand(const Reader& from, const void* data, int operation, bool has_batch_mode)
      : matrix(operand(data, from.read<std::int64_t>(layout::leading), operation,
                       from.read<std::int64_t>(layout::batch_stride))),
        rows(from.read<std::int64_t>(layout::rows)),
        columns(from.read<std::int64_t>(layout::columns)),
        type(from.read(layout::type)),
        batches(from.read(layout::batches)) {
    const int order = from.read(layout::order);
    matrix.is_transposed = matrix.is_transposed != (order == 1);
    if (operation != 0) std::swap(rows, columns);
    is_plain = order <= 1 && from.read<std::int64_t>(layout::plane_offset) == 0 &&
               (!has_batch_mode || from.read(layout::batch_mode) == 0);
  }
};

struct Given {
  Descriptor product;
  const void *alpha, *a;
  Descriptor a_layout;
  const void* b;
  Descriptor b_layout;
  const void *beta, *c;
  Descriptor c_layout;
  const void* d;
  Descriptor d_layout;
};

constexpr const char* other_options = "it has an epilogue other than a bias, or another option of cuBLASLt's own";

/// Reads the bias and the pointer mode. Returns why the call is cuBLAS's, or null.
const char* read_options(const Reader& product, Call& call) {
  constexpr int no_epilogue = 1;
  constexpr int bias_epilogue = 4;
  constexpr int full = 2;
  const int mode = product.read(matmul::pointer_mode);
  const int epilogue = product.read(matmul::epilogue);
  if (mode > 1 || product.read(matmul::transpose_c) != 0 || product.read(matmul::fill_mode) != full)
    return other_options;
  for (int scale = matmul::a_scale; scale <= matmul::amax_d; ++scale) {
    if (product.read<void*>(scale) != nullptr) return other_options;
  }
  if (product.read(matmul::multiprocessors) != 0) return reason::fewer_multiprocessors;
  call.has_device_scalars = mode == 1;
  if (epilogue == no_epilogue) return nullptr;
  if (epilogue != bias_epilogue || call.is_complex || call.d.is_transposed) return other_options;
  if (product.read(matmul::bias_type) > real_f32) return reason::other_type;  // -1 means d's
  call.bias = {product.read<void*>(matmul::bias_pointer), 0, product.read<std::int64_t>(matmul::bias_batch_stride)};
  return call.bias.data == nullptr ? reason::invalid : nullptr;
}

/// Fills in the rest of a call whose sizes are known. Returns why it is cuBLAS's, or null.
template <int major>
const char* describe(const Given& given, Call& call) {
  bool has_failed = false;
  const Reader product{Attributes<major>::of_matmul, given.product, has_failed};
  const auto reader = [&](Descriptor of) { return Reader{Attributes<major>::of_layout, of, has_failed}; };
  const int type = call.is_complex ? complex_f32 : real_f32;
  if (const char* const why = why_compute_is_left(product.read(matmul::compute_type))) return why;
  if (product.read(matmul::scale_type) != type || reader(given.d_layout).read(layout::type) != type)
    return reason::other_type;

  // Arrays of pointers came with cuBLAS 12.9.
  bool lacks_batch_mode = false;
  Reader{Attributes<major>::of_layout, given.d_layout, lacks_batch_mode}.read(layout::batch_mode);
  const int transpose_a = product.read(matmul::transpose_a);
  const int transpose_b = product.read(matmul::transpose_b);
  const Operand a(reader(given.a_layout), given.a, transpose_a, !lacks_batch_mode);
  const Operand b(reader(given.b_layout), given.b, transpose_b, !lacks_batch_mode);
  const Operand c(reader(given.c_layout), given.c, 0, !lacks_batch_mode);
  const Operand d(reader(given.d_layout), given.d, 0, !lacks_batch_mode);
  for (const Operand* each : {&a, &b, &c, &d}) {
    if (each->type != type) return reason::other_type;
    if (!each->is_plain || each->batches != d.batches) return other_options;
  }
  if (c.matrix.is_transposed != d.matrix.is_transposed) return other_options;
  const bool sizes_agree = a.rows == d.rows && b.columns == d.columns && a.columns == b.rows && c.rows == d.rows &&
                           c.columns == d.columns && (given.c != given.d || c.matrix.leading == d.matrix.leading);
  if (!sizes_agree || !is_operation(transpose_a) || !is_operation(transpose_b)) return reason::invalid;
  call.alpha = given.alpha;
  call.beta = given.beta;
  call.a = a.matrix;
  call.b = b.matrix;
  call.c = c.matrix;
  call.d = d.matrix;
  if (const char* const why = read_options(product, call)) return why;
  if (call.d.is_transposed) {
    std::swap(call.a, call.b);
    std::swap(call.m, call.n);
    for (Matrix* matrix : {&call.a, &call.b, &call.c, &call.d}) matrix->is_transposed = !matrix->is_transposed;
  }
  return has_failed ? reason::invalid : nullptr;
}

template <int major>
std::optional<Status> take(const Real& real, const void* caller, const void* handle, const Given& given, void* stream) {
  bool has_failed = handle == nullptr;
  const Reader a{Attributes<major>::of_layout, given.a_layout, has_failed};
  const Reader d{Attributes<major>::of_layout, given.d_layout, has_failed};
  Call call{.function = real.name,
            .is_complex = d.read(layout::type) == complex_f32,
            .m = d.read<std::int64_t>(layout::rows),
            .n = d.read<std::int64_t>(layout::columns),
            .k = a.read<std::int64_t>(layout::rows),
            .batches = d.read(layout::batches),
            .stream = stream};
  if (call.k == call.m) call.k = a.read<std::int64_t>(layout::columns);
  if (!is_of_interest(multiply_adds(call)) || is_in_cublas(caller)) return std::nullopt;
  call.left_because = has_failed ? reason::invalid : why_never_taken(multiply_adds(call));
  if (call.left_because == nullptr) call.left_because = describe<major>(given, call);
  return offer(call);
}

template <int major, class... Values>
Status lt_matmul(Real& real, const void* caller, void* handle, const Given& given, void* stream, Values... rest) {
  if (const std::optional<Status> status = take<major>(real, caller, handle, given, stream)) return *status;
  return real(handle, given.product, given.alpha, given.a, given.a_layout, given.b, given.b_layout, given.beta, given.c,
              given.c_layout, given.d, given.d_layout, rest..., stream);
}

}  // namespace

GRIDSTRIDE_INTERPOSE("libcublasLt", cublasLtMatmul, lt_matmul,
                     (void* handle, Descriptor product, const void* alpha, const void* a, Descriptor a_layout,
                      const void* b, Descriptor b_layout, const void* beta, const void* c, Descriptor c_layout, void* d,
                      Descriptor d_layout, const void* algorithm, void* workspace, std::size_t bytes, void* stream),
                     __builtin_return_address(0), handle,
                     Given{product, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout}, stream, algorithm,
                     workspace, bytes)

}  // namespace gridstride::accelerate
