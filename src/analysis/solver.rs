//! Decides, with bounded effort, that constraints cannot hold together.
//!
//! Inequalities go to elimination, and each "or" is split into cases until all have ended in a
//! contradiction. "Could not tell" is always a safe answer.

use rustc_hash::FxHashSet;

use super::eliminate::eliminate;
use super::{Constraint, Linear, Meaning, Symbol, Symbols};

/// Fuel is counted in rows of elimination. Each question adds a little to a store that all draw
/// on, so a program takes time in proportion to its size.
const FUEL_AT_FIRST: usize = 1_000_000;
const FUEL_ADDED: usize = 20;
const FUEL_PER_QUESTION: usize = 30_000;
/// The most symbols whose definitions one question takes in.
const MAX_SYMBOLS: usize = 48;
/// A constant above this comes from the limits of 64 bits, which few questions are about.
const HUGE: i128 = 1 << 40;

/// What is assumed of the symbols that nothing defines.
#[derive(Clone, Copy)]
pub enum Assume {
    /// Their ranges, where those are narrow.
    Narrow,
    /// Their ranges, the limits of sizes and of 64 bits among them.
    Limits,
    /// Only that every size is at least this.
    SizesFrom(i128),
}

pub struct Solver<'s> {
    pub symbols: &'s Symbols,
    fuel: usize,
}

impl<'s> Solver<'s> {
    pub fn new(symbols: &'s Symbols) -> Self {
        Solver { symbols, fuel: FUEL_AT_FIRST }
    }

    /// Whether so much has been asked that only trivial questions get an answer.
    pub fn is_spent(&self) -> bool {
        self.fuel < FUEL_PER_QUESTION
    }

    /// Whether `goal` holds at a place where `facts` do, and where its symbols are computed.
    pub fn proves<'f>(
        &mut self,
        goal: &Constraint,
        facts: impl Iterator<Item = &'f Constraint>,
    ) -> bool {
        let doubt = self.settled(goal).negated();
        self.fuel += FUEL_ADDED;
        if doubt == Constraint::FALSE || self.is_spent() {
            return doubt == Constraint::FALSE;
        }
        let is_huge = |form: &Linear| form.constant.abs() > HUGE;
        let about_limits = doubt.atoms().into_iter().any(is_huge);
        let usable = |form: &Linear| match !about_limits && is_huge(form) {
            true => Constraint::TRUE,
            false => Constraint::NonNegative(form.clone()),
        };
        let mut waiting: Vec<_> = facts.map(|fact| fact.map(&usable)).collect();
        self.fuel = self.fuel.saturating_sub(waiting.len());
        let mut system =
            System::new(self.symbols, if about_limits { Assume::Limits } else { Assume::Narrow });
        system.add(doubt);
        while let Some(at) = waiting.iter().position(|fact| system.is_concerned_by(fact)) {
            system.add(waiting.remove(at));
        }
        self.contradicts(&system.constraints)
    }

    /// The constraint without the inequalities that the ranges of its symbols decide.
    pub fn settled(&self, constraint: &Constraint) -> Constraint {
        constraint.map(&|form| match self.symbols.range(form) {
            range if range.low >= 0 => Constraint::TRUE,
            range if range.high < 0 => Constraint::FALSE,
            _ => Constraint::NonNegative(form.clone()),
        })
    }

    /// Whether no integers satisfy all the constraints. Earlier ones are split into cases first.
    pub fn contradicts(&mut self, constraints: &[Constraint]) -> bool {
        self.cases(constraints, &|_| true, &mut |_| false)
    }

    /// Cases, each a list of forms that are not negative and hold only `wanted` symbols. Wherever
    /// all the constraints hold, one of the cases does.
    pub fn project(
        &mut self,
        constraints: &[Constraint],
        wanted: impl Fn(Symbol) -> bool,
    ) -> Option<Vec<Vec<Linear>>> {
        let mut cases = Vec::new();
        let complete = self.cases(constraints, &|symbol| !wanted(symbol), &mut |case| {
            cases.push(case);
            true
        });
        complete.then_some(cases)
    }

    /// Hands `accept` what is left of each case that ends in no contradiction. False if it
    /// refuses one, or if the fuel runs out.
    fn cases(
        &mut self,
        constraints: &[Constraint],
        unwanted: &dyn Fn(Symbol) -> bool,
        accept: &mut dyn FnMut(Vec<Linear>) -> bool,
    ) -> bool {
        let granted = self.fuel.min(FUEL_PER_QUESTION);
        let mut search = Search { fuel: granted, unwanted, accept };
        let complete = search.split(Vec::new(), constraints, &[]);
        self.fuel = self.fuel - granted + search.fuel + FUEL_ADDED;
        complete
    }
}

