//! Expressions and their types: integer, real or condition.

use super::scope::Binding;
use super::{Checked, Lowering, Reported};
use crate::diag::{Diagnostic, Span};
use crate::ir::{Binary, Block, Comparison, Op, Stmt, Type, Unary, Value};
use crate::syntax::{Expr, ExprKind, Name, Operation, Operator};

/// A value, and the code that makes it, which is not yet in any block.
pub type Branch = (Block, Value);

impl<'s> Lowering<'_, 's> {
    pub(super) fn expr(&mut self, expr: Expr<'s>) -> Checked {
        let value = self.nested(expr.span(), |this| this.lower_expr(expr));
        self.mark_origin(expr.span());
        value
    }

    fn lower_expr(&mut self, expr: Expr<'s>) -> Checked {
        let span = expr.span();
        Ok(match expr.kind() {
            ExprKind::Int(n) => self.literal(n, span)?,
            ExprKind::Real(x) => self.float(x),
            ExprKind::Name(name) => self.name(name)?,
            ExprKind::Index(name, indices) => self.read(span, name, indices)?,
            ExprKind::Call(name, candidates) => self.call(span, name, candidates)?,
            ExprKind::Prefix(Operation { operator: Operator::Sub, operand, .. }) => {
                if let ExprKind::Int(n) = operand.kind()
                    && n == i64::MIN.unsigned_abs()
                {
                    return Ok(self.int(i64::MIN));
                }
                let operand = self.number(operand)?;
                self.negate(operand, span)
            }
            ExprKind::Prefix(Operation { operator: Operator::IsFalse, operand, .. }) => {
                self.negated_condition(operand)?
            }
            ExprKind::Prefix(operation) => return self.only_in_rules(operation.symbol.span),
            ExprKind::Chain(first, rest) => {
                let mut value = self.expr(first)?;
                let mut left = first.span();
                for link in rest {
                    // From here on, a link's span is all that it has worked out.
                    let link = Operation { span: span.to(link.span), ..link };
                    value = self.binary((value, left), link)?;
                    left = link.span;
                    self.mark_origin(left);
                }
                value
            }
            ExprKind::If(parts) => self.choice(parts)?,
            _ => return self.only_in_rules(span),
        })
    }

    fn literal(&mut self, n: u64, span: Span) -> Checked {
        let Ok(n) = n.try_into() else {
            let error = Diagnostic::error(span, format!("{} is too large", self.quote(span)));
            return self.fail(error.hint("whole numbers have 64 bits"));
        };
        Ok(self.int(n))
    }

    /// Only the body of a `def` can hold such a thing.
    fn only_in_rules(&mut self, span: Span) -> Checked {
        let message = format!("only rules have {}, and a `dp` does not", self.quote(span));
        let hint = "a `dp` joins conditions with `and`, `or` and `not`, and has no time or sets";
        self.fail(Diagnostic::error(span, message).hint(hint))
    }

    pub(super) fn negated_condition(&mut self, operand: Expr<'s>) -> Checked {
        let operand = self.condition(operand)?;
        Ok(self.b.unary(Unary::Not, operand))
    }

    pub(super) fn number(&mut self, expr: Expr<'s>) -> Checked {
        let value = self.expr(expr)?;
        self.expect_number(value, expr.span())
    }

    pub(super) fn real(&mut self, expr: Expr<'s>) -> Checked {
        let value = self.number(expr)?;
        Ok(self.promote(value))
    }

    /// `role` says what the integer is for.
    pub(super) fn integer(&mut self, expr: Expr<'s>, role: &str) -> Checked {
        let value = self.expr(expr)?;
        self.expect_integer(value, expr.span(), role)
    }

    pub(super) fn condition(&mut self, expr: Expr<'s>) -> Checked {
        let value = self.expr(expr)?;
        self.expect_condition(value, expr.span())
    }

    fn expect_number(&mut self, value: Value, span: Span) -> Checked {
        if self.b.ty(value) != Type::Bool {
            return Ok(value);
        }
        let message = format!("{} is a condition, not a number", self.quote(span));
        self.fail(Diagnostic::error(span, message).hint("write `if condition then 1 else 0`"))
    }

    fn expect_integer(&mut self, value: Value, span: Span, role: &str) -> Checked {
        self.expect_number(value, span)?;
        if self.is_int(value) {
            return Ok(value);
        }
        let message = format!("{role} must be an integer, and {} is a real", self.quote(span));
        let hint = "reals never turn into integers; `//` divides integers, and `int[N]` is an input of them";
        self.fail(Diagnostic::error(span, message).hint(hint))
    }

    fn expect_condition(&mut self, value: Value, span: Span) -> Checked {
        if self.b.ty(value) == Type::Bool {
            return Ok(value);
        }
        let message = format!("{} is a number, not a condition", self.quote(span));
        self.fail(Diagnostic::error(span, message).hint("compare it with something, as in `!= 0`"))
    }

    fn name(&mut self, name: Name<'s>) -> Checked {
        // A `def` that reads as a formula has it as a name.
        if name.text == "inf" {
            return Ok(self.float(f64::INFINITY));
        }
        let is_hidden = self.scope.get(name.text).is_some();
        let is_bare = |&id: &_| self.definitions[id].def.is_none_or(|def| !def.has_parentheses());
        if let Some(id) = self.definition(name.text).filter(|id| !is_hidden && is_bare(id)) {
            return self.expand(id, name, None);
        }
        match self.resolve(name)? {
            Binding::Size(_, value) | Binding::Scalar(value) | Binding::Local(value) => Ok(value),
            Binding::Indexable(array) => {
                self.fail(self.wrong_rank(name.span, name, array.shape.len(), 0))
            }
            Binding::Broken => Err(Reported),
        }
    }

    fn binary(&mut self, left: (Value, Span), link: Operation<'s>) -> Checked {
        let right = link.operand;
        match link.operator {
            Operator::AndThen => self.connective(Binary::And, left, right),
            Operator::OrElse => self.connective(Binary::Or, left, right),
            Operator::Add => self.operation(Binary::Add, left, link),
            Operator::Sub => self.operation(Binary::Sub, left, link),
            Operator::Mul => self.operation(Binary::Mul, left, link),
            Operator::Div => self.operation(Binary::Div, left, link),
            Operator::FloorDiv => self.operation(Binary::FloorDiv, left, link),
            Operator::Mod => self.operation(Binary::Mod, left, link),
            Operator::Eq => self.comparison(Comparison::Eq, false, left, right),
            Operator::Ne => self.comparison(Comparison::Ne, false, left, right),
            Operator::Lt => self.comparison(Comparison::Lt, false, left, right),
            Operator::Le => self.comparison(Comparison::Le, false, left, right),
            Operator::Gt => self.comparison(Comparison::Lt, true, left, right),
            Operator::Ge => self.comparison(Comparison::Le, true, left, right),
            Operator::Pow => {
                let base = self.expect_number(left.0, left.1)?;
                let exponent = self.number(right)?;
                Ok(self.power(base, exponent, link.span))
            }
            _ => self.only_in_rules(link.symbol.span),
        }
    }

    fn operation(&mut self, op: Binary, (a, span): (Value, Span), link: Operation<'s>) -> Checked {
        let right = link.operand;
        let (a, b) = match op {
            Binary::FloorDiv | Binary::Mod => {
                let role = "an operand of `//` or `%`";
                (self.expect_integer(a, span, role)?, self.integer(right, role)?)
            }
            _ => (self.expect_number(a, span)?, self.number(right)?),
        };
        Ok(self.arithmetic(op, a, b, link.span))
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        swapped: bool,
        (a, span): (Value, Span),
        right: Expr<'s>,
    ) -> Checked {
        let a = self.expect_number(a, span)?;
        let b = self.number(right)?;
        let (a, b) = if swapped { self.unify(b, a) } else { self.unify(a, b) };
        Ok(self.b.compare(comparison, a, b))
    }

    /// `and` or `or`, which evaluates its right side only where the left does not decide.
    fn connective(&mut self, op: Binary, (a, span): (Value, Span), right: Expr<'s>) -> Checked {
        self.expect_condition(a, span)?;
        let right = self.block(|this| this.condition(right))?;
        if is_harmless(&right.0) {
            self.append(right.0);
            return Ok(self.b.binary(op, a, right.1));
        }
        let decided = self.b.block(|b| b.bool(op == Binary::Or));
        let (then, otherwise) = if op == Binary::And { (right, decided) } else { (decided, right) };
        Ok(self.b.merge(a, then, otherwise))
    }

    fn choice(&mut self, [condition, first, second]: [Expr<'s>; 3]) -> Checked {
        let condition = self.condition(condition)?;
        let mut then = self.block(|this| this.expr(first))?;
        let mut otherwise = self.block(|this| match this.b.ty(then.1) {
            Type::Bool => this.condition(second),
            _ => this.number(second),
        })?;
        if self.b.ty(then.1) != self.b.ty(otherwise.1) {
            then = self.map_branch(then, Self::promote);
            otherwise = self.map_branch(otherwise, Self::promote);
        }
        Ok(self.choose(condition, then, otherwise))
    }

    /// One of two branches, without a jump where evaluating both does no harm.
    pub(super) fn choose(&mut self, condition: Value, then: Branch, otherwise: Branch) -> Value {
        if !is_harmless(&then.0) || !is_harmless(&otherwise.0) {
            return self.b.merge(condition, then, otherwise);
        }
        self.append(then.0);
        self.append(otherwise.0);
        self.b.select(condition, then.1, otherwise.1)
    }

    /// Continues a branch with more code.
    pub(super) fn map_branch(
        &mut self,
        (mut block, value): Branch,
        more: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Branch {
        self.b.open();
        let value = more(self, value);
        block.extend(self.b.close());
        (block, value)
    }
}

/// Whether a block may run where the source skips it: it is plain arithmetic that cannot fail.
fn is_harmless(block: &Block) -> bool {
    block.iter().all(|stmt| matches!(stmt, Stmt::Let(_, op) if !matches!(op, Op::Load(..))))
}
