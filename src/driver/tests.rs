//! What the schedule and the formats choose. A poor choice gives right results, only slowly.

use crate::backend::cranelift::MACHINE;
use crate::ir::Float;
use crate::{Program, cookbook};

fn prefers_items(source: &str) -> bool {
    let program = Program::from_source(source).unwrap();
    let planner = program.planner(&program.signatures()[0].name, Float::F32, MACHINE).unwrap();
    planner.groups.is_some()
}

#[test]
fn recurrences_take_an_item_in_each_lane() {
    for name in ["dtw", "crf", "ctc", "cky", "viterbi", "nested"] {
        assert!(prefers_items(cookbook::find(name).unwrap().source()), "{name}");
    }
}

#[test]
fn totals_over_frames_take_their_lanes_along_the_frames() {
    assert!(!prefers_items("atoms a, b, c; rule Ex(a, b); rule Ip(b, c)"));
}

#[test]
fn inputs_that_are_added_in_a_candidate_are_exponentiated_once() {
    let source = "dp backwards(emit: [T, S], shared trans: [S, S]) {
      table v[T + 1, S] = 0
      for t in rev(0..T), s in 0..S {
        v[t, s] = max(trans[s, n] + emit[t, n] + v[t + 1, n] for n in 0..S)
      }
      return v[0, 0]
    }";
    let text = Program::from_source(source).unwrap().emit::<f32>("backwards", "formats").unwrap();
    for table in ["trans_packed", "emit_packed", "v"] {
        assert!(text.contains(&format!("table {table}: exp<f32/tau>")), "{table} in\n{text}");
    }
}

#[test]
fn a_row_plus_a_matrix_is_a_product_in_both_directions() {
    for name in ["crf", "crf_likelihood", "semi_markov"] {
        let program = Program::from_source(cookbook::find(name).unwrap().source()).unwrap();
        let text = program.emit::<f32>(name, "ad").unwrap();
        let lines = Vec::from_iter(text.lines());
        let sums = lines.windows(2).filter(|it| it[0].contains("times(") && it[1].contains('$'));
        assert_eq!(sums.count(), 3, "{text}");
    }
}

#[test]
fn a_group_takes_blanks_and_labels_in_turn() {
    let program = Program::from_source(cookbook::find("ctc").unwrap().source()).unwrap();
    let text = program.emit::<f32>("ctc", "batch").unwrap();
    assert!(text.contains("gathered_mantissa: f32[min(T, 2),"), "{text}");
    assert!(text.contains(", 0] +="), "the blank has no sum of its own in\n{text}");
}

#[test]
fn a_nest_that_walks_down_columns_is_turned() {
    let source = "dp columns(x: [N, M]) {
      table v[N + 1, M + 1] = 0
      for j in 1..=M, i in 1..=N { v[i, j] = x[i - 1, j - 1] + max(v[i - 1, j], v[i, j - 1]) }
      return v[N, M]
    }";
    let by_rows = source.replace("j in 1..=M, i in 1..=N", "i in 1..=N, j in 1..=M");
    let [turned, plain] = [source, &by_rows].map(|source| {
        let text = Program::from_source(source).unwrap().emit::<f32>("columns", "opt").unwrap();
        Vec::from_iter(text.lines().filter(|line| line.contains("for ")).map(|line| {
            let end = line.rsplit_once("..").unwrap().1.trim_end_matches(" {");
            text.lines()
                .find_map(|it| it.trim().strip_prefix(&format!("{end} = ")))
                .unwrap()
                .to_owned()
        }))
    });
    assert_eq!(turned, ["N + 1", "M + 1"]);
    assert_eq!(turned, plain);
}
