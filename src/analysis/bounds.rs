//! How long a loop can be, as an extent: what sizes tapes and buffers.
//!
//! The latest symbol of `end − start` is replaced by its worst case, until only sizes and scalars
//! are left. Terms cancel on the way, so `i - band..=i + band` is bounded by 2·band + 1.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{AffineForms, Constraint, Interval, Linear, Meaning, Symbol};
use crate::ir::{Binary, Extent, Function, Table, TableKind, Value};

/// How many symbols one bound may replace. Each minimum and maximum doubles what is left to do.
const STEPS: u32 = 1000;

pub struct Bounds {
    pub forms: AffineForms,
    constants: FxHashMap<Table, Arc<[i64]>>,
    /// The scalars with which the function's own tables grow.
    shaping: FxHashSet<Table>,
}

impl Bounds {
    pub fn of(function: &Function) -> Bounds {
        let constants = function.all_tables().filter_map(|table| match &function[table].kind {
            TableKind::Constant(cells) => Some((table, cells.clone())),
            _ => None,
        });
        let axes = function.used_tables().into_iter().flat_map(|table| &function[table].shape);
        let shaping = axes.flat_map(uncapped_scalars).collect();
        Bounds { forms: AffineForms::of(function), constants: constants.collect(), shaping }
    }

    /// At least `end − start` of the counter's loop, in every execution. None if data decide it.
    pub fn trips(&self, counter: Value) -> Option<Extent> {
        let (start, end) = self.range(counter)?;
        self.at_most(&(end - start))
    }

    /// The trips, if memory may be set aside for each. A scalar that shapes no table may be far
    /// larger than the job, as a limit that is never reached is.
    pub fn room(&self, counter: Value) -> Option<Extent> {
        let is_shaping = |scalar: &Table| self.shaping.contains(scalar);
        self.trips(counter).filter(|trips| uncapped_scalars(trips).iter().all(is_shaping))
    }

    /// At least the number of values that the counter ever takes, if its loop's start moves.
    pub fn drift(&self, counter: Value) -> Option<Extent> {
        let (start, end) = self.range(counter)?;
        start.symbols().any(|symbol| self.forms.symbols[symbol].depth > 0).then_some(())?;
        Some(self.at_most(end)?.apply(Binary::Add, self.at_most(&-start)?))
    }

    fn range(&self, counter: Value) -> Option<(&Linear, &Linear)> {
        match &self.forms.symbols[self.forms.counter(counter)?].meaning {
            Meaning::Counter { start, end, .. } => Some((start, end)),
            _ => None,
        }
    }

    /// An extent that the form never exceeds.
    pub fn at_most(&self, form: &Linear) -> Option<Extent> {
        BoundSearch { bounds: self, steps: STEPS }
            .upper(form)
            .filter(|e| e.magnitude() < 2f64.powi(126))
    }

    /// A bound on the form that stays small while the axes `long` grow, as a band's width does.
    pub fn reach(&self, form: &Linear, long: &[Extent]) -> Option<Extent> {
        let bound = shortest(self.at_most(form)?, long);
        let is_small = bound.beside(long).abs() < i128::from(Extent::LONG.isqrt());
        is_small.then_some(bound)
    }
}

/// Drops from a minimum the arm that grows with `long`, where one does.
fn shortest(extent: Extent, long: &[Extent]) -> Extent {
    match extent {
        Extent::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
            let mut arms = [*a, *b].map(|arm| shortest(arm, long));
            arms.sort_by_key(|arm| arm.beside(long));
            let [less, more] = arms;
            let is_needless = op == Binary::Min && more.beside(long) > (Extent::LONG / 2).into();
            if is_needless { less } else { less.apply(op, more) }
        }
        _ => extent,
    }
}

struct BoundSearch<'b> {
    bounds: &'b Bounds,
    steps: u32,
}

