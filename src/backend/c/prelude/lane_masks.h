/* Masks as lanes of 32 bits, all set or all clear, as AVX2 and NEON have them. */

typedef i32v mask;

#define BIT(l, k) (1 << l)
#define TWICE(l, k) (l / 2 + (k))
#define EVEN(l, k) (2 * l)

INLINE unsigned bits_of_mask(mask live) { return bits_of_lanes(live); }
INLINE mask mask_of_bits(unsigned bits) { return ((i32v){LANES_32(BIT, 0)} & (int)bits) != 0; }
INLINE i32v lanes_of_mask(mask live) { return live; }
INLINE mask mask_of_lanes(i32v a) { return a; }
INLINE i64h low_mask(mask live) { return (i64h)SHUFFLE_32(live, live, TWICE, 0); }
INLINE i64h high_mask(mask live) { return (i64h)SHUFFLE_32(live, live, TWICE, H); }
#define join_masks(lo, hi) SHUFFLE_32((i32v)(lo), (i32v)(hi), EVEN, 0)

#define COMPARISON(name, op) \
  INLINE mask name##_f32v(f32v a, f32v b) { return a op b; } \
  INLINE mask name##_f64v(f64v a, f64v b) { return join_masks(a.lo op b.lo, a.hi op b.hi); } \
  INLINE mask name##_i64v(i64v a, i64v b) { return join_masks(a.lo op b.lo, a.hi op b.hi); }
COMPARISON(eq, ==)
COMPARISON(ne, !=)
COMPARISON(lt, <)
COMPARISON(le, <=)

INLINE f32v select_32(mask live, f32v a, f32v b) { return (f32v)(((i32v)a & live) | ((i32v)b & ~live)); }
INLINE f64h select_64(i64h live, f64h a, f64h b) { return (f64h)(((i64h)a & live) | ((i64h)b & ~live)); }
