/* Masks as lanes that are all set or all clear, as AVX2 and NEON have them.

   A mask comes in both widths of lane, and the compiler drops the one that nothing uses. So a
   comparison of 64 bits that selects 64 bits needs no shuffle. */

typedef struct { i32v narrow; i64h lo, hi; } mask;

#define BIT(l, k) (1 << l)
#define TWICE(l, k) (l / 2 + (k))

INLINE mask mask_of_lanes(i32v a) {
  return (mask){a, (i64h)SHUFFLE_32(a, a, TWICE, 0), (i64h)SHUFFLE_32(a, a, TWICE, H)};
}
INLINE mask join_masks(i64h lo, i64h hi) { return (mask){even_lanes((i32v)lo, (i32v)hi), lo, hi}; }
INLINE mask mask_of_bits(unsigned bits) { return mask_of_lanes(((i32v){LANES_32(BIT, 0)} & (int)bits) != 0); }
INLINE i32v lanes_of_mask(mask live) { return live.narrow; }
INLINE unsigned bits_of_mask(mask live) { return bits_of_lanes(live.narrow); }
INLINE i64h low_mask(mask live) { return live.lo; }
INLINE i64h high_mask(mask live) { return live.hi; }

INLINE mask not_mask(mask a) { return (mask){~a.narrow, ~a.lo, ~a.hi}; }
INLINE mask and_mask(mask a, mask b) { return (mask){a.narrow & b.narrow, a.lo & b.lo, a.hi & b.hi}; }
INLINE mask or_mask(mask a, mask b) { return (mask){a.narrow | b.narrow, a.lo | b.lo, a.hi | b.hi}; }

#define COMPARISON(name, op) \
  INLINE mask name##_f32v(f32v a, f32v b) { return mask_of_lanes(a op b); } \
  INLINE mask name##_f64v(f64v a, f64v b) { return join_masks((i64h)(a.lo op b.lo), (i64h)(a.hi op b.hi)); } \
  INLINE mask name##_i64v(i64v a, i64v b) { return join_masks((i64h)(a.lo op b.lo), (i64h)(a.hi op b.hi)); }
COMPARISON(eq, ==)
COMPARISON(ne, !=)
COMPARISON(lt, <)
COMPARISON(le, <=)

#define select_32(live, a, b) blend_32(lanes_of_mask(live), a, b)
#define select_64 blend_64
