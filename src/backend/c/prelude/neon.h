/* The arithmetic that C has no operator for, with NEON. */

#include <arm_neon.h>

/* NEON's own minimum and maximum treat NaN otherwise than the IR does. */
INLINE f32v min_f32v(f32v a, f32v b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
INLINE f32v max_f32v(f32v a, f32v b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
INLINE f64h min_f64h(f64h a, f64h b) { return vbslq_f64(vcltq_f64(a, b), a, b); }
INLINE f64h max_f64h(f64h a, f64h b) { return vbslq_f64(vcgtq_f64(a, b), a, b); }
INLINE f32v sqrt_f32v(f32v a) { return vsqrtq_f32(a); }
INLINE f64h sqrt_f64h(f64h a) { return vsqrtq_f64(a); }
INLINE f32v mul_add_f32v(f32v a, f32v b, f32v c) { return vfmaq_f32(c, a, b); }
INLINE f64h mul_add_f64h(f64h a, f64h b, f64h c) { return vfmaq_f64(c, a, b); }

INLINE f64v f64v_of_f32v(f32v a) { return (f64v){vcvt_f64_f32(vget_low_f32(a)), vcvt_high_f64_f32(a)}; }
INLINE f32v f32v_of_f64v(f64v a) { return vcvt_high_f32_f64(vcvt_f32_f64(a.lo), a.hi); }
INLINE unsigned bits_of_lanes(i32v a) { return vaddvq_s32((int32x4_t)(a & (i32v){1, 2, 4, 8})); }
INLINE i32v even_lanes(i32v a, i32v b) { return (i32v)vuzp1q_s32((int32x4_t)a, (int32x4_t)b); }
INLINE f32v blend_32(i32v live, f32v a, f32v b) { return vbslq_f32((uint32x4_t)live, a, b); }
INLINE f64h blend_64(i64h live, f64h a, f64h b) { return vbslq_f64((uint64x2_t)live, a, b); }
