//! Finds the checks that fail at all large sizes, whatever the data.
//!
//! A failure is shown by an iteration that is sure to run and to fail. Each loop's first, second
//! and last iterations are tried.

use rustc_hash::FxHashSet;

use super::claims::{claims, suspects};
use crate::analysis::{
    AccessKind, AffineForms, Assume, Constraint, IterationDomain, Loop, Solver, System,
    TableAccess, Visit, survey_checks,
};
use crate::ir::{Access, Function, Site};

/// A program is wrong if it fails whenever every size is at least this.
const LARGE: i128 = 64;
/// The most loops whose iterations are tried in every combination.
const MAX_LOOPS: usize = 6;

/// The sites that are sure to fail, unless another does first.
pub fn refuted(function: &Function) -> Vec<Site> {
    let forms = AffineForms::wary_of(function);
    let mut solver = Solver::new(&forms.symbols);
    let mut sites = Vec::new();
    for body in &function.stages {
        survey_checks(body, &forms, |holds, site, visit| {
            let in_doubt = !solver.proves(holds, visit.facts());
            if in_doubt && check_fails(holds, visit, &mut solver) {
                sites.push(site);
            }
            in_doubt
        });
        for (_, claims) in claims(body, &forms) {
            let mut pairs = suspects(&claims).into_iter().flatten();
            sites.extend(pairs.find_map(|(first, write)| claim_fails(first, write, &mut solver)));
        }
    }
    let mut seen = FxHashSet::default();
    sites.retain(|&site| seen.insert(site));
    sites
}

fn check_fails(holds: &Constraint, visit: &Visit, solver: &mut Solver) -> bool {
    let failure = holds.negated().and(visit.domain.is_reached());
    let mut system = System::new(solver.symbols, Assume::SizesFrom(LARGE));
    failure.symbols().for_each(|symbol| system.define(symbol));
    happens(&failure, system.constraints, &iterations(visit.domain), solver)
}

fn claim_fails(first: &TableAccess, write: &TableAccess, solver: &mut Solver) -> Option<Site> {
    let AccessKind::WriteOnce(Access::Write { twice, after_read }) = write.kind else {
        return None;
    };
    let symbols = solver.symbols;
    let primed = solver.primed(0);
    if first.depends_on_data(symbols)
        || write.depends_on_data(symbols)
        || !solver.may_follow(first, write)
    {
        return None;
    }
    let in_order = Constraint::truth(first.position < write.position);
    let follows =
        first.domain.common_loops(&write.domain).iter().rfold(in_order, |inner, along| {
            let lead = primed.lead(along);
            Constraint::non_negative(lead.clone() + -1)
                .or(Constraint::non_negative(lead).and(inner))
        });
    let both_run = first.domain.is_reached().and(primed.constraint(&write.domain.is_reached()));
    let failure = Constraint::all([primed.same_cell(first, write), follows, both_run]);

    let definitions =
        |access: &TableAccess| access.definitions(symbols, Assume::SizesFrom(LARGE)).constraints;
    let mut known = definitions(first);
    known.extend(definitions(write).iter().map(|definition| primed.constraint(definition)));
    let mut loops = iterations(&first.domain);
    loops.extend(
        iterations(&write.domain).iter().map(|each| each.each_ref().map(|f| primed.constraint(f))),
    );
    let site = if first.writes() { twice } else { after_read };
    happens(&failure, known, &loops, solver).then_some(site)
}

/// For each loop, the equations that pick the iterations worth trying.
fn iterations(domain: &IterationDomain) -> Vec<[Constraint; 3]> {
    let picks = |each: &Loop| {
        let at = [each.start.clone(), each.start.clone() + 1, each.end.clone() + -1];
        at.map(|at| Constraint::equal(&each.counter.into(), &at))
    };
    domain.loops.iter().map(|each| picks(each)).collect()
}

/// Whether, for some pick of an iteration of each loop, `failure` follows from what is known.
fn happens(
    failure: &Constraint,
    mut known: Vec<Constraint>,
    loops: &[[Constraint; 3]],
    solver: &mut Solver,
) -> bool {
    if loops.len() > MAX_LOOPS || solver.is_spent() {
        return false;
    }
    known.insert(0, failure.clone());
    if solver.contradicts(&known) {
        return false;
    }
    let Some((picks, inner)) = loops.split_first() else {
        known[0] = failure.negated();
        return solver.contradicts(&known);
    };
    picks.iter().any(|pick| {
        let known = known[1..].iter().chain([pick]).cloned().collect();
        happens(failure, known, inner, solver)
    })
}
