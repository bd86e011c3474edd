//! Where a statement stands: the loops around it, and what holds when it runs.

use std::rc::Rc;

use super::{AffineForms, Constraint, Linear, Symbol};
use crate::ir::{For, Site, Stmt, Value};

/// How many of the latest checks count as facts. Older ones seldom help, and there may be very many.
const REMEMBERED_CHECKS: usize = 12;

#[derive(Clone, Debug)]
pub struct Loop {
    /// The counter as Core names it, and as forms do.
    pub value: Value,
    pub counter: Symbol,
    pub start: Linear,
    pub end: Linear,
    pub reversed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct IterationDomain {
    /// Outermost first.
    pub loops: Vec<Rc<Loop>>,
    /// The ranges of the loops and the conditions of the branches, outermost first. Unless the call
    /// has failed, the statement runs exactly where all these hold.
    pub conditions: Vec<Rc<Constraint>>,
}

impl IterationDomain {
    fn inside(&self, range: &For, forms: &AffineForms) -> IterationDomain {
        let counter = forms.counter(range.counter).expect("the forms are those of this function");
        let start = forms.integer(range.start).clone();
        let end = forms.integer(range.end).clone();
        let within = Constraint::at_most(&start, &counter.into())
            .and(Constraint::below(&counter.into(), &end));
        let mut domain = self.given(within);
        let value = range.counter;
        let reversed = range.reversed;
        domain.loops.push(Rc::new(Loop { value, counter, start, end, reversed }));
        domain
    }

    fn given(&self, condition: Constraint) -> IterationDomain {
        let mut domain = self.clone();
        domain.conditions.push(Rc::new(condition));
        domain
    }

    /// Innermost first.
    pub fn facts(&self) -> impl Iterator<Item = &Constraint> {
        self.conditions.iter().rev().map(|condition| &**condition)
    }

    pub fn is_reached(&self) -> Constraint {
        Constraint::all(self.facts().cloned())
    }

    /// The loops around both places.
    pub fn common_loops(&self, other: &IterationDomain) -> &[Rc<Loop>] {
        let pairs = self.loops.iter().zip(&other.loops);
        &self.loops[..pairs.take_while(|(a, b)| a.value == b.value).count()]
    }
}

/// A statement, as a survey meets it.
pub struct Visit<'a> {
    pub stmt: &'a Stmt,
    /// How many statements `ir::walk` meets before it.
    pub position: usize,
    pub domain: &'a Rc<IterationDomain>,
    /// The conditions of the latest checks on every way to it.
    pub passed: &'a [&'a Constraint],
}

impl Visit<'_> {
    pub fn facts(&self) -> impl Iterator<Item = &Constraint> {
        self.domain.facts().chain(self.passed.iter().rev().copied())
    }
}

/// Visits every statement of an outermost block, outer ones first.
pub fn survey(block: &[Stmt], forms: &AffineForms, mut visit: impl FnMut(&Visit)) {
    let is_news = |each: &Visit| {
        visit(each);
        true
    };
    Survey { forms, is_news, position: 0, passed: Vec::new() }.block(block, &Rc::default());
}

/// Visits every check of an outermost block, with its condition and its site. The check is a fact
/// from then on, unless `is_news` says that it adds nothing.
pub fn survey_checks(
    block: &[Stmt],
    forms: &AffineForms,
    mut is_news: impl FnMut(&Constraint, Site, &Visit) -> bool,
) {
    let is_news = |visit: &Visit| match *visit.stmt {
        Stmt::Check { holds, site, .. } => is_news(forms.condition(holds), site, visit),
        _ => false,
    };
    Survey { forms, is_news, position: 0, passed: Vec::new() }.block(block, &Rc::default());
}

struct Survey<'f, F> {
    forms: &'f AffineForms,
    is_news: F,
    position: usize,
    passed: Vec<&'f Constraint>,
}

impl<F: FnMut(&Visit) -> bool> Survey<'_, F> {
    fn block(&mut self, block: &[Stmt], domain: &Rc<IterationDomain>) {
        let passed_outside = self.passed.len();
        for stmt in block {
            let passed = &self.passed[self.passed.len().saturating_sub(REMEMBERED_CHECKS)..];
            let is_news = (self.is_news)(&Visit { stmt, position: self.position, domain, passed });
            self.position += 1;
            match stmt {
                Stmt::Check { holds, .. } if is_news => {
                    self.passed.push(self.forms.condition(*holds))
                }
                Stmt::For(range) => {
                    self.block(&range.body, &Rc::new(domain.inside(range, self.forms)))
                }
                Stmt::If(branch) => {
                    let condition = self.forms.condition(branch.condition);
                    self.block(&branch.then, &Rc::new(domain.given(condition.clone())));
                    self.block(&branch.otherwise, &Rc::new(domain.given(condition.negated())));
                }
                _ => stmt.blocks().into_iter().for_each(|inner| self.block(inner, domain)),
            }
        }
        self.passed.truncate(passed_outside);
    }
}
