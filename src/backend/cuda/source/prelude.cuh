/* Each scalar operation of the low-level IR as `operation_type`, and the collectives of a team.
   NVRTC has no headers, and this needs none. */

#define INLINE static __device__ __forceinline__

typedef bool flag;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

/* Constants */

#define const_i64(bits) ((i64)(bits))
#define const_flag(bits) ((flag)(bits))
#define const_f32(bits) __uint_as_float(bits)
#define const_f64(bits) __longlong_as_double((i64)(bits))
#define bits_f32(a) __float_as_uint(a)
#define bits_f64(a) ((u64)__double_as_longlong(a))

/* Conditions */

SCALAR(flag) SCALAR(i64) SCALAR(f32) SCALAR(f64)

/* Integers. They wrap by being unsigned, since NVRTC has no flag for that. */

#define WRAPPING(name, op) INLINE i64 name##_i64(i64 a, i64 b) { return (i64)((u64)a op (u64)b); }
WRAPPING(add, +) WRAPPING(sub, -) WRAPPING(mul, *) WRAPPING(and, &) WRAPPING(or, |) WRAPPING(xor, ^)
INLINE i64 shift_right_i64(i64 a, i64 b) { return a >> b; }
INLINE flag below_i64(u64 a, u64 b) { return a < b; }

/* For a divisor of -1, 0 or 1 the product is the quotient. */
INLINE i64 floor_div_i64(i64 a, i64 b) {
  return (u64)b + 1 < 3 ? mul_i64(a, b) : a / b - (a % b != 0 && (a % b ^ b) < 0);
}
INLINE i64 mod_i64(i64 a, i64 b) { return b == 0 ? 0 : sub_i64(a, mul_i64(floor_div_i64(a, b), b)); }
INLINE flag fits_add_i64(i64 a, i64 b) { return ((add_i64(a, b) ^ a) & (add_i64(a, b) ^ b)) >= 0; }
INLINE flag fits_sub_i64(i64 a, i64 b) { return ((a ^ b) & (sub_i64(a, b) ^ a)) >= 0; }
INLINE flag fits_mul_i64(i64 a, i64 b) { return __mul64hi(a, b) == mul_i64(a, b) >> 63; }
INLINE flag fits_mod_i64(i64 a, i64 b) { return b != 0; }
INLINE flag fits_floor_div_i64(i64 a, i64 b) { return b != 0 && (b != -1 || fits_sub_i64(0, a)); }

/* Reals. Adding 1.5 * 2^digits to a whole number leaves it in the lowest bits. */

#define REAL(type, word, digits, bias, f) \
  INLINE type add_##type(type a, type b) { return a + b; } \
  INLINE type sub_##type(type a, type b) { return a - b; } \
  INLINE type mul_##type(type a, type b) { return a * b; } \
  INLINE type div_##type(type a, type b) { return a / b; } \
  INLINE type neg_##type(type a) { return -a; } \
  INLINE type abs_##type(type a) { return fabs##f(a); } \
  INLINE type sqrt_##type(type a) { return sqrt##f(a); } \
  INLINE type mul_add_##type(type a, type b, type c) { return fma##f(a, b, c); } \
  INLINE type pow2_##type(type a) { \
    return const_##type(bits_##type(a + (type)(1.5 * (1ull << digits) + bias)) << digits); \
  } \
  INLINE type exponent_##type(type a) { \
    return const_##type(bits_##type(a) >> digits | (word)(bias + digits) << digits) - (type)((1ull << digits) + bias); \
  } \
  INLINE type mantissa_##type(type a) { \
    return const_##type((bits_##type(a) & (((word)1 << digits) - 1)) | (word)bias << digits); \
  } \
  INLINE void atomic_add_##type(i64 at, type a) { atomicAdd((type *)at, a); }
REAL(f32, unsigned, 23, 127, f)
REAL(f64, u64, 52, 1023, )

#define f32_of_f64 (f32)
#define f32_of_i64 (f32)
#define f64_of_f32 (f64)
#define f64_of_i64 (f64)

/* Memory. An address is generic, so a call may put any table in shared memory. */

#define MEMORY(type) \
  INLINE type load_##type(i64 at) { return *(type *)at; } \
  INLINE void store_##type(i64 at, type a) { *(type *)at = a; }
MEMORY(i64) MEMORY(f32) MEMORY(f64)
INLINE flag load_flag(i64 at) { return *(int *)at != 0; }
INLINE void store_flag(i64 at, flag a) { *(int *)at = -(int)a; }

/* It starts with a word for each warp, through which they combine values. */
extern __shared__ i64 shared_memory[];

/* One frame serves all items. Each slot has two words: its value for item 0, and what each item
   adds to that, or else one of two marks. */
INLINE i64 slot_i64(i64 frame, int offset) {
  i64 value = load_i64(frame + 2 * offset);
  i64 step = load_i64(frame + 2 * offset + 8);
  if (step == IN_SHARED_MEMORY) return (i64)shared_memory + value;
  if (step == IN_ARRAY) return ((i64 *)value)[blockIdx.x];
  return add_i64(value, mul_i64(step, blockIdx.x));
}
INLINE f64 slot_f64(i64 frame, int offset) { return const_f64(slot_i64(frame, offset)); }

/* Teams. One that is larger than a warp is the whole block. */

#define WARP 32

INLINE int log2_of(i64 n) { return 63 - __clzll(n); }

#define SHARE(counter, count, team, subteam) \
  for (i64 counter = (threadIdx.x & (team - 1)) >> log2_of(subteam), counter##_step = team >> log2_of(subteam); \
       below_i64(counter, count); counter = add_i64(counter, counter##_step))

INLINE unsigned lanes_of(int team) {
  return team >= WARP ? ~0u : ((1u << team) - 1) << (threadIdx.x & (WARP - team));
}

INLINE void barrier(int team) {
  if (team > WARP) __syncthreads();
  else if (team > 1) __syncwarp(lanes_of(team));
}

/* Subteams as large as leaves one for each iteration. They are wider where that lets each read
   neighbouring cells together, and few long iterations take the whole team in turn. */
INLINE i64 split(i64 team, u64 count, i64 inner) {
  if (count <= 1 || (count < (u64)team / WARP && inner >= team)) return team;
  i64 subteam = count >= (u64)team ? 1 : team >> (log2_of(count - 1) + 1);
  if (inner >= 8) subteam = max_i64(subteam, 1ll << log2_of(inner / 4));
  return min_i64(subteam, min_i64(team, WARP));
}

/* Both threads of a pair put the lower one's value first, and so agree to the bit. */
template <typename T, T op(T, T)> INLINE T combine(T a, int subteam, int team) {
  if (subteam == team) return a;
  for (int distance = subteam; distance < team && distance < WARP; distance *= 2) {
    T b = __shfl_xor_sync(lanes_of(team), a, distance);
    a = threadIdx.x & distance ? op(b, a) : op(a, b);
  }
  if (team <= WARP) return a;
  __syncthreads();
  if (threadIdx.x % WARP == 0) *(T *)&shared_memory[threadIdx.x / WARP] = a;
  __syncthreads();
  a = *(T *)shared_memory;
  for (int warp = 1; warp < team / WARP; warp++) a = op(a, *(T *)&shared_memory[warp]);
  return a;
}

/* The stage */

INLINE
