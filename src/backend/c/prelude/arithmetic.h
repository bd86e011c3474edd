/* Each operation of the IR as `operation_type`. Integers wrap, by `-fwrapv`. */

#define PAIR_1(type, f, a) ((type){f(a.lo), f(a.hi)})
#define PAIR_2(type, f, a, b) ((type){f(a.lo, b.lo), f(a.hi, b.hi)})

/* Constants */

#define BITCAST(name, to, from) INLINE to name(from a) { return (union { from a; to b; }){a}.b; }
BITCAST(const_f32, f32, unsigned)
BITCAST(const_f64, f64, u64)
BITCAST(bitcast_f64, f64, i64)
BITCAST(bitcast_i64, i64, f64)
#define const_i64(bits) ((i64)(bits))
#define const_flag(bits) ((flag)(bits))

INLINE f32v splat_f32v(f32 a) { return (f32v){LANES_32(SAME, a)}; }
INLINE f64v splat_f64v(f64 a) { return (f64v){{LANES_64(SAME, a)}, {LANES_64(SAME, a)}}; }
INLINE i64v splat_i64v(i64 a) { return (i64v){{LANES_64(SAME, a)}, {LANES_64(SAME, a)}}; }
INLINE mask splat_mask(flag a) { return mask_of_bits(a ? ALL_BITS : 0); }
INLINE mask first_lanes(u64 count) { return mask_of_bits(count < W ? (1u << count) - 1 : ALL_BITS); }
INLINE i64v ramp(i64 first, i64 step) {
  return (i64v){(i64h){LANES_64(PLUS, 0)} * step + first, (i64h){LANES_64(PLUS, H)} * step + first};
}

/* Conditions */

INLINE flag reduce_or_mask(mask a) { return bits_of_mask(a) != 0; }
INLINE flag reduce_and_mask(mask a) { return bits_of_mask(a) == ALL_BITS; }

SCALAR(flag)
SCALAR(i64)
SCALAR(f32)
SCALAR(f64)
INLINE flag below_i64(u64 a, u64 b) { return a < b; }

INLINE mask select_mask(mask live, mask a, mask b) { return or_mask(and_mask(live, a), and_mask(not_mask(live), b)); }
INLINE f32v select_f32v(mask live, f32v a, f32v b) { return select_32(live, a, b); }
INLINE f64v select_f64v(mask live, f64v a, f64v b) {
  return (f64v){select_64(low_mask(live), a.lo, b.lo), select_64(high_mask(live), a.hi, b.hi)};
}
INLINE f64v as_f64v(i64v a) { return PAIR_1(f64v, (f64h), a); }
INLINE i64v as_i64v(f64v a) { return PAIR_1(i64v, (i64h), a); }
INLINE i64v select_i64v(mask live, i64v a, i64v b) { return as_i64v(select_f64v(live, as_f64v(a), as_f64v(b))); }

/* Operators */

#define OPERATOR(type, name, op) INLINE type name##_##type(type a, type b) { return a op b; }
#define PAIR_OPERATOR(type, name, op) \
  INLINE type name##_##type(type a, type b) { return (type){a.lo op b.lo, a.hi op b.hi}; }
#define OF_REALS(name, op) \
  OPERATOR(f32, name, op) OPERATOR(f64, name, op) OPERATOR(f32v, name, op) PAIR_OPERATOR(f64v, name, op)
#define OF_INTEGERS(name, op) OPERATOR(i64, name, op) PAIR_OPERATOR(i64v, name, op)
OF_REALS(add, +) OF_REALS(sub, -) OF_REALS(mul, *) OF_REALS(div, /)
OF_INTEGERS(add, +) OF_INTEGERS(sub, -) OF_INTEGERS(mul, *) OF_INTEGERS(shift_right, >>)
OF_INTEGERS(and, &) OF_INTEGERS(or, |) OF_INTEGERS(xor, ^)

/* Integers */

#define LANE(a, l) ((l) < H ? a.lo[(l) % H] : a.hi[(l) % H])

