//! Writes a function, folding each operation and reusing an equal one that is in scope.

use std::mem;

use rustc_hash::FxHashMap;

use super::{
    Access, Binary, Block, Comparison, Element, For, Function, If, Op, Stmt, Type, Unary, Value,
    ValueInfo, Var,
};

pub struct Builder {
    pub function: Function,
    /// The blocks being written, outermost first.
    open: Vec<Block>,
    in_scope: FxHashMap<(Type, Op), Value>,
}

impl Builder {
    pub fn new(name: String, width: usize, parameters: usize, results: usize) -> Builder {
        let mut b = Builder::over(Function { name, width, results, ..Function::default() });
        b.function.parameters = (0..parameters).map(|_| b.fresh(Type::INT)).collect();
        b
    }

    /// Starts a new body for a function. The old one is gone.
    fn over(function: Function) -> Builder {
        Builder { function, open: vec![Vec::new()], in_scope: FxHashMap::default() }
    }

    /// Takes a function's body, to be written anew.
    pub fn reopen(mut function: Function) -> (Builder, Block) {
        let body = mem::take(&mut function.body);
        (Builder::over(function), body)
    }

    pub fn finish(mut self) -> Function {
        Function { body: self.open.swap_remove(0), ..self.function }
    }

    pub fn width(&self) -> i64 {
        self.function.width as i64
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// A value that a statement other than `Let` will define.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.function.values.push(ValueInfo { ty, op: None })
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.push_at(self.open.len() - 1, stmt);
    }

    fn push_at(&mut self, depth: usize, stmt: Stmt) {
        if let Some((key, value)) = self.key(&stmt) {
            self.in_scope.entry(key).or_insert(value);
        }
        self.open[depth].push(stmt);
    }

    fn key(&self, stmt: &Stmt) -> Option<((Type, Op), Value)> {
        let &Stmt::Let(value) = stmt else { return None };
        Some(((self.ty(value), self.function.op(value)?), value))
    }

    pub fn open(&mut self) {
        self.open.push(Vec::new());
    }

    pub fn close(&mut self) -> Block {
        let block = self.open.pop().expect("a block is open");
        for stmt in &block {
            if let Some((key, value)) = self.key(stmt)
                && self.in_scope.get(&key) == Some(&value)
            {
                self.in_scope.remove(&key);
            }
        }
        block
    }

    /// An operation with no operand goes before the outermost statement, where all can share it.
    pub fn op(&mut self, ty: Type, op: Op) -> Value {
        if let Some(value) = self.fold(ty, op).or_else(|| self.in_scope.get(&(ty, op)).copied()) {
            return value;
        }
        let value = self.function.values.push(ValueInfo { ty, op: Some(op) });
        let is_leaf = matches!(op, Op::Const(_) | Op::Slot(_));
        self.push_at(if is_leaf { 0 } else { self.open.len() - 1 }, Stmt::Let(value));
        value
    }

    pub fn int(&mut self, n: i64) -> Value {
        self.op(Type::INT, Op::Const(n.cast_unsigned()))
    }

    /// The nearest number of the type, in every lane.
    pub fn number(&mut self, ty: Type, x: f64) -> Value {
        self.op(ty, Op::Const(ty.element.bits_of(x)))
    }

    pub fn slot(&mut self, offset: i32) -> Value {
        self.op(Type::INT, Op::Slot(offset))
    }

    /// A vector as it is, and a scalar in every lane.
    pub fn splat(&mut self, value: Value) -> Value {
        match self.ty(value) {
            Type { is_vector: true, .. } => value,
            Type { element, .. } => self.op(Type::vector(element), Op::Splat(value)),
        }
    }

    /// The values, all as vectors if one of them is.
    pub fn alike<const N: usize>(&mut self, values: [Value; N]) -> [Value; N] {
        let has_vector = values.iter().any(|&value| self.ty(value).is_vector);
        values.map(|value| if has_vector { self.splat(value) } else { value })
    }