struct Search<'a> {
    fuel: usize,
    unwanted: &'a dyn Fn(Symbol) -> bool,
    accept: &'a mut dyn FnMut(Vec<Linear>) -> bool,
}

impl Search<'_> {
    fn split(
        &mut self,
        mut rows: Vec<Linear>,
        new: &[Constraint],
        later: &[&[Constraint]],
    ) -> bool {
        let mut choices = Vec::new();
        new.iter().for_each(|constraint| sort_into(constraint, &mut rows, &mut choices));
        choices.extend(later);
        if choices.iter().any(|choice| choice.is_empty()) {
            return true;
        }
        let Some(fuel) = self.fuel.checked_sub(1) else { return false };
        self.fuel = fuel;
        let Some(left) = eliminate(rows.clone(), self.unwanted, &mut self.fuel) else {
            return true;
        };
        match choices.split_first() {
            None if eliminate(left.clone(), |_| true, &mut self.fuel).is_none() => true,
            None => (self.accept)(left),
            Some((first, later)) => {
                first.chunks(1).all(|case| self.split(rows.clone(), case, later))
            }
        }
    }
}

fn sort_into<'f>(
    constraint: &'f Constraint,
    rows: &mut Vec<Linear>,
    choices: &mut Vec<&'f [Constraint]>,
) {
    match constraint {
        Constraint::NonNegative(form) => rows.push(form.clone()),
        Constraint::All(parts) => parts.iter().for_each(|part| sort_into(part, rows, choices)),
        Constraint::Any(parts) => choices.push(parts),
    }
}

/// Formulas, together with what is known of each symbol in them.
pub struct System<'s> {
    symbols: &'s Symbols,
    assume: Assume,
    known: FxHashSet<Symbol>,
    pub constraints: Vec<Constraint>,
}

impl<'s> System<'s> {
    pub fn new(symbols: &'s Symbols, assume: Assume) -> Self {
        System { symbols, assume, known: FxHashSet::default(), constraints: Vec::new() }
    }

    pub fn add(&mut self, constraint: Constraint) {
        let symbols: Vec<_> = constraint.symbols().collect();
        self.constraints.push(constraint);
        symbols.into_iter().for_each(|symbol| self.define(symbol));
    }

    /// Takes in what is known of a symbol that a later constraint will use.
    pub fn define(&mut self, symbol: Symbol) {
        if self.known.len() < MAX_SYMBOLS && self.known.insert(symbol) {
            self.add(self.symbols.definition(symbol).and(self.assumption(symbol)));
        }
    }

    pub fn known(&self) -> impl Iterator<Item = Symbol> {
        self.known.iter().copied()
    }

    fn is_concerned_by(&self, fact: &Constraint) -> bool {
        *fact == Constraint::FALSE || fact.symbols().any(|symbol| self.known.contains(&symbol))
    }

    fn assumption(&self, symbol: Symbol) -> Constraint {
        let info = &self.symbols[symbol];
        let it = &Linear::from(symbol);
        let is_free = matches!(
            info.meaning,
            Meaning::Size(_)
                | Meaning::Scalar(_)
                | Meaning::Cell(..)
                | Meaning::Product(..)
                | Meaning::Unknown(_)
        );
        match (self.assume, &info.meaning) {
            (Assume::SizesFrom(least), Meaning::Size(_)) => Constraint::at_most(&least.into(), it),
            (Assume::Limits, _) if is_free => Constraint::within(it, info.range),
            (Assume::Narrow, _) if is_free => Constraint::within(it, info.range).map(&|bound| {
                Constraint::truth(bound.constant.abs() > 1 << 30)
                    .or(Constraint::NonNegative(bound.clone()))
            }),
            _ => Constraint::TRUE,
        }
    }
}
