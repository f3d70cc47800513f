#include <fast_float/fast_float.h>

#include <charconv>
#include <cmath>

#include "core/layout.hpp"
#include "core/numbers.hpp"
#include "core/visit.hpp"
#include "io/formats.hpp"

namespace gridstride {
namespace {

constexpr int longest_number = 32;
constexpr int longest_element = 2 * longest_number + 2;

double read_back(const char* begin, const char* end) {
  double value = 0;
  fast_float::from_chars(begin, end, value);
  return value;
}

/// Plain digits wherever Python prints them, so that 100000 does not turn into 1e+05.
template <class Float>
char* write_shortest(char* at, Float value) {
  const double size = std::abs(value);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e16);
  return std::to_chars(at, at + longest_number, value, plain ? std::chars_format::fixed : std::chars_format::scientific)
      .ptr;
}

/// The fewest digits that give `value` when read as f64, as tables are, and then cast to T.
template <class T>
char* write_number(char* at, T value) {
  if constexpr (std::is_integral_v<T>) {
    return std::to_chars(at, at + longest_number, +value).ptr;
  } else {
    if (std::isnan(widen(value))) return std::copy_n("nan", 3, at);
    if constexpr (ShortFloat<T>) {
      // Whole numbers stay whole: the largest f16 is 65504, though 65500 would read back to it.
      const float wide = widen(value);
      for (int digits = 1; digits <= 5 && (wide != std::trunc(wide) || std::abs(wide) >= 1e16F); ++digits) {
        const char* end = std::to_chars(at, at + longest_number, wide, std::chars_format::general, digits).ptr;
        if (const double rounded = read_back(at, end); T(rounded).bits == value.bits)
          return write_shortest(at, rounded);
      }
    }
    char* const end = write_shortest(at, widen(value));
    // Rounding twice, to f64 and then to f32, takes 7.038531e-26 to its neighbour.
    if constexpr (std::is_same_v<T, float>) {
      if (static_cast<float>(read_back(at, end)) != value) return write_shortest(at, static_cast<double>(value));
    }
    return end;
  }
}

using NumberWriter = char* (*)(char* at, const void* values, std::int64_t index);

char* write_bool(char* at, const void* values, std::int64_t index) {
  *at = static_cast<const std::uint8_t*>(values)[index] != 0 ? '1' : '0';
  return at + 1;
}

/// As 1.5-2j, which Python's `complex` reads.
template <class T, int sign>
char* write_complex(char* at, const void* values, std::int64_t index) {
  const T* const parts = static_cast<const T*>(values) + 2 * index;
  at = write_number(at, parts[0]);
  *at++ = std::signbit(sign * parts[1]) && !std::isnan(parts[1]) ? '-' : '+';
  at = write_number(at, std::abs(parts[1]));
  *at++ = 'j';
  return at;
}

NumberWriter number_writer(const Array& array) {
  const DType dtype = array.dtype();
  if (dtype == DType::c64) return array.is_conjugated() ? write_complex<float, -1> : write_complex<float, 1>;
  if (dtype == DType::c128) return array.is_conjugated() ? write_complex<double, -1> : write_complex<double, 1>;
  if (dtype == DType::boolean) return write_bool;
  return visit(dtype, []<class T>() -> NumberWriter {
    return [](char* at, const void* values, std::int64_t index) {
      return write_number(at, static_cast<const T*>(values)[index]);
    };
  });
}

}  // namespace

std::string format_element(const Array& array, std::int64_t flat) {
  if (!array.device().is_cpu() || flat < 0 || flat >= array.size()) {
    fail(ErrorKind::argument, "format_element: {} on {} has no element {} on the CPU", describe(array),
         array.device().id(), flat);
  }
  std::array<char, longest_element> text{};
  return {text.data(),
          number_writer(array)(text.data(), array.data(), offset_of(flat, array.shape(), array.strides()))};
}

void io::write_table(Output& output, const Array& array, char delimiter) {
  if (array.size() == 0) return;
  const std::int64_t width = array.ndim() < 2 ? 1 : array.shape(-1);
  if (array.ndim() > 2) {
    output.warn("a table has two axes, so {} was written as {}x{}", to_string(array.shape()), array.size() / width,
                width);
  }
  const NumberWriter write = number_writer(array);
  const void* const values = array.data();
  std::vector<char> text(64 * kib);
  char* at = text.data();
  for (std::int64_t i = 0; i < array.size(); ++i) {
    at = write(at, values, i);
    *at++ = (i + 1) % width == 0 ? '\n' : delimiter;
    if (i + 1 == array.size() || text.data() + text.size() - at <= longest_element) {
      output.write({text.data(), at});
      at = text.data();
    }
  }
}

}  // namespace gridstride
