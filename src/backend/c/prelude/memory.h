/* Each kind of access as `access_type`. A lane that is masked off touches no memory, unless it is blended. */

/* Scalars, and lanes side by side */

#define PLAIN(type) \
  INLINE type load_##type(i64 at) { return AT(type, at); } \
  INLINE void store_##type(i64 at, type a) { AT(type, at) = a; }
PLAIN(i64) PLAIN(f32) PLAIN(f64) PLAIN(f32v)
INLINE flag load_flag(i64 at) { return AT(int, at) != 0; }
INLINE void store_flag(i64 at, flag a) { AT(int, at) = -(int)a; }
#define PLAIN_PAIR(type, half) \
  INLINE type load_##type(i64 at) { return (type){AT(half, at), AT(half, at + 4 * W)}; } \
  INLINE void store_##type(i64 at, type a) { AT(half, at) = a.lo, AT(half, at + 4 * W) = a.hi; }
PLAIN_PAIR(f64v, f64h) PLAIN_PAIR(i64v, i64h)
INLINE mask load_mask(i64 at) { return mask_of_lanes(AT(i32v, at)); }
INLINE void store_mask(i64 at, mask a) { AT(i32v, at) = lanes_of_mask(a); }

/* Lanes anywhere. Each goes alone, since AMD's gathers and scatters take several times as long. */

/* The empty `asm` keeps the lanes in memory, from where they come far faster than from a register. */
#define SPILL(scalar, name, vector) \
  scalar name[W]; \
  store_##scalar##v((i64)name, vector); \
  __asm__("" : "+m"(name))
#define GATHERED(l, type) AT(type, addresses[l])
#define GATHERED_64(l, first) GATHERED(l + first, f64)

/* A dead lane reads this. */
static const f64 nothing;
INLINE i64v or_nothing(i64v at, mask live) {
  return reduce_and_mask(live) ? at : select_i64v(live, at, splat_i64v((i64)&nothing));
}
INLINE f32v gather_f32v(i64v at, mask live) {
  SPILL(i64, addresses, or_nothing(at, live));
  return (f32v){LANES_32(GATHERED, f32)};
}
INLINE f64v gather_f64v(i64v at, mask live) {
  SPILL(i64, addresses, or_nothing(at, live));
  return (f64v){{LANES_64(GATHERED_64, 0)}, {LANES_64(GATHERED_64, H)}};
}

/* Lanes that meet are written in turn. */
#define SCATTER(name, scalar, op) \
  INLINE void name##_##scalar##v(i64v at, mask live, scalar##v a) { \
    SPILL(i64, addresses, at); \
    SPILL(scalar, lanes, a); \
    if (reduce_and_mask(live)) { \
      _Pragma("GCC unroll 16") for (int l = 0; l < W; l++) AT(scalar, addresses[l]) op lanes[l]; \
    } else { \
      for (unsigned left = bits_of_mask(live); left; left &= left - 1) \
        AT(scalar, addresses[__builtin_ctz(left)]) op lanes[__builtin_ctz(left)]; \
    } \
  }
SCATTER(scatter, f32, =)
SCATTER(scatter, f64, =)
SCATTER(scatter_add, f32, +=)
SCATTER(scatter_add, f64, +=)

/* Lanes at equal distances, whose addresses need no vector. */

#define STRIDED_32(l, first) AT(f32, at + (l + first) * stride)
#define STRIDED_64(l, first) AT(f64, at + (l + first) * stride)
INLINE f32v load_strided_f32v(i64 at, i64 stride) { return (f32v){LANES_32(STRIDED_32, 0)}; }
INLINE f64v load_strided_f64v(i64 at, i64 stride) {
  return (f64v){{LANES_64(STRIDED_64, 0)}, {LANES_64(STRIDED_64, H)}};
}
#define ADD_STRIDED(scalar) \
  INLINE void add_strided_##scalar##v(i64 at, i64 stride, scalar##v a) { \
    SPILL(scalar, lanes, a); \
    _Pragma("GCC unroll 16") for (int l = 0; l < W; l++, at += stride) AT(scalar, at) += lanes[l]; \
  }
ADD_STRIDED(f32)
ADD_STRIDED(f64)

/* Lanes side by side, under a mask */

#ifdef HAS_MASKED_MEMORY
INLINE f32v load_where_f32v(i64 at, mask live) { return load_where_32(at, live); }
INLINE f64v load_where_f64v(i64 at, mask live) {
  return (f64v){load_where_64(at, low_mask(live)), load_where_64(at + 4 * W, high_mask(live))};
}
INLINE void store_where_f32v(i64 at, mask live, f32v a) { store_where_32(at, live, a); }
INLINE void store_where_f64v(i64 at, mask live, f64v a) {
  store_where_64(at, low_mask(live), a.lo);
  store_where_64(at + 4 * W, high_mask(live), a.hi);
}
#else
#define load_where_f32v(at, live) gather_f32v(ramp(at, 4), live)
#define load_where_f64v(at, live) gather_f64v(ramp(at, 8), live)
#define store_where_f32v(at, live, a) scatter_f32v(ramp(at, 4), live, a)
#define store_where_f64v(at, live, a) scatter_f64v(ramp(at, 8), live, a)
#endif

/* Integers and conditions move as the bits of reals. */

#define AS_REALS(type, reals, to, from) \
  INLINE type load_where_##type(i64 at, mask live) { return from(load_where_##reals(at, live)); } \
  INLINE type gather_##type(i64v at, mask live) { return from(gather_##reals(at, live)); } \
  INLINE void store_where_##type(i64 at, mask live, type a) { store_where_##reals(at, live, to(a)); } \
  INLINE void scatter_##type(i64v at, mask live, type a) { scatter_##reals(at, live, to(a)); }
INLINE f32v mask_as_f32v(mask a) { return (f32v)lanes_of_mask(a); }
INLINE mask f32v_as_mask(f32v a) { return mask_of_lanes((i32v)a); }
AS_REALS(i64v, f64v, as_f64v, as_i64v)
AS_REALS(mask, f32v, mask_as_f32v, f32v_as_mask)

/* Lanes side by side, where a dead lane's cell may be read and written back. Without AVX-512 that
   is several times as fast as a store under a mask. */

#ifdef __AVX512F__
#define BLENDED(type) \
  INLINE void store_blended_##type(i64 at, mask live, type a) { store_where_##type(at, live, a); }
#else
#define BLENDED(type) \
  INLINE void store_blended_##type(i64 at, mask live, type a) { \
    store_##type(at, select_##type(live, a, load_##type(at))); \
  }
#endif
BLENDED(f32v) BLENDED(f64v) BLENDED(i64v) BLENDED(mask)
