//! Takes out of loops the checks that only sizes and scalars decide.
//!
//! Projecting such a check's failure onto the sizes gives a condition, tested once an item, without
//! which it cannot fail. Where the condition holds, a copy of the nest that does nothing but check
//! runs first. It meets the failures in their own order, so the message is the same.
//!
//! A nest is left alone if it has claims, or checks that depend on what it computes.

use rustc_hash::FxHashSet;

use super::remove;
use crate::analysis::{
    AffineForms, Assume, Constraint, Interval, Linear, Meaning, Solver, Symbol, Symbols, System,
    Visit, survey_checks,
};
use crate::ir::{Binary, Block, Builder, Comparison, Renamer, Value};
use crate::opt::check_slice::check_slice;

/// Conditions are worked out for scalars in this range, so that evaluating them cannot overflow.
/// Any other scalar causes a check slice.
const ORDINARY: Interval = Interval { low: -1 << 31, high: 1 << 31 };
/// The most cases in the condition of one nest.
const MAX_CASES: usize = 32;

/// Forms that are not negative where some check may fail.
type Case = Vec<Linear>;

/// Writes the body, with a check slice before each nest that gains by one.
pub fn write(b: &mut Builder, body: Block, forms: &AffineForms) {
    let mut solver = Solver::new(&forms.symbols);
    for stmt in body {
        let mut nest = vec![stmt];
        if !nest[0].blocks().is_empty() {
            hoist_from(&mut nest, b, forms, &mut solver);
        }
        b.extend(nest);
    }
}

fn hoist_from(nest: &mut Block, b: &mut Builder, forms: &AffineForms, solver: &mut Solver) {
    let mut hoisted = FxHashSet::default();
    let mut cases = Vec::<Case>::new();
    survey_checks(nest, forms, |holds, _, visit| {
        if !visit.domain.loops.is_empty()
            && cases.len() < MAX_CASES
            && let Some(more) = failing_cases(holds, visit, solver)
        {
            hoisted.insert(visit.position);
            more.into_iter().for_each(|case| include(&mut cases, case));
        }
        false
    });
    if hoisted.is_empty() {
        return;
    }
    let Some(check_slice) = check_slice(b.function, nest, |_| false) else { return };
    let at_risk = any_case(&cases, b, &forms.symbols);
    b.when(at_risk, |b| Renamer::default().paste(b, &check_slice));
    remove(nest, &hoisted);
}

/// Adds a case, and keeps none that another covers.
fn include(cases: &mut Vec<Case>, case: Case) {
    let covers = |wide: &Case, narrow: &Case| wide.iter().all(|row| narrow.contains(row));
    if !cases.iter().any(|known| covers(known, &case)) {
        cases.retain(|known| !covers(&case, known));
        cases.push(case);
    }
}

fn failing_cases(holds: &Constraint, visit: &Visit, solver: &mut Solver) -> Option<Vec<Case>> {
    let symbols = solver.symbols;
    if solver.is_spent() || holds.symbols().any(|symbol| symbols[symbol].from_data) {
        return None;
    }
    let mut system = System::new(symbols, Assume::Limits);
    system.add(solver.settled(holds).negated());
    visit.domain.facts().for_each(|fact| system.add(fact.clone()));
    let is_scalar = |symbol: Symbol| matches!(symbols[symbol].meaning, Meaning::Scalar(_));
    let mut scalars: Vec<_> = system.known().filter(|&symbol| is_scalar(symbol)).collect();
    scalars.sort_unstable();
    let ordinary: Vec<_> =
        scalars.iter().map(|&s| Constraint::within(&s.into(), ORDINARY)).collect();
    system.constraints.extend(ordinary.iter().cloned());

    let is_given =
        |s: Symbol| scalars.contains(&s) || matches!(symbols[s].meaning, Meaning::Size(_));
    let mut cases = solver.project(&system.constraints, is_given)?;
    for case in &mut cases {
        // To leave a row out only makes the case wider.
        case.retain(|row| {
            let reach = row.terms().iter().map(|term| term.1.abs() * ORDINARY.high).sum::<i128>();
            let is_trivial = symbols.range(row).low >= 0 || row.constant >= reach;
            !is_trivial && reach + row.constant.abs() <= i64::MAX.into()
        });
    }
    let limits = ordinary.iter().flat_map(Constraint::atoms);
    cases.extend(limits.map(|limit| vec![-limit + -1]));
    Some(cases)
}

fn any_case(cases: &[Case], b: &mut Builder, symbols: &Symbols) -> Value {
    let mut any = b.bool(false);
    for case in cases {
        let mut all = b.bool(true);
        for row in case {
            let holds = is_non_negative(row, b, symbols);
            all = b.binary(Binary::And, all, holds);
        }
        any = b.binary(Binary::Or, any, all);
    }
    any
}

/// Compares the positive terms with the negative ones, so that a lone scalar is never negated.
fn is_non_negative(row: &Linear, b: &mut Builder, symbols: &Symbols) -> Value {
    let rising = row.terms().iter().filter(|term| term.1 > 0);
    let high =
        rising.fold(Linear::default(), |sum, &(s, factor)| sum + &(&Linear::from(s) * factor));
    let [low, high] = [&high - row, high]
        .map(|side| b.extent(&symbols.extent(&side).expect("all else was projected away")));
    b.compare(Comparison::Le, low, high)
}
