/* The arithmetic that C has no operator for, with AVX2 or AVX-512. */

#include <immintrin.h>

#if W == 16
#define X86(name) _mm512_##name
#define LOW _mm512_castps512_ps256
#define HIGH(a) _mm512_extractf32x8_ps(a, 1)
#define JOIN(a, b) _mm512_insertf32x8(_mm512_castps256_ps512(a), b, 1)
typedef __m512i words;
#elif W == 8
#define X86(name) _mm256_##name
#define LOW _mm256_castps256_ps128
#define HIGH(a) _mm256_extractf128_ps(a, 1)
#define JOIN(a, b) _mm256_insertf128_ps(_mm256_castps128_ps256(a), b, 1)
typedef __m256i words;
#else
#define X86(name) _mm_##name
#define LOW
#define HIGH(a) _mm_movehl_ps(a, a)
#define JOIN _mm_movelh_ps
typedef __m128i words;
#endif

/* These give their second operand if either is NaN, as the IR does. */
#define min_f32v X86(min_ps)
#define max_f32v X86(max_ps)
#define min_f64h X86(min_pd)
#define max_f64h X86(max_pd)
#define sqrt_f32v X86(sqrt_ps)
#define sqrt_f64h X86(sqrt_pd)
#define mul_add_f32v X86(fmadd_ps)
#define mul_add_f64h X86(fmadd_pd)

INLINE f64v f64v_of_f32v(f32v a) { return (f64v){X86(cvtps_pd)(LOW(a)), X86(cvtps_pd)(HIGH(a))}; }
INLINE f32v f32v_of_f64v(f64v a) { return JOIN(X86(cvtpd_ps)(a.lo), X86(cvtpd_ps)(a.hi)); }

#ifndef __AVX512F__
#define HAS_MASKED_MEMORY
INLINE unsigned bits_of_lanes(i32v a) { return X86(movemask_ps)((f32v)a); }
INLINE i32v even_lanes(i32v a, i32v b) {
  f32v halves = X86(shuffle_ps)((f32v)a, (f32v)b, 0x88);
#if W == 8
  halves = (f32v)_mm256_permute4x64_pd((f64h)halves, 0xd8);
#endif
  return (i32v)halves;
}
INLINE f32v blend_32(i32v live, f32v a, f32v b) { return X86(blendv_ps)(b, a, (f32v)live); }
INLINE f64h blend_64(i64h live, f64h a, f64h b) { return X86(blendv_pd)(b, a, (f64h)live); }
#define load_where_32(at, live) X86(maskload_ps)((f32 *)(at), (words)lanes_of_mask(live))
#define load_where_64(at, live) X86(maskload_pd)((f64 *)(at), (words)(live))
#define store_where_32(at, live, a) X86(maskstore_ps)((f32 *)(at), (words)lanes_of_mask(live), a)
#define store_where_64(at, live, a) X86(maskstore_pd)((f64 *)(at), (words)(live), a)
#endif