INLINE i64v min_i64v(i64v a, i64v b) { return select_i64v(lt_i64v(a, b), a, b); }
INLINE i64v max_i64v(i64v a, i64v b) { return select_i64v(lt_i64v(b, a), a, b); }
/* Most factors are the stride of a dense array, and a product of 64 bits takes many instructions. */
INLINE i64v scale_i64v(i64v a, i64 n) {
  if (__builtin_expect(n == 4, 1)) return (i64v){a.lo << 2, a.hi << 2};
  return mul_i64v(a, splat_i64v(n));
}
INLINE i64 first_where(mask live, i64v a) { return LANE(a, __builtin_ctz(bits_of_mask(live))); }

#define IS_POWER_OF_TWO(n) (__builtin_constant_p(n) && (n) > 0 && ((n) & ((n) - 1)) == 0)

/* For a divisor of -1, 0 or 1 the product is the quotient, and cannot trap. */
INLINE i64 floor_div_i64(i64 a, i64 b) {
  if (IS_POWER_OF_TWO(b)) return a >> __builtin_ctzll(b);
  return (u64)(b + 1) < 3 ? a * b : a / b - (a % b != 0 && (a % b ^ b) < 0);
}
INLINE i64 mod_i64(i64 a, i64 b) {
  if (IS_POWER_OF_TWO(b)) return a & (b - 1);
  return b == 0 ? 0 : a - floor_div_i64(a, b) * b;
}
INLINE flag fits_add_i64(i64 a, i64 b) { return !__builtin_add_overflow(a, b, &a); }
INLINE flag fits_sub_i64(i64 a, i64 b) { return !__builtin_sub_overflow(a, b, &a); }
INLINE flag fits_mul_i64(i64 a, i64 b) { return !__builtin_mul_overflow(a, b, &a); }
INLINE flag fits_mod_i64(i64 a, i64 b) { return b != 0; }
INLINE flag fits_floor_div_i64(i64 a, i64 b) { return b != 0 && (b != -1 || fits_sub_i64(0, a)); }

#define DIVISION(name) \
  INLINE i64v name##_i64v(i64v a, i64v b) { \
    for (int l = 0; l < H; l++) a.lo[l] = name##_i64(a.lo[l], b.lo[l]), a.hi[l] = name##_i64(a.hi[l], b.hi[l]); \
    return a; \
  }
DIVISION(floor_div)
DIVISION(mod)
#define FITS(name) \
  INLINE mask fits_##name##_i64v(i64v a, i64v b) { \
    unsigned bits = 0; \
    for (int l = 0; l < W; l++) bits |= fits_##name##_i64(LANE(a, l), LANE(b, l)) << l; \
    return mask_of_bits(bits); \
  }
FITS(add) FITS(sub) FITS(mul) FITS(floor_div) FITS(mod)

/* Reals */

/* Adding 1.5 * 2^digits to a whole number leaves it in the lowest bits. */
#define BY_BITS(type, scalar, bits, word, digits, bias, sign) \
  INLINE type neg_##type(type a) { return -a; } \
  INLINE type abs_##type(type a) { return (type)((bits)a & ~((word)1 << sign)); } \
  INLINE type pow2_##type(type a) { return (type)((bits)(a + (scalar)(1.5 * (1ull << digits) + bias)) << digits); } \
  INLINE type exponent_##type(type a) { \
    return (type)((bits)a >> digits | (word)(bias + digits) << digits) - (scalar)((1ull << digits) + bias); \
  } \
  INLINE type mantissa_##type(type a) { \
    return (type)(((bits)a & (((word)1 << digits) - 1)) | (word)bias << digits); \
  }
BY_BITS(f32v, f32, u32v, unsigned, 23, 127, 31)
BY_BITS(f64h, f64, u64h, u64, 52, 1023, 63)

#define UNARY(name) \
  INLINE f64v name##_f64v(f64v a) { return PAIR_1(f64v, name##_f64h, a); } \
  INLINE f32 name##_f32(f32 a) { return name##_f32v(splat_f32v(a))[0]; } \
  INLINE f64 name##_f64(f64 a) { return name##_f64h(splat_f64v(a).lo)[0]; }
