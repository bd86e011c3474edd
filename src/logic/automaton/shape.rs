//! A rule in the few operators that progression knows, over atoms numbered from 0.

use std::ops::Not;

use indexmap::IndexSet;
use ltlc_runtime::Compat;
use ltlc_runtime::abi::MAX_SIZE;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::logic::{Formula, Infix, Node, RuleSet, Search, Tense, Window};

/// The `last` of a window with no end.
pub const UNBOUNDED: u32 = u32::MAX;

/// A term or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal {
    pub term: u32,
    pub negated: bool,
}

impl Literal {
    pub const TRUE: Literal = Literal { term: 0, negated: false };
}

impl Not for Literal {
    type Output = Literal;
    fn not(self) -> Literal {
        Literal { negated: !self.negated, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    True,
    Atom(u32),
    And(Literal, Literal),
    /// The operand holds at a frame that is from `first` to `last` away.
    Somewhere {
        tense: Tense,
        operand: Literal,
        first: u32,
        last: u32,
    },
    /// `U`, or in the past `since`.
    Until(Tense, Literal, Literal),
}

impl Term {
    pub fn operands(self) -> impl Iterator<Item = Literal> {
        let operands = match self {
            Term::True | Term::Atom(_) => [None, None],
            Term::Somewhere { operand, .. } => [Some(operand), None],
            Term::And(p, q) | Term::Until(_, p, q) => [Some(p), Some(q)],
        };
        operands.into_iter().flatten()
    }

    pub fn tense(self) -> Option<Tense> {
        match self {
            Term::Somewhere { tense, .. } | Term::Until(tense, ..) => Some(tense),
            _ => None,
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Operands come first.
    pub terms: Vec<Term>,
    pub root: Literal,
}

impl Shape {
    /// The formula's shape, and its atoms in the order of their first use.
    pub fn of(set: &RuleSet, formula: Formula) -> (Shape, Vec<u32>) {
        let mut writer = Writer::new();
        let root = writer.formula(set, formula, &mut FxHashMap::default());
        writer.finish(root)
    }

    /// The same rule with its atoms numbered in rising order.
    pub fn with_rising(mut self, atoms: Vec<u32>) -> (Shape, Vec<u32>) {
        let mut rising = atoms.clone();
        rising.sort_unstable();
        for term in &mut self.terms {
            if let Term::Atom(number) = term {
                *number = rising.partition_point(|&atom| atom < atoms[*number as usize]) as u32;
            }
        }
        (self, rising)
    }

    /// For each term, whether it or a part of it `matches`.
    pub fn containing(&self, matches: impl Fn(Term) -> bool) -> Vec<bool> {
        let mut found: Vec<bool> = Vec::with_capacity(self.terms.len());
        for &term in &self.terms {
            found.push(matches(term) || term.operands().any(|part| found[part.term as usize]));
        }
        found
    }

    /// The parts that the rule is the conjunction of, also under a `G`, each with its atoms rising.
    /// A product can be minimised after each part, and progression only at its end.
    pub fn conjuncts(&self) -> Vec<(Shape, Vec<u32>)> {
        let is_temporal = self.containing(|term| term.tense().is_some());
        let mut parts = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(self.root, false)];
        while let Some((part, always)) = pending.pop() {
            if !seen.insert((part, always)) {
                continue;
            }
            match self.terms[part.term as usize] {
                Term::And(p, q) if !part.negated && is_temporal[part.term as usize] => {
                    pending.extend([(q, always), (p, always)]);
                }
                Term::Somewhere { tense: Tense::Future, operand, first: 0, last: UNBOUNDED }
                    if part.negated =>
                {
                    pending.push((!operand, true));
                }
                _ => parts.push((part, always)),
            }
        }
        let extract = |(part, always)| {
            let mut writer = Writer::new();
            let mut root = writer.copy(self, part, &mut FxHashMap::default());
            if always {
                root = !writer.somewhere(Tense::Future, !root, Window::ALL);
            }
            let (shape, atoms) = writer.finish(root);
            shape.with_rising(atoms)
        };
        parts.into_iter().map(extract).collect()
    }
}

struct Writer {
    terms: IndexSet<Term, FxBuildHasher>,
    atoms: IndexSet<u32, FxBuildHasher>,
}

impl Writer {
    fn new() -> Writer {
        Writer { terms: IndexSet::from_iter([Term::True]), atoms: IndexSet::default() }
    }

    fn finish(self, root: Literal) -> (Shape, Vec<u32>) {
        (Shape { terms: self.terms.into_iter().collect(), root }, self.atoms.into_iter().collect())
    }

    fn add(&mut self, term: Term) -> Literal {
        Literal { term: self.terms.insert_full(term).0 as u32, negated: false }
    }

    fn atom(&mut self, atom: u32) -> Literal {
        let number = self.atoms.insert_full(atom).0;
        self.add(Term::Atom(number as u32))
    }

    fn and(&mut self, p: Literal, q: Literal) -> Literal {
        self.add(Term::And(p, q))
    }

    fn somewhere(&mut self, tense: Tense, operand: Literal, window: Window) -> Literal {
        let within_a_trace = |offset: u64| (offset < MAX_SIZE as u64).then_some(offset as u32);
        let Some(first) = within_a_trace(window.first) else { return !Literal::TRUE };
        let last = window.last.and_then(within_a_trace).unwrap_or(UNBOUNDED);
        if last == 0 { operand } else { self.add(Term::Somewhere { tense, operand, first, last }) }
    }

    /// `G[0, a - 1] p & F[a, b] q & F[a, a] (p U q)`, or its mirror image.
    fn until(&mut self, tense: Tense, p: Literal, q: Literal, window: Window) -> Literal {
        let unbounded = self.add(Term::Until(tense, p, q));
        let mut holds = self.somewhere(tense, unbounded, Window::at(window.first));
        if let Some(lead_in) = window.lead_in() {
            let broken = self.somewhere(tense, !p, lead_in);
            holds = self.and(holds, !broken);
        }
        if window.last.is_some() {
            let in_time = self.somewhere(tense, q, window);
            holds = self.and(holds, in_time);
        }
        holds
    }

    /// q holds somewhere, and `then` does at the first such frame.
    fn at_first(&mut self, q: Literal, then: Literal) -> Literal {
        let both = self.and(q, then);
        self.add(Term::Until(Tense::Future, !q, both))
    }

    fn infix(&mut self, operator: Infix, p: Literal, q: Literal, compat: Compat) -> Literal {
        match operator {
            Infix::And => self.and(p, q),
            Infix::Or => !self.and(!p, !q),
            Infix::Implies => !self.and(p, !q),
            Infix::Iff => !self.infix(Infix::Xor, p, q, compat),
            Infix::Xor => {
                let both = self.and(p, q);
                let neither = self.and(!p, !q);
                self.and(!both, !neither)
            }
            Infix::Until(window) => self.until(Tense::Future, p, q, window),
            Infix::Release(window) => !self.until(Tense::Future, !p, !q, window),
            Infix::Since(window) => self.until(Tense::Past, p, q, window),
            Infix::WeakUntil => {
                let neither = self.and(!p, !q);
                !self.until(Tense::Future, !q, neither, Window::ALL)
            }
            Infix::Onwards => {
                let mut fault = self.somewhere(Tense::Future, !p, Window::ALL);
                // For the DTL paper's evaluator, q must first have ended.
                if compat == Compat::Dtl {
                    fault = self.at_first(!q, fault);
                }
                !self.at_first(q, fault)
            }
        }
    }

    fn formula(
        &mut self,
        set: &RuleSet,
        formula: Formula,
        known: &mut FxHashMap<Formula, Literal>,
    ) -> Literal {
        if let Some(&literal) = known.get(&formula) {
            return literal;
        }
        let literal = stacker::maybe_grow(64 << 10, 1 << 20, || match set.formulas[formula] {
            Node::Constant(truth) => Literal { negated: !truth, ..Literal::TRUE },
            Node::Atom(row) => self.atom(row),
            Node::Comparison(..) => unreachable!("rules with comparisons have no automaton"),
            Node::Prefix(operator, p) => {
                let p = self.formula(set, p, known);
                match operator.search() {
                    None => !p,
                    Some(Search { sought: true, tense, window }) => {
                        self.somewhere(tense, p, window)
                    }
                    Some(Search { tense, window, .. }) => !self.somewhere(tense, !p, window),
                }
            }
            Node::Infix(operator, p, q) => {
                let p = self.formula(set, p, known);
                let q = self.formula(set, q, known);
                self.infix(operator, p, q, set.compat)
            }
        });
        known.insert(formula, literal);
        literal
    }

    fn copy(&mut self, from: &Shape, part: Literal, known: &mut FxHashMap<u32, u32>) -> Literal {
        if let Some(&term) = known.get(&part.term) {
            return Literal { term, ..part };
        }
        let mut copy = |p| stacker::maybe_grow(64 << 10, 1 << 20, || self.copy(from, p, known));
        let term = match from.terms[part.term as usize] {
            Term::And(p, q) => Term::And(copy(p), copy(q)),
            Term::Until(tense, p, q) => Term::Until(tense, copy(p), copy(q)),
            Term::Somewhere { tense, operand, first, last } => {
                Term::Somewhere { tense, operand: copy(operand), first, last }
            }
            Term::Atom(atom) => Term::Atom(self.atoms.insert_full(atom).0 as u32),
            Term::True => Term::True,
        };
        let term = self.add(term).term;
        known.insert(part.term, term);
        Literal { term, ..part }
    }
}
