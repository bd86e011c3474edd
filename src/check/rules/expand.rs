//! Terms in; formulas of the hash-consed DAG out, with definitions and quantifiers expanded, types
//! checked and the limits enforced.
//!
//! A call is expanded once for each distinct list of arguments, so `def`s that double a formula
//! sixty times cost sixty steps.

use std::rc::Rc;

use ltlc_runtime::{Compat, Scores, Semantics};
use rustc_hash::{FxHashMap, FxHashSet};

use super::refusal::{Reason, Refusal};
use super::term::{Link, Term, TermKind};
use super::value::{Lookahead, Proposition, Value};
use crate::check::definitions::{DefId, Definitions};
use crate::diag::Span;
use crate::limits;
use crate::logic::{Formula, Formulas, Infix, Node, Prefix, Window};
use crate::syntax::Operator;

/// `def`s that drop or permute their arguments can recurse or work without making a formula any
/// deeper or larger. These bound the stack and the time that they take.
const MAX_RECURSION: usize = 20 * limits::DEPTH;
const MAX_STEPS: usize = 10 * limits::SUBFORMULAS;

/// Stands for `atoms` where they are not declared, so that a quantifier's body is still checked.
const GUESSED_ATOMS: u32 = 2;

pub type Expanded<T = Value> = Result<T, Refusal>;

/// What decides how terms expand.
#[derive(Clone, Copy)]
pub struct Settings {
    pub compat: Compat,
    pub scores: Scores,
    pub semantics: Semantics,
    /// `None` where the atoms are not declared.
    pub atom_count: Option<u32>,
}

pub struct Expander<'a, 't> {
    pub formulas: Formulas,
    pub definitions: &'a Definitions<'t>,
    /// Whether a formula depends on `atoms` where they are not declared.
    pub has_guessed: bool,
    bodies: &'a [Option<Term<'t>>],
    compat: Compat,
    pub(super) scores: Scores,
    pub(super) semantics: Semantics,
    pub(super) atom_count: Option<u32>,
    /// The rows of each distinct set, in written order. The first is `atoms`.
    pub(super) sets: Vec<Rc<[u32]>>,
    set_indices: FxHashMap<Rc<[u32]>, usize>,
    calls: FxHashMap<(DefId, Box<[Value]>), Value>,
    steps_left: usize,
    recursion: usize,
}

