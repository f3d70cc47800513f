#pragma once

#include <atomic>
#include <optional>

#include "accelerate/call.hpp"

// The library that `gridstride accelerate` preloads. Every process of the command gets it, shells too, so it links
// nothing but libc, and loads libgridstride only for a call that may be taken.
namespace gridstride::accelerate {

/// A function of the real cuBLAS, found on first use.
struct Real {
  const char* name;
  const char* version;  ///< such as "libcublas.so.13"; null for any
  std::atomic<void*> address = nullptr;

  /// Null if cuBLAS is not loaded.
  void* find() {
    void* const known = address.load(std::memory_order_relaxed);
    return known != nullptr ? known : look_up();
  }

  template <class... Parameters>
  Status operator()(Parameters... values) {
    const auto function = reinterpret_cast<Status (*)(Parameters...)>(find());
    return function != nullptr ? function(values...) : not_initialized;
  }

  void* look_up();
};

/// Whether a call of this many multiply-adds is to be looked at, if only for the report.
bool is_of_interest(double multiply_adds);

/// Why no call of this size is taken, or null.
const char* why_never_taken(double multiply_adds);

/// Gives a call to libgridstride. Nothing means that it is cuBLAS's.
std::optional<Status> offer(const Call& call);

/// Whether this is an address in libcublas, which calls cuBLASLt in ways of its own.
bool is_in_cublas(const void* code);

namespace reason {
inline constexpr const char* other_type = "it is not float32 or complex64 throughout";
inline constexpr const char* other_math = "the program allows TF32, or asks for pedantic or emulated math";
inline constexpr const char* fewer_multiprocessors = "the program limits the multiprocessors that it may use";
}  // namespace reason

// cudaDataType_t and cublasComputeType_t.
inline constexpr int real_f32 = 0;
inline constexpr int complex_f32 = 4;
inline constexpr int compute_f32 = 68;

/// Why a product of this compute type is cuBLAS's, or null.
inline const char* why_compute_is_left(int compute) {
  if (compute == compute_f32) return nullptr;
  const bool is_another_f32 = compute == 69 || compute == 74 || compute == 75 || compute == 77 || compute == 78;
  return is_another_f32 ? reason::other_math : reason::other_type;
}

/// By a cublasOperation_t, which must be 0, 1 or 2.
inline Matrix operand(const void* data, std::int64_t leading, int operation, std::int64_t batch_stride = 0) {
  return {data, leading, batch_stride, operation != 0, operation == 2};
}

inline bool is_operation(int operation) { return operation >= 0 && operation <= 2; }

/// The name of a symbol version. Callers are linked against one, and so reach the same cuBLAS that they would have.
/// That matters in a process that has both 12 and 13. Major 0 serves callers that name none.
constexpr const char* version_of(int major, bool is_lt = false) {
  if (major == 0) return nullptr;
  if (is_lt) return major == 12 ? "libcublasLt.so.12" : "libcublasLt.so.13";
  return major == 12 ? "libcublas.so.12" : "libcublas.so.13";
}

}  // namespace gridstride::accelerate

/// Defines `name` for each version of `library`. Each is `take<major>(real, values...)`. None is the default version,
/// so `dlsym` never mistakes this library for cuBLAS.
#define GRIDSTRIDE_INTERPOSE(library, name, take, parameters, ...)                   \
  GRIDSTRIDE_INTERPOSE_AS("GRIDSTRIDE", 0, name, take, parameters, __VA_ARGS__)      \
  GRIDSTRIDE_INTERPOSE_AS(library ".so.12", 12, name, take, parameters, __VA_ARGS__) \
  GRIDSTRIDE_INTERPOSE_AS(library ".so.13", 13, name, take, parameters, __VA_ARGS__)

#define GRIDSTRIDE_INTERPOSE_AS(version, major, name, take, parameters, ...)                \
  __asm__(".symver interposed_" #major "_" #name "," #name "@" version);                    \
  extern "C" [[gnu::visibility("default")]] Status interposed_##major##_##name parameters { \
    static constinit Real real{#name, (major) == 0 ? nullptr : (version)};                  \
    return take<major>(real, __VA_ARGS__);                                                  \
  }
