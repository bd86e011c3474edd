//! The conditions under which the fast formats keep their precision. An item that breaks one is
//! run again in plain `f64`.

use std::f64::consts::LN_2;

use rustc_hash::FxHashMap;

use super::rounding::MAX_STEPS;
use crate::ir::{
    Binary, Block, Builder, Comparison, Constant, Domain, Extent, Float, Function, Op, Stmt,
    Temperature, Type, Unary, Value, contains,
};

/// How large the exponents of pairs may be. A path that rises and comes back to a result stays
/// above `floor`, with room for what its maxima gain, and sums are exact that far.
#[derive(Clone, Copy)]
struct Exponents {
    /// Of a real that becomes a pair.
    entry: f64,
    /// What a path's running total may rise by.
    rise: f64,
    /// Of a pair that becomes a real, where entries may underflow.
    result: f64,
    /// An entry below this counts as this. Its paths then fail the guard on the result.
    floor: f64,
}

/// `f32` rounds an entry to a whole number below 2²², and adds whole numbers exactly up to 2²⁴.
const IN_F32: Exponents = Exponents { entry: 4e6, rise: 7e6, result: 8e6, floor: -1.66e7 };
/// An exponent times one rounding of `f64` must be inside the precision clause.
const IN_F64: Exponents = Exponents { entry: 4e6, rise: 5e14, result: 8e6, floor: -1e15 };
const IN_F64_FOR_F32: Exponents = Exponents { entry: 1e10, result: 1e10, ..IN_F64 };
/// Between this and its reciprocal, τ times any constant in use is a normal `f32`.
const MAX_TEMPERATURE: f64 = 1e20;
/// A maximum errs in proportion to its own τ, and the weights of a colder one magnify that.
const MAX_TEMPERATURE_RATIO: f64 = 1e3;
/// The roundings that even a kernel with no recurrence makes.
const FIXED_STEPS: f64 = 30.0;

pub struct Guards {
    /// In how many places pairs are multiplied. If they are, none may be infinite, since 0 · ∞
    /// would go unnoticed.
    pub products: usize,
    pub ports: Float,
    pub precision: Float,
    /// The narrowest format of a pair.
    pub exponents: Float,
    /// How many roundings can add up in an output.
    pub steps: Extent,
}

struct Inserter<'g> {
    guards: &'g Guards,
    /// Whether entries to the exp domain may underflow. That is cheapest, and serves masks such
    /// as −1e9.
    underflows: bool,
    /// The least output, or 1, that the rounding errors are small beside.
    least_output: Value,
    /// The largest exponent of a factor, if totals of them could outgrow their format.
    max_factor: Option<Value>,
    constants: FxHashMap<Value, f64>,
    /// The top candidate of each soft maximum. At its own τ it is as good to guard, and needs no logarithm.
    tops: FxHashMap<(Value, Temperature), Value>,
}

impl Guards {
    fn exponents(&self) -> Exponents {
        match (self.exponents, self.ports) {
            (Float::F32, _) => IN_F32,
            (Float::F64, Float::F32) => IN_F64_FOR_F32,
            (Float::F64, Float::F64) => IN_F64,
        }
    }

    /// Gives the exponent at which entries underflow, if they may.
    pub fn insert(&self, function: &mut Function) -> Option<f64> {
        let mut temperatures = Vec::new();
        function.walk(|stmt| match stmt {
            Stmt::Reduce(it) if !it.max.properties().selects => {
                temperatures.push(it.max.temperature)
            }
            _ => {}
        });
        temperatures.sort_unstable();
        temperatures.dedup();
        if temperatures.is_empty() {
            return None;
        }
        let underflows = self.products > 0 && !leaves_in_a_loop(function);
        function.rewrite_stages(|b, stage| {
            let least_output = self.prologue(b, &temperatures);
            let max_factor = self.max_factor(b, underflows);
            let (constants, tops) = Default::default();
            Inserter { guards: self, underflows, least_output, max_factor, constants, tops }
                .splice(b, stage);
        });
        underflows.then_some(self.exponents().floor)
    }

    /// A running total can rise and come back, or fall and come back, so a guard on the result says
    /// nothing of it. Either way it must rise, and no path has more factors than each product gives
    /// it at each step. So a bound on the factors bounds every total that matters, at no cost.
    fn max_factor(&self, b: &mut Builder, underflows: bool) -> Option<Value> {
        let Exponents { entry, rise, .. } = self.exponents();
        (underflows || self.products > 0 && self.precision == Float::F32).then(|| {
            let steps = b.extent(&self.steps);
            let steps = b.convert(Type::REAL, steps);
            let steps = b.with_real(Binary::Add, steps, 2.0);
            let share = b.real_over(rise / self.products as f64, steps);
            b.with_real(Binary::Min, share, entry)
        })
    }

