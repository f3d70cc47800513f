#include "gridstride/matmul.hpp"

#include <fmt/core.h>

#include "bindings.hpp"

namespace gridstride::python {
namespace {

Work work_of(const Array& a, const Array& b, const Shape& shape) {
  const auto outputs = static_cast<double>(element_count(shape));
  return {static_cast<double>(a.bytes() + b.bytes()) + outputs * static_cast<double>(size_of(a.dtype())),
          2 * outputs * static_cast<double>(a.shape(-1))};
}

/// The library writes only floats, and only on its own device, so any other `out` gets a copy.
Array multiply(const Array& a, const Array& b, const Shape& shape, MatmulOptions options, Device device, Device home) {
  const std::optional<Array> out = options.out;
  if (out && out->shape() != shape) {
    throw Error(ErrorKind::argument,
                fmt::format("matmul: the product is {}, and out is {}", to_string(shape), to_string(out->shape())));
  }
  const bool is_logical = options.dtype.value_or(promote(a.dtype(), b.dtype())) == DType::boolean;
  if (out && (device != home || is_logical || !is_float(out->dtype()))) options.out.reset();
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
    const Device device_for_work = call.choose_device([&] { return work_of(left, right, shape); });
    return multiply(left, right, shape, options, device_for_work, call.home());
  });
  call.finish();
  return out.is_none() ? call.give(product) : nb::borrow(out);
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
  module.def("multiply_add", multiply_add, nb::arg("library"), nb::arg("a"), nb::arg("b"), nullable("addend"),
             nullable("out"), nb::arg("alpha"), nb::arg("beta"));
  module.def("matmul_shape", [](const Shape& a, const Shape& b) { return tuple_of(matmul_shape(a, b)); });
  module.def("promote", [](std::string_view a, std::string_view b) {
    return nb::borrow(name_of(promote(parse_dtype(a), parse_dtype(b))));
  });
}

}  // namespace gridstride::python
