// An array as JSON. A tree of JSON values would take many times the array's memory, so the text is written directly.

#include <fmt/compile.h>

#include <array>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/numbers.hpp"
#include "core/visit.hpp"
#include "gridstride/io.hpp"

namespace gridstride {
namespace {

template <class T>
void append_value(std::string& text, const void* values, std::int64_t index) {
  if constexpr (std::is_same_v<T, bool>) {
    text += static_cast<const std::uint8_t*>(values)[index] != 0 ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    text += std::to_string(static_cast<const T*>(values)[index]);
  } else if (const double value = widen(static_cast<const T*>(values)[index]); std::isfinite(value)) {
    std::array<char, 32> digits{};
    const std::string_view number(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
    // The point tells a reader that it is a float.
    text.append(number).append(number.find_first_of(".e") == std::string_view::npos ? ".0" : "");
  } else {
    text += std::isnan(value) ? R"("nan")" : value > 0 ? R"("inf")" : R"("-inf")";
  }
}

class JsonWriter {
 public:
  JsonWriter(Array array, const TextSink& sink)
      : array_(std::move(array)),
        append_(visit(array_.dtype(), []<class T>() { return &append_value<T>; })),
        sink_(sink) {}

  void write() {
    write_from(0);
    sink_(text_);
  }

 private:
  void write_from(int axis) {
    if (text_.size() > 64 * kib) {
      check_interrupt();
      sink_(text_);
      text_.clear();
    }
    if (axis == array_.ndim()) return append_(text_, values_, next_++);
    text_ += '[';
    for (std::int64_t k = 0, count = array_.shape(axis); k < count; ++k) {
      if (k > 0) text_ += ',';
      write_from(axis + 1);
    }
    text_ += ']';
  }

  Array array_;
  const void* values_ = array_.data();
  void (*append_)(std::string&, const void*, std::int64_t);
  const TextSink& sink_;
  std::string text_;
  std::int64_t next_ = 0;
};

}  // namespace

void write_json(const Array& array, const TextSink& sink) {
  const Array host = array.to(Device::cpu()).contiguous();
  JsonWriter(is_complex(host.dtype()) ? host.view_as_real() : host, sink).write();
}

}  // namespace gridstride
