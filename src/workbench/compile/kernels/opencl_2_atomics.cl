// The atomics of OpenCL C 2.0 and 3.0. Each is a relaxed one between the fences that its order asks for.
#if __OPENCL_C_VERSION__ >= 200

// `access` is the opcode without its scope, and %0 is its result.
#define GRIDSTRIDE_ACCESS(T, reg, access, operands, ...)                                       \
  T old;                                                                                       \
  if (gridstride_leaves_group(scope)) {                                                        \
    __asm__ volatile(access ".relaxed.gpu " operands : "=" reg(old) : __VA_ARGS__ : "memory"); \
  } else {                                                                                     \
    __asm__ volatile(access ".relaxed.cta " operands : "=" reg(old) : __VA_ARGS__ : "memory"); \
  }

#define GRIDSTRIDE_UPDATE(T, reg, name, access, value)                                                         \
  GRIDSTRIDE_FUNCTION T name##_explicit(volatile atomic_##T* p, T v, memory_order order, memory_scope scope) { \
    gridstride_release(order, scope);                                                                          \
    GRIDSTRIDE_ACCESS(T, reg, access, "%0, [%1], %2;", "l"(p), reg(value))                                     \
    gridstride_acquire(order, scope);                                                                          \
    return old;                                                                                                \
  }                                                                                                            \
  GRIDSTRIDE_FUNCTION T name##_explicit(volatile atomic_##T* p, T v, memory_order order) {                     \
    return name##_explicit(p, v, order, memory_scope_device);                                                  \
  }                                                                                                            \
  GRIDSTRIDE_FUNCTION T name(volatile atomic_##T* p, T v) { return name##_explicit(p, v, memory_order_seq_cst); }

#define GRIDSTRIDE_COMPARE(T, Bits, reg, bits, name)                                                     \
  GRIDSTRIDE_FUNCTION bool name##_explicit(volatile atomic_##T* p, T* expected, T v, memory_order order, \
                                           memory_order on_failure, memory_scope scope) {                \
    gridstride_release(order, scope);                                                                    \
    GRIDSTRIDE_ACCESS(T, reg, "atom.cas.b" bits, "%0, [%1], %2, %3;", "l"(p), reg(*expected), reg(v))    \
    const bool swapped = as_##Bits(old) == as_##Bits(*expected);                                         \
    gridstride_acquire(swapped ? order : on_failure, scope);                                             \
    if (!swapped) *expected = old;                                                                       \
    return swapped;                                                                                      \
  }                                                                                                      \
  GRIDSTRIDE_FUNCTION bool name##_explicit(volatile atomic_##T* p, T* expected, T v, memory_order order, \
                                           memory_order on_failure) {                                    \
    return name##_explicit(p, expected, v, order, on_failure, memory_scope_device);                      \
  }                                                                                                      \
  GRIDSTRIDE_FUNCTION bool name(volatile atomic_##T* p, T* expected, T v) {                              \
    return name##_explicit(p, expected, v, memory_order_seq_cst, memory_order_seq_cst);                  \
  }

#define GRIDSTRIDE_ANY_ATOMIC(T, Bits, reg, bits)                                                                     \
  GRIDSTRIDE_FUNCTION void atomic_init(volatile atomic_##T* p, T v) { *(T*)p = v; }                                   \
  GRIDSTRIDE_FUNCTION T atomic_load_explicit(volatile atomic_##T* p, memory_order order, memory_scope scope) {        \
    GRIDSTRIDE_ACCESS(T, reg, "ld.b" bits, "%0, [%1];", "l"(p))                                                       \
    gridstride_acquire(order, scope);                                                                                 \
    return old;                                                                                                       \
  }                                                                                                                   \
  GRIDSTRIDE_FUNCTION T atomic_load_explicit(volatile atomic_##T* p, memory_order order) {                            \
    return atomic_load_explicit(p, order, memory_scope_device);                                                       \
  }                                                                                                                   \
  GRIDSTRIDE_FUNCTION T atomic_load(volatile atomic_##T* p) { return atomic_load_explicit(p, memory_order_seq_cst); } \
  GRIDSTRIDE_FUNCTION void atomic_store_explicit(volatile atomic_##T* p, T v, memory_order order,                     \
                                                 memory_scope scope) {                                                \
    gridstride_release(order, scope);                                                                                 \
    GRIDSTRIDE_ACCESS(T, reg, "st.b" bits, "[%1], %2;", "l"(p), reg(v))                                               \
  }                                                                                                                   \
  GRIDSTRIDE_FUNCTION void atomic_store_explicit(volatile atomic_##T* p, T v, memory_order order) {                   \
    atomic_store_explicit(p, v, order, memory_scope_device);                                                          \
  }                                                                                                                   \
  GRIDSTRIDE_FUNCTION void atomic_store(volatile atomic_##T* p, T v) {                                                \
    atomic_store_explicit(p, v, memory_order_seq_cst);                                                                \
  }                                                                                                                   \
  GRIDSTRIDE_UPDATE(T, reg, atomic_exchange, "atom.exch.b" bits, v)                                                   \
  GRIDSTRIDE_COMPARE(T, Bits, reg, bits, atomic_compare_exchange_strong)                                              \
  GRIDSTRIDE_COMPARE(T, Bits, reg, bits, atomic_compare_exchange_weak)

#define GRIDSTRIDE_INTEGER_ATOMIC(T, reg, sign, bits)                   \
  GRIDSTRIDE_ANY_ATOMIC(T, T, reg, bits)                                \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_add, "atom.add.u" bits, v)     \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_sub, "atom.add.u" bits, -v)    \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_and, "atom.and.b" bits, v)     \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_or, "atom.or.b" bits, v)       \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_xor, "atom.xor.b" bits, v)     \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_min, "atom.min." sign bits, v) \
  GRIDSTRIDE_UPDATE(T, reg, atomic_fetch_max, "atom.max." sign bits, v)

GRIDSTRIDE_INTEGER_ATOMIC(int, "r", "s", "32")
GRIDSTRIDE_INTEGER_ATOMIC(uint, "r", "u", "32")
GRIDSTRIDE_INTEGER_ATOMIC(long, "l", "s", "64")
GRIDSTRIDE_INTEGER_ATOMIC(ulong, "l", "u", "64")
GRIDSTRIDE_ANY_ATOMIC(float, uint, "f", "32")
GRIDSTRIDE_ANY_ATOMIC(double, ulong, "d", "64")

#define atomic_flag_test_and_set_explicit(flag, ...) (atomic_exchange_explicit(flag, 1, __VA_ARGS__) != 0)
#define atomic_flag_test_and_set(flag) (atomic_exchange(flag, 1) != 0)
#define atomic_flag_clear_explicit(flag, ...) atomic_store_explicit(flag, 0, __VA_ARGS__)
#define atomic_flag_clear(flag) atomic_store(flag, 0)

#endif