UNARY(neg) UNARY(abs) UNARY(sqrt) UNARY(pow2) UNARY(exponent) UNARY(mantissa)

INLINE f64v min_f64v(f64v a, f64v b) { return PAIR_2(f64v, min_f64h, a, b); }
INLINE f64v max_f64v(f64v a, f64v b) { return PAIR_2(f64v, max_f64h, a, b); }
#define mul_add_f32 __builtin_fmaf
#define mul_add_f64 __builtin_fma
INLINE f64v mul_add_f64v(f64v a, f64v b, f64v c) {
  return (f64v){mul_add_f64h(a.lo, b.lo, c.lo), mul_add_f64h(a.hi, b.hi, c.hi)};
}

#define f32_of_f64 (f32)
#define f32_of_i64 (f32)
#define f64_of_f32 (f64)
#define f64_of_i64 (f64)
INLINE f64v f64v_of_i64v(i64v a) {
  return (f64v){__builtin_convertvector(a.lo, f64h), __builtin_convertvector(a.hi, f64h)};
}
INLINE f32v f32v_of_i64v(i64v a) { return f32v_of_f64v(f64v_of_i64v(a)); }

/* Across lanes */

#define REDUCE(name) \
  INLINE f32 reduce_##name##_f32v(f32v a) { \
    if (W > 8) a = name##_f32v(a, SHUFFLE_32(a, a, FLIP, 8 % W)); \
    if (W > 4) a = name##_f32v(a, SHUFFLE_32(a, a, FLIP, 4 % W)); \
    a = name##_f32v(a, SHUFFLE_32(a, a, FLIP, 2)); \
    return name##_f32v(a, SHUFFLE_32(a, a, FLIP, 1))[0]; \
  } \
  REDUCE_PAIR(name, f64) REDUCE_PAIR(name, i64)
#define REDUCE_PAIR(name, scalar) \
  INLINE scalar reduce_##name##_##scalar##v(scalar##v a) { \
    a = name##_##scalar##v(a, (scalar##v){a.hi, a.lo}); \
    if (H > 4) a = name##_##scalar##v(a, (scalar##v){SHUFFLE_64(a.lo, a.lo, FLIP, 4 % H)}); \
    if (H > 2) a = name##_##scalar##v(a, (scalar##v){SHUFFLE_64(a.lo, a.lo, FLIP, 2 % H)}); \
    return name##_##scalar##v(a, (scalar##v){SHUFFLE_64(a.lo, a.lo, FLIP, 1)}).lo[0]; \
  }
REDUCE(add) REDUCE(min) REDUCE(max)

#define shift_in_f32v(a, b, count) SHUFFLE_32(a, b, PLUS, W - count)
#define SHIFT_64(a, b, count) SHUFFLE_64(a, b, PLUS, (W - count) % H)
#define shift_in_f64v(a, b, count) \
  (count <= H ? (f64v){SHIFT_64(a.hi, b.lo, count), SHIFT_64(b.lo, b.hi, count)} \
              : (f64v){SHIFT_64(a.lo, a.hi, count), SHIFT_64(a.hi, b.lo, count)})

#define ZIP_32(l, k) (l / 2 + (k) + l % 2 * W)
#define ZIP_64(l, k) (l / 2 + (k) + l % 2 * H)
INLINE f64v zip_64(f64h a, f64h b) { return (f64v){SHUFFLE_64(a, b, ZIP_64, 0), SHUFFLE_64(a, b, ZIP_64, H / 2)}; }
INLINE f32v zip_low_f32v(f32v a, f32v b) { return SHUFFLE_32(a, b, ZIP_32, 0); }
INLINE f32v zip_high_f32v(f32v a, f32v b) { return SHUFFLE_32(a, b, ZIP_32, H); }
INLINE f64v zip_low_f64v(f64v a, f64v b) { return zip_64(a.lo, b.lo); }
INLINE f64v zip_high_f64v(f64v a, f64v b) { return zip_64(a.hi, b.hi); }