impl BoundSearch<'_> {
    fn upper(&mut self, form: &Linear) -> Option<Extent> {
        let symbols = &self.bounds.forms.symbols;
        let is_given = |symbol: Symbol| match &symbols[symbol].meaning {
            Meaning::Size(_) | Meaning::Scalar(_) => true,
            // A scalar that is cut to a range is better kept whole: it then cannot overflow.
            Meaning::Min(scalar, limit) if limit.as_constant().is_some() => {
                symbols[symbol].range.is_within(Interval::ROOMY)
                    && !symbols.range(scalar).is_within(Interval::ROOMY)
                    && symbols.exact_extent(scalar).is_some()
            }
            _ => false,
        };
        if !form.is_modest() {
            return None;
        }
        let Some(symbol) = form.symbols().rfind(|&symbol| !is_given(symbol)) else {
            return symbols.exact_extent(form);
        };
        self.steps = self.steps.checked_sub(1)?;
        let factor = form.coefficient(symbol);
        let rest = form.without(symbol);
        let rises = factor > 0;
        let with = |value: &Linear| value * factor + &rest;
        match &symbols[symbol].meaning {
            Meaning::Counter { end, .. } if rises => self.upper(&(with(end) + -factor)),
            Meaning::Counter { start, .. } => self.upper(&with(start)),
            Meaning::Min(a, b) if rises => self.tighter(&with(a), &with(b)),
            Meaning::Max(a, b) if !rises => self.tighter(&with(a), &with(b)),
            Meaning::Min(a, b) | Meaning::Max(a, b) => {
                Some(self.upper(&with(a))?.apply(Binary::Max, self.upper(&with(b))?))
            }
            Meaning::Choice(condition, a, b) => {
                let then = self.given(condition, &with(a), factor.abs())?;
                let otherwise = self.given(&condition.negated(), &with(b), factor.abs())?;
                Some(then.apply(Binary::Max, otherwise))
            }
            Meaning::Quotient(a, divisor) => self.quotient(&rest, factor, a, *divisor),
            Meaning::Remainder(a, divisor) => {
                let worst = with(&(divisor.clone() + -factor.signum()));
                let most = match rises && a.is_modest() && symbols.range(a).low >= 0 {
                    true => self.tighter(&worst, &with(a)),
                    false => self.upper(&worst),
                };
                Some(most?.apply(Binary::Max, self.upper(&rest)?))
            }
            Meaning::Product(a, b) => self.product(&rest, factor, a, b),
            Meaning::AtMost(_, bound) if rises => self.upper(&with(bound)),
            Meaning::AtLeast(_, bound) if !rises => self.upper(&with(bound)),
            Meaning::Cell(table, index) => {
                let rest = self.constant_cell(&rest, factor, *table, index.first()?, symbol)?;
                self.upper(&rest)
            }
            _ => None,
        }
    }

    /// A bound on the smaller of two forms.
    fn tighter(&mut self, a: &Linear, b: &Linear) -> Option<Extent> {
        match (self.upper(a), self.upper(b)) {
            (Some(a), Some(b)) => Some(a.apply(Binary::Min, b)),
            (a, b) => a.or(b),
        }
    }

    /// A bound on a form where a condition holds. If that limits a scalar, as `band < N` does, its
    /// slack takes the scalar out of the form.
    fn given(&mut self, condition: &Constraint, form: &Linear, factor: i128) -> Option<Extent> {
        let symbols = &self.bounds.forms.symbols;
        let cancels = |slack: &Linear, symbol: Symbol| {
            matches!(symbols[symbol].meaning, Meaning::Scalar(_))
                && form.coefficient(symbol) == -factor * slack.coefficient(symbol)
        };
        match condition {
            Constraint::NonNegative(slack)
                if slack.is_modest() && slack.symbols().any(|symbol| cancels(slack, symbol)) =>
            {
                self.tighter(form, &(slack * factor + form))
            }
            _ => self.upper(form),
        }
    }

    /// A bound on rest + factor · ⌊a / divisor⌋.
    fn quotient(
        &mut self,
        rest: &Linear,
        factor: i128,
        a: &Linear,
        divisor: i128,
    ) -> Option<Extent> {
        let worst = a.clone() + if factor > 0 { 0 } else { 1 - divisor };
        let scaled = self.upper(&(rest * divisor + &(&worst * factor)));
        // An extent's division cuts its operands to 64 bits, which only `a` is known to fit in.
        if let Some(scaled) = scaled.filter(|scaled| scaled.magnitude() < 2f64.powi(62)) {
            return Some(scaled.apply(Binary::FloorDiv, Extent::constant(divisor)?));
        }
        let worst = if factor > 0 { self.upper(a)? } else { self.lower(a)? };
        let term = worst
            .apply(Binary::FloorDiv, Extent::constant(divisor)?)
            .apply(Binary::Mul, Extent::constant(factor)?);
        Some(self.upper(rest)?.apply(Binary::Add, term))
    }

    /// A bound on rest + factor · a · b: a product is largest at a corner.
    fn product(&mut self, rest: &Linear, factor: i128, a: &Linear, b: &Linear) -> Option<Extent> {
        let mut ends = |form: &Linear| {
            let mut ends = vec![self.lower(form)?, self.upper(form)?];
            ends.dedup();
            Some(ends)
        };
        let a = ends(&(a * factor))?;
        let b = ends(b)?;
        let corners =
            a.iter().flat_map(|a| b.iter().map(|b| a.clone().apply(Binary::Mul, b.clone())));
        let largest = corners.reduce(|a, b| a.apply(Binary::Max, b))?;
        self.steps /= 2;
        Some(self.upper(rest)?.apply(Binary::Add, largest))
    }

    fn lower(&mut self, form: &Linear) -> Option<Extent> {
        let exact = self.bounds.forms.symbols.extent(form);
        exact.or_else(|| Some(Extent::Const(0).apply(Binary::Sub, self.upper(&-form)?)))
    }

    /// A form that bounds rest + factor · table\[at\]. A neighbouring cell in `rest` is taken with
    /// it, so that `ends[n] - ends[n - 1]` is bounded by the largest step.
    fn constant_cell(
        &self,
        rest: &Linear,
        factor: i128,
        table: Table,
        at: &Linear,
        symbol: Symbol,
    ) -> Option<Linear> {
        let cells = self.bounds.constants.get(&table)?;
        let symbols = &self.bounds.forms.symbols;
        let neighbour = rest.symbols().find_map(|other| match &symbols[other].meaning {
            Meaning::Cell(its, index) if *its == table => {
                Some((other, (&index[0] - at).as_constant()?))
            }
            _ => None,
        });
        let Some((other, shift)) = neighbour else {
            let range = symbols[symbol].range;
            return Some(rest.clone() + (factor * range.low).max(factor * range.high));
        };
        let sums = (0..).zip(cells.iter()).filter_map(|(at, &cell): (i128, _)| {
            let beside = *cells.get(usize::try_from(at + shift).ok()?)?;
            Some(factor * i128::from(cell) + rest.coefficient(other) * i128::from(beside))
        });
        Some(rest.without(other) + sums.max().unwrap_or(0))
    }
}

/// The scalars that can make an extent large, whatever the sizes are.
fn uncapped_scalars(extent: &Extent) -> Vec<Table> {
    match extent {
        Extent::Const(_) | Extent::Size(_) => Vec::new(),
        Extent::Scalar(table) => vec![*table],
        Extent::Binary(op, a, b) => match (op, uncapped_scalars(a), uncapped_scalars(b)) {
            (Binary::Min, a, b) if a.is_empty() || b.is_empty() => Vec::new(),
            (_, a, b) => [a, b].concat(),
        },
    }
}
