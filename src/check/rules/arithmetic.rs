//! Expands arithmetic and comparisons. Arithmetic on numbers alone gives a number.

use ltlc_runtime::{Choice, Scores, Semantics};

use super::coerce::quote;
use super::expand::{Expanded, Expander, depth_above};
use super::refusal::Reason;
use super::scalar::{Scalar, on_reals};
use super::term::{Link, Term};
use super::value::{Proposition, Signal, Value};
use crate::logic::{Arithmetic, Function, Node, Quantity, Relation};
use crate::syntax::Operator;

impl<'t> Expander<'_, 't> {
    pub(super) fn function(
        &mut self,
        term: &Term<'t>,
        function: Function,
        operand: &Term<'t>,
        variables: &mut Vec<Value>,
    ) -> Expanded {
        match self.expand(operand, variables)? {
            Value::Number(x) => number(term, x.call(function)),
            value => self.unary(operand, value, |it| Arithmetic::Call(function, it)),
        }
    }

    pub(super) fn negation(
        &mut self,
        term: &Term<'t>,
        operand: &Term<'t>,
        variables: &mut Vec<Value>,
    ) -> Expanded {
        match self.expand(operand, variables)? {
            Value::Number(x) => number(term, x.negated()),
            value => self.unary(operand, value, Arithmetic::Negate),
        }
    }

    fn unary(
        &mut self,
        operand: &Term<'t>,
        value: Value,
        operation: impl FnOnce(Quantity) -> Arithmetic,
    ) -> Expanded {
        let Signal { quantity, depth } = self.signal(operand, value)?;
        let depth = depth_above([depth]).map_err(|reason| reason.at(operand.expr.span()))?;
        Ok(Value::Signal(Signal { quantity: self.formulas.quantity(operation(quantity)), depth }))
    }

    /// The chain `term`, which is a comparison, a sum, a product or a power.
    pub(super) fn arithmetic(
        &mut self,
        term: &Term<'t>,
        first: &Term<'t>,
        links: &[Link<'t>],
        variables: &mut Vec<Value>,
    ) -> Expanded {
        let span = term.expr.span();
        let mut so_far = self.expand(first, variables)?;
        for Link { operator, operand, .. } in links {
            let next = self.expand(operand, variables)?;
            let relation = relation(*operator);
            if let (Value::Number(a), Value::Number(b), None) = (so_far, next, relation)
                && let Some(result) = a.apply(*operator, b)
            {
                so_far = number(term, result)?;
                continue;
            }
            let left = self.signal(first, so_far)?;
            let right = self.signal(operand, next)?;
            if let Some(relation) = relation {
                let comparison = self.comparison(relation, left, right);
                return comparison.map(Value::Formula).map_err(|reason| reason.at(span));
            }
            let Some(operator) = on_reals(*operator) else {
                let message = format!("{} has no value", quote(term));
                let hint = "`//` and `%` take whole numbers, and a divisor other than 0";
                return Err(Reason::invalid(message, hint).at(span));
            };
            let operation = Arithmetic::Binary(operator, left.quantity, right.quantity);
            let depth = left.depth.max(right.depth);
            so_far = Value::Signal(Signal { quantity: self.formulas.quantity(operation), depth });
        }
        // The whole chain is one level.
        if let Value::Signal(Signal { depth, .. }) = &mut so_far {
            *depth = depth_above([*depth]).map_err(|reason| reason.at(span))?;
        }
        Ok(so_far)
    }

    fn comparison(
        &mut self,
        relation: Relation,
        left: Signal,
        right: Signal,
    ) -> Result<Proposition, Reason> {
        if self.scores == Scores::Softmax {
            return Err(Reason::invalid(
                "a comparison cannot be used under `scores softmax`",
                "it takes each row for a real signal, so write `scores logits`",
            ));
        }
        if self.semantics != Semantics::Smooth {
            return Err(Reason::invalid(
                format!("a comparison cannot be used under `semantics {}`", self.semantics.word()),
                "a real signal has no probability, so write `semantics smooth`",
            ));
        }
        let depth = depth_above([left.depth, right.depth])?;
        let node = Node::Comparison(relation, left.quantity, right.quantity);
        Ok(Proposition { depth, ..self.apply(node, &[])? })
    }
}

fn relation(operator: Operator) -> Option<Relation> {
    Some(match operator {
        Operator::Lt => Relation::Less,
        Operator::Le => Relation::LessOrEqual,
        Operator::Gt => Relation::Greater,
        Operator::Ge => Relation::GreaterOrEqual,
        _ => return None,
    })
}

/// The `result` of `term`. A NaN would make every score NaN, whatever the input.
fn number(term: &Term, result: Scalar) -> Expanded {
    if !result.get().is_nan() {
        return Ok(Value::Number(result));
    }
    let hint =
        "that is so for `0 / 0`, `inf - inf`, and the root or logarithm of a negative number";
    Err(Reason::invalid(format!("{} is NaN", quote(term)), hint).at(term.expr.span()))
}
