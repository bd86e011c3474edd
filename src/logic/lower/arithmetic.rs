//! The loop that computes a step of arithmetic.

use super::recurrences::Trace;
use super::rows::Rows;
use crate::ir::{Builder, Unary, Value};
use crate::logic::expression::Operation;

pub fn compute(b: &mut Builder, trace: Trace, expression: &[Operation], rows: &Rows) {
    rows.each(b, |b, row| {
        trace.map(b, row, |b, t| {
            let operands = Vec::from_iter(row.operands.iter().map(|operand| operand.at(b, t)));
            evaluate(b, expression, operands).expect("an expression is well formed")
        });
    });
}

fn evaluate(b: &mut Builder, expression: &[Operation], operands: Vec<Value>) -> Option<Value> {
    let mut operands = operands.into_iter();
    let mut stack = Vec::new();
    for &operation in expression {
        let value = match operation {
            Operation::Operand => operands.next()?,
            Operation::Negate => b.unary(Unary::Neg, stack.pop()?),
            Operation::Call(function) => b.unary(function.in_core(), stack.pop()?),
            Operation::WholePower(exponent) => b.whole_power(stack.pop()?, exponent),
            Operation::Binary(operator) => {
                let right = stack.pop()?;
                b.binary(operator.in_core(), stack.pop()?, right)
            }
        };
        stack.push(value);
    }
    stack.pop()
}
