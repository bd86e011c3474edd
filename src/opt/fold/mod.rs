//! Folding: constants are worked out, identities applied, and statements whose outcome is known
//! are replaced by it. Each stage then starts with its constants, one of each.
//!
//! What a rewrite leaves unused is for `dce` to delete.

mod exact;
mod negation;
mod real;

use rustc_hash::{FxHashMap, FxHashSet};

use super::values::{Aliases, Definitions, UseCounts, use_counts};
use crate::ir::{
    Binary, Block, Builder, Constant, Function, If, Op, Reduce, Stmt, Type, Unary, Value, Var,
};

pub fn run(function: &mut Function) {
    let mut uses = use_counts(function);
    let straight = straight_vars(function);
    function.map_stages(|function, stage| {
        let mut folder = Folder {
            b: Builder::new(function),
            definitions: Definitions::default(),
            aliases: Aliases::default(),
            uses: &mut uses,
            derivatives: FxHashSet::default(),
            leaves: FxHashMap::default(),
            prelude: Block::new(),
            straight: &straight,
            so_far: FxHashMap::default(),
        };
        folder.splice(stage);
        let Folder { mut prelude, b, .. } = folder;
        prelude.extend(b.finish());
        prelude
    });
}

/// For each variable, whether all its updates lie in the block that declares it.
fn straight_vars(function: &Function) -> Vec<bool> {
    fn scan(block: &[Stmt], depth: usize, homes: &mut [Option<usize>]) {
        for stmt in block {
            match stmt {
                Stmt::Declare(var, _) => homes[var.index()] = Some(depth),
                Stmt::Update(var, _) => _ = homes[var.index()].take_if(|home| *home != depth),
                _ => stmt.blocks().iter().for_each(|inner| scan(inner, depth + 1, homes)),
            }
        }
    }
    let mut homes = vec![None; function.vars.len()];
    function.stages.iter().for_each(|stage| scan(stage, 0, &mut homes));
    homes.iter().map(Option::is_some).collect()
}

struct Folder<'f> {
    b: Builder<'f>,
    definitions: Definitions,
    aliases: Aliases,
    /// Exact where it is 0, and otherwise an estimate that steers only what pays.
    uses: &'f mut UseCounts,
    /// Sums of `Scale`s. Nothing is divided by them, so the sign of their zero means nothing.
    derivatives: FxHashSet<Value>,
    /// The operations without operands, which `prelude` holds.
    leaves: FxHashMap<(Type, Op), Value>,
    prelude: Block,
    straight: &'f [bool],
    /// The current value of each straight variable.
    so_far: FxHashMap<Var, Value>,
}

