//! What the prover removes, what it refuses, and which loops it finds independent.

use std::fmt::Write;

use crate::ir::{Function, Stmt, walk};
use crate::opt::{INDEPENDENCE, PROVE, RESTRUCTURE};
use crate::{Program, cookbook};

fn proved(source: &str) -> Function {
    let program = Program::from_source(source).unwrap();
    let (_, mut function) = program.lower(&program.signatures()[0].name).unwrap();
    [PROVE].iter().chain(RESTRUCTURE).for_each(|pass| pass.apply(&mut function));
    function
}

fn count(block: &[Stmt], wanted: fn(&Stmt) -> bool) -> usize {
    let mut count = 0;
    walk(block, &mut |stmt| count += usize::from(wanted(stmt)));
    count
}

/// The loops as brackets: `[]` if independent, and `()` if not.
fn loops(block: &[Stmt]) -> String {
    let of = |stmt: &Stmt| match stmt {
        Stmt::For(range) if range.independent => format!("[{}]", loops(&range.body)),
        Stmt::For(range) => format!("({})", loops(&range.body)),
        _ => stmt.blocks().into_iter().map(|inner| loops(inner)).collect(),
    };
    block.iter().map(of).collect()
}

/// What is left in the loops that compute something. A check slice only checks.
fn summary(source: &str) -> String {
    let mut function = proved(source);
    INDEPENDENCE.apply(&mut function);
    let body = &mut function.stages[0];
    let fills = count(body, |stmt| matches!(stmt, Stmt::Fill(..)));
    let computes =
        |stmt: &Stmt| matches!(stmt, Stmt::Store { .. } | Stmt::Offer(_) | Stmt::Update(..));
    body.retain(|stmt| count(std::slice::from_ref(stmt), computes) > 0);
    let checks = count(body, |stmt| matches!(stmt, Stmt::Check { .. }));
    let claims = count(body, |stmt| matches!(stmt, Stmt::WriteOnce { .. }));
    format!("{checks} checks, {claims} claims, {fills} fills, {}", loops(body))
}

#[test]
fn the_cookbook_checks_only_what_data_decide() {
    let mut table = String::new();
    for example in cookbook::all().iter().filter(|example| example.source().contains("\ndp ")) {
        writeln!(table, "{:21}{}", example.name(), summary(example.source())).unwrap();
    }
    insta::assert_snapshot!(table);
}

#[test]
fn a_check_on_sizes_is_rehearsed() {
    let source = "dp f(x: [N], y: [M]) {\n  return sum(x[i] * y[i] for i in 0..N)\n}";
    insta::assert_snapshot!(format!("{source}\n\n{}", proved(source)));
}

fn with_body(body: &str) -> String {
    format!(
        "dp f(x: [N], y: [M], at: int[N], n: int) {{\ntable v[2 * N + 2] = 0\n{body}\nreturn v[0] + v[N]\n}}"
    )
}

#[test]
fn loops_are_independent_only_if_no_cell_links_their_iterations() {
    for (body, expected) in [
        ("for i in 0..N { v[i + N] = x[i] + v[i] }", "0 checks, 0 claims, 1 fills, []"),
        ("for i in 0..N { v[2 * i] = x[i] + v[2 * i + 1] }", "0 checks, 0 claims, 1 fills, []"),
        ("for i in 0..N { v[i + 2] = x[i] + v[i] }", "0 checks, 0 claims, 1 fills, ()"),
        ("for i in rev(0..N) { v[i] = x[i] + v[i + 1] }", "0 checks, 0 claims, 1 fills, ()"),
        ("for i in 1..N { v[i] = x[i] + v[i // 2] }", "0 checks, 0 claims, 1 fills, ()"),
        ("for i in 0..N { v[at[i]] = x[i] }", "1 checks, 1 claims, 1 fills, ()"),
    ] {
        assert_eq!(summary(&with_body(body)), expected, "{body}");
    }
}

#[test]
fn what_fails_at_all_large_sizes_is_refused_at_its_place() {
    for (body, message) in [
        ("for i in 0..=N { v[i] = x[i] }", "out of the range of `x`"),
        ("for i in 0..N { v[i] = x[i - 1] }", "out of the range of `x`"),
        ("for i in 0..N { v[3 * i] = x[i] }", "out of the range of `v`"),
        ("for i in 0..N, j in 0..M { v[i] = y[j] }", "a cell of `v` twice"),
        ("for i in 0..N { v[i // 2] = x[i] }", "a cell of `v` twice"),
        ("for i in 0..N { v[i] = v[i + 1] }", "after it was read"),
        ("for i in rev(1..N) { v[i] = v[i - 1] }", "after it was read"),
        ("for i in 0..N { v[i] = N // i }", "by zero"),
        ("v[0] = 9223372036854775807 + N", "overflows"),
    ] {
        let error = Program::from_source(&with_body(body)).unwrap_err().to_string();
        assert!(error.contains(message) && error.contains("<source>:3:"), "{body}\n{error}");
    }
}

#[test]
fn what_some_large_input_can_pass_is_allowed() {
    for body in [
        "for i in 0..N { v[i] = y[i] }",
        "for i in 0..N { v[i] = x[i + n] }",
        "for i in 0..N { v[i] = if at[i] > 0 then x[i - 1] else 0 }",
        "for i in 0..N { v[i] = if x[i] > 0 then x[N] else 0 }",
        "for i in 0..N, j in 0..n { v[i] = x[i] }",
        "for i in M..N { v[0] = x[N] }",
        "for i in 0..N { v[i] = v[at[i]] }",
        "v[0] = if N % 2 == 0 then x[N] else 0",
    ] {
        Program::from_source(&with_body(body)).unwrap_or_else(|error| panic!("{body}\n{error}"));
    }
}

/// Without the bounds on its effort, the solver would take 2⁴⁰ steps on each.
#[test]
fn a_hard_question_is_left_to_the_kernel() {
    let nested = (0..40).fold("i".to_owned(), |e, k| {
        format!("max(min({e} + {k}, N - at[i] % {}), at[i] - M)", k + 2)
    });
    let guards: Vec<_> =
        (0..40).map(|k| format!("(i != {k} * M or at[i] % {} != n)", k + 2)).collect();
    for value in
        [format!("x[{nested}]"), format!("if {} then y[at[i]] else 0", guards.join(" and "))]
    {
        let summary = summary(&with_body(&format!("for i in 0..N {{ v[i] = {value} }}")));
        assert!(!summary.starts_with("0 checks"), "{summary}");
    }
}

/// Each write could follow each earlier one, and the list of those pairs would grow with their square.
#[test]
fn very_many_writes_to_one_cell_are_left_to_the_kernel() {
    let function = proved(&with_body(&"v[0] = 1\n".repeat(2000)));
    assert_eq!(count(&function.stages[0], |stmt| matches!(stmt, Stmt::WriteOnce { .. })), 2002);
}
