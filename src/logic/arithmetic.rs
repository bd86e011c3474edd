//! Arithmetic on real signals: what the two sides of a comparison are made of.

use crate::ir::{Binary, Float, Unary};

/// A handle into [`Formulas`](super::Formulas). Operands come before the quantities that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(pub(super) u32);

impl Quantity {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A real at each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Number(Number),
    /// A row of `logits`.
    Atom(u32),
    Negate(Quantity),
    Call(Function, Quantity),
    Binary(Operator, Quantity, Quantity),
}

impl Arithmetic {
    pub fn operands(self) -> impl Iterator<Item = Quantity> {
        let operands = match self {
            Arithmetic::Number(_) | Arithmetic::Atom(_) => [None, None],
            Arithmetic::Negate(x) | Arithmetic::Call(_, x) => [Some(x), None],
            Arithmetic::Binary(_, x, y) => [Some(x), Some(y)],
        };
        operands.into_iter().flatten()
    }

    /// Its value from those of its operands. An atom has none, and neither has what lacks one.
    pub fn value(self, operand: impl Fn(Quantity) -> Option<f64>) -> Option<f64> {
        Some(match self {
            Arithmetic::Number(number) => number.get(),
            Arithmetic::Atom(_) => return None,
            Arithmetic::Negate(x) => -operand(x)?,
            Arithmetic::Call(function, x) => function.apply(operand(x)?),
            Arithmetic::Binary(operator, x, y) => operator.apply(operand(x)?, operand(y)?),
        })
    }
}

/// An `f64` that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number(u64);

impl Number {
    pub fn new(x: f64) -> Number {
        Number(x.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl Operator {
    pub fn apply(self, x: f64, y: f64) -> f64 {
        self.in_core().on_reals(x, y)
    }

    pub(super) fn in_core(self) -> Binary {
        match self {
            Operator::Add => Binary::Add,
            Operator::Subtract => Binary::Sub,
            Operator::Multiply => Binary::Mul,
            Operator::Divide => Binary::Div,
            Operator::Power => Binary::Pow,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Operator::Add => "+",
            Operator::Subtract => "-",
            Operator::Multiply => "*",
            Operator::Divide => "/",
            Operator::Power => "^",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Exp,
    Log,
    Sqrt,
    Abs,
    Tanh,
    Sigmoid,
    Sin,
    Cos,
}

impl Function {
    pub const ALL: [Function; 8] = {
        use Function::*;
        [Exp, Log, Sqrt, Abs, Tanh, Sigmoid, Sin, Cos]
    };

    pub fn named(name: &str) -> Option<Function> {
        Function::ALL.into_iter().find(|function| function.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Function::Exp => "exp",
            Function::Log => "log",
            Function::Sqrt => "sqrt",
            Function::Abs => "abs",
            Function::Tanh => "tanh",
            Function::Sigmoid => "sigmoid",
            Function::Sin => "sin",
            Function::Cos => "cos",
        }
    }

    pub fn apply(self, x: f64) -> f64 {
        self.in_core().on_real(x, Float::F64)
    }

    pub fn in_core(self) -> Unary {
        match self {
            Function::Exp => Unary::Exp,
            Function::Log => Unary::Log,
            Function::Sqrt => Unary::Sqrt,
            Function::Abs => Unary::Abs,
            Function::Tanh => Unary::Tanh,
            Function::Sigmoid => Unary::Sigmoid,
            Function::Sin => Unary::Sin,
            Function::Cos => Unary::Cos,
        }
    }
}
