/* Vectors of W lanes. Lanes of 32 bits fill one register, and lanes of 64 bits fill two. */

#define INLINE static inline __attribute__((always_inline, unused))
#define H (W / 2)
#define ALL_BITS ((1u << W) - 1)

typedef _Bool flag;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define REGISTER __attribute__((vector_size(4 * W)))
typedef int i32v REGISTER;
typedef unsigned u32v REGISTER;
typedef f32 f32v REGISTER;
typedef i64 i64h REGISTER;
typedef u64 u64h REGISTER;
typedef f64 f64h REGISTER;
typedef struct { i64h lo, hi; } i64v;
typedef struct { f64h lo, hi; } f64v;

/* A list with f(lane, k) for each lane of a register. */
#define LIST_2(f, k, l) f((l), k), f((l + 1), k)
#define LIST_4(f, k, l) LIST_2(f, k, l), LIST_2(f, k, l + 2)
#define LIST_8(f, k, l) LIST_4(f, k, l), LIST_4(f, k, l + 4)
#if W == 16
#define LANES_32(f, k) LIST_8(f, k, 0), LIST_8(f, k, 8)
#define LANES_64(f, k) LIST_8(f, k, 0)
#elif W == 8
#define LANES_32(f, k) LIST_8(f, k, 0)
#define LANES_64(f, k) LIST_4(f, k, 0)
#else
#define LANES_32(f, k) LIST_4(f, k, 0)
#define LANES_64(f, k) LIST_2(f, k, 0)
#endif
#define SAME(l, k) (k)
#define PLUS(l, k) (l + (k))
#define FLIP(l, k) (l ^ (k))

/* Lane l of the result is lane f(l, k) of a and b laid end to end. */
#ifdef __clang__
#define SHUFFLE_32(a, b, f, k) __builtin_shufflevector(a, b, LANES_32(f, k))
#define SHUFFLE_64(a, b, f, k) __builtin_shufflevector(a, b, LANES_64(f, k))
#else
#define SHUFFLE_32(a, b, f, k) __builtin_shuffle(a, b, (i32v){LANES_32(f, k)})
#define SHUFFLE_64(a, b, f, k) __builtin_shuffle(a, b, (i64h){LANES_64(f, k)})
#endif

/* What lies at an address, at any alignment. */
#define AT(type, address) (((struct { type it; } __attribute__((packed, may_alias)) *)(address))->it)
