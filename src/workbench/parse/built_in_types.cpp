#include <algorithm>
#include <array>
#include <bit>

#include "workbench/parse/scope.hpp"

namespace gridstride::workbench {
namespace {

struct Spellings {
  DType dtype;
  std::string_view of_vectors;  ///< these also take a width, as in `float4`
  std::string_view others;
};

constexpr std::array<Spellings, 13> spellings{{
    {DType::boolean, "", "bool"},
    {DType::i8, "char", "int8_t"},
    {DType::i16, "short", "int16_t"},
    {DType::i32, "int", "int32_t"},
    {DType::i64, "long longlong", "int64_t ptrdiff_t intptr_t ssize_t clock_t"},
    {DType::u8, "uchar", "uint8_t u_char"},
    {DType::u16, "ushort", "uint16_t"},
    {DType::u32, "uint", "uint32_t u_int"},
    {DType::u64, "ulong ulonglong", "uint64_t size_t uintptr_t"},
    {DType::f16, "half __half", ""},
    {DType::bf16, "nv_bfloat16 __nv_bfloat16", ""},
    {DType::f32, "float", ""},
    {DType::f64, "double", ""},
}};

constexpr std::pair<std::string_view, Handle> handles[] = {{"cudaTextureObject_t CUtexObject", Handle::texture},
                                                           {"cudaSurfaceObject_t CUsurfObject", Handle::surface},
                                                           {"image1d_t", Handle::image_1d},
                                                           {"image2d_t", Handle::image_2d},
                                                           {"image3d_t", Handle::image_3d},
                                                           {"sampler_t", Handle::sampler}};

Type vector_of(DType dtype, std::int64_t count, Language language) {
  const std::int64_t size = size_of(dtype);
  // OpenCL pads three elements to four and aligns to the whole. CUDA packs three, and aligns to 16 bytes at most.
  if (language == Language::opencl) {
    const auto bytes = size * static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
    return {.bytes = bytes, .alignment = bytes, .dtype = dtype, .count = count};
  }
  const std::int64_t alignment = count == 3 ? size : std::min<std::int64_t>(size * count, 16);
  return {.bytes = size * count, .alignment = alignment, .dtype = dtype, .count = count};
}

}  // namespace

std::optional<Type> built_in_type(std::string_view name, Language language) {
  if (language == Language::opencl && name.starts_with("atomic_"))
    name = name == "atomic_flag" ? "int" : name.substr(7);
  for (const auto& [names, handle] : handles) {
    if (among(name, names) && (handle >= Handle::image_1d) == (language == Language::opencl))
      return Type{.bytes = 8, .alignment = 8, .handle = handle};
  }
  if (name == "dim3") name = "uint3";
  if (among(name, "cuComplex cuFloatComplex cufftComplex")) name = "float2";
  if (among(name, "cuDoubleComplex cufftDoubleComplex")) name = "double2";
  for (const auto& [dtype, of_vectors, others] : spellings) {
    if (among(name, of_vectors) || among(name, others)) return vector_of(dtype, 1, language);
    for (const int count : {1, 2, 3, 4, 8, 16}) {
      const std::string width = std::to_string(count);
      if (name.ends_with(width) && among(name.substr(0, name.size() - width.size()), of_vectors) &&
          (language == Language::opencl ? count > 1 : count <= 4)) {
        return vector_of(dtype, count, language);
      }
    }
  }
  return std::nullopt;
}

}  // namespace gridstride::workbench
