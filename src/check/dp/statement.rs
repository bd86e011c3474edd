//! Statements and loops. An error ends the checking of one statement only.

use super::scope::Binding;
use super::trap::Problem;
use super::{Checked, Lowering, Reported};
use crate::check::settings;
use crate::diag::{Diagnostic, Span};
use crate::ir::{Binary, Block, For, Stmt};
use crate::syntax::{List, Loop, Statement, StatementKind};

/// A nest of loops with no body yet: for each, the code of its bounds, and its range.
pub struct LoopNest(Vec<(Block, For)>);

impl LoopNest {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn around(self, body: Block) -> Block {
        self.0.into_iter().rfold(body, |body, (mut bounds, range)| {
            bounds.push(Stmt::For(For { body, ..range }));
            bounds
        })
    }
}

impl<'s> Lowering<'_, 's> {
    /// Lowers the statements of the `dp` itself, and gives what they return.
    pub(super) fn body(&mut self, mut statements: Vec<Statement<'s>>, close: Span) -> Checked {
        if let Some(&Statement { kind: StatementKind::Return(value), .. }) = statements.last() {
            statements.pop();
            self.statements(statements, false)?;
            return self.real(value);
        }
        let returns = statements.iter().any(|it| matches!(it.kind, StatementKind::Return(_)));
        self.statements(statements, false)?;
        if returns {
            return Err(Reported);
        }
        let hint = "end it with `return` and the real whose gradient you want";
        self.fail(Diagnostic::error(close, "this `dp` has no `return`").hint(hint))
    }

    fn statements(
        &mut self,
        statements: impl IntoIterator<Item = Statement<'s>>,
        in_loop: bool,
    ) -> Checked<()> {
        for statement in statements {
            if self.statement(statement, in_loop).is_err() && self.diagnostics.is_full() {
                return Err(Reported);
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: Statement<'s>, in_loop: bool) -> Checked<()> {
        let error = |message, hint| Diagnostic::error(statement.span, message).hint(hint);
        match statement.kind {
            StatementKind::Setting(setting) => self.fail(settings::misplaced(&setting)),
            StatementKind::Return(_) => self.fail(error(
                "`return` must be the last statement of its `dp`",
                "to choose between results, write `return if c then a else b` at the end",
            )),
            StatementKind::Table { name, .. } if in_loop => {
                self.declare(name, Binding::Broken);
                self.fail(error(
                    "a table cannot be declared inside a loop",
                    "declare it before the loop, with one more axis for the loop's counter",
                ))
            }
            StatementKind::Table { name, shape, int, fill } => {
                let table = self.table(name, shape, int, fill).map(Binding::Indexable);
                self.declare(name, table.clone().unwrap_or(Binding::Broken));
                table.map(drop)
            }
            StatementKind::Output { .. } if in_loop => self.fail(error(
                "`output` cannot stand inside a loop",
                "assign the values to a table, and write `output` and its name after the loop",
            )),
            StatementKind::Output { name, value } => self.output(name, value),
            StatementKind::Let { name, value } => {
                let value = self.expr(value).map(Binding::Local);
                self.declare(name, value.clone().unwrap_or(Binding::Broken));
                value.map(drop)
            }
            StatementKind::Assign { cell, table, indices, value } => {
                self.assign(cell, table, indices, value)
            }
            StatementKind::Require { condition, message } => {
                let holds = self.condition(condition)?;
                self.require(holds, condition.span(), Problem::Unmet(message.text.to_owned()), &[]);
                Ok(())
            }
            StatementKind::For { loops, body } => {
                let (body, nest) = self.block(|this| {
                    let nest = this.nest(loops)?;
                    this.statements(body.statements(), true)?;
                    Ok(nest)
                })?;
                self.append(nest.around(body));
                Ok(())
            }
        }
    }

    /// Declares the counters of `loops` in the current block.
    pub(super) fn nest(&mut self, loops: List<'s, Loop<'s>>) -> Checked<LoopNest> {
        let lower = |each: Loop<'s>| {
            let (bounds, range) = self.block(|this| this.range(&each))?;
            self.declare(each.name, Binding::Local(range.counter));
            Ok((bounds, range))
        };
        loops.map(lower).collect::<Checked<_>>().map(LoopNest)
    }

    fn range(&mut self, each: &Loop<'s>) -> Checked<For> {
        let start = self.integer(each.start, "the start of a range")?;
        let mut end = self.integer(each.end, "the end of a range")?;
        if each.inclusive {
            let one = self.int(1);
            end = self.arithmetic(Binary::Add, end, one, each.end.span());
        }
        Ok(For { reversed: each.reversed, ..self.b.range(start, end) })
    }
}
