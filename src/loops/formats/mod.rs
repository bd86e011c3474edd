//! Number formats: Core whose reals are all exact goes in, and each real comes out with a type.
//!
//! A copy of an `f32` input stays `f32`, what flows between soft maxima is a pair in the exp
//! domain, and every other real is `f64`. Only the small corrections inside a smooth maximum, its
//! weights and the adjoints are rounded to `f32`, behind guards. The wide mode has `f64` in their place,
//! and the safe mode has no pairs either.

mod domains;
mod flow;
mod growth;
mod guards;
mod retype;
mod rounding;

use self::flow::{Flow, Node};
use self::guards::Guards;
use self::retype::Retyper;
use self::rounding::Rounding;
use crate::ir::{
    AdjointFacts, Domain, Extent, Float, Function, Growth, Op, Stmt, Type, Unary, Value, contains,
};
use crate::numerics::Arithmetic;
use crate::schedule::PrecisionMode;

/// Types a function of one stage, whose ports hold `ports`.
pub fn choose(function: &mut Function, ports: Float, mode: PrecisionMode) -> Arithmetic {
    let flow = Flow::of(function);
    let is_fast = mode != PrecisionMode::Safe;
    let growth = function.growth.unwrap_or_else(|| growth::of(function, &flow));
    // A pair cannot tell a tiny real from 0, and doubling makes much of the difference.
    let has_pairs = is_fast && !growth.compounds;
    let domains = if has_pairs { domains::choose(function, &flow) } else { Default::default() };
    let products = domains::products(&flow, &domains);
    let multiplies = products > 0;
    let rounding = Rounding::of(function, &flow, growth, multiplies);

    // Where no rounding piles up, as in rules, what defeats `f32` is the exponent of a mask such
    // as −1e9. The wide mode then widens the pairs alone.
    let only_adds_pairs = !multiplies && !domains.is_empty() && !rounding.drifts();
    let rounds = mode == PrecisionMode::Fast || is_fast && only_adds_pairs;
    let precision = if rounds && rounding.allows_f32() { ports } else { Float::F64 };
    let exponents = if mode == PrecisionMode::Fast { precision } else { Float::F64 };
    // A scan that only adds pairs has a result that does not grow with its rounding errors.
    let pairs = |node| if !multiplies && flow.recurs(node) { Float::F64 } else { exponents };
    // Only where maxima are rounded too do guards see to it that τ does not magnify that.
    let computed = flow.computed(mode == PrecisionMode::Fast && precision == ports);
    let plain = |node: Node| if is_fast && !computed[node.index()] { ports } else { Float::F64 };
    let chosen = |node| match domains.get(&node) {
        Some(&(temperature, negated)) => {
            Type::Exp(Domain { float: pairs(node), temperature, negated })
        }
        None => Type::Real(plain(node)),
    };
    function.adjoint_facts = AdjointFacts {
        float: if rounding.steep { Float::F64 } else { precision },
        are_finite: is_fast && !rounding.magnified,
        bounded: is_fast && !growth.compounds && !flow.links().any(|(_, link, _)| link.magnifies()),
        guarded: is_fast,
        cancels: growth.cancels,
        decides: decides(function, |value| computed[flow.value(value).index()]),
        widens: mode == PrecisionMode::Fast && (rounding.drifts() || only_adds_pairs),
    };
    let inverts = !multiplies;
    Retyper { flow: &flow, chosen: &chosen, plain: &plain, ports, precision, inverts }
        .apply(function);

    let steps = rounding.steps.unwrap_or(Extent::Const(0));
    let counted_sums = steps != Extent::Const(0);
    let guards = Guards { products, ports, precision, exponents, steps };
    let least_exponent = if is_fast { guards.insert(function) } else { None };
    let keeps_small_gains = rounding.magnified;
    Arithmetic {
        precision,
        exponents,
        moderate_temperature: is_fast,
        counted_sums,
        keeps_small_gains,
        least_exponent,
    }
}

pub fn growth(function: &Function) -> Growth {
    growth::of(function, &Flow::of(function))
}

fn decides(function: &Function, is_computed: impl Fn(Value) -> bool) -> bool {
    let is_decision = |stmt: &Stmt| match *stmt {
        Stmt::Let(_, Op::Compare(_, a, b)) => is_computed(a) || is_computed(b),
        Stmt::Let(_, Op::Unary(Unary::Abs, x)) => is_computed(x),
        Stmt::Reduce(ref it) => it.max.properties().selects && is_computed(it.result),
        _ => false,
    };
    function.stages.iter().any(|stage| contains(stage, is_decision))
}