impl Folder<'_> {
    /// The value of an operation, in its simplest form.
    fn emit(&mut self, ty: Type, op: Op) -> Value {
        self.simplify(ty, &op).unwrap_or_else(|| {
            let value = self.b.function.new_value(ty);
            self.define(value, op);
            value
        })
    }

    fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.emit(ty, Op::Const(constant))
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(self.b.ty(a), Op::Binary(op, a, b))
    }

    fn define(&mut self, value: Value, op: Op) {
        let is_derivative = match op {
            Op::Binary(Binary::Scale, ..) => true,
            Op::Binary(Binary::Add | Binary::Sub, a, b) => {
                self.is_derivative(a) || self.is_derivative(b)
            }
            Op::Unary(Unary::Neg, a) | Op::Convert(a) => self.is_derivative(a),
            _ => false,
        };
        if is_derivative {
            self.derivatives.insert(value);
        }
        self.definitions.record(value, &op);
        self.b.push(Stmt::Let(value, op));
    }

    fn is_derivative(&self, value: Value) -> bool {
        self.derivatives.contains(&value)
    }

    fn replace(&mut self, old: Value, new: Value) {
        let more = self.uses[old].saturating_sub(1);
        self.uses[new] = self.uses[new].saturating_add(more);
        self.aliases.bind(old, new);
    }

    /// A simpler value that equals the operation's.
    fn simplify(&mut self, ty: Type, op: &Op) -> Option<Value> {
        match *op {
            Op::Const(_) | Op::Size(_) | Op::Temperature => {
                Some(*self.leaves.entry((ty, op.clone())).or_insert_with(|| {
                    let value = self.b.function.new_value(ty);
                    self.definitions.record(value, op);
                    self.prelude.push(Stmt::Let(value, op.clone()));
                    value
                }))
            }
            Op::Read(var) => self.so_far.get(&var).copied(),
            Op::Unary(Unary::Not, a) => self.not(a),
            Op::Unary(op, a) => self.real_unary(ty, op, a),
            Op::Binary(op, a, b) => match ty {
                Type::Int => self.integer(op, a, b),
                Type::Bool => self.logical(op, a, b),
                Type::Real(_) | Type::Exp(_) => self.real_binary(ty, op, a, b),
            },
            Op::Compare(comparison, a, b) => self.compare(comparison, a, b),
            Op::Fits(op, a, b) => self.fits(op, a, b),
            Op::Select(condition, a, b) => self.select(condition, a, b),
            Op::MulAdd(a, b, c) => self.mul_add(a, b, c),
            Op::Convert(a) => self.convert(ty, a),
            Op::Load(..) | Op::Weight { .. } => None,
            Op::Octaves(_) | Op::Scaled(..) | Op::Unscaled(..) => None,
        }
    }

    fn block(&mut self, block: Block) -> Block {
        self.b.open();
        self.splice(block);
        self.b.close()
    }

    /// Folds a block into the current one.
    fn splice(&mut self, block: Block) {
        for mut stmt in block {
            self.aliases.apply(&mut stmt);
            self.stmt(stmt);
        }
    }

    fn stmt(&mut self, mut stmt: Stmt) {
        match stmt {
            Stmt::Let(value, op) => match self.simplify(self.b.ty(value), &op) {
                Some(simpler) => self.replace(value, simpler),
                None => self.define(value, op),
            },
            Stmt::Declare(var, initial) if self.straight[var.index()] => {
                _ = self.so_far.insert(var, initial)
            }
            Stmt::Update(var, value) if let Some(&so_far) = self.so_far.get(&var) => {
                let combined = self.binary(self.b.function[var].combine, value, so_far);
                self.so_far.insert(var, combined);
            }
            Stmt::Accumulate { value, .. } if self.real(value) == Some(0.0) => {}
            Stmt::Check { holds, .. } | Stmt::Guard(holds)
                if self.definitions.truth(holds) == Some(true) => {}
            Stmt::For(range)
                if let Some(..=0) = self.definitions.distance(range.start, range.end) => {}
            Stmt::If(branch) => self.branch(branch),
            Stmt::Reduce(reduce) => self.reduce(reduce),
            _ => {
                stmt.map_blocks(|inner| self.block(inner));
                self.aliases.apply(&mut stmt);
                self.b.push(stmt);
            }
        }
    }

    fn branch(&mut self, If { condition, then, otherwise, mut merges }: If) {
        if let Some(holds) = self.definitions.truth(condition) {
            self.splice(if holds { then } else { otherwise });
            for merge in merges {
                let taken = if holds { merge.then } else { merge.otherwise };
                self.replace(merge.result, self.aliases.get(taken));
            }
            return;
        }
        let then = self.block(then);
        let otherwise = self.block(otherwise);
        let is_empty = then.is_empty() && otherwise.is_empty();
        merges.retain_mut(|merge| {
            let [a, b] = [merge.then, merge.otherwise].map(|arm| self.aliases.get(arm));
            (merge.then, merge.otherwise) = (a, b);
            let needs_branch = !is_empty && a != b;
            if !needs_branch {
                let selected = self.emit(self.b.ty(a), Op::Select(condition, a, b));
                self.replace(merge.result, selected);
            }
            needs_branch
        });
        if !is_empty {
            self.b.push(Stmt::If(If { condition, then, otherwise, merges }));
        }
    }

    /// The maximum of nothing is −∞, and that of one candidate is the candidate, if it is associative.
    fn reduce(&mut self, mut reduce: Reduce) {
        reduce.body = self.block(reduce.body);
        let ty = self.b.ty(reduce.result);
        let has_weights = self.uses[reduce.residuals.top] + self.uses[reduce.residuals.rest] > 0;
        let mut offering = reduce.body.iter().filter(|stmt| stmt.offers());
        let only = match (offering.next(), offering.next()) {
            _ if has_weights => return self.b.push(Stmt::Reduce(reduce)),
            (None, _) => self.constant(ty, Constant::real(f64::NEG_INFINITY)),
            (Some(&Stmt::Offer(only)), None) if reduce.max.properties().associative => only,
            _ => return self.b.push(Stmt::Reduce(reduce)),
        };
        self.b.extend(reduce.body.into_iter().filter(|stmt| !matches!(stmt, Stmt::Offer(_))));
        let result = self.emit(ty, Op::Convert(only));
        self.replace(reduce.result, result);
    }
}
