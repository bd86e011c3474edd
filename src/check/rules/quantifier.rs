//! Expands `forall` and `exists`. Instances are counted before any body is expanded, so that a
//! quantifier which is too large is refused at once.

use std::rc::Rc;

use super::expand::{Expanded, Expander};
use super::refusal::Reason;
use super::term::{Binder, Quantifier, Test};
use super::value::{Proposition, Value};
use crate::diag::Span;
use crate::limits;
use crate::logic::{Infix, Node};
use crate::syntax::Operator;

type Visitor<'v, E> = &'v mut dyn FnMut(&mut E, &mut Vec<Value>) -> Expanded<()>;

impl<'t> Expander<'_, 't> {
    pub(super) fn quantifier(
        &mut self,
        quantifier: &Quantifier<'t>,
        span: Span,
        variables: &mut Vec<Value>,
    ) -> Expanded<Proposition> {
        let Quantifier { is_forall, binders, body } = quantifier;
        let count = self.count_instances(binders, limits::SUBFORMULAS, span, variables)?;
        let count = count.ok_or_else(|| Reason::TooManyInstances.at(span))?;
        let mut instances = Vec::with_capacity(count);
        self.for_each_instance(binders, span, variables, &mut |this, variables| {
            instances.push(this.formula(body, variables)?);
            Ok(())
        })?;
        let joined = match instances[..] {
            [] => self.apply(Node::Constant(*is_forall), &[]),
            [only] => Ok(only),
            _ => self.join(if *is_forall { Infix::And } else { Infix::Or }, &instances),
        };
        // As a bare formula, a `forall` is one rule for each instance.
        let conjuncts = if *is_forall { count as u32 } else { 1 };
        Ok(Proposition { conjuncts, ..joined.map_err(|reason| reason.at(span))? })
    }

    /// How many instances there are, or `None` if more than `most`.
    pub fn count_instances(
        &mut self,
        binders: &[Binder<'t>],
        most: usize,
        span: Span,
        variables: &mut Vec<Value>,
    ) -> Expanded<Option<usize>> {
        // The variables after the last test multiply the count, if their sets are fixed.
        let is_free = |binder: &&Binder| {
            let mut is_fixed = true;
            binder.set.for_each_variable(&mut |_, place| is_fixed &= place < variables.len());
            is_fixed && binder.tests.is_empty()
        };
        let free = binders.iter().rev().take_while(is_free).count();
        let (tested, free) = binders.split_at(binders.len() - free);
        let mut factor = 1_usize;
        for binder in free {
            let set = self.set(&binder.set, variables)?;
            factor = factor.saturating_mul(self.sets[set].len());
        }
        let mut count = 0_usize;
        let counted = self.for_each_instance(tested, span, variables, &mut |_, _| {
            count = count.saturating_add(factor);
            if count > most { Err(Reason::TooManyInstances.at(span)) } else { Ok(()) }
        });
        if count > most { Ok(None) } else { counted.map(|()| Some(count)) }
    }

    /// Calls `visit` with the variables of each instance added. The last one varies fastest.
    pub fn for_each_instance(
        &mut self,
        binders: &[Binder<'t>],
        span: Span,
        variables: &mut Vec<Value>,
        visit: Visitor<Self>,
    ) -> Expanded<()> {
        let Some((binder, rest)) = binders.split_first() else { return visit(self, variables) };
        let set = self.set(&binder.set, variables)?;
        for &row in Rc::clone(&self.sets[set]).iter() {
            let atom = self.apply(Node::Atom(row), &[]).map_err(|reason| reason.at(span))?;
            variables.push(Value::Formula(atom));
            let visited = self.step(span, |this| match this.passes(&binder.tests, variables)? {
                true => this.for_each_instance(rest, span, variables, visit),
                false => Ok(()),
            });
            variables.pop();
            visited?;
        }
        Ok(())
    }

    fn passes(&mut self, tests: &[Test<'t>], variables: &mut Vec<Value>) -> Expanded<bool> {
        for Test { relation, sides: [left, right] } in tests {
            let order = self.member(left, variables)?.cmp(&self.member(right, variables)?);
            let holds = match relation {
                Operator::Eq => order.is_eq(),
                Operator::Ne => order.is_ne(),
                Operator::Lt => order.is_lt(),
                Operator::Le => order.is_le(),
                Operator::Gt => order.is_gt(),
                _ => order.is_ge(),
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
