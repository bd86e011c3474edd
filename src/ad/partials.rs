//! The derivative of each operation, stated once for both directions.

use crate::ir::{Binary, Builder, Comparison, Op, Type, Unary, Value};
use crate::numerics::maths::multiply;

/// A partial derivative: a linear map of one real.
#[derive(Clone, Copy)]
pub enum Partial {
    One,
    MinusOne,
    Times(Value),
    /// 1 where the condition holds, and else 0.
    Where(Value),
    Unless(Value),
}

impl Partial {
    /// The derivative times a tangent or an adjoint, as a `ty`. `product` is `Scale`, or `Mul` where
    /// both factors are known to be finite.
    pub fn apply(self, b: &mut Builder, product: Binary, x: Value, ty: Type) -> Value {
        let image = match self {
            Partial::One => x,
            Partial::MinusOne => b.unary(Unary::Neg, x),
            Partial::Times(factor) => multiply(b, product, factor, x),
            Partial::Where(condition) => {
                let zero = b.real_as(b.ty(x), 0.0);
                b.select(condition, x, zero)
            }
            Partial::Unless(condition) => {
                let zero = b.real_as(b.ty(x), 0.0);
                b.select(condition, zero, x)
            }
        };
        b.convert(ty, image)
    }
}

/// `sum + term`, where no sum stands for zero.
pub fn add(b: &mut Builder, sum: Option<Value>, term: Value) -> Value {
    sum.map_or(term, |sum| b.binary(Binary::Add, sum, term))
}

/// The partial derivatives of the real `y = op`, each with the position of its operand. Loads, reads and weights
/// have none here: they depend on tables, variables and reductions.
pub fn partials(b: &mut Builder, y: Value, op: &Op) -> Vec<(usize, Partial)> {
    use Partial::{MinusOne, One, Times, Unless, Where};
    match *op {
        Op::Convert(x) if b.ty(x).is_real() => vec![(0, One)],
        Op::Unary(op, x) => Vec::from_iter(unary(b, op, x, y).map(|partial| (0, partial))),
        Op::Binary(Binary::Add, ..) => vec![(0, One), (1, One)],
        Op::Binary(Binary::Sub, ..) => vec![(0, One), (1, MinusOne)],
        Op::Binary(Binary::Mul | Binary::Scale | Binary::Times, p, q) => {
            vec![(0, Times(q)), (1, Times(p))]
        }
        Op::Binary(Binary::Div, _, q) => {
            let minus_y = b.unary(Unary::Neg, y);
            vec![(0, Times(b.real_over(1.0, q))), (1, Times(b.binary(Binary::Div, minus_y, q)))]
        }
        // `Scale` gives x⁰ and 0ʸ their slopes of 0.
        Op::Binary(Binary::Pow, base, exponent) => {
            let less = b.with_real(Binary::Sub, exponent, 1.0);
            let lower = b.binary(Binary::Pow, base, less);
            let along_base = b.binary(Binary::Scale, exponent, lower);
            let log = b.unary(Unary::Log, base);
            vec![(0, Times(along_base)), (1, Times(b.binary(Binary::Scale, y, log)))]
        }
        Op::MulAdd(p, q, _) => vec![(0, Times(q)), (1, Times(p)), (2, One)],
        // Both leave out τ, which cancels: every path through one goes through the other.
        Op::Scaled(x, _) if let Type::Exp(domain) = b.ty(x) => {
            vec![(0, Times(if domain.negated { b.unary(Unary::Neg, y) } else { y }))]
        }
        Op::Unscaled(x, _) => vec![(0, Times(b.real_over(1.0, x)))],
        Op::Select(condition, ..) => vec![(1, Where(condition)), (2, Unless(condition))],
        _ => Vec::new(),
    }
}

fn unary(b: &mut Builder, op: Unary, x: Value, y: Value) -> Option<Partial> {
    let ty = b.ty(y);
    Some(match op {
        Unary::Neg => Partial::MinusOne,
        Unary::Exp | Unary::Share => Partial::Times(y),
        Unary::Log => Partial::Times(b.real_over(1.0, x)),
        Unary::Abs => {
            let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|n| b.real_as(ty, n));
            let above = b.compare(Comparison::Lt, zero, x);
            let below = b.compare(Comparison::Lt, x, zero);
            let otherwise = b.select(below, minus_one, zero);
            Partial::Times(b.select(above, one, otherwise))
        }
        Unary::Sqrt => {
            let zero = b.real_as(ty, 0.0);
            let partial = b.real_over(0.5, y);
            let at_zero = b.compare(Comparison::Eq, y, zero);
            Partial::Times(b.select(at_zero, zero, partial))
        }
        // The logistic function, as e^(−softplus(−x)): neither that nor its own derivative overflows.
        Unary::Softplus => {
            let x = b.convert(b.function.slope_type(ty), x);
            let steps = [Unary::Neg, Unary::Softplus, Unary::Neg, Unary::Exp];
            Partial::Times(steps.into_iter().fold(x, |x, step| b.unary(step, x)))
        }
        Unary::LogOfRest => {
            let negated_rest = b.with_real(Binary::Sub, x, 1.0);
            Partial::Times(b.real_over(1.0, negated_rest))
        }
        Unary::Narrow => Partial::One,
        Unary::Sigmoid => Partial::Times(sigmoid_derivative(b, x)),
        // tanh x = 2σ(2x) − 1.
        Unary::Tanh => {
            let doubled = b.with_real(Binary::Mul, x, 2.0);
            let derivative = sigmoid_derivative(b, doubled);
            Partial::Times(b.with_real(Binary::Mul, derivative, 4.0))
        }
        Unary::Sin => Partial::Times(b.unary(Unary::Cos, x)),
        Unary::Cos => {
            let sine = b.unary(Unary::Sin, x);
            Partial::Times(b.unary(Unary::Neg, sine))
        }
        Unary::Output => {
            let size = b.unary(Unary::Abs, y);
            let infinity = b.real_as(ty, f64::INFINITY);
            Partial::Where(b.compare(Comparison::Lt, size, infinity))
        }
        Unary::Not | Unary::Pow2 | Unary::Exponent | Unary::Mantissa => return None,
    })
}

/// σ(x) σ(−x), which keeps its digits where σ(x) (1 − σ(x)) would round to 0.
fn sigmoid_derivative(b: &mut Builder, x: Value) -> Value {
    let negated = b.unary(Unary::Neg, x);
    let [rising, falling] = [x, negated].map(|x| b.unary(Unary::Sigmoid, x));
    b.binary(Binary::Mul, rising, falling)
}
