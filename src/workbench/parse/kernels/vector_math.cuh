// Arithmetic on float3 and its kin, for programs that include the CUDA samples' helper_math.h when it is not at hand.
// Each function works on one component at a time, so a few templates serve every type and width.

namespace gridstride_vectors {

template <class V>
struct Parts;

#define GRIDSTRIDE_VECTOR(name, Part, width) \
  template <>                                \
  struct Parts<name##width> {                \
    using Vector = name##width;              \
    using Scalar = Part;                     \
    static constexpr int count = width;      \
  };
#define GRIDSTRIDE_VECTORS(name, Part) \
  GRIDSTRIDE_VECTOR(name, Part, 2) GRIDSTRIDE_VECTOR(name, Part, 3) GRIDSTRIDE_VECTOR(name, Part, 4)

GRIDSTRIDE_VECTORS(float, float)
GRIDSTRIDE_VECTORS(int, int)
GRIDSTRIDE_VECTORS(uint, unsigned)

// Component `i` of a vector, 0 past its end. A scalar is the same in every component.
template <class V>
__device__ typename Parts<V>::Scalar part(const V& v, int i) {
  return i < Parts<V>::count ? (&v.x)[i] : 0;
}
template <class T, class = decltype(+T())>
__device__ T part(T scalar, int) {
  return scalar;
}

template <class V, class Rule>
__device__ V each(Rule rule) {
  V v;
#pragma unroll
  for (int i = 0; i < Parts<V>::count; ++i) (&v.x)[i] = rule(i);
  return v;
}

}  // namespace gridstride_vectors

#define GRIDSTRIDE_IF_VECTOR template <class V, class S = typename gridstride_vectors::Parts<V>::Scalar>
#define GRIDSTRIDE_EACH(V, rule) gridstride_vectors::each<V>([&](int i) { return rule; })
#define GRIDSTRIDE_PART(v) gridstride_vectors::part(v, i)
#define GRIDSTRIDE_SCALAR typename gridstride_vectors::Parts<V>::Scalar

#define GRIDSTRIDE_OPERATOR(op, assign)                                     \
  GRIDSTRIDE_IF_VECTOR __device__ V operator op(V a, V b) {                 \
    return GRIDSTRIDE_EACH(V, GRIDSTRIDE_PART(a) op GRIDSTRIDE_PART(b));    \
  }                                                                         \
  GRIDSTRIDE_IF_VECTOR __device__ V operator op(V a, GRIDSTRIDE_SCALAR b) { \
    return GRIDSTRIDE_EACH(V, GRIDSTRIDE_PART(a) op b);                     \
  }                                                                         \
  GRIDSTRIDE_IF_VECTOR __device__ V operator op(GRIDSTRIDE_SCALAR a, V b) { \
    return GRIDSTRIDE_EACH(V, a op GRIDSTRIDE_PART(b));                     \
  }                                                                         \
  template <class V, class B, class = GRIDSTRIDE_SCALAR>                    \
  __device__ void operator assign(V& a, B b) {                              \
    a = a op b;                                                             \
  }
#define GRIDSTRIDE_ONE(name, rule) \
  GRIDSTRIDE_IF_VECTOR __device__ V name(V a) { return GRIDSTRIDE_EACH(V, rule(GRIDSTRIDE_PART(a))); }
#define GRIDSTRIDE_TWO(name)                                                 \
  GRIDSTRIDE_IF_VECTOR __device__ V name(V a, V b) {                         \
    return GRIDSTRIDE_EACH(V, name(GRIDSTRIDE_PART(a), GRIDSTRIDE_PART(b))); \
  }
#define GRIDSTRIDE_MAKE(V)                                                              \
  template <class From>                                                                 \
  __device__ V make_##V(From a) {                                                       \
    return GRIDSTRIDE_EACH(V, GRIDSTRIDE_PART(a));                                      \
  }                                                                                     \
  template <class From, class Last, int Count = gridstride_vectors::Parts<From>::count> \
  __device__ V make_##V(From a, Last last) {                                            \
    return GRIDSTRIDE_EACH(V, i < Count ? GRIDSTRIDE_PART(a) : last);                   \
  }

// clang-format off
GRIDSTRIDE_OPERATOR(+, +=) GRIDSTRIDE_OPERATOR(-, -=) GRIDSTRIDE_OPERATOR(*, *=) GRIDSTRIDE_OPERATOR(/, /=)
GRIDSTRIDE_ONE(operator-, -) GRIDSTRIDE_ONE(abs, abs) GRIDSTRIDE_ONE(fabs, fabsf) GRIDSTRIDE_ONE(floorf, floorf)
GRIDSTRIDE_TWO(min) GRIDSTRIDE_TWO(max) GRIDSTRIDE_TWO(fminf) GRIDSTRIDE_TWO(fmaxf) GRIDSTRIDE_TWO(fmodf)
GRIDSTRIDE_MAKE(float2) GRIDSTRIDE_MAKE(float3) GRIDSTRIDE_MAKE(float4)
GRIDSTRIDE_MAKE(int2) GRIDSTRIDE_MAKE(int3) GRIDSTRIDE_MAKE(int4)
GRIDSTRIDE_MAKE(uint2) GRIDSTRIDE_MAKE(uint3) GRIDSTRIDE_MAKE(uint4)
    // clang-format on

    GRIDSTRIDE_IF_VECTOR __device__ S dot(V a, V b) {
  S sum = 0;
  for (int i = 0; i < gridstride_vectors::Parts<V>::count; ++i) sum += GRIDSTRIDE_PART(a) * GRIDSTRIDE_PART(b);
  return sum;
}
GRIDSTRIDE_IF_VECTOR __device__ S length(V v) { return sqrtf(dot(v, v)); }
GRIDSTRIDE_IF_VECTOR __device__ V normalize(V v) { return v * rsqrtf(dot(v, v)); }
GRIDSTRIDE_IF_VECTOR __device__ V reflect(V ray, V normal) { return ray - 2 * dot(ray, normal) * normal; }
GRIDSTRIDE_IF_VECTOR __device__ V cross(V a, V b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <class T>
__device__ T lerp(T from, T to, float share) {
  return from + share * (to - from);
}
template <class T>
__device__ T fracf(T x) {
  return x - floorf(x);
}
template <class T, class Bound>
__device__ T clamp(T x, Bound least, Bound most) {
  return max(T{} + least, min(x, T{} + most));
}
