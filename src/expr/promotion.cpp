#include "expr/promotion.hpp"

#include <cmath>

#include "core/fail.hpp"

namespace gridstride::expr {

DType common_type(const StepBuilder& steps, Values values) {
  if (values.size() == 1 && values[0].constant) return values[0].constant->own_type();

  // Floats go first: i8 and u8 each fit in f16, though the i16 that they make together does not.
  DType type = DType::boolean;
  for (const bool floats : {true, false}) {
    for (const Value& value : values) {
      if (value.step && is_inexact(steps.type(*value.step)) == floats) type = promote(type, steps.type(*value.step));
    }
  }
  for (const Value& value : values) {
    if (value.is_integer_constant() && type == DType::boolean) type = DType::i64;
    if (value.constant && value.constant->is_real() && !is_inexact(type)) type = DType::f64;
    if (value.constant && value.constant->is_complex())
      type = is_inexact(type) ? promote(type, DType::c64) : DType::c128;
  }
  return type;
}

DType float_type(const StepBuilder& steps, Values values) {
  const DType common = common_type(steps, values);
  if (is_float(common)) return common;
  DType type = DType::f16;
  for (const Value& value : values) type = promote(type, value.step ? steps.type(*value.step) : common);
  return type;
}

int convert(StepBuilder& steps, const Value& value, DType type) {
  if (value.step) return steps.cast(*value.step, type);
  const Constant& constant = *value.constant;
  if (is_complex(type)) {
    const int real = steps.real(constant.real, real_type(type));
    return steps.complex(real, steps.real(constant.imag, real_type(type)));
  }
  if (constant.is_complex()) return steps.cast(settle(steps, value), type);
  if (is_float(type)) return steps.real(constant.real, type);
  if (type == DType::boolean) return steps.integer(constant.real != 0 ? 1 : 0, type);
  if (constant.is_real()) {
    if (!(std::abs(constant.real) < 0x1p100))
      fail(ErrorKind::type, "{} does not fit in {}", constant.real, to_string(type));
    return convert(steps, {.constant = Constant::of_integer(static_cast<Wide>(constant.real))}, type);
  }
  if (!constant.fits(type)) {
    fail(ErrorKind::type, "{} does not fit in {}, which holds {} to {}; use a wider type, as in {}", constant.integer,
         to_string(type), least_of(type), greatest_of(type), constant.fits(DType::i64) ? "i64(x)" : "f64(x)");
  }
  return steps.integer(static_cast<std::uint64_t>(constant.integer), type);
}

int settle(StepBuilder& steps, const Value& value) {
  return value.step ? *value.step : convert(steps, value, value.constant->own_type());
}

}  // namespace gridstride::expr
