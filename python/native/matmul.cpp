#include "gridstride/matmul.hpp"

#include <fmt/core.h>

#include "bindings.hpp"
#include "streamed.hpp"

namespace gridstride::python {
namespace {

/// As in NumPy, a product of truth values is a truth value, where the library gives the number of true terms.
DType product_type(DType a, DType b, std::optional<DType> cast) {
  const DType type = matmul_dtype(a, b, cast);
  return cast.value_or(promote(a, b)) == DType::boolean ? DType::boolean : type;
}

void check_out(const Array& out, const Shape& shape) {
  if (out.shape() == shape) return;
  throw Error(ErrorKind::argument,
              fmt::format("matmul: the product is {}, and out is {}", to_string(shape), to_string(out.shape())));
}

/// The library writes only floats, and only on its own device, so any other `out` gets a copy.
Array multiply(const Array& a, const Array& b, const Shape& shape, MatmulOptions options, Device device, Device home) {
  const std::optional<Array> out = options.out;
  if (out) check_out(*out, shape);
  const bool is_logical = product_type(a.dtype(), b.dtype(), options.dtype) == DType::boolean;
  if (!out && !is_logical && device == home) return matmul(a, b, options);
  if (out && (device != home || is_logical || !is_inexact(out->dtype()))) options.out.reset();
  Array product = matmul(a.to(device), b.to(device), options);
  if (is_logical) product = product.astype(DType::boolean, options.stream);
  if (!out) return product.to(home);
  if (!options.out) copy(product, *out, options.stream);
  return *out;
}

nb::object run_matmul(nb::object library, nb::handle a, nb::handle b, nb::handle out,
                      std::optional<std::string_view> dtype, bool fma, const std::optional<std::string>& device) {
  Call call(std::move(library), device);
  const Array left = call.take("the first input", a);
  const Array right = call.take("the second input", b);
  MatmulOptions options{.precision = fma ? Precision::fma : Precision::automatic};
  if (dtype) options.dtype = parse_dtype(*dtype);
  if (!out.is_none()) options.out = call.take_output("out", out);
  options.stream = call.stream();
  const Shape shape = matmul_shape(left.shape(), right.shape());
  call.expect_result(shape);
  const Array product = call.run([&] {
    const Device device_for_work = call.choose_device([&] { return matmul_work(left, right); });
    return multiply(left, right, shape, options, device_for_work, call.home());
  });
  call.finish();
  return out.is_none() ? call.give(product) : nb::borrow(out);
}

nb::object run_matmul_in_slabs(nb::object library, nb::handle a, nb::handle b, nb::handle out,
                               std::optional<std::string_view> dtype, bool fma,
                               const std::optional<std::string>& device, std::int64_t slab_bytes) {
  Call call(std::move(library), device);
  const StreamedArray left = take_streamed(call, "the first input", a);
  const Array right = call.take("the second input", b);
  SlabMatmulOptions options{.precision = fma ? Precision::fma : Precision::automatic};
  if (dtype) options.dtype = parse_dtype(*dtype);
  const Shape shape = matmul_shape(*left.shape(), right.shape());
  const DType type = product_type(left.dtype(), right.dtype(), options.dtype);
  const StreamedArray result =
      out.is_none() ? StreamedArray(Array::empty(shape, type)) : take_streamed(call, "out", out, true);
  check_out(result.whole(), shape);

  call.run([&] {
    options.device = call.choose_device([&] { return matmul_work(left.outline(), right); });
    const bool needs_truths = type == DType::boolean && result.dtype() != type;
    const StreamedArray product = needs_truths ? StreamedArray(Array::empty(shape, type)) : result;
    matmul_in_slabs(left, right, product, options, slab_options(slab_bytes));
    if (needs_truths) copy(product.whole(), result.whole());
  });
  return out.is_none() ? call.give(result.whole()) : array_behind(out);
}

/// `a` is the shape of the first input, and `n` the columns of the second.
bool is_faster(const Shape& a, std::int64_t n, bool is_nvidia, int major, int minor) {
  if (a.size() < 2) return false;
  const MatmulSize size{.m = a.end()[-2], .n = n, .k = a.back(), .batches = element_count({a.begin(), a.end() - 2})};
  const auto vendor = is_nvidia ? GpuArchitecture::Vendor::nvidia : GpuArchitecture::Vendor::other;
  return is_faster_than_vendor(size, {vendor, major, minor});
}

nb::object multiply_add(nb::object library, nb::handle a, nb::handle b, nb::handle addend, nb::handle out, double alpha,
                        double beta) {
  Call call(std::move(library), std::nullopt);
  const Array left = call.take("the first input", a);
  const Array right = call.take("the second input", b);
  MatmulOptions options{.alpha = alpha, .beta = beta, .stream = call.stream()};
  if (!addend.is_none()) options.addend = call.take("the addend", addend);
  if (!out.is_none()) options.out = call.take_output("out", out);
  call.expect_result(matmul_shape(left.shape(), right.shape()));
  const Array result = call.run([&] { return matmul(left, right, options); });
  call.finish();
  return out.is_none() ? call.give(result) : nb::borrow(out);
}

}  // namespace

void bind_matmul(nb::module_& module) {
  module.def("matmul", run_matmul, nb::arg("library"), nullable("a"), nullable("b"), nullable("out"), nullable("dtype"),
             nb::arg("fma"), nullable("device"));
  module.def("matmul_in_slabs", run_matmul_in_slabs, nb::arg("library"), nb::arg("a"), nb::arg("b"), nullable("out"),
             nullable("dtype"), nb::arg("fma"), nullable("device"), nb::arg("slab_bytes"));
  module.def("multiply_add", multiply_add, nb::arg("library"), nb::arg("a"), nb::arg("b"), nullable("addend"),
             nullable("out"), nb::arg("alpha"), nb::arg("beta"));
  module.def("matmul_shape", [](const Shape& a, const Shape& b) { return tuple_of(matmul_shape(a, b)); });
  module.def(
      "product_type",
      [](std::string_view a, std::string_view b, std::optional<std::string_view> cast) {
        const DType common = cast ? parse_dtype(*cast) : promote(parse_dtype(a), parse_dtype(b));
        return nb::borrow(name_of(product_type(parse_dtype(a), parse_dtype(b), common)));
      },
      nb::arg("a"), nb::arg("b"), nullable("cast"));
  module.def("is_faster_than_vendor", is_faster);
  module.attr("least_multiply_adds") = least_multiply_adds_to_beat_vendor;
  module.def("promote", [](std::string_view a, std::string_view b) {
    return nb::borrow(name_of(promote(parse_dtype(a), parse_dtype(b))));
  });
}

}  // namespace gridstride::python
