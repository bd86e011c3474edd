//! Going over the candidates of a reduction again, after it has made its checks.

use crate::diag::Diagnostic;
use crate::ir::{
    Binary, Builder, Comparison, Function, Op, Reduce, Renamer, Stmt, Type, Unary, Value, retain,
};
use crate::limits;
use crate::reduction::map_offers;

/// The most copies that a transformation makes of a reduction's body, the original among them.
const COPIES: usize = 5;

/// A candidate in a copy of its reduction's body.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// As the reduction itself has it.
    pub original: Value,
    /// How many `offer` statements stand before its own.
    pub offer: usize,
    /// The counter and the start of each loop around it in the copy.
    pub loops: &'a [(Value, Value)],
    /// From the original's values to the copy's.
    pub names: &'a Renamer,
}

impl Candidate<'_> {
    pub fn value(self) -> Value {
        self.names.get(self.original)
    }
}

/// What the `offer` statements of a reduction's body name, in order of appearance.
pub fn offered(body: &[Stmt]) -> Vec<Value> {
    let of = |stmt: &Stmt| match stmt {
        Stmt::Offer(candidate) => vec![*candidate],
        Stmt::Reduce(_) => Vec::new(),
        _ => stmt.blocks().into_iter().flat_map(|inner| offered(inner)).collect(),
    };
    body.iter().flat_map(of).collect()
}

/// A reduction, and the names that the values from outside it have where it is swept.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub reduce: &'a Reduce,
    pub names: &'a Renamer,
}

impl Candidates<'_> {
    /// Writes a copy of the body, with what `visit` writes in place of each offer.
    pub fn sweep(self, b: &mut Builder, mut visit: impl FnMut(&mut Builder, Candidate)) {
        let mut body = self.reduce.body.clone();
        retain(&mut body, &mut |stmt| !matches!(stmt, Stmt::Check { .. } | Stmt::WriteOnce { .. }));
        let mut originals = offered(&body).into_iter().enumerate();
        let mut names = self.names.clone();
        let (copy, ()) = b.block(|b| names.paste(b, &body));
        let swept = map_offers(b, &copy, &[], &mut |b, _, loops| {
            let (offer, original) = originals.next().expect("a copy has the same offers");
            visit(b, Candidate { original, offer, loops, names: &names });
        });
        b.extend(swept);
    }

    /// One sweep that combines the terms of each candidate.
    pub fn totals<const N: usize>(
        self,
        b: &mut Builder,
        combine: [Binary; N],
        mut terms: impl FnMut(&mut Builder, Candidate) -> [Value; N],
    ) -> [Value; N] {
        let neutral = combine.map(|combine| b.real(combine.neutral()));
        if self.reduce.flat_candidates().is_some() {
            let mut totals: Option<[Value; N]> = None;
            self.sweep(b, |b, candidate| {
                let terms = terms(b, candidate);
                let join = |so_far: [Value; N]| {
                    std::array::from_fn(|n| b.binary(combine[n], terms[n], so_far[n]))
                };
                totals = Some(totals.map_or(terms, join));
            });
            return totals.unwrap_or(neutral);
        }
        let vars: [_; N] = std::array::from_fn(|n| b.declare(combine[n], neutral[n]));
        self.sweep(b, |b, candidate| {
            let terms = terms(b, candidate);
            vars.into_iter().zip(terms).for_each(|(var, term)| b.update(var, term));
        });
        vars.map(|var| b.read(var))
    }

    /// Measures what `of` gives for each candidate from the largest, in units of `tau`.
    pub fn scale(self, b: &mut Builder, tau: Value, of: impl Fn(Candidate) -> Value) -> Scale {
        let [top] = self.totals(b, [Binary::Max], |b, candidate| {
            // A lone candidate is no maximum, and would be differentiated.
            [b.with_real(Binary::Max, of(candidate), f64::NEG_INFINITY)]
        });
        Scale { origin: zero_unless_finite(b, top, top), tau, sharpness: b.real_over(1.0, tau) }
    }
}

/// A smoothed maximum moves with its candidates, so it is `origin` plus τ times that of their gaps
/// at temperature 1. As that holds for any origin, the origin needs no derivative.
#[derive(Clone, Copy)]
pub struct Scale {
    /// The largest candidate, or 0 if that is not finite.
    pub origin: Value,
    tau: Value,
    pub sharpness: Value,
}

impl Scale {
    /// (x − origin) / τ
    pub fn gap(self, b: &mut Builder, x: Value) -> Value {
        let difference = b.binary(Binary::Sub, x, self.origin);
        b.binary(Binary::Mul, difference, self.sharpness)
    }

    /// The real that has this gap.
    pub fn restore(self, b: &mut Builder, gap: Value) -> Value {
        let difference = b.binary(Binary::Mul, gap, self.tau);
        b.binary(Binary::Add, self.origin, difference)
    }
}

pub fn is_finite(b: &mut Builder, x: Value) -> Value {
    let size = b.unary(Unary::Abs, x);
    let infinity = b.real(f64::INFINITY);
    b.compare(Comparison::Lt, size, infinity)
}

/// `x` where `test` is finite, and else 0.
pub fn zero_unless_finite(b: &mut Builder, test: Value, x: Value) -> Value {
    let is_finite = is_finite(b, test);
    let zero = b.real(0.0);
    b.select(is_finite, x, zero)
}

/// Writes the reduction for its checks alone, and leaves its result for [`define`].
pub fn keep_checks(b: &mut Builder, reduce: &Reduce) {
    let result = b.function.new_value(Type::REAL);
    b.push(Stmt::Reduce(Reduce { result, ..reduce.clone() }));
}

pub fn define(b: &mut Builder, result: Value, value: Value) {
    b.push(Stmt::Let(result, Op::Convert(value)));
}

/// Refuses a function whose nested reductions would take too much code to sweep.
pub fn check_growth(function: &Function) -> Result<(), Diagnostic> {
    fn size(block: &[Stmt]) -> usize {
        let of = |stmt: &Stmt| {
            let inner = stmt.blocks().into_iter().map(|inner| size(inner)).sum::<usize>();
            1 + inner * if matches!(stmt, Stmt::Reduce(_)) { COPIES } else { 1 }
        };
        block.iter().map(of).sum()
    }
    limits::check_instructions(size(&function.stages[0]) / 2)
}
