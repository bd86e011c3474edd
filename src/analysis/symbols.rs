//! What each symbol stands for. Equal meanings share a symbol.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Constraint, Interval, Linear, Symbol};
use crate::ir::{Binary, Builder, Extent, Table, Value};

/// An integer that is no linear form of others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    Size(usize),
    /// An `int` input that has no axes.
    Scalar(Table),
    Counter {
        value: Value,
        start: Linear,
        end: Linear,
    },
    Min(Linear, Linear),
    Max(Linear, Linear),
    /// Rounded down, by a divisor above 1.
    Quotient(Linear, i128),
    /// By a divisor that is not constant.
    Remainder(Linear, Linear),
    Product(Linear, Linear),
    Choice(Constraint, Linear, Linear),
    /// A cell that never changes; 0 or 1 for a condition.
    Cell(Table, Vec<Linear>),
    /// A running minimum, which is at most what it began as.
    AtMost(Value, Linear),
    /// A running maximum, which is at least what it began as.
    AtLeast(Value, Linear),
    /// Anything else; 0 or 1 for a condition.
    Unknown(Value),
}

impl Meaning {
    fn operands(&self) -> Vec<&Linear> {
        match self {
            Meaning::Size(_) | Meaning::Scalar(_) | Meaning::Unknown(_) => vec![],
            Meaning::Quotient(a, _) | Meaning::AtMost(_, a) | Meaning::AtLeast(_, a) => vec![a],
            Meaning::Counter { start: a, end: b, .. }
            | Meaning::Min(a, b)
            | Meaning::Max(a, b)
            | Meaning::Remainder(a, b)
            | Meaning::Product(a, b) => vec![a, b],
            Meaning::Choice(condition, a, b) => [condition.atoms(), vec![a, b]].concat(),
            Meaning::Cell(_, index) => index.iter().collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct SymbolInfo {
    pub meaning: Meaning,
    pub range: Interval,
    /// It keeps its value during one iteration of this many of the outermost loops around it.
    pub depth: usize,
    /// Whether it depends on anything but sizes, scalars and the counters that those bound.
    pub from_data: bool,
}

#[derive(Default)]
pub struct Symbols {
    infos: Vec<SymbolInfo>,
    by_meaning: FxHashMap<Meaning, Symbol>,
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = SymbolInfo;
    fn index(&self, symbol: Symbol) -> &SymbolInfo {
        &self.infos[symbol.id as usize]
    }
}

impl Symbols {
    /// The symbol for something that a statement inside `depth` loops defines.
    pub(super) fn intern(&mut self, meaning: Meaning, range: Interval, depth: usize) -> Symbol {
        if let Some(&known) = self.by_meaning.get(&meaning) {
            return known;
        }
        let operands = meaning.operands().into_iter().flat_map(Linear::symbols);
        let (deepest, from_data) = operands.fold((0, false), |(deepest, from_data), symbol| {
            (self[symbol].depth.max(deepest), self[symbol].from_data || from_data)
        });
        let (depth, from_data) = match meaning {
            Meaning::Counter { .. } => (depth, from_data),
            Meaning::Cell(..) => (deepest, true),
            Meaning::AtMost(..) | Meaning::AtLeast(..) | Meaning::Unknown(_) => (depth, true),
            _ => (deepest, from_data),
        };
        let symbol = Symbol { id: self.infos.len() as u32, copy: 0 };
        self.by_meaning.insert(meaning.clone(), symbol);
        self.infos.push(SymbolInfo { meaning, range, depth, from_data });
        symbol
    }

    /// The range of a modest form.
    pub fn range(&self, form: &Linear) -> Interval {
        let mut low = form.constant;
        let mut high = form.constant;
        for &(symbol, coefficient) in form.terms() {
            let range = self[symbol].range;
            let a = coefficient * range.low;
            let b = coefficient * range.high;
            low += a.min(b);
            high += a.max(b);
        }
        Interval { low, high }
    }

    /// The form as an extent, if it holds only sizes and scalars.
    pub fn extent(&self, form: &Linear) -> Option<Extent> {
        let mut sum = Extent::Const(0);
        for &(symbol, coefficient) in form.terms() {
            let given = match self[symbol].meaning {
                Meaning::Size(size) => Extent::Size(size),
                Meaning::Scalar(table) => Extent::Scalar(table),
                _ => return None,
            };
            sum = sum.apply(Binary::Add, Extent::constant(coefficient)?.apply(Binary::Mul, given));
        }
        Some(sum.apply(Binary::Add, Extent::constant(form.constant)?))
    }

    /// The form as an extent, if it is one that is far from overflowing.
    pub fn narrow_extent(&self, form: &Linear) -> Option<Extent> {
        self.exact_extent(form).filter(|_| self.range(form).is_within(Interval::NARROW))
    }

    /// As `extent`, and through minima, maxima and quotients too.
    pub fn exact_extent(&self, form: &Linear) -> Option<Extent> {
        self.support([form])?;
        let sum = form.terms().iter().try_fold(Extent::Const(0), |sum, &(symbol, factor)| {
            let term = match self.operation(symbol) {
                Some((op, a, b)) => self.exact_extent(a)?.apply(op, self.exact_extent(&b)?),
                None => self.extent(&symbol.into())?,
            };
            Some(sum + Extent::constant(factor)? * term)
        })?;
        Some(sum + Extent::constant(form.constant)?)
    }

    /// The arithmetic that gives a symbol, if any does.
    fn operation(&self, symbol: Symbol) -> Option<(Binary, &Linear, Linear)> {
        match &self[symbol].meaning {
            Meaning::Min(a, b) => Some((Binary::Min, a, b.clone())),
            Meaning::Max(a, b) => Some((Binary::Max, a, b.clone())),
            Meaning::Quotient(a, divisor) => Some((Binary::FloorDiv, a, (*divisor).into())),
            Meaning::Remainder(a, b) => Some((Binary::Mod, a, b.clone())),
            Meaning::Product(a, b) => Some((Binary::Mul, a, b.clone())),
            _ => None,
        }
    }

    /// The symbols that the forms rest on, through the bounds of loops too. `None` unless they are
    /// short arithmetic on sizes, scalars and counters.
    pub fn support<'f>(
        &'f self,
        forms: impl IntoIterator<Item = &'f Linear>,
    ) -> Option<FxHashSet<Symbol>> {
        const MAX_OPERATIONS: usize = 256;
        let mut waiting = Vec::from_iter(forms.into_iter().flat_map(Linear::symbols));
        let mut found = FxHashSet::default();
        for _ in 0..MAX_OPERATIONS {
            let Some(symbol) = waiting.pop() else { return Some(found) };
            let meaning = &self[symbol].meaning;
            if self[symbol].from_data || matches!(meaning, Meaning::Choice(..)) {
                return None;
            }
            found.insert(symbol);
            waiting.extend(meaning.operands().into_iter().flat_map(Linear::symbols));
        }
        None
    }

    /// Writes the code of a form that has a [`support`](Symbols::support), given its counters.
    pub fn write(
        &self,
        b: &mut Builder,
        form: &Linear,
        counters: &FxHashMap<Symbol, Value>,
    ) -> Value {
        let constant = b.int(form.constant as i64);
        form.terms().iter().fold(constant, |sum, &(symbol, factor)| {
            let value = match (self.operation(symbol), self.extent(&symbol.into())) {
                (Some((op, x, y)), _) => {
                    let [x, y] = [x, &y].map(|operand| self.write(b, operand, counters));
                    b.binary(op, x, y)
                }
                (_, Some(given)) => b.extent(&given),
                _ => counters[&symbol],
            };
            let term = b.with_int(Binary::Mul, value, factor as i64);
            b.binary(Binary::Add, sum, term)
        })
    }

    /// How a symbol relates to those that define it. Whatever they are, some value satisfies this,
    /// so it may be assumed even where the symbol is never computed. A counter's range may not.
    pub fn definition(&self, symbol: Symbol) -> Constraint {
        let it = &Linear::from(symbol);
        let at_most = Constraint::at_most;
        match &self[symbol].meaning {
            Meaning::Min(a, b) => {
                Constraint::all([at_most(it, a), at_most(it, b), at_most(a, it).or(at_most(b, it))])
            }
            Meaning::Max(a, b) => {
                Constraint::all([at_most(a, it), at_most(b, it), at_most(it, a).or(at_most(it, b))])
            }
            Meaning::Quotient(a, divisor) => {
                Constraint::within(&(a - &(it * *divisor)), Interval { low: 0, high: divisor - 1 })
            }
            Meaning::Remainder(_, divisor) => {
                let zero = &Linear::default();
                at_most(divisor, zero).or(at_most(zero, it).and(Constraint::below(it, divisor)))
            }
            Meaning::Choice(condition, a, b) => {
                condition.choose(Constraint::equal(it, a), Constraint::equal(it, b))
            }
            Meaning::AtMost(_, bound) => at_most(it, bound),
            Meaning::AtLeast(_, bound) => at_most(bound, it),
            _ => Constraint::TRUE,
        }
    }
}
