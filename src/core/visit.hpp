#pragma once

#include <cstdint>
#include <type_traits>

#include "gridstride/dtype.hpp"

namespace gridstride {

/// Calls `visitor.operator()<T>()` with the C++ type that stores `type`: `visit(type, [&]<class T>() {...})`.
/// It serves real types, and refuses a complex one: visit the parts, from Array::view_as_real.
template <class Visitor>
decltype(auto) visit(DType type, const Visitor& visitor) {
  switch (type) {
    case DType::boolean: return visitor.template operator()<bool>();
    case DType::i8: return visitor.template operator()<std::int8_t>();
    case DType::i16: return visitor.template operator()<std::int16_t>();
    case DType::i32: return visitor.template operator()<std::int32_t>();
    case DType::i64: return visitor.template operator()<std::int64_t>();
    case DType::u8: return visitor.template operator()<std::uint8_t>();
    case DType::u16: return visitor.template operator()<std::uint16_t>();
    case DType::u32: return visitor.template operator()<std::uint32_t>();
    case DType::u64: return visitor.template operator()<std::uint64_t>();
    case DType::f16: return visitor.template operator()<Half>();
    case DType::bf16: return visitor.template operator()<BFloat16>();
    case DType::f32: return visitor.template operator()<float>();
    case DType::f64: break;
    case DType::c64:
    case DType::c128: require_real(type, "this operation");
  }
  return visitor.template operator()<double>();
}

template <class T>
concept ShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

/// An element as a value that C++ can compute with: the 16-bit floats become float.
template <class T>
auto widen(T value) {
  if constexpr (ShortFloat<T>) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

}  // namespace gridstride
