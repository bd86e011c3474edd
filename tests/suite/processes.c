/* Calls x * 0.1 under changed float modes. The status says which expectation failed. */
#include <xmmintrin.h>

#include "k.h"

static double tenth(double x) {
    static char scratch[4096];
    double value = -1;
    k_f_f64_inputs inputs = {{&x, 0}};
    k_f_f64_outputs outputs = {{&value, 0}};
    k_f_f64_args args = {.size = sizeof args, .end = 1, .inputs = &inputs, .outputs = &outputs};
    args.scratch = scratch;
    args.scratch_bytes = sizeof scratch;
    k_f_f64_value(&args);
    return value;
}

int main(void) {
    unsigned usual = _mm_getcsr(), changed = 0x1f80 | 0x6000 | 0x8040;
    _mm_setcsr(changed);
    double rounded = tenth(3.0), tiny = tenth(1e-310);
    unsigned after = _mm_getcsr();
    _mm_setcsr(usual);
    return after != changed ? 1 : rounded != 3.0 * 0.1 ? 2 : tiny != 1e-310 * 0.1 ? 3 : 0;
}
