//! What each pass makes of a small program.

use crate::ir::Float;
use crate::low::Machine;
use crate::schedule::{Lanes, Order, Variant, Varying};
use crate::{Options, Program};

const WIDE: Machine =
    Machine { width: 8, least_width: 8, has_masked_memory: true, masked_round: 1.0 };

/// The last stage after a step.
fn after(step: &str, source: &str, order: Order, lanes: Lanes) -> String {
    let planner = Program::from_source(source).unwrap().planner("f", Float::F64, WIDE).unwrap();
    let plan = (planner.plan)(Variant::fast(order, lanes, WIDE.width)).unwrap();
    let mut text = String::new();
    let observe = &mut |name, function: &crate::low::Function| {
        if name == step {
            text = crate::low::remove_dead_code(function.clone()).to_string();
        }
    };
    super::lower("f".to_owned(), &plan, plan.function.stages.len() - 1, observe).unwrap();
    text
}

const SQUARES: &str = "dp f(x: [N]) { return sum(x[i] * x[i] for i in 0..N) }";
const ITEMS: Lanes = Lanes::Items(Varying::NONE);

#[test]
fn a_loop_is_vectorised_versioned_and_flattened() {
    for step in ["vectorise", "version", "low"] {
        insta::assert_snapshot!(step, after(step, SQUARES, Order::Value, Lanes::Loops));
    }
}

#[test]
fn items_of_different_lengths_run_in_segments() {
    let ragged = Lanes::Items(Varying(Varying::size_bit(0)));
    insta::assert_snapshot!(after("vectorise", SQUARES, Order::Value, ragged));
}

#[test]
fn neighbouring_additions_are_coalesced() {
    let source = "dp f(x: [N]) { return sum(x[i] * x[i - 1] for i in 1..N) }";
    insta::assert_snapshot!(after("coalesce", source, Order::Gradient, Lanes::Loops));
}

#[test]
fn a_scan_keeps_its_last_cell_in_a_variable() {
    let source = "dp f(x: [N]) {
      table v[N + 1] = 1
      for i in 1..=N { v[i] = v[i - 1] * x[i - 1] }
      return v[N]
    }";
    insta::assert_snapshot!(after("commoning", source, Order::Value, ITEMS));
}

#[test]
fn items_are_transposed_in_tiles() {
    insta::assert_snapshot!(after("transpose", SQUARES, Order::Value, ITEMS));
}

#[test]
fn a_recurrence_folds_its_table_and_prefetches_its_tape() {
    let dtw = crate::cookbook::find("dtw").unwrap().source().replace("dp dtw", "dp f");
    let text = after("low", &dtw, Order::Gradient, ITEMS);
    assert_eq!(text.matches("folded to 4 rows").count(), 1, "{text}");
    assert_eq!(text.matches("prefetch -4096 past tape").count(), 3, "{text}");
}

#[test]
fn a_table_is_not_folded_if_a_row_outside_its_window_is_read() {
    let source = |row| {
        format!(
            "dp f(x: [N, M]) {{
               table v[N + 1, M + 1] = 1
               for i in 1..=N, j in 1..=M {{ v[i, j] = v[i - 1, j] * v[i, j - 1] + x[i - 1, j - 1] }}
               return v[{row}, M]
             }}"
        )
    };
    let is_folded = |row| after("low", &source(row), Order::Value, ITEMS).contains("folded");
    assert_eq!(["N", "0", "N // 2"].map(is_folded), [true, false, false]);
}

#[test]
fn only_a_pass_that_exists_can_be_skipped() {
    assert!(Options::default().without_pass("fuse").parse(SQUARES).is_ok());
    let error = Options::default().without_pass("fusion").parse(SQUARES).unwrap_err().to_string();
    assert!(error.contains("there is no pass `fusion`") && error.contains("`fuse`"), "{error}");
}