impl<'a, 't> Expander<'a, 't> {
    pub fn new(
        definitions: &'a Definitions<'t>,
        bodies: &'a [Option<Term<'t>>],
        Settings { compat, scores, semantics, atom_count }: Settings,
    ) -> Self {
        // No byte of the source takes more than a step outside definitions and quantifiers.
        let length = definitions.source(definitions.main()).text().len();
        Expander {
            formulas: Formulas::default(),
            definitions,
            has_guessed: false,
            bodies,
            compat,
            semantics,
            scores,
            atom_count,
            sets: vec![(0..atom_count.unwrap_or(GUESSED_ATOMS)).collect()],
            set_indices: FxHashMap::default(),
            calls: FxHashMap::default(),
            steps_left: MAX_STEPS + length,
            recursion: 0,
        }
    }

    pub fn body(&self, id: DefId) -> &'a Term<'t> {
        self.bodies[id.0].as_ref().expect("a term calls only definitions that have a body")
    }

    /// Counts one step of recursion into `work`, for the term at `span`.
    pub fn step<T>(
        &mut self,
        span: Span,
        work: impl FnOnce(&mut Self) -> Expanded<T>,
    ) -> Expanded<T> {
        if self.recursion == MAX_RECURSION {
            return Err(Reason::TooDeep.at(span));
        }
        if self.steps_left == 0 || self.calls.len().max(self.formulas.len()) > limits::SUBFORMULAS {
            return Err(Reason::TooManySubformulas.at(span));
        }
        self.steps_left -= 1;
        self.recursion += 1;
        let result = work(self);
        self.recursion -= 1;
        result
    }

    pub fn expand(&mut self, term: &Term<'t>, variables: &mut Vec<Value>) -> Expanded {
        let span = term.expr.span();
        let leaf = |this: &mut Self, node| {
            this.apply(node, &[]).map(Value::Formula).map_err(|reason| reason.at(span))
        };
        self.step(span, |this| match &term.kind {
            &TermKind::Variable(index) => Ok(variables[index]),
            &TermKind::Number(x) => Ok(Value::Number(x)),
            &TermKind::Truth(value) => leaf(this, Node::Constant(value)),
            &TermKind::Atom(row) => leaf(this, Node::Atom(row)),
            TermKind::AllAtoms => {
                this.has_guessed |= this.atom_count.is_none();
                Ok(Value::Set(0))
            }
            TermKind::Set(members) => this.listed_set(members, variables),
            TermKind::Call(id, arguments) => {
                let values = arguments.iter().map(|argument| this.expand(argument, variables));
                let call = (*id, values.collect::<Expanded<_>>()?);
                this.call(call, span)
            }
            TermKind::Function(function, operand) => {
                this.function(term, *function, operand, variables)
            }
            TermKind::Prefix(link) if link.operator == Operator::Sub => {
                this.negation(term, &link.operand, variables)
            }
            TermKind::Prefix(link) => this.prefix(link, span, variables).map(Value::Formula),
            TermKind::Chain(first, links) if links[0].operator.is_logical() => {
                this.infix(first, links, span, variables).map(Value::Formula)
            }
            TermKind::Chain(first, links) => this.arithmetic(term, first, links, variables),
            TermKind::Quantifier(quantifier) => {
                this.quantifier(quantifier, span, variables).map(Value::Formula)
            }
        })
    }

    fn call(&mut self, call: (DefId, Box<[Value]>), span: Span) -> Expanded {
        if let Some(&value) = self.calls.get(&call) {
            return Ok(value);
        }
        let name = self.definitions[call.0].name.text;
        let value = self.definition(call.0, call.1.to_vec());
        let value = value.map_err(|refusal| refusal.out_of(name, span))?;
        self.calls.insert(call, value);
        Ok(value)
    }

    /// The value of a definition. A refusal points into its body.
    pub fn definition(&mut self, id: DefId, mut arguments: Vec<Value>) -> Expanded {
        let body = self.body(id);
        match self.expand(body, &mut arguments)? {
            value @ (Value::Formula(_) | Value::Signal(_)) if self.definitions[id].is_const() => {
                let hint = "a `const` is made of numbers and other `const`s; `def` names a formula";
                Err(self.mismatch(body, value, "a number or a set", hint))
            }
            value => Ok(value),
        }
    }

    /// A member that is listed twice counts once.
    fn listed_set(&mut self, members: &[Term<'t>], variables: &mut Vec<Value>) -> Expanded {
        let mut seen = FxHashSet::default();
        let mut rows = Vec::new();
        for member in members {
            let row = self.member(member, variables)?;
            rows.extend(seen.insert(row).then_some(row));
        }
        Ok(Value::Set(*self.set_indices.entry(rows.into()).or_insert_with_key(|rows| {
            self.sets.push(Rc::clone(rows));
            self.sets.len() - 1
        })))
    }

    fn prefix(
        &mut self,
        link: &Link<'t>,
        span: Span,
        variables: &mut Vec<Value>,
    ) -> Expanded<Proposition> {
        let window = self.window(link.window.as_deref(), variables)?;
        let operand = self.formula(&link.operand, variables)?;
        let prefix = match link.operator {
            Operator::Not => Prefix::Not,
            Operator::Next => Prefix::Next,
            Operator::StrongNext => Prefix::StrongNext,
            Operator::Eventually => Prefix::Eventually(window),
            Operator::Always => Prefix::Always(window),
            Operator::Previous => Prefix::Previous,
            Operator::Previously => Prefix::Previously(window),
            Operator::Historically => Prefix::Historically(window),
            other => unreachable!("{other:?} is no prefix of a formula"),
        };
        self.apply(Node::Prefix(prefix, operand.formula), &[operand]).map_err(|why| why.at(span))
    }

    /// All the `links` have the same operator.
    fn infix(
        &mut self,
        first: &Term<'t>,
        links: &[Link<'t>],
        span: Span,
        variables: &mut Vec<Value>,
    ) -> Expanded<Proposition> {
        let window = self.window(links[0].window.as_deref(), variables)?;
        let infix = match links[0].operator {
            Operator::And => Infix::And,
            Operator::Or => Infix::Or,
            Operator::Xor => Infix::Xor,
            Operator::Implies => Infix::Implies,
            Operator::Iff => Infix::Iff,
            Operator::Until => Infix::Until(window),
            Operator::Release => Infix::Release(window),
            Operator::WeakUntil => Infix::WeakUntil,
            Operator::Onwards => Infix::Onwards,
            Operator::Since => Infix::Since(window),
            other => unreachable!("{other:?} joins no formulas"),
        };
        if self.compat == Compat::Dtl && infix.looks_ahead() && window != Window::ALL {
            let message = format!("under `compat dtl`, `{}` takes no window", infix.symbol());
            return Err(Reason::invalid(
                message,
                "DTL's evaluator has none; leave out `compat dtl`",
            )
            .at(span));
        }
        let operands = std::iter::once(first).chain(links.iter().map(|link| &link.operand));
        let operands =
            operands.map(|it| self.formula(it, variables)).collect::<Expanded<Vec<_>>>()?;
        self.join(infix, &operands).map_err(|reason| reason.at(span))
    }

    /// Two or more `operands`, as one level of nesting.
    pub(super) fn join(
        &mut self,
        operator: Infix,
        operands: &[Proposition],
    ) -> Result<Proposition, Reason> {
        self.balance(operator, operands).and_then(|node| self.apply(node, operands))
    }

    /// The root of a balanced tree over two or more `operands`, so that a long chain is shallow.
    fn balance(&mut self, operator: Infix, operands: &[Proposition]) -> Result<Node, Reason> {
        let (left, right) = operands.split_at(operands.len().div_ceil(2));
        let mut half = |operands: &[Proposition]| match operands {
            [only] => Ok(only.formula),
            _ => self.balance(operator, operands).and_then(|node| self.add(node)),
        };
        Ok(Node::Infix(operator, half(left)?, half(right)?))
    }

    fn add(&mut self, node: Node) -> Result<Formula, Reason> {
        let formula = self.formulas.add(node);
        match self.formulas.len() > limits::SUBFORMULAS {
            true => Err(Reason::TooManySubformulas),
            false => Ok(formula),
        }
    }

    pub(super) fn apply(
        &mut self,
        node: Node,
        operands: &[Proposition],
    ) -> Result<Proposition, Reason> {
        let depth = depth_above(operands.iter().map(|operand| operand.depth))?;
        let inner = operands.iter().find_map(|operand| operand.lookahead);
        if let Some(inner) = inner.filter(|_| node.is_temporal() && self.compat == Compat::Dtl) {
            return Err(Reason::Nested(self.operator_of(inner)));
        }
        let conjuncts = match node {
            Node::Infix(Infix::And, ..) => {
                operands.iter().map(|operand| operand.conjuncts).fold(0, u32::saturating_add)
            }
            _ => 1,
        };
        let has_self_since = operands.iter().any(|operand| operand.has_self_since)
            || matches!(node, Node::Infix(Infix::Onwards, p, q) if self.formulas[p] == Node::Prefix(Prefix::Not, q));
        let formula = self.add(node)?;
        let looks_ahead = matches!(node, Node::Infix(operator, ..) if operator.looks_ahead());
        let lookahead = looks_ahead.then_some(Lookahead(formula)).or(inner);
        Ok(Proposition { formula, conjuncts, depth, lookahead, has_self_since })
    }
}

/// The depth of an operation on operands of these depths.
pub fn depth_above(operands: impl IntoIterator<Item = u16>) -> Result<u16, Reason> {
    let depth = operands.into_iter().max().map_or(0, |deepest| deepest + 1);
    if usize::from(depth) > limits::DEPTH { Err(Reason::TooDeep) } else { Ok(depth) }
}
