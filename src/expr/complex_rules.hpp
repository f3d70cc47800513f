#pragma once

#include "expr/rules.hpp"

// Complex arithmetic is written out in real steps, so every back end computes it alike, and needs only to take a value
// apart and to put one together.
namespace gridstride::expr {

int conjugate(StepBuilder& steps, int step);

/// As `rules`, for calls with a complex argument. Infinities, NaNs and the signs of zeros come out as in NumPy.
namespace complex_rules {

int by_parts(const Call& call);
int multiply(const Call& call);  ///< one argument is squared
int divide(const Call& call);
int power(const Call& call);
int absolute(const Call& call);
int exp(const Call& call);
int sqrt(const Call& call);

// These take real arguments too.
int part(const Call& call);
int conj(const Call& call);
int angle(const Call& call);

/// `complex(re, im)`, of two real arguments. `re + 1j * im` would turn an infinite `im` into a NaN.
int from_parts(const Call& call);

}  // namespace complex_rules
}  // namespace gridstride::expr
