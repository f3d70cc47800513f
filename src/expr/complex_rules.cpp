#include "expr/complex_rules.hpp"

#include <cmath>
#include <limits>

#include "expr/term.hpp"

namespace gridstride::expr {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Complex {
  Term re;
  Term im;

  Complex like(double real, double imag) const { return {re.like(real), re.like(imag)}; }
  Term is_zero() const { return re.is(0) & im.is(0); }
  Term magnitude() const { return re.apply(Op::hypot, im); }
  Term angle() const { return im.apply(Op::atan2, re); }
  int step() const { return re.steps->complex(re.step, im.step); }
};

Complex parts_of(StepBuilder& steps, int step) {
  return {{&steps, steps.part(Op::real, step)}, {&steps, steps.part(Op::imag, step)}};
}

Complex argument(const Call& call, std::size_t at) {
  return parts_of(call.steps, call.argument(at, call.common_type()));
}

Complex where(Term test, Complex a, Complex b) { return {where(test, a.re, b.re), where(test, a.im, b.im)}; }

Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/// Smith's method divides by a divisor's larger part, where squaring the parts would overflow or underflow.
struct Divisor {
  explicit Divisor(Complex z)
      : is_mostly_real(z.im.abs() <= z.re.abs()),
        larger(where(is_mostly_real, z.re, z.im)),
        smaller(where(is_mostly_real, z.im, z.re)),
        ratio(smaller / larger),
        denominator(larger + smaller * ratio) {}

  Term is_mostly_real;
  Term larger;
  Term smaller;
  Term ratio;
  Term denominator;
};

Complex operator/(Complex a, Complex b) {
  const Divisor d(b);
  const Complex turned = where(d.is_mostly_real, Complex{a.re + a.im * d.ratio, a.im - a.re * d.ratio},
                               Complex{a.re * d.ratio + a.im, a.im * d.ratio - a.re});
  const Term by_zero = b.is_zero();
  const Complex numerator = where(by_zero, a, turned);
  const Term scale = where(by_zero, a.re.like(infinity), a.re.like(1) / d.denominator);
  return {numerator.re * scale, numerator.im * scale};
}

Complex reciprocal(Complex z) {
  const Divisor d(z);
  const Term one = z.re.like(1);
  return {where(d.is_mostly_real, one, d.ratio) / d.denominator,
          -where(d.is_mostly_real, d.ratio, one) / d.denominator};
}

Complex exponential(Complex z) {
  const auto [x, y] = z;
  // exp(x) may overflow where its product with a sine does not, so up to two factors of exp(limit) are taken out.
  const double limit = x.type() == DType::f32 ? 88 : 709;
  const Term once = x > limit;
  const Term twice = x > 2 * limit;
  const Term rest = (x - where(twice, x.like(2 * limit), where(once, x.like(limit), x.like(0)))).apply(Op::exp);
  const Term first = where(once, x.like(std::exp(limit)), x.like(1));
  const Term second = where(twice, x.like(std::exp(limit)), x.like(1));
  const Complex plain{y.apply(Op::cos) * first * second * rest,
                      where(y.is(0), y, y.apply(Op::sin) * first * second * rest)};
  // With no angle, only a magnitude of zero or infinity is still known.
  const Complex unknown = where(x.is(-infinity), Complex{x.like(0), x.like(0).apply(Op::copysign, y)},
                                Complex{where(x.is(infinity), x, x.like(not_a_number)), x.like(not_a_number)});
  return where(y.abs() < infinity, plain, unknown);
}

/// The root's larger part is sqrt((|x| + |z|) / 2), which has no cancellation, and the smaller follows from it.
Complex square_root(Complex z) {
  const auto [x, y] = z;
  // A power of four keeps the sum from overflowing, and subnormals from losing bits.
  const Term size = x.abs().apply(Op::maximum, y.abs());
  const Term is_huge = size > 0x1p100;
  const Term is_tiny = size < 0x1p-100;
  const auto scale_by = [&](double for_huge) {
    return where(is_huge, size.like(for_huge), where(is_tiny, size.like(1 / for_huge), size.like(1)));
  };
  const Complex scaled{x.abs() * scale_by(0x1p-60), y * scale_by(0x1p-60)};
  const Term larger = ((scaled.re + scaled.magnitude()) * x.like(0.5)).apply(Op::sqrt) * scale_by(0x1p30);
  const Term smaller = where(larger.is(0), larger, y.abs() / (larger + larger));
  const Complex root = where(y.abs().is(infinity), z.like(infinity, infinity),
                             where(x < 0, Complex{smaller, larger}, Complex{larger, smaller}));
  return {root.re, root.im.apply(Op::copysign, y)};
}

/// By repeated squaring, in NumPy's order, which decides where an infinity leaves a NaN.
Complex whole_power(Complex base, int exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * (base * base);
  Complex power = base.like(1, 0);
  for (int bits = std::abs(exponent); bits != 0; bits /= 2, base = base * base) {
    if (bits % 2 == 1) power = power * base;
  }
  return exponent < 0 ? base.like(1, 0) / power : power;
}

}  // namespace

