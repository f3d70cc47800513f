// Holds backends/cuda/api.hpp against the toolkit's own headers.

#include <gtest/gtest.h>

#include "backends/cuda/runtime/api.hpp"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)

// In this namespace the parameters' names mean gridstride's own types.
namespace gridstride::cuda::signatures {
#define GRIDSTRIDE_SIGNATURE(name, ...) using name##_type = int (*)(__VA_ARGS__);
GRIDSTRIDE_CUDA_CALLS(GRIDSTRIDE_SIGNATURE)
GRIDSTRIDE_NVRTC_CALLS(GRIDSTRIDE_SIGNATURE)
#undef GRIDSTRIDE_SIGNATURE
}  // namespace gridstride::cuda::signatures

#include <cuda.h>
#include <nvrtc.h>

#include <cstddef>
#include <string>
#include <type_traits>

namespace {

namespace ours = gridstride::cuda;

/// What the calling convention sees of a type: its size, and for a pointer the size of a scalar behind it.
template <class T>
std::string passed_as() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (!std::is_pointer_v<T>) {
    return (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(sizeof(T));
  } else if constexpr (std::is_scalar_v<Target>) {
    return "*" + passed_as<std::remove_cv_t<Target>>();
  } else {
    return "*";
  }
}

template <class Result, class... Parameters>
std::string convention(Result (* /*function*/)(Parameters...)) {
  return (passed_as<Result>() + ... + (" " + passed_as<Parameters>()));
}

TEST(CudaDeclarations, HaveTheToolkitsConstants){
#define GRIDSTRIDE_CHECK(name, value) EXPECT_EQ(static_cast<int>(::name), value) << #name;
    GRIDSTRIDE_CUDA_CONSTANTS(GRIDSTRIDE_CHECK)
#undef GRIDSTRIDE_CHECK
}

TEST(CudaDeclarations, HaveTheToolkitsSignatures){
#define GRIDSTRIDE_CHECK(name, ...) \
  EXPECT_EQ(convention(ours::signatures::name##_type{}), convention(decltype(&::name){})) << #name;
    GRIDSTRIDE_CUDA_CALLS(GRIDSTRIDE_CHECK) GRIDSTRIDE_NVRTC_CALLS(GRIDSTRIDE_CHECK)
#undef GRIDSTRIDE_CHECK
}

TEST(CudaDeclarations, HaveTheToolkitsLayouts) {
  EXPECT_EQ(sizeof(ours::CUmemPoolProps), sizeof(::CUmemPoolProps));
  EXPECT_EQ(offsetof(ours::CUmemPoolProps, locationType), offsetof(::CUmemPoolProps, location.type));
  EXPECT_EQ(offsetof(ours::CUmemPoolProps, locationId), offsetof(::CUmemPoolProps, location.id));
  EXPECT_EQ(sizeof(ours::CUlaunchAttribute), sizeof(::CUlaunchAttribute));
  EXPECT_EQ(offsetof(ours::CUlaunchAttribute, value), offsetof(::CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(ours::CUDA_ARRAY3D_DESCRIPTOR), sizeof(::CUDA_ARRAY3D_DESCRIPTOR));
  EXPECT_EQ(sizeof(ours::CUDA_MEMCPY3D), sizeof(::CUDA_MEMCPY3D));
  EXPECT_EQ(offsetof(ours::CUDA_MEMCPY3D, dst.Array), offsetof(::CUDA_MEMCPY3D, dstArray));
  EXPECT_EQ(sizeof(ours::CUDA_RESOURCE_DESC), sizeof(::CUDA_RESOURCE_DESC));
  EXPECT_EQ(offsetof(ours::CUDA_RESOURCE_DESC, sizeInBytes), offsetof(::CUDA_RESOURCE_DESC, res.linear.sizeInBytes));
  EXPECT_EQ(sizeof(ours::CUDA_TEXTURE_DESC), sizeof(::CUDA_TEXTURE_DESC));
  EXPECT_EQ(offsetof(ours::CUDA_TEXTURE_DESC, flags), offsetof(::CUDA_TEXTURE_DESC, flags));
  EXPECT_EQ(sizeof(ours::CUtensorMap), sizeof(::CUtensorMap));
  EXPECT_EQ(sizeof(ours::CUlaunchConfig), sizeof(::CUlaunchConfig));
  EXPECT_EQ(offsetof(ours::CUlaunchConfig, hStream), offsetof(::CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(ours::CUlaunchConfig, numAttrs), offsetof(::CUlaunchConfig, numAttrs));
}

}  // namespace

#else

TEST(CudaDeclarations, MatchTheToolkits) { GTEST_SKIP() << "there is no CUDA toolkit"; }

#endif
