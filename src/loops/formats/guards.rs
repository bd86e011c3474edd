//! The conditions under which the fast formats keep their precision. An item that breaks one is
//! run again in plain `f64`.

use std::f64::consts::LN_2;

use rustc_hash::FxHashMap;

use super::rounding::MAX_STEPS;
use crate::ir::{
    Binary, Block, Builder, Comparison, Constant, Domain, Extent, Float, Function, Op, Stmt,
    Temperature, Type, Unary, Value, contains,
};

/// The largest exponent of a pair that `f32` can still round to a whole number.
const MAX_EXPONENT: f64 = 4e6;
/// `f32` adds whole exponents exactly up to 2²⁴. A path that rises by no more than this on its way
/// to a result within `MAX_EXPONENT` stays inside that, with room for what its maxima gain.
const MAX_RISE: f64 = 1e7;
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
    /// How many roundings can add up in an output.
    pub steps: Extent,
}

struct Inserter<'g> {
    guards: &'g Guards,
    /// Whether entries to the exp domain may underflow. That is cheapest, and serves masks such
    /// as −1e9, but a result of −∞ is then no longer known to be exact.
    underflows: bool,
    /// The least output, or 1, that the rounding errors are small beside.
    least_output: Value,
    /// The largest exponent of a factor, if totals of them could outgrow `f32`.
    max_factor: Option<Value>,
    constants: FxHashMap<Value, f64>,
}

impl Guards {
    pub fn insert(&self, function: &mut Function) {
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
            return;
        }
        let underflows = self.products > 0 && !leaves_in_a_loop(function);
        function.rewrite_stages(|b, stage| {
            let least_output = self.prologue(b, &temperatures);
            let max_factor = self.max_factor(b);
            let constants = FxHashMap::default();
            Inserter { guards: self, underflows, least_output, max_factor, constants }
                .splice(b, stage);
        });
    }

    /// A running total can rise and come back, or fall and come back, so a guard on the result says
    /// nothing of it. Either way it must rise, and no path has more factors than each product gives
    /// it at each step. So a bound on the factors bounds every total that matters, at no cost.
    fn max_factor(&self, b: &mut Builder) -> Option<Value> {
        (self.products > 0 && self.precision == Float::F32).then(|| {
            let steps = b.extent(&self.steps);
            let steps = b.convert(Type::REAL, steps);
            let steps = b.with_real(Binary::Add, steps, 2.0);
            let share = b.real_over(MAX_RISE / self.products as f64, steps);
            b.with_real(Binary::Min, share, MAX_EXPONENT)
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
                    (Type::Real(_), Type::Exp(domain)) => self.entry(b, from, domain),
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
            let bound = bound(b, b.ty(x), domain, None);
            within(b, x, bound, (self.guards.products > 0).then_some(zero));
        }
        if self.underflows || self.max_factor.is_some() {
            let bound = bound(b, b.ty(x), domain, self.max_factor);
            if domain.negated {
                let least = b.unary(Unary::Neg, bound);
                guard(b, Comparison::Lt, least, x);
            } else {
                guard(b, Comparison::Lt, x, bound);
            }
        }
    }

    fn exit(&self, b: &mut Builder, x: Value, domain: Domain) {
        let bound = bound(b, b.ty(x), domain, None);
        if self.underflows {
            let size = b.unary(Unary::Abs, x);
            guard(b, Comparison::Lt, size, bound);
        } else if self.guards.products > 0 {
            within(b, x, bound, None);
        }
    }
}

/// The size of the real whose pair has this exponent, or else the largest.
fn bound(b: &mut Builder, ty: Type, domain: Domain, exponent: Option<Value>) -> Value {
    let exponent = exponent.unwrap_or_else(|| b.real(MAX_EXPONENT));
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
