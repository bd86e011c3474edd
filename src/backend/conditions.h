/* Conditions on scalars, alike in C and CUDA. Each prelude applies `SCALAR` to its types. */

#define not_flag(a) (!(a))
#define and_flag(a, b) ((a) & (b))
#define or_flag(a, b) ((a) | (b))

#define SCALAR(type) \
  INLINE flag eq_##type(type a, type b) { return a == b; } \
  INLINE flag ne_##type(type a, type b) { return a != b; } \
  INLINE flag lt_##type(type a, type b) { return a < b; } \
  INLINE flag le_##type(type a, type b) { return a <= b; } \
  INLINE type min_##type(type a, type b) { return a < b ? a : b; } \
  INLINE type max_##type(type a, type b) { return a > b ? a : b; } \
  INLINE type select_##type(flag holds, type a, type b) { return holds ? a : b; }

