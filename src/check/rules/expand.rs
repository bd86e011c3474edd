//! Terms in; formulas of the hash-consed DAG out, with `def`s expanded and the limits enforced.
//!
//! A call is expanded once for each distinct list of arguments, so `def`s that double a formula
//! sixty times cost sixty steps.

use ltlc_runtime::Compat;
use rustc_hash::FxHashMap;

use super::resolve::{Term, TermKind};
use crate::diag::{Diagnostic, Span};
use crate::limits;
use crate::logic::{Formula, Formulas, Infix, Node, Prefix};

/// `def`s that drop or permute their arguments can recurse or work without making a formula any
/// deeper or larger. These bound the stack and the time that they take.
const MAX_RECURSION: usize = 20 * limits::DEPTH;
const MAX_STEPS: usize = 10 * limits::SUBFORMULAS;

/// A formula, with what the checks need to know of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    pub formula: Formula,
    /// How many rules it splits into as a bare formula.
    pub conjuncts: u32,
    /// A chain of `&` or `|` is one level.
    depth: u16,
    /// One of `W`, `S`, `U` and `R` that it holds.
    binary_temporal: Option<Infix>,
    /// Whether it holds `!p S p`.
    pub has_self_since: bool,
}

/// Why a term has no formula, and where. The place is never inside a `def`.
pub struct Refusal(pub Reason, pub Span);

pub enum Reason {
    TooDeep,
    TooManySubformulas,
    TooManyRules,
    /// Under `compat dtl`, this operator is inside a temporal one.
    Nested(Infix),
}

impl Refusal {
    /// Whether every later rule would be refused too.
    pub fn is_final(&self) -> bool {
        matches!(self.0, Reason::TooManySubformulas | Reason::TooManyRules)
    }

    pub fn explain(&self) -> Diagnostic {
        let letter = match self.0 {
            Reason::TooDeep => return limits::too_deep(self.1),
            Reason::TooManySubformulas => return limits::too_many_subformulas(self.1),
            Reason::TooManyRules => return limits::too_many_rules(self.1),
            Reason::Nested(operator) => operator.symbol(),
        };
        let message =
            format!("under `compat dtl`, `{letter}` cannot be inside a temporal operator");
        Diagnostic::error(self.1, message).hint(
            "DTL's evaluator has `W`, `S`, `U` and `R`, and so `BD` and `FC`, at frame 0 only; without `compat dtl` they nest freely",
        )
    }
}

pub struct DefExpander {
    pub formulas: Formulas,
    compat: Compat,
    calls: FxHashMap<(usize, Box<[Value]>), Value>,
    steps_left: usize,
    recursion: usize,
}

impl DefExpander {
    /// For a source of `length` bytes, none of which takes more than a step outside a `def`.
    pub fn new(compat: Compat, length: usize) -> DefExpander {
        let (formulas, calls) = Default::default();
        DefExpander { formulas, compat, calls, steps_left: MAX_STEPS + length, recursion: 0 }
    }

    /// Counts one step of recursion into `work`, for the term at `span`.
    pub fn step<T>(
        &mut self,
        span: Span,
        work: impl FnOnce(&mut DefExpander) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if self.recursion == MAX_RECURSION {
            return Err(Refusal(Reason::TooDeep, span));
        }
        if self.steps_left == 0 || self.calls.len() > limits::SUBFORMULAS {
            return Err(Refusal(Reason::TooManySubformulas, span));
        }
        self.steps_left -= 1;
        self.recursion += 1;
        let result = work(self);
        self.recursion -= 1;
        result
    }

    /// Expands `term`, whose parameters stand for `arguments` and whose calls for `bodies`.
    pub fn expand(
        &mut self,
        term: &Term,
        arguments: &[Value],
        bodies: &[Term],
    ) -> Result<Value, Refusal> {
        self.step(term.span, |this| {
            let mut all = |terms: &[Term]| -> Result<Box<[Value]>, Refusal> {
                terms.iter().map(|term| this.expand(term, arguments, bodies)).collect()
            };
            let value = match term.kind {
                TermKind::Parameter(index) => Ok(arguments[index]),
                TermKind::Constant(value) => this.apply(Node::Constant(value), &[]),
                TermKind::Atom(row) => this.apply(Node::Atom(row), &[]),
                TermKind::Prefix(operator, ref operand) => {
                    let operand = this.expand(operand, arguments, bodies)?;
                    this.apply(Node::Prefix(operator, operand.formula), &[operand])
                }
                TermKind::Infix(operator, ref operands) => {
                    let operands = all(operands)?;
                    this.balance(operator, &operands).and_then(|node| this.apply(node, &operands))
                }
                TermKind::Call(def, ref given) => {
                    let call = (def, all(given)?);
                    this.call(call, bodies)
                }
            };
            value.map_err(|reason| Refusal(reason, term.span))
        })
    }

    fn call(&mut self, call: (usize, Box<[Value]>), bodies: &[Term]) -> Result<Value, Reason> {
        if let Some(&value) = self.calls.get(&call) {
            return Ok(value);
        }
        let value = self.expand(&bodies[call.0], &call.1, bodies).map_err(|refusal| refusal.0)?;
        self.calls.insert(call, value);
        Ok(value)
    }

    /// The root of a balanced tree over two or more `operands`, so that a long chain is shallow.
    fn balance(&mut self, operator: Infix, operands: &[Value]) -> Result<Node, Reason> {
        let (left, right) = operands.split_at(operands.len().div_ceil(2));
        let mut half = |operands: &[Value]| match operands {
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

    fn apply(&mut self, node: Node, operands: &[Value]) -> Result<Value, Reason> {
        let depth = operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0);
        if usize::from(depth) > limits::DEPTH {
            return Err(Reason::TooDeep);
        }
        let own = match node {
            Node::Infix(operator, ..) if operator.looks_ahead() => Some(operator),
            _ => None,
        };
        let temporal = node.is_temporal();
        let inner = operands.iter().find_map(|operand| operand.binary_temporal);
        if let Some(inner) = inner.filter(|_| temporal && self.compat == Compat::Dtl) {
            return Err(Reason::Nested(inner));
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
        Ok(Value { formula, conjuncts, depth, binary_temporal: own.or(inner), has_self_since })
    }
}
