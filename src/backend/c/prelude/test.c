/* Holds each operation that an instruction set defines for itself against plain C. It follows a
   prelude, and its status is 1 if any differs. */

#define EXPECT(holds) if (!(holds)) return 1
#define SAME_NUMBER(a, b) ((a) == (b) || ((a) != (a) && (b) != (b)))
#define LANE_32(a, l) a[l]

#define REALS(s, v, lane, fused, root) \
  static int test_##s(void) { \
    static volatile s samples[] = {1.5, -2, __builtin_nan(""), 0.1, __builtin_inf(), 9, 0.1, -0.3, 4}; \
    s x[W], y[W], out[W]; \
    for (int turn = 0; turn < 9; turn++) { \
      for (int l = 0; l < W; l++) x[l] = samples[l % 9], y[l] = samples[(l + turn) % 9], out[l] = 7; \
      v a = load_##v((i64)x), b = load_##v((i64)y); \
      mask less = lt_##v(a, b); \
      v low = min_##v(a, b), high = max_##v(a, b), sum = mul_add_##v(a, b, a), roots = sqrt_##v(a); \
      v chosen = select_##v(less, b, a), loaded = load_where_##v((i64)y, less); \
      v shifted = shift_in_##v(a, b, 3), zipped = zip_high_##v(a, b); \
      store_where_##v((i64)out, less, a); \
      for (int l = 0; l < W; l++) { \
        EXPECT((bits_of_mask(less) >> l & 1) == (x[l] < y[l])); \
        EXPECT((bits_of_mask(ne_##v(a, b)) >> l & 1) == (x[l] != y[l])); \
        EXPECT(SAME_NUMBER(lane(low, l), x[l] < y[l] ? x[l] : y[l])); \
        EXPECT(SAME_NUMBER(lane(high, l), x[l] > y[l] ? x[l] : y[l])); \
        EXPECT(SAME_NUMBER(lane(sum, l), fused(x[l], y[l], x[l]))); \
        EXPECT(SAME_NUMBER(lane(roots, l), root(x[l]))); \
        EXPECT(SAME_NUMBER(lane(chosen, l), x[l] < y[l] ? y[l] : x[l])); \
        EXPECT(SAME_NUMBER(lane(shifted, l), l < 3 ? x[W - 3 + l] : y[l - 3])); \
        EXPECT(SAME_NUMBER(lane(zipped, l), (l % 2 ? y : x)[H + l / 2])); \
        EXPECT(x[l] < y[l] ? lane(loaded, l) == y[l] && out[l] == x[l] : out[l] == 7); \
      } \
    } \
    /* A dead lane touches no memory. */ \
    store_where_##v(0, first_lanes(0), load_where_##v(0, first_lanes(0))); \
    return 0; \
  }
REALS(f32, f32v, LANE_32, __builtin_fmaf, __builtin_sqrtf)
REALS(f64, f64v, LANE, __builtin_fma, __builtin_sqrt)

int main(void) {
  static volatile i64 first = -3;
  f64v wide = f64v_of_i64v(ramp(first, 2));
  f32v narrow = f32v_of_f64v(wide);
  f64v again = f64v_of_f32v(narrow);
  for (int l = 0; l < W; l++) EXPECT(narrow[l] == 2 * l - 3 && LANE(again, l) == 2 * l - 3);
  EXPECT(reduce_add_f32v(narrow) == W * (W - 4) && reduce_max_f64v(wide) == 2 * W - 5);
  EXPECT(first_where(lt_f32v(splat_f32v(0), narrow), ramp(0, 1)) == 2);
  return test_f32() ?: test_f64();
}
