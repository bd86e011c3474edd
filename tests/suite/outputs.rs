//! `output`: tables and reals besides the value.

use ltlc::{Kernel, Library, Program, View};

use crate::support::{Folder, tool};

const INF: f64 = f64::INFINITY;

/// A table whose shape follows from a size and a scalar, one of integers, and a real.
const SUMS: &str = "dp f(x: [N], extra: int) {
  table v[2 * N + extra] = -inf
  table at[N] = int 7
  for i in 0..N {
    v[2 * i] = x[i] * x[i]
    at[i] = i
  }
  output v
  output at
  output total = sum(x[i] for i in 0..N)
  return total + 1
}";

fn assert_gives_the_sums(kernel: &Kernel<f64>) {
    let x = View::new(&[1.0, 2.0, 3.0, f64::NAN], &[2, 2]).unwrap();
    let call = kernel.call().input("x", x).int_input("extra", &[0, 1]).lengths("N", &[2, 1]);
    let cotangent = View::new(&[2.0; 10], &[2, 5]).unwrap();
    let all = call.second_order(&[("v", cotangent)], &[("x", View::scalar(&1.0))]).unwrap();
    let v = all.outputs.get("v").unwrap();
    assert_eq!(v.shape(), [2, 5]);
    assert_eq!(**v, [1.0, -INF, 4.0, -INF, -INF, 9.0, -INF, -INF, -INF, -INF]);
    assert_eq!(**all.outputs.get("at").unwrap(), [0.0, 1.0, 0.0, 7.0]);
    assert_eq!(**all.outputs.get("total").unwrap(), [3.0, 3.0]);
    assert_eq!(**all.gradients.get("x").unwrap(), [4.0, 8.0, 12.0, 0.0]);
    assert_eq!(
        **all.tangents.get("v").unwrap(),
        [2.0, 0.0, 4.0, 0.0, 0.0, 6.0, 0.0, 0.0, 0.0, 0.0]
    );
    assert_eq!(**all.hvps.get("x").unwrap(), [4.0, 4.0, 4.0, 0.0]);
    let gradients =
        call.forward().unwrap().backward(&[("v", cotangent), ("total", View::scalar(&1.0))]);
    assert_eq!(**gradients.unwrap().get("x").unwrap(), [5.0, 9.0, 13.0, 0.0]);
}

#[test]
fn a_table_has_its_fill_in_padding_and_two_derivatives() {
    let program = Program::from_source(SUMS).unwrap();
    for kernel in [program.interpret("f"), program.jit("f"), program.interpret_low("f", 8)] {
        assert_gives_the_sums(&kernel.unwrap());
    }
}

#[test]
fn an_output_past_the_limit_on_memory_is_refused() {
    let kernel = Program::from_source(SUMS).unwrap().jit::<f64>("f").unwrap();
    let refusal = |extra| {
        let call = kernel.call().input("x", &[1.0]).int_input("extra", View::scalar(extra));
        call.value().unwrap_err().to_string()
    };
    assert!(refusal(&(1 << 40)).contains("`2 * N + extra` would be"));
    assert!(refusal(&2_000_000_000).contains("over the limit"));
}

#[test]
fn misplaced_outputs_are_named() {
    let source = "dp f(x: [N]) {
  table v[N] = 0
  for i in 0..N { output v }
  output x
  output w
  output value = 1
  output v
  output v = 2
  return 0
}";
    insta::assert_snapshot!(Program::from_source(source).unwrap_err());
}

const CALLER: &str = r#"
#include <stdio.h>
#include "libsums.h"

int main(void) {
    static char scratch[1 << 16];
    const double x[] = {3, 4};
    const int64_t extra = 1;
    double v[5];
    sums_f_sizes sizes = {.N = 2, .ltl_axis0 = 5, .ltl_axis1 = 2};
    sums_f_f64_inputs inputs = {.x = {x}, .extra = {&extra}};
    sums_f_f64_outputs outputs = {.v = {v}};
    sums_f_f64_args args = {.size = sizeof args, .sizes = &sizes, .end = 1, .inputs = &inputs,
                            .outputs = &outputs, .scratch = scratch, .scratch_bytes = sizeof scratch};
    int status = sums_f_f64_value(&args);
    sizes.ltl_axis0 = 4;
    printf("%d %g %g %g %d", status, v[0], v[2], v[4], sums_f_f64_value(&args) == LTLC_CHECK_FAILED);
}
"#;

#[test]
fn a_library_gives_its_outputs_to_rust_and_to_c() {
    let Some(_) = tool("cc") else { return };
    let folder = Folder::new();
    folder.write("sums.ltl", SUMS);
    folder.ltlc("compile sums.ltl -o libsums.so").ok();
    // SAFETY: this test has just compiled it.
    let library = unsafe { Library::open(folder.path("libsums.so")) }.unwrap();
    assert_gives_the_sums(&library.kernel("f").unwrap());

    folder.write("caller.c", CALLER);
    let printed =
        folder.in_shell("cc caller.c libsums.so -o caller && LD_LIBRARY_PATH=. ./caller").ok();
    assert_eq!(printed, "0 9 16 -inf 1");
}