    /// A scalar if the step is 0.
    pub fn ramp(&mut self, first: Value, step: i64) -> Value {
        if step == 0 { first } else { self.op(Type::vector(Element::Int), Op::Ramp(first, step)) }
    }

    pub fn first_lanes(&mut self, count: Value) -> Value {
        self.op(Type::MASK, Op::FirstLanes(count))
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.op(self.ty(condition), Op::Unary(Unary::Not, condition))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let [a, b] = self.alike([a, b]);
        self.op(self.ty(a), Op::Binary(op, a, b))
    }

    pub fn with_int(&mut self, op: Binary, a: Value, n: i64) -> Value {
        let n = self.int(n);
        self.binary(op, a, n)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        let [a, b] = self.alike([a, b]);
        self.op(self.ty(a).of(Element::Bool), Op::Compare(comparison, a, b))
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let [condition, a, b] = self.alike([condition, a, b]);
        self.op(self.ty(a), Op::Select(condition, a, b))
    }

    pub fn reduce(&mut self, op: Binary, vector: Value) -> Value {
        self.op(Type::scalar(self.ty(vector).element), Op::Reduce(op, vector))
    }

    /// Whether a condition holds in some lane.
    pub fn any(&mut self, condition: Value) -> Value {
        if self.ty(condition).is_vector { self.reduce(Binary::Or, condition) } else { condition }
    }

    /// How many integers `start..end` has, as an unsigned number.
    pub fn length(&mut self, start: Value, end: Value) -> Value {
        let end = self.binary(Binary::Max, start, end);
        self.binary(Binary::Sub, end, start)
    }

    pub fn declare(&mut self, initial: Value) -> Var {
        let var = self.function.vars.push(self.ty(initial));
        self.push(Stmt::Declare(var, initial));
        var
    }

    pub fn assign(&mut self, var: Var, value: Value) {
        let value = if self.function.vars[var].is_vector { self.splat(value) } else { value };
        self.push(Stmt::Assign(var, value));
    }

    pub fn read(&mut self, var: Var) -> Value {
        let value = self.fresh(self.function.vars[var]);
        self.push(Stmt::Read(value, var));
        value
    }

    pub fn load(&mut self, ty: Type, access: Access) -> Value {
        let value = self.fresh(ty);
        self.push(Stmt::Load(value, access));
        value
    }
}

/// A pass that writes through a [`Builder`]. Its closures get the pass itself back.
pub trait Rewrite: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// Writes what stands for an old statement. By default, the statement itself.
    fn rewrite(&mut self, stmt: Stmt) {
        self.keep(stmt);
    }

    fn rewrite_all(&mut self, block: Block) {
        block.into_iter().for_each(|stmt| self.rewrite(stmt));
    }

    /// Writes an old statement as it is, with its blocks rewritten.
    fn keep(&mut self, mut stmt: Stmt) {
        for block in stmt.blocks_mut() {
            let old = mem::take(block);
            *block = self.nested(|this| this.rewrite_all(old));
        }
        self.builder().push(stmt);
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        self.builder().open();
        write(self);
        self.builder().close()
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = self.nested(then);
        self.builder().push(Stmt::If(If {
            condition,
            then,
            otherwise: Vec::new(),
            is_rare: false,
        }));
    }

    /// Runs `then` if `start < end`.
    fn unless_empty(&mut self, start: Value, end: Value, then: impl FnOnce(&mut Self)) {
        let runs = self.builder().compare(Comparison::Lt, start, end);
        self.when(runs, then);
    }

    /// See [`For`].
    fn count(&mut self, start: Value, stop: Value, step: i64, body: impl FnOnce(&mut Self, Value)) {
        let counter = self.builder().fresh(Type::INT);
        let body = self.nested(|this| body(this, counter));
        self.builder().push(Stmt::For(For { counter, start, stop, step, body }));
    }

    /// `body` gives the condition for another round.
    fn repeat(&mut self, body: impl FnOnce(&mut Self) -> Value) {
        self.builder().open();
        let again = body(self);
        let body = self.builder().close();
        self.builder().push(Stmt::Repeat { body, again });
    }
}
