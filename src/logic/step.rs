//! Steps: the recurrences that temporal operators are made of, hash-consed.
//!
//! Every logical step is a maximum and every edge may be negated, so negation is free and each dual
//! pair of operators is one step. The constructors rewrite, but only by laws that keep every score:
//! smooth max is associative and commutative, with unit −∞ and zero +∞, and is not idempotent.

use std::ops::{Index, Not};

use indexmap::IndexSet;
use ltlc_runtime::abi::MAX_SIZE;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::arithmetic::Number;
use super::expression::{Expression, Operation};
use super::kind::{Kind, Resolution};
use super::operator::Tense;

/// How many operands merged `Or`s may have.
const WIDEST_OR: usize = 4;

/// A step's values, or their negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    step: u32,
    pub negated: bool,
}

impl Edge {
    pub const FALSE: Edge = Edge { step: 0, negated: false };
    pub const TRUE: Edge = Edge { step: 0, negated: true };

    pub fn index(self) -> usize {
        self.step as usize
    }

    fn is_constant(self) -> bool {
        self.step == 0
    }
}

impl Not for Edge {
    type Output = Edge;
    fn not(self) -> Edge {
        Edge { negated: !self.negated, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub kind: Kind,
    pub operands: Vec<Edge>,
    pub parameters: [i64; 2],
}

/// What the steps are shaped for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// The least work: `Or`s merge, a comparison is one step, and atoms are read where they lie.
    Speed,
    /// The fewest shapes of step: an `Or` has two operands, arithmetic takes a step for each
    /// operation, and atoms are copied first.
    FewShapes,
}

/// Steps in an order in which they can run.
pub struct Steps {
    pub aim: Aim,
    steps: Vec<Step>,
    known: FxHashMap<Step, u32>,
    pub numbers: IndexSet<Number, FxBuildHasher>,
    pub expressions: IndexSet<Expression, FxBuildHasher>,
}

impl Steps {
    pub fn new(aim: Aim) -> Steps {
        let never = Step { kind: Kind::Never, operands: Vec::new(), parameters: [0, 0] };
        Steps {
            aim,
            steps: vec![never],
            known: FxHashMap::default(),
            numbers: IndexSet::default(),
            expressions: IndexSet::default(),
        }
    }

    pub fn all(&self) -> &[Step] {
        &self.steps
    }

    /// For each step, whether the roots lead to it only by way of steps that pass, as it must too.
    pub fn reached(&self, roots: &[Edge], passes: impl Fn(&Step) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.steps.len()];
        roots.iter().for_each(|root| reached[root.index()] = true);
        for (index, step) in self.steps.iter().enumerate().rev() {
            reached[index] &= passes(step);
            if reached[index] {
                step.operands.iter().for_each(|operand| reached[operand.index()] = true);
            }
        }
        reached
    }

    /// The atoms in which a NaN at any frame makes one of the roots NaN.
    pub fn never_hidden(&self, roots: &[Edge]) -> FxHashSet<i64> {
        let steps = self.steps.iter().zip(self.reached(roots, |step| self.keeps_nan(step)));
        let atoms = steps.filter(|&(step, shows)| shows && step.kind == Kind::Atom);
        atoms.map(|(atom, _)| atom.parameters[0]).collect()
    }

    /// Whether the step is NaN somewhere if an operand is NaN anywhere.
    fn keeps_nan(&self, step: &Step) -> bool {
        use Kind::*;
        match step.kind {
            Atom | Or(_) | Suffix | Prefix | ToCut | Trailing | Until | Since => true,
            BlockTotals | Total => true,
            Shift => step.parameters[0] == 0,
            Arithmetic(index) => {
                !self.expressions[index as usize].contains(&Operation::WholePower(0))
            }
            _ => false,
        }
    }

    /// From here on, no step is shared with those made so far.
    pub fn forget(&mut self) {
        self.known = FxHashMap::default();
    }

