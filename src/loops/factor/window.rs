//! Finds that a maximum in a sliding window repeats one of an earlier step.
//!
//! In `for t: for d in 1..=min(D, t): max(v[t - d, p] + trans[p, s] for p)`, only `t - d` counts. So
//! step t need work out only the window's leading edge, d = 1, and finds the rest at steps t − d + 1.
//! The solver shows that each of those steps ran, and reached its edge.

use std::slice;

use rustc_hash::FxHashSet;

use super::site::{Level, Mover, Site, bit};
use crate::analysis::{AffineForms, Assume, Constraint, Linear, Solver, Symbol, System};
use crate::ir::{Binary, Builder, For, Op, Stmt, Type, Value, walk};

#[derive(Clone, Copy)]
pub struct Window {
    /// The level of its loop.
    pub inner: usize,
    /// Whether its first iteration leads, and not its last.
    start_leads: bool,
    /// The sign of the change in the outer counter for each iteration behind the edge.
    lag: i64,
}

impl Window {
    /// One among the levels from `level` to the maximum, which slides with the loop just outside.
    pub fn of(site: &Site, level: usize) -> Option<Window> {
        let outer = level.checked_sub(1)?;
        site.range(outer).filter(|range| !range.independent)?;
        let mut choices = (level..site.depth).flat_map(|it| [(it, true), (it, false)]);
        choices.find_map(|(inner, start_leads)| Window::check(site, outer, inner, start_leads))
    }

    fn check(site: &Site, outer: usize, inner: usize, start_leads: bool) -> Option<Window> {
        let forms = &site.bounds.forms;
        let (steps, range) = (site.range(outer)?, site.range(inner)?);
        let [t, d] = [forms.counter(steps.counter)?, forms.counter(range.counter)?];
        let lag = if steps.reversed { 1 } else { -1 };
        let (edge, inwards) = match start_leads {
            true => (forms.integer(range.start).clone(), 1),
            false => (forms.integer(range.end).clone() + -1, -1),
        };
        let is_steady = |it: Symbol| forms.symbols[it].depth < forms.symbols[t].depth;
        edge.without(t).symbols().all(is_steady).then_some(())?;
        // The edge is bound before any of the levels is entered.
        let bound = if start_leads { range.start } else { range.end };
        (site.depth_of(bound) <= outer + 1).then_some(())?;
        // As t rises by one, d must rise by this much to stay with one value.
        let drift = edge.coefficient(t) - inwards * lag;
        let stays = |form: &Linear| form.coefficient(t) + drift * form.coefficient(d) == 0;
        is_invariant(site, outer + 1, &stays).then_some(())?;

        let mut reached = within(forms, range)?;
        for level in (outer + 1..site.depth).filter(|&level| level != inner) {
            match site.levels[level] {
                _ if site.loops_of_header(level) & (bit(outer) | bit(inner)) == 0 => {}
                Level::Branch(condition, true) => {
                    reached = reached.and(forms.condition(condition).clone())
                }
                Level::Branch(condition, false) => {
                    reached = reached.and(forms.condition(condition).negated())
                }
                _ => return None,
            }
        }
        let reached = reached.and(within(forms, steps)?);
        let behind = &(Linear::from(d) - &edge) * inwards;
        let mut solver = Solver::new(&forms.symbols);
        let earlier = solver.primed(forms.symbols[t].depth - 1);
        let mut system = System::new(&forms.symbols, Assume::Narrow);
        reached.symbols().for_each(|symbol| system.define(symbol));
        let mut facts = vec![
            earlier.constraint(&reached).negated(),
            Constraint::equal(&earlier.form(&t.into()), &(&behind * lag + &t.into())),
            Constraint::equal(&earlier.form(&d.into()), &earlier.form(&edge)),
            reached,
        ];
        facts.extend(system.constraints.iter().flat_map(|it| [it.clone(), earlier.constraint(it)]));
        solver.contradicts(&facts).then_some(Window { inner, start_leads, lag: lag as i64 })
    }

    fn edge(self, b: &mut Builder, range: &For) -> Value {
        if self.start_leads { range.start } else { b.with_int(Binary::Sub, range.end, 1) }
    }

    pub fn bind_edge(self, b: &mut Builder, site: &Site, mover: &mut Mover) {
        if let Some(range) = site.range(self.inner) {
            mover.names.bind(range.counter, self.edge(b, range));
        }
    }

    /// The step whose edge is the current iteration, given the current step.
    pub fn earlier(self, b: &mut Builder, site: &Site, step: Value) -> Value {
        let Some(range) = site.range(self.inner) else { return step };
        let edge = self.edge(b, range);
        let offset = b.binary(Binary::Sub, range.counter, edge);
        let rises = self.start_leads == (self.lag > 0);
        b.binary(if rises { Binary::Add } else { Binary::Sub }, step, offset)
    }
}

fn within(forms: &AffineForms, range: &For) -> Option<Constraint> {
    let counter = &forms.counter(range.counter)?.into();
    let is_past_start = Constraint::at_most(forms.integer(range.start), counter);
    Some(is_past_start.and(Constraint::below(counter, forms.integer(range.end))))
}

/// Whether every integer that the maximum rests on `stays`, but for parts of sums. Values at less
/// than `depth` never change.
fn is_invariant(site: &Site, depth: usize, stays: &dyn Fn(&Linear) -> bool) -> bool {
    let forms = &site.bounds.forms;
    let is_int = |value: Value| site.function[value] == Type::Int;
    let is_counter = |value| {
        (0..site.depth).any(|it| site.range(it).is_some_and(|range| range.counter == value))
    };
    let mut seen = FxHashSet::default();
    let mut pending = vec![site.reduce.result];
    let mut holds = true;
    while let Some(value) = pending.pop() {
        if site.depth_of(value) < depth || is_counter(value) || !seen.insert(value) {
            continue;
        }
        let Some((stmt, operands)) = site.recipe(value) else { return false };
        pending.extend(operands);
        walk(slice::from_ref(stmt), &mut |stmt| match *stmt {
            Stmt::Let(sum, Op::Binary(op @ (Binary::Add | Binary::Sub), a, b)) if is_int(sum) => {
                let sign = if op == Binary::Add { 1 } else { -1 };
                holds &= *forms.integer(sum) == forms.integer(b) * sign + forms.integer(a);
            }
            _ => holds &= stmt.operands().iter().all(|&it| !is_int(it) || stays(forms.integer(it))),
        });
    }
    holds
}