    /// Guards what is known before any input is read, and returns `least_output`.
    fn prologue(&self, b: &mut Builder, temperatures: &[Temperature]) -> Value {
        let mut hottest = b.real(0.0);
        for &temperature in temperatures {
            let tau = b.temperature(temperature);
            let [least, most] = [MAX_TEMPERATURE.recip(), MAX_TEMPERATURE].map(|x| b.real(x));
            guard(b, Comparison::Le, least, tau);
            guard(b, Comparison::Le, tau, most);
            hottest = b.binary(Binary::Max, tau, hottest);
        }
        if self.precision == Float::F32 && temperatures.len() > 1 {
            let coldest = b.with_real(Binary::Div, hottest, MAX_TEMPERATURE_RATIO);
            for &temperature in temperatures {
                let tau = b.temperature(temperature);
                guard(b, Comparison::Le, coldest, tau);
            }
        }
        let steps = b.extent(&self.steps);
        if self.precision == Float::F32 {
            let most = b.int(MAX_STEPS);
            guard(b, Comparison::Le, steps, most);
        }
        // Each step errs by τ times this on average, and the precision clause allows that much.
        let error = if self.precision == Float::F32 { 2e-8 } else { 2e-16 };
        let allowed = if self.ports == Float::F32 { 1e-5 } else { 1e-9 };
        let steps = b.convert(Type::REAL, steps);
        let steps = b.with_real(Binary::Add, steps, FIXED_STEPS);
        let per_step = b.with_real(Binary::Mul, hottest, error / allowed);
        b.binary(Binary::Mul, steps, per_step)
    }
}

fn guard(b: &mut Builder, comparison: Comparison, x: Value, y: Value) {
    let holds = b.compare(comparison, x, y);
    b.push(Stmt::Guard(holds));
}

/// Whether a loop turns pairs into plain reals. Some of those are likely to be infinite.
fn leaves_in_a_loop(function: &Function) -> bool {
    let leaves = |stmt: &Stmt| match *stmt {
        Stmt::Let(_, Op::Convert(from)) => matches!(function[from], Type::Exp(_)),
        _ => false,
    };
    let is_such_a_loop =
        |stmt: &Stmt| matches!(stmt, Stmt::For(range) if contains(&range.body, leaves));
    function.stages.iter().any(|stage| contains(stage, is_such_a_loop))
}

impl Inserter<'_> {
    fn splice(&mut self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            b.rewrite_blocks(&mut stmt, |b, inner| self.splice(b, inner));
            if let Stmt::Reduce(reduce) = &stmt
                && reduce.max.properties().sums_exponentials
            {
                self.tops.insert((reduce.result, reduce.max.temperature), reduce.residuals.top);
            }
            if !matches!(stmt, Stmt::Let(..) | Stmt::Fill(..)) {
                b.push(stmt);
                continue;
            }
            b.push(stmt.clone());
            match stmt {
                Stmt::Let(value, Op::Const(Constant::Real(bits))) => {
                    self.constants.insert(value, f64::from_bits(bits));
                }
                Stmt::Let(to, Op::Convert(from)) => match (b.ty(from), b.ty(to)) {
                    (Type::Real(_), Type::Exp(domain)) => {
                        let top = self.tops.get(&(from, domain.temperature));
                        self.entry(b, top.copied().unwrap_or(from), domain)
                    }
                    (Type::Exp(domain), Type::Real(_)) => self.exit(b, to, domain),
                    _ => {}
                },
                Stmt::Let(output, Op::Unary(Unary::Output, _)) => {
                    let output = b.convert(Type::REAL, output);
                    let size = b.unary(Unary::Abs, output);
                    let size = b.with_real(Binary::Max, size, 1.0);
                    guard(b, Comparison::Le, self.least_output, size);
                }
                Stmt::Fill(table, x) if let Type::Exp(domain) = b.function[table].ty => {
                    let fill = b.real(x);
                    self.constants.insert(fill, x);
                    self.entry(b, fill, domain);
                }
                _ => {}
            }
        }
    }

    fn entry(&self, b: &mut Builder, x: Value, domain: Domain) {
        let zero = if domain.negated { f64::INFINITY } else { f64::NEG_INFINITY };
        if self.constants.get(&x).is_some_and(|&x| x == 0.0 || x == zero) {
            return;
        }
        if !self.underflows {
            let most = b.real(self.guards.exponents().entry);
            let bound = bound(b, b.ty(x), domain, most);
            within(b, x, bound, (self.guards.products > 0).then_some(zero));
        }
        if let Some(most) = self.max_factor {
            let bound = bound(b, b.ty(x), domain, most);
            if domain.negated {
                let least = b.unary(Unary::Neg, bound);
                guard(b, Comparison::Lt, least, x);
            } else {
                guard(b, Comparison::Lt, x, bound);
            }
        }
    }

    fn exit(&self, b: &mut Builder, x: Value, domain: Domain) {
        if self.guards.products > 0 {
            let Exponents { entry, result, .. } = self.guards.exponents();
            let most = b.real(if self.underflows { result } else { entry });
            let bound = bound(b, b.ty(x), domain, most);
            within(b, x, bound, None);
        }
    }
}

/// The size of the real whose pair has this exponent.
fn bound(b: &mut Builder, ty: Type, domain: Domain, exponent: Value) -> Value {
    let in_temperatures = b.with_real(Binary::Mul, exponent, LN_2);
    let tau = b.temperature(domain.temperature);
    let bound = b.binary(Binary::Mul, tau, in_temperatures);
    b.convert(ty, bound)
}

/// Guards that x is smaller than the bound, or else is the given infinity, or either if none is.
fn within(b: &mut Builder, x: Value, bound: Value, infinity: Option<f64>) {
    let size = b.unary(Unary::Abs, x);
    let is_small = b.compare(Comparison::Lt, size, bound);
    let allowed = b.real_as(b.ty(x), infinity.unwrap_or(f64::INFINITY));
    let is_infinite = b.compare(Comparison::Eq, if infinity.is_some() { x } else { size }, allowed);
    let holds = b.binary(Binary::Or, is_small, is_infinite);
    b.push(Stmt::Guard(holds));
}
