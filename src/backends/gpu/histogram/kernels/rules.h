// What the bin rules of all dimensions have in common. See BinRule in plans/bin_rule.hpp for the fields.

typedef union {
  i32 as_i32;
  u32 as_u32;
  i64 as_i64;
  u64 as_u64;
  f32 as_f32;
#ifdef HAS_F64
  f64 as_f64;
#endif
} Number;

typedef struct {
  Number low, high, origin, scale, start, step;
  u32 bins, shift;
  i64 cells, thresholds_at, guide_at;
} Rule;

enum { slot_below, slot_above, slot_nan, outside_slots };

// Where a sample stands, after some of its dimensions.
typedef struct {
  SLOT bin;
  bool below, above, nan;
  bool maybe_outside;  // true if any of those is, and cheaper to find
} Place;

DEVICE SLOT slot_at(Place place, SLOT bins) {
  const SLOT unless_nan = place.below ? bins + slot_below : place.above ? bins + slot_above : place.bin;
  return place.nan ? bins + slot_nan : unless_nan;
}

#if TABLES_ARE_SHARED
#define TABLE SHARED const
#else
#define TABLE GLOBAL const
#endif

DEVICE u32 byte_of(u32 word, int index) {
#if HAS_PTX
  // Left to itself, the compiler takes two or three instructions for this.
  asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(0x4440 + index));
  return word;
#else
  return word >> 8 * index & 0xff;
#endif
}

// Conversions between floats and integers run at a quarter of the rate of a multiply-add, or less. In a float just
// above 2^23 or 2^52, though, the low bits are an integer, so one multiply-add can scale and convert.
// Starting halfway to the next power of two keeps that true of a product just under zero.

DEVICE u32 nearest_product_f32(f32 a, f32 b) { return bits_of_f32(fma(a, b, 0x1.8p23f)) - 0x4b400000; }
DEVICE f32 rounded_product_f32(u32 k, f32 step) { return fma(f32_of_bits(0x4b000000 + k), step, -0x1p23f * step); }

#ifdef HAS_F64
DEVICE u32 nearest_product_f64(f64 a, f64 b) { return (u32)bits_of_f64(fma(a, b, 0x1.8p52)); }
DEVICE f64 rounded_product_f64(u32 k, f64 step) {
  return fma(f64_of_bits((u64)0x43300000 << 32 | k), step, -0x1p52 * step);
}
#endif

// Edge k of even bins, just as NumPy computes it: worked in the first type, and rounded to the second.

DEVICE f32 edge_f32_f32(u32 k, const Rule* rule) {
  return rounded_product_f32(k, rule->step.as_f32) + rule->start.as_f32;
}

DEVICE f32 edge_f16_f16(u32 k, const Rule* rule) {
  const f32 product = f32_from_f16(f16_from_f32(rounded_product_f32(k, rule->step.as_f32)));
  return f32_from_f16(f16_from_f32(product + rule->start.as_f32));
}

#ifdef HAS_F64
DEVICE f64 edge_f64_f64(u32 k, const Rule* rule) {
  return rounded_product_f64(k, rule->step.as_f64) + rule->start.as_f64;
}
DEVICE f32 edge_f64_f32(u32 k, const Rule* rule) { return (f32)edge_f64_f64(k, rule); }

DEVICE f32 edge_f64_f16(u32 k, const Rule* rule) {
#if HAS_PTX
  f32 edge;
  asm("{ .reg .f16 h; cvt.rn.f16.f64 h, %1; cvt.f32.f16 %0, h; }" : "=f"(edge) : "d"(edge_f64_f64(k, rule)));
  return edge;
#else
  return f32_from_f16(f16_from_f64(edge_f64_f64(k, rule)));
#endif
}
#endif

#define GLUE(a, b) a##b
#define TYPED(name, type) GLUE(name, type)
