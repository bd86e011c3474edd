//! A small program before and after each pass.

use crate::Program;
use crate::ir::Function;
use crate::opt::{CSE, DCE, FLATTEN, FOLD, FUSE, HOIST, PACK, PEEL, PROVE, Pass, TABULATE};

/// The dp with this header and body, without the checks that cannot fail.
fn lower(dp: &str) -> Function {
    let (_, mut function) = Program::from_source(&format!("dp f{dp}")).unwrap().lower("f").unwrap();
    PROVE.apply(&mut function);
    function
}

/// `tidy` runs on both sides, so that the difference is the pass's own.
fn show(pass: Pass, tidy: &[Pass], dp: &str) -> String {
    let mut function = lower(dp);
    let text = |function: &mut Function| {
        tidy.iter().for_each(|pass| pass.apply(function));
        function.to_string()
    };
    let before = text(&mut function);
    pass.apply(&mut function);
    let after = text(&mut function);
    assert_ne!(before, after);
    format!("dp f{dp}\n\n{before}\n-- {} --\n\n{after}", pass.name)
}

const TIDY: &[Pass] = &[FOLD, CSE, DCE];

#[test]
fn fold() {
    let dp = "(x: [N + 2]) {
  return sum(x[i + 3 - 1] * 1 + min(-x[i], max(x[i + 1])) for i in 0..N)
}";
    insta::assert_snapshot!(show(FOLD, &[DCE], dp));
}

#[test]
fn cse() {
    let dp = "(x: [N], y: [N]) {
  table v[N] = 0
  for i in 0..N { v[i] = max(x[i] * y[i], 0) + max(y[i] * x[i], 0) }
  return sum(v[i] * v[i] for i in 0..N)
}";
    insta::assert_snapshot!(show(CSE, &[FOLD, DCE], dp));
}

#[test]
fn dce_keeps_checks() {
    let dp = "(x: [N], at: int[N]) {
  table unused[N] = 0
  for i in 0..N { unused[i] = exp(x[i]) }
  let ignored = max(x[at[i]] + x[i] for i in 0..N)
  return sum(x[i] for i in 0..N)
}";
    insta::assert_snapshot!(show(DCE, &[FOLD, CSE], dp));
}

#[test]
fn hoist() {
    let dp = "(x: [N], y: [M], at: int[N]) {
  return sum(exp(x[i]) * y[j] + x[at[i]] for i in 0..N for j in 0..M)
}";
    insta::assert_snapshot!(show(HOIST, TIDY, dp));
}

#[test]
fn flatten() {
    let dp = "(x: [3], y: real) {
  return max(max(y, 0), x[k] for k in 0..3 if x[k] > y)
}";
    insta::assert_snapshot!(show(FLATTEN, TIDY, dp));
}

#[test]
fn fuse_inlines_a_table() {
    let dp = "(x: [N], y: [M]) {
  table cost[N, M] = 0
  for i in 0..N, j in 0..M { cost[i, j] = abs(x[i] - y[j]) }
  table v[N + 1, M + 1] = 0
  for i in 1..=N, j in 1..=M { v[i, j] = cost[i - 1, j - 1] + max(v[i - 1, j], v[i, j - 1]) }
  return v[N, M]
}";
    insta::assert_snapshot!(show(FUSE, TIDY, dp));
}

#[test]
fn fuse_merges_loops() {
    let dp = "(x: [N]) {
  table e[N] = 0
  for i in 0..N { e[i] = exp(x[i]) }
  return sum(e[i] * x[i] for i in 0..N) / sum(e[i] for i in 0..N)
}";
    insta::assert_snapshot!(show(FUSE, TIDY, dp));
}

#[test]
fn tabulate() {
    let dp = "(x: [T, C], target: int[S]) {
  table v[T + 1, S] = 0
  for t in 0..T, s in 0..S {
    v[t + 1, s] = v[t, s] + x[t, if s % 2 == 0 then 0 else target[s]]
  }
  return sum(v[T, s] for s in 0..S)
}";
    insta::assert_snapshot!(show(TABULATE, TIDY, dp));
}

#[test]
fn pack() {
    let dp = "(emit: [T, S], shared chance: [S, S]) {
  table v[T + 1, S] = 0
  for t in 0..T, s in 0..S {
    v[t + 1, s] = emit[t, s] + max(v[t, p] + log(chance[p, s]) for p in 0..S)
  }
  return sum(v[T, s] for s in 0..S)
}";
    insta::assert_snapshot!(show(PACK, TIDY, dp));
}

#[test]
fn pack_leaves_what_is_read_once() {
    let mut function = lower(
        "(x: [N]) {\n return sum(max(x[i] for i in 9 * k..min(9 * k + 9, N)) for k in 0..N)\n}",
    );
    let before = function.to_string();
    PACK.apply(&mut function);
    assert_eq!(function.to_string(), before);
}

#[test]
fn peel() {
    let dp = "(x: [N]) {
  return sum(max(x[i - 1] if i > 0, x[i], x[i + 1] if i + 1 < N) for i in 0..N)
}";
    insta::assert_snapshot!(show(PEEL, TIDY, dp));
}
