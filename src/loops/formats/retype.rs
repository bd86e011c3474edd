//! Gives each real its chosen type, and converts wherever two types meet.

use super::flow::{Flow, Node};
use crate::ir::{
    Binary, Block, Builder, Float, Function, If, Op, Reduce, Stmt, TableKind, Type, Unary, Value,
};

pub struct Retyper<'a> {
    pub flow: &'a Flow,
    pub chosen: &'a dyn Fn(Node) -> Type,
    /// The type of a node if it is not in the exp domain.
    pub plain: &'a dyn Fn(Node) -> Float,
    pub ports: Float,
    pub precision: Float,
    /// Whether a pair may turn into its reciprocal, which makes +∞ of −∞.
    pub inverts: bool,
}

impl Retyper<'_> {
    pub fn apply(&self, function: &mut Function) {
        for table in function.all_tables() {
            let info = &mut function[table];
            match info.kind {
                _ if !info.ty.is_real() => {}
                TableKind::Constant(_) => {}
                TableKind::Port { .. } => info.ty = Type::Real(self.ports),
                _ => info.ty = (self.chosen)(self.flow.table(table)),
            }
        }
        function.rewrite_stages(|b, stage| self.splice(b, stage, Type::REAL));
    }

    fn of(&self, value: Value) -> Type {
        (self.chosen)(self.flow.value(value))
    }

    fn coerce(&self, b: &mut Builder, ty: Type, value: &mut Value) {
        if let (Type::Exp(from), Type::Exp(to)) = (b.ty(*value), ty)
            && (from.temperature != to.temperature || (from.negated != to.negated && !self.inverts))
        {
            *value = b.convert(Type::REAL, *value);
        }
        *value = b.convert(ty, *value);
    }

    /// `offered` is the type of the candidates of the reduction around the block.
    fn splice(&self, b: &mut Builder, block: Block, offered: Type) {
        for mut stmt in block {
            match &mut stmt {
                Stmt::Let(value, op) => self.op(b, *value, op),
                Stmt::Store { table, value, .. } => self.coerce(b, b.function[*table].ty, value),
                Stmt::Declare(var, value) | Stmt::Update(var, value) if b.ty(*value).is_real() => {
                    b.function[*var].ty = (self.chosen)(self.flow.var(*var));
                    self.coerce(b, b.function[*var].ty, value);
                }
                Stmt::Offer(candidate) => self.coerce(b, offered, candidate),
                Stmt::For(_) => {
                    b.rewrite_blocks(&mut stmt, |b, body| self.splice(b, body, offered))
                }
                Stmt::If(branch) => self.branch(b, branch, offered),
                Stmt::Reduce(reduce) => self.reduce(b, reduce),
                _ => {}
            }
            b.push(stmt);
        }
    }

    fn op(&self, b: &mut Builder, value: Value, op: &mut Op) {
        let operand_type = match *op {
            Op::Compare(_, x, y) if b.ty(x).is_real() => {
                let [x, y] = [x, y].map(|operand| (self.plain)(self.flow.value(operand)));
                Type::Real(x.max(y))
            }
            _ if !b.ty(value).is_real() => return,
            Op::Load(table, _) => return b.function[value] = b.function[table].ty,
            Op::Unary(Unary::Neg, _) => self.of(value).negated(),
            Op::Binary(Binary::Sub, x, mut y) if let ty @ Type::Exp(_) = self.of(value) => {
                self.coerce(b, ty.negated(), &mut y);
                *op = Op::Binary(Binary::Add, x, b.unary(Unary::Neg, y));
                ty
            }
            _ => self.of(value),
        };
        if b.ty(value).is_real() {
            b.function[value] = self.of(value);
        }
        for operand in op.operands_mut() {
            if b.ty(*operand).is_real() {
                self.coerce(b, operand_type, operand);
            }
        }
    }

    fn branch(&self, b: &mut Builder, If { then, otherwise, merges, .. }: &mut If, offered: Type) {
        for (block, is_then) in [(then, true), (otherwise, false)] {
            b.open();
            self.splice(b, std::mem::take(block), offered);
            for merge in merges.iter_mut() {
                if b.ty(merge.result).is_real() {
                    b.function[merge.result] = self.of(merge.result);
                    let arm = if is_then { &mut merge.then } else { &mut merge.otherwise };
                    self.coerce(b, self.of(merge.result), arm);
                }
            }
            *block = b.close();
        }
    }

    fn reduce(&self, b: &mut Builder, reduce: &mut Reduce) {
        let offered = self.of(reduce.residuals.top);
        let is_flat = reduce.flat_candidates().is_some();
        let top = match reduce.max.properties().selects {
            true if is_flat => b.function.slope_type(offered),
            true => Type::REAL,
            false => offered,
        };
        let rest = if let Type::Exp(domain) = offered { domain.float } else { self.precision };
        b.function[reduce.result] = self.of(reduce.result);
        b.function[reduce.residuals.top] = top;
        b.function[reduce.residuals.rest] = Type::Real(rest);
        let body = std::mem::take(&mut reduce.body);
        reduce.body = b.block(|b| self.splice(b, body, offered)).0;
        if is_flat {
            // The conversions go before it, so that it stays flat.
            b.extend(reduce.body.extract_if(.., |stmt| !matches!(stmt, Stmt::Offer(_))));
        }
    }
}
