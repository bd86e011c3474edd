//! Sizes that no input has: the padded lengths of an output's axes.

use serde::{Deserialize, Serialize};

use crate::Signature;

/// A size that is the length of an axis of an output table. It is named like `2 * U + 1`, and is
/// the same for every item: the largest that any needs, and no less than the padded sizes give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SizeFormula {
    /// An index into [`Signature::sizes`].
    pub size: usize,
    #[doc(hidden)]
    pub formula: Formula,
}

impl SizeFormula {
    #[doc(hidden)]
    pub fn new(size: usize, formula: Formula) -> SizeFormula {
        SizeFormula { size, formula }
    }
}

/// Arithmetic on integers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Formula {
    /// A constant.
    Number(i64),
    /// An index into [`Signature::sizes`].
    Size(usize),
    /// The index of an `int` scalar among the inputs.
    Input(usize),
    /// An operation on two others.
    Apply(Operator, Box<[Formula; 2]>),
}

/// `Div` and `Mod` round down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each is the operation of its name")]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    Min,
    Max,
}

impl Formula {
    /// `None` on overflow or division by zero, which the kernel's own checks then report.
    pub(crate) fn evaluate(
        &self,
        size: &impl Fn(usize) -> i64,
        input: &impl Fn(usize) -> i64,
    ) -> Option<i64> {
        let (operator, operands) = match *self {
            Formula::Number(n) => return Some(n),
            Formula::Size(index) => return Some(size(index)),
            Formula::Input(index) => return Some(input(index)),
            Formula::Apply(operator, ref operands) => (operator, operands),
        };
        let a = i128::from(operands[0].evaluate(size, input)?);
        let b = i128::from(operands[1].evaluate(size, input)?);
        let quotient = || (a * b.signum()).checked_div_euclid(b.abs());
        let exact = match operator {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a * b,
            Operator::Div => quotient()?,
            Operator::Mod => a - quotient()? * b,
            Operator::Min => a.min(b),
            Operator::Max => a.max(b),
        };
        exact.try_into().ok()
    }

    /// As a source file would have it.
    pub fn text(&self, signature: &Signature) -> String {
        let (operator, [a, b]) = match *self {
            Formula::Number(n) => return n.to_string(),
            Formula::Size(index) => return signature.sizes[index].clone(),
            Formula::Input(index) => return signature.inputs[index].name.clone(),
            Formula::Apply(operator, ref operands) => (operator, &**operands),
        };
        let operand = |operand: &Formula, is_grouped: bool| {
            let text = operand.text(signature);
            if is_grouped { format!("({text})") } else { text }
        };
        let symbol = match operator {
            Operator::Min | Operator::Max => {
                let name = if operator == Operator::Min { "min" } else { "max" };
                return format!("{name}({}, {})", operand(a, false), operand(b, false));
            }
            Operator::Add => "+",
            Operator::Sub => "-",
            Operator::Mul => "*",
            Operator::Div => "//",
            Operator::Mod => "%",
        };
        let left = operand(a, a.precedence() < self.precedence());
        let right = operand(b, b.precedence() <= self.precedence());
        format!("{left} {symbol} {right}")
    }

    fn precedence(&self) -> u8 {
        match self {
            Formula::Apply(Operator::Add | Operator::Sub, _) => 0,
            Formula::Apply(Operator::Mul | Operator::Div | Operator::Mod, _) => 1,
            _ => 2,
        }
    }
}
