// One dimension's bin rule. The program holds a copy for each, with these defined ahead of it:
//   DIMENSION   its number
//   KEY         the type in which values are compared, and REAL that in which they are scaled
//   RULE_SHIFT, RULE_EVEN or RULE_SEARCH, and what BinRule says of that kind

// The answer for a key outside the range means nothing, but no table is read out of bounds for it.
DEVICE u32 TYPED(bin_, DIMENSION)(KEY key, const Rule* rule, TABLE u8* tables) {
#if RULE_SHIFT
  const u32 bin = (u32)(((UNSIGNED_KEY)key - (UNSIGNED_KEY)rule->low.TYPED(as_, KEY)) >> rule->shift);
#if COVERS_TYPE
  return bin;
#else
  return min(bin, rule->bins - 1);
#endif

#elif RULE_EVEN
  // Scaling cannot tell on which side of an edge a value lies, but it can name the nearest edge. That edge is then
  // computed just as NumPy computes it. No table is read, and no branch taken.
  const u32 nearest = min(TYPED(nearest_product_, KEY)(key - rule->origin.TYPED(as_, KEY), rule->scale.TYPED(as_, KEY)),
                          rule->bins - 1);
  return nearest - (key < TYPED(TYPED(edge_, WORKED_IN), TYPED(_, ROUNDED_TO))(nearest, rule));

#elif RULE_SEARCH
  TABLE KEY* thresholds = (TABLE KEY*)(tables + rule->thresholds_at);
  TABLE u32* guide = (TABLE u32*)(tables + rule->guide_at);
  const REAL position = LOGARITHMIC ? (REAL)(i32)bits_of_f32((f32)key) : (REAL)key;
  const f32 share = (f32)((position - rule->origin.TYPED(as_, REAL)) * rule->scale.TYPED(as_, REAL));
  const u32 cell = nearest_product_f32(saturate(share), (f32)(rule->cells - 1));

  const u32 entry = guide[cell];
  u32 bin = entry / 4;
  if (entry & 1) bin += thresholds[bin] <= key;
  if (entry & 2) {
    for (u32 end = guide[cell + 1] / 4; bin < end;) {
      const u32 middle = (bin + end) / 2;
      if (thresholds[middle] <= key) {
        bin = middle + 1;
      } else {
        end = middle;
      }
    }
  }
  return bin;
#endif
}

DEVICE void TYPED(place_, DIMENSION)(Place* place, KEY key, const Rule* rule, TABLE u8* tables) {
  place->bin = place->bin * rule->bins + TYPED(bin_, DIMENSION)(key, rule, tables);
#if !COVERS_TYPE
  place->below |= key < rule->low.TYPED(as_, KEY);
  place->above |= key > rule->high.TYPED(as_, KEY);
  place->nan |= key != key;
#if RULE_EVEN
#define HAS_EVEN_RULE 1
  // As bits, a negative number and a NaN are both greater than any width.
  const u32 width = bits_of_f32((f32)(rule->high.TYPED(as_, KEY) - rule->low.TYPED(as_, KEY)));
  place->maybe_outside |= bits_of_f32((f32)(key - rule->low.TYPED(as_, KEY))) >= width;
#else
  place->maybe_outside |= place->below | place->above | place->nan;
#endif
#endif
}

#undef DIMENSION
#undef RULE_SHIFT
#undef RULE_EVEN
#undef RULE_SEARCH
#undef KEY
#undef UNSIGNED_KEY
#undef REAL
#undef WORKED_IN
#undef ROUNDED_TO
#undef COVERS_TYPE
#undef LOGARITHMIC