    fn add(&mut self, kind: Kind, operands: &[Edge], parameters: [u64; 2]) -> Edge {
        // No trace has `MAX_SIZE` + 1 frames, so larger numbers all mean the same.
        let parameters = parameters.map(|n| n.min(MAX_SIZE as u64) as i64);
        let step = Step { kind, operands: operands.to_vec(), parameters };
        let step = *self.known.entry(step).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() as u32 - 1
        });
        Edge { step, negated: false }
    }

    fn plain(&mut self, kind: Kind, operands: &[Edge]) -> Edge {
        self.add(kind, operands, [0, 0])
    }

    /// The step behind the edge, if it is of that kind and not negated.
    fn matching(&self, edge: Edge, kind: Kind) -> Option<&Step> {
        Some(&self[edge]).filter(|step| step.kind == kind && !edge.negated)
    }

    pub fn atom(&mut self, row: u32) -> Edge {
        let atom = self.add(Kind::Atom, &[], [row.into(), 0]);
        match self.aim {
            Aim::Speed => atom,
            Aim::FewShapes => self.plain(Kind::Shift, &[atom]),
        }
    }

    pub fn number(&mut self, number: Number) -> Edge {
        let (index, _) = self.numbers.insert_full(number);
        self.add(Kind::Number, &[], [index as u64, 0])
    }

    pub fn arithmetic(&mut self, expression: Expression, operands: &[Edge]) -> Edge {
        let (index, _) = self.expressions.insert_full(expression);
        self.plain(Kind::Arithmetic(index as u32), operands)
    }

    /// `q` for a test of its sign. That of an atom reads the input, which no format has rounded.
    fn trigger(&self, q: Edge) -> Edge {
        match &self[q] {
            Step { kind: Kind::Shift, operands, parameters: [0, _] } => {
                if q.negated {
                    !operands[0]
                } else {
                    operands[0]
                }
            }
            _ => q,
        }
    }

    pub fn or(&mut self, resolution: Resolution, p: Edge, q: Edge) -> Edge {
        match (p, q) {
            (Edge::TRUE, _) | (_, Edge::TRUE) => return Edge::TRUE,
            (Edge::FALSE, other) | (other, Edge::FALSE) => return other,
            _ => {}
        }
        let widest = if self.aim == Aim::Speed { WIDEST_OR } else { 2 };
        let mut operands = vec![p, q];
        for side in [1, 0] {
            if let Some(inner) = self.matching(operands[side], Kind::Or(resolution))
                && operands.len() + inner.operands.len() - 1 <= widest
            {
                operands.splice(side..=side, inner.operands.iter().copied());
            }
        }
        operands.sort_unstable();
        self.plain(Kind::Or(resolution), &operands)
    }

    pub fn and(&mut self, resolution: Resolution, p: Edge, q: Edge) -> Edge {
        !self.or(resolution, !p, !q)
    }

    /// p at the frame that is `by` away.
    pub fn shift(&mut self, tense: Tense, p: Edge, by: u64) -> Edge {
        if by == 0 || p == Edge::FALSE {
            return p;
        }
        let kind = if tense == Tense::Future { Kind::Shift } else { Kind::Delay };
        let (p, already) = self.unshifted(kind, p);
        self.add(kind, &[p], [by.saturating_add(already), 0])
    }

    fn unshifted(&self, kind: Kind, p: Edge) -> (Edge, u64) {
        let shift = self.matching(p, kind);
        shift.map_or((p, 0), |shift| (shift.operands[0], shift.parameters[0] as u64))
    }

    /// The max of p from frame t to one end of the trace.
    pub fn anywhere(&mut self, tense: Tense, p: Edge) -> Edge {
        if tense == Tense::Future { self.suffix(p) } else { self.prefix(p) }
    }

    fn suffix(&mut self, p: Edge) -> Edge {
        if p.is_constant() { p } else { self.plain(Kind::Suffix, &[p]) }
    }

    pub fn prefix(&mut self, p: Edge) -> Edge {
        if p.is_constant() { p } else { self.plain(Kind::Prefix, &[p]) }
    }

    /// The max of p over `width` frames from t. With the trace cut every `width` frames, such a
    /// window is the end of one piece and the start of the next, so nothing is ever subtracted.
    /// A window into the past is an earlier frame's window into the future.
    pub fn window(&mut self, tense: Tense, p: Edge, width: u64) -> Edge {
        if width == 1 || p.is_constant() {
            return p;
        }
        // Both scans read the copy, so an atom changes its number format only once.
        let p = if self[p].kind == Kind::Atom { self.plain(Kind::Shift, &[p]) } else { p };
        let near = self.add(Kind::ToCut, &[p], [width, 0]);
        let far = self.add(Kind::AfterCut, &[p], [width, 0]);
        let ahead = self.or(Resolution::Frames, near, far);
        match tense {
            Tense::Future => ahead,
            Tense::Past => self.add(Kind::Trailing, &[p, ahead], [width - 1, 0]),
        }
    }

    /// `p U q`, or `p since q`.
    pub fn until(&mut self, tense: Tense, p: Edge, q: Edge) -> Edge {
        match (p, q) {
            (Edge::FALSE, _) | (_, Edge::TRUE | Edge::FALSE) => q,
            (Edge::TRUE, _) => self.anywhere(tense, q),
            _ if tense == Tense::Future => self.plain(Kind::Until, &[p, q]),
            _ => self.plain(Kind::Since, &[p, q]),
        }
    }

    /// At each frame, the max of p until just before q holds.
    pub fn before(&mut self, p: Edge, q: Edge) -> Edge {
        match (p, q) {
            (Edge::FALSE, _) | (_, Edge::TRUE) => Edge::FALSE,
            (_, Edge::FALSE) => self.suffix(p),
            _ => self.plain(Kind::Before, &[p, self.trigger(q)]),
        }
    }

    /// At each frame, the max of p from the next frame where q holds.
    pub fn onwards(&mut self, p: Edge, q: Edge) -> Edge {
        let suffix = self.suffix(p);
        match (p, q) {
            (Edge::FALSE, _) | (_, Edge::FALSE) => Edge::FALSE,
            (_, Edge::TRUE) => suffix,
            _ => self.plain(Kind::AtNext, &[suffix, self.trigger(q)]),
        }
    }

    pub fn times_sign(&mut self, p: Edge, q: Edge) -> Edge {
        self.plain(Kind::TimesSign, &[p, self.trigger(q)])
    }

    /// The max of p over the frames `start..end`.
    pub fn range(&mut self, p: Edge, start: u64, end: u64) -> Edge {
        if p == Edge::FALSE || (p == Edge::TRUE && start == 0) {
            return p;
        }
        let (p, by) = self.unshifted(Kind::Shift, p);
        self.add(Kind::Range, &[p], [start, end].map(|frame| frame.saturating_add(by)))
    }

    /// The max of p over the trace.
    pub fn total(&mut self, p: Edge) -> Edge {
        if p.is_constant() {
            return p;
        }
        let totals = self.plain(Kind::BlockTotals, &[p]);
        self.plain(Kind::Total, &[totals])
    }

    /// The max of p before the first frame where q holds.
    pub fn before_first(&mut self, p: Edge, q: Edge) -> Edge {
        self.look_up(Kind::BeforePosition, Kind::EarlierBlocks, p, q)
    }

    /// The max of p from the first frame where q holds.
    pub fn onwards_from_first(&mut self, p: Edge, q: Edge) -> Edge {
        self.look_up(Kind::FromPosition, Kind::LaterBlocks, p, q)
    }

    /// All that takes O(L) depends on p alone or on q alone, so every rule that has it shares it.
    fn look_up(&mut self, kind: Kind, scan: Kind, p: Edge, q: Edge) -> Edge {
        if p == Edge::FALSE {
            return p;
        }
        let totals = self.plain(Kind::BlockTotals, &[p]);
        let whole_blocks = self.plain(scan, &[totals]);
        let position = self.plain(Kind::First, &[self.trigger(q)]);
        self.plain(kind, &[p, whole_blocks, position])
    }
}

impl Index<Edge> for Steps {
    type Output = Step;
    fn index(&self, edge: Edge) -> &Step {
        &self.steps[edge.index()]
    }
}
