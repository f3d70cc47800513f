#include "gridstride/generate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/visit.hpp"

namespace gridstride {
namespace {

/// SplitMix64. Word `n` depends only on the seed and `n`, so the values do not depend on the number of threads.
class RandomWords {
 public:
  explicit RandomWords(std::uint64_t seed) : origin_(scramble(seed)) {}

  std::uint64_t operator[](std::int64_t n) const {
    return scramble(origin_ + static_cast<std::uint64_t>(n + 1) * 0x9e3779b97f4a7c15);
  }

 private:
  static std::uint64_t scramble(std::uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  std::uint64_t origin_;
};

/// The top `bits` of a word as a fraction in [0, 1).
template <int bits = 53>
double fraction(std::uint64_t word) {
  return static_cast<double>(static_cast<std::int64_t>(word >> (64 - bits))) / static_cast<double>(1LL << bits);
}

/// Marsaglia and Tsang's method: layers of equal area cover the bell curve, and 99 of 100 points in a layer lie
/// so far inside that they need no test.
class Ziggurat {
 public:
  Ziggurat() {
    half_width_[0] = layer_area / bell(tail_start);
    half_width_[1] = tail_start;
    for (int layer = 1; layer + 1 < layers; ++layer) {
      half_width_[layer + 1] = std::sqrt(-2 * std::log(layer_area / half_width_[layer] + bell(half_width_[layer])));
    }
  }

  double operator()(std::uint64_t word) const {
    const auto layer = word % layers;
    const double x = (2 * fraction(word) - 1) * half_width_[layer];
    return std::abs(x) < half_width_[layer + 1] ? x : near_edge(layer, x, RandomWords(word));
  }

 private:
  static constexpr int layers = 256;
  static constexpr double tail_start = 3.6541528853610088;
  static constexpr double layer_area = 0.004928673233974655;

  static double bell(double x) { return std::exp(-x * x / 2); }

  [[gnu::noinline]] double near_edge(std::size_t layer, double x, RandomWords more) const {
    if (layer > 0) {
      const double height = std::lerp(bell(half_width_[layer]), bell(half_width_[layer + 1]), fraction(more[0]));
      return height < bell(x) ? x : (*this)(more[1]);
    }
    for (int n = 0;; n += 2) {
      const double beyond = -std::log1p(-fraction(more[n])) / tail_start;
      if (-2 * std::log1p(-fraction(more[n + 1])) > beyond * beyond) return std::copysign(tail_start + beyond, x);
    }
  }

  std::array<double, layers + 1> half_width_{};
};

template <class T, class ValueAt>
Array tabulate(const Shape& shape, ValueAt value_at) {
  Array array = Array::empty(shape, dtype_of<T>());
  T* const values = array.data<T>();
  parallel_ranges(array.size(), 1 << 17, [values, value_at](std::int64_t begin, std::int64_t end, int) {
    const ValueAt own = value_at;  // A store of bytes could alias the shared one, which would be read again.
    T* const into = values;
    for (std::int64_t n = begin; n < end; ++n) into[n] = own(n);
  });
  return array;
}

template <class T>
constexpr int significant_bits = std::is_same_v<T, Half>       ? 11
                                 : std::is_same_v<T, BFloat16> ? 8
                                                               : std::numeric_limits<T>::digits;

/// Rounds down to an integer of T's range, where `position` runs from 0 to 1 across it.
template <class T>
T across_range(double position) {
  if (position <= 0) return std::numeric_limits<T>::min();
  if (position >= 1) return std::numeric_limits<T>::max();
  const std::uint64_t above_least = static_cast<std::uint64_t>(static_cast<std::int64_t>(position * 0x1p63)) << 1;
  return static_cast<T>((above_least >> (64 - 8 * sizeof(T))) + std::numeric_limits<T>::min());
}

/// Both parts of each element come from one real generator.
Array in_pairs(Array (*generate)(const Shape&, DType, std::uint64_t), const Shape& shape, DType dtype,
               std::uint64_t seed) {
  return generate({element_count(shape), 2}, real_type(dtype), seed).view(dtype).reshape(shape);
}

}  // namespace

Array full(const Shape& shape, DType dtype, double value) {
  if (is_complex(dtype)) return full(shape, real_type(dtype), value).astype(dtype);
  return visit(dtype, [&]<class T>() {
    if constexpr (is_integer(dtype_of<T>())) {
      const double whole = std::trunc(value);
      const bool fits = whole >= std::numeric_limits<T>::min() && whole < std::ldexp(1.0, significant_bits<T>);
      if (!fits) fail(ErrorKind::argument, "full: {} does not fit in {}", value, to_string(dtype));
    }
    return tabulate<T>(shape, [element = static_cast<T>(value)](std::int64_t) { return element; });
  });
}

Array iota(const Shape& shape, DType dtype) {
  if (is_complex(dtype)) return iota(shape, real_type(dtype)).astype(dtype);
  return visit(dtype, [&]<class T>() { return tabulate<T>(shape, [](std::int64_t n) { return static_cast<T>(n); }); });
}

Array random(const Shape& shape, DType dtype, std::uint64_t seed) {
  if (is_complex(dtype)) return in_pairs(random, shape, dtype, seed);
  return visit(dtype, [&]<class T>() {
    return tabulate<T>(shape, [words = RandomWords(seed)](std::int64_t n) {
      // No more bits than the type holds, so that nothing rounds up to 1.
      if constexpr (is_float(dtype_of<T>())) {
        return static_cast<T>(fraction<significant_bits<T>>(words[n]));
      } else {
        return static_cast<T>(std::is_same_v<T, bool> ? words[n] & 1 : words[n]);
      }
    });
  });
}

Array normal(const Shape& shape, DType dtype, std::uint64_t seed) {
  if (is_complex(dtype)) return in_pairs(normal, shape, dtype, seed);
  static const Ziggurat ziggurat;
  return visit(dtype, [&]<class T>() {
    return tabulate<T>(shape, [words = RandomWords(seed)](std::int64_t n) {
      const double deviate = ziggurat(words[n]);
      if constexpr (is_float(dtype_of<T>())) {
        return static_cast<T>(deviate);
      } else if constexpr (std::is_same_v<T, bool>) {
        return deviate >= 0;
      } else {
        return across_range<T>(0.5 + deviate / 8);
      }
    });
  });
}

}  // namespace gridstride
