/* Masks with a bit for each lane, as AVX-512 has them. */

#define HAS_MASKED_MEMORY

#if W == 16
typedef __mmask16 mask;
#define join_masks(lo, hi) _mm512_kunpackb(hi, lo)
#else
typedef __mmask8 mask;
#define join_masks(lo, hi) ((lo) | (hi) << H)
#endif

INLINE unsigned bits_of_mask(mask live) { return live & ALL_BITS; }
INLINE mask mask_of_bits(unsigned bits) { return bits; }
INLINE i32v lanes_of_mask(mask live) { return (i32v)X86(movm_epi32)(live); }
INLINE mask mask_of_lanes(i32v a) { return X86(movepi32_mask)((words)a); }
#define low_mask(live) ((__mmask8)(live))
#define high_mask(live) ((__mmask8)((live) >> H))

INLINE mask not_mask(mask a) { return ~a; }
INLINE mask and_mask(mask a, mask b) { return a & b; }
INLINE mask or_mask(mask a, mask b) { return a | b; }

#define COMPARISON(name, of_reals, of_integers) \
  INLINE mask name##_f32v(f32v a, f32v b) { return X86(cmp_ps_mask)(a, b, of_reals); } \
  INLINE mask name##_f64v(f64v a, f64v b) { \
    return join_masks(X86(cmp_pd_mask)(a.lo, b.lo, of_reals), X86(cmp_pd_mask)(a.hi, b.hi, of_reals)); \
  } \
  INLINE mask name##_i64v(i64v a, i64v b) { \
    return join_masks(X86(of_integers)(a.lo, b.lo), X86(of_integers)(a.hi, b.hi)); \
  }
COMPARISON(eq, _CMP_EQ_OQ, cmpeq_epi64_mask)
COMPARISON(ne, _CMP_NEQ_UQ, cmpneq_epi64_mask)
COMPARISON(lt, _CMP_LT_OQ, cmplt_epi64_mask)
COMPARISON(le, _CMP_LE_OQ, cmple_epi64_mask)

#define select_32(live, a, b) X86(mask_blend_ps)(live, b, a)
#define select_64(live, a, b) X86(mask_blend_pd)(live, b, a)
#define load_where_32(at, live) X86(maskz_loadu_ps)(live, (void *)(at))
#define load_where_64(at, live) X86(maskz_loadu_pd)(live, (void *)(at))
#define store_where_32(at, live, a) X86(mask_storeu_ps)((void *)(at), live, a)
#define store_where_64(at, live, a) X86(mask_storeu_pd)((void *)(at), live, a)
