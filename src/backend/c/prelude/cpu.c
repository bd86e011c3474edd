/* Whether this CPU has AVX2 and its contemporaries, and AVX-512 too if NEEDS_AVX512. */

#include <cpuid.h>

static int ask(void) {
  const unsigned leaf_1 = bit_OSXSAVE | bit_AVX | bit_FMA;
  const unsigned leaf_7 = bit_AVX2 | bit_BMI | bit_BMI2 | (NEEDS_AVX512 ? bit_AVX512F | bit_AVX512VL | bit_AVX512DQ : 0);
  const unsigned saved_registers = NEEDS_AVX512 ? 0xe6 : 0x06;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & leaf_1) != leaf_1) return 0;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & leaf_7) != leaf_7) return 0;
  __asm__ __volatile__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  return (a & saved_registers) == saved_registers;
}

/* It asks once, since CPUID takes microseconds in a virtual machine. */
long long ltlc_stage(void) {
  static int known;
  if (!__atomic_load_n(&known, __ATOMIC_RELAXED)) __atomic_store_n(&known, ask(), __ATOMIC_RELAXED);
  return __atomic_load_n(&known, __ATOMIC_RELAXED);
}