int conjugate(StepBuilder& steps, int step) {
  const auto [re, im] = parts_of(steps, step);
  return Complex{re, -im}.step();
}

namespace complex_rules {

int by_parts(const Call& call) {
  const Complex a = argument(call, 0);
  if (call.arguments.size() == 1) return Complex{a.re.apply(call.op), a.im.apply(call.op)}.step();
  const Complex b = argument(call, 1);
  return Complex{a.re.apply(call.op, b.re), a.im.apply(call.op, b.im)}.step();
}

int multiply(const Call& call) { return (argument(call, 0) * argument(call, call.arguments.size() - 1)).step(); }

int divide(const Call& call) { return (argument(call, 0) / argument(call, 1)).step(); }

int power(const Call& call) {
  const Complex base = argument(call, 0);
  const std::optional<Constant>& known = call.arguments[1].constant;
  const double real = known && known->imag == 0 ? known->real : not_a_number;
  if (real == 0) return base.like(1, 0).step();
  if (call.name == "**" && real == 0.5) return square_root(base).step();
  if (call.name == "**" && call.arguments[1].is_integer_constant() && (real == 2 || real == -1)) {
    return (real == 2 ? base * base : reciprocal(base)).step();
  }
  const Complex zero = base.like(0, 0);
  const Complex undefined = base.like(not_a_number, not_a_number);
  if (real == std::trunc(real) && std::abs(real) < 100) {
    return where(base.is_zero(), real > 0 ? zero : undefined, whole_power(base, static_cast<int>(real))).step();
  }
  const Complex exponent = argument(call, 1);
  const Complex general = exponential(exponent * Complex{base.magnitude().apply(Op::log), base.angle()});
  const Complex of_zero = where(exponent.re > 0, zero, undefined);
  return where(exponent.is_zero(), base.like(1, 0), where(base.is_zero(), of_zero, general)).step();
}

int absolute(const Call& call) { return argument(call, 0).magnitude().step; }

int exp(const Call& call) { return exponential(argument(call, 0)).step(); }

int sqrt(const Call& call) { return square_root(argument(call, 0)).step(); }

int part(const Call& call) {
  const int x = settle(call.steps, call.arguments[0]);
  const DType type = call.steps.type(x);
  if (is_complex(type)) return call.steps.part(call.op, x);
  return call.op == Op::real ? x : call.steps.integer(0, type);
}

int conj(const Call& call) {
  const DType type = call.common_type();
  const int x = call.argument(0, type == DType::boolean ? DType::i8 : type);
  return is_complex(type) ? conjugate(call.steps, x) : x;
}

int angle(const Call& call) {
  if (is_complex(call.common_type())) return argument(call, 0).angle().step;
  const Value on_the_axis[] = {{.constant = Constant::of_integer(0)}, call.arguments[0]};
  return rules::floating({call.steps, call.name, Op::atan2, on_the_axis});
}

int from_parts(const Call& call) {
  const DType type = promote(call.float_type(), DType::f32);
  const int re = call.argument(0, type);
  return call.steps.complex(re, call.argument(1, type));
}

}  // namespace complex_rules
}  // namespace gridstride::expr
