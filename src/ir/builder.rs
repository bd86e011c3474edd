//! Writing Core, one statement after another.

use super::{
    Binary, Block, Comparison, Constant, Extent, For, Function, If, Max, Merge, Op, Reduce,
    Residuals, Stmt, Table, Temperature, Type, Unary, Value, Var, VarInfo, walk_mut,
};

/// Appends statements to the innermost open block. Lowerings that keep state of their own nest
/// blocks with `open` and `close`; the rest pass closures.
pub struct Builder<'f> {
    pub function: &'f mut Function,
    current: Block,
    outer: Vec<Block>,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function) -> Self {
        Builder { function, current: Block::new(), outer: Vec::new() }
    }

    /// The outermost block.
    pub fn finish(self) -> Block {
        debug_assert!(self.outer.is_empty());
        self.current
    }

    pub fn open(&mut self) {
        self.outer.push(std::mem::take(&mut self.current));
    }

    pub fn close(&mut self) -> Block {
        std::mem::replace(&mut self.current, self.outer.pop().unwrap_or_default())
    }

    pub fn block<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        self.open();
        let result = body(self);
        (self.close(), result)
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.current.push(stmt);
    }

    pub fn extend(&mut self, stmts: impl IntoIterator<Item = Stmt>) {
        self.current.extend(stmts);
    }

    /// Replaces each block of the statement with what `write` writes for it.
    pub fn rewrite_blocks(&mut self, stmt: &mut Stmt, mut write: impl FnMut(&mut Self, Block)) {
        stmt.map_blocks(|block| self.block(|b| write(b, block)).0);
    }

    /// Writes the block. `change` may first write code before each access, and give it another table
    /// and index.
    pub fn reindex(
        &mut self,
        block: Block,
        change: &mut dyn FnMut(&mut Self, &mut Table, &mut Vec<Value>),
    ) {
        for mut stmt in block {
            if let Some((mut table, index)) = stmt.cell_mut() {
                change(self, &mut table, index);
                stmt.table_mut().into_iter().for_each(|own| *own = table);
            }
            self.rewrite_blocks(&mut stmt, |b, inner| b.reindex(inner, change));
            self.push(stmt);
        }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value]
    }

    pub fn op(&mut self, ty: Type, op: Op) -> Value {
        let value = self.function.new_value(ty);
        self.push(Stmt::Let(value, op));
        value
    }

    pub fn int(&mut self, n: i64) -> Value {
        self.op(Type::Int, Op::Const(Constant::Int(n)))
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.op(Type::Bool, Op::Const(Constant::Bool(truth)))
    }

    pub fn real(&mut self, x: f64) -> Value {
        self.real_as(Type::REAL, x)
    }

    pub fn real_as(&mut self, ty: Type, x: f64) -> Value {
        self.op(ty, Op::Const(Constant::real(x)))
    }

    /// A real or an integer, as a fill holds it.
    pub fn number(&mut self, ty: Type, x: f64) -> Value {
        if ty.is_real() { self.real_as(ty, x) } else { self.int(x as i64) }
    }

    pub fn temperature(&mut self, temperature: Temperature) -> Value {
        match temperature {
            Temperature::Call => self.op(Type::REAL, Op::Temperature),
            Temperature::One => self.real(1.0),
        }
    }

    pub fn size(&mut self, index: usize) -> Value {
        self.op(Type::Int, Op::Size(index))
    }

    /// The extent as a value, which wraps where the extent would pass 64 bits.
    pub fn extent(&mut self, extent: &Extent) -> Value {
        match extent {
            Extent::Const(n) => self.int(*n),
            Extent::Size(index) => self.size(*index),
            Extent::Scalar(table) => self.load(*table, &[]),
            Extent::Binary(op, a, b) => {
                let (a, b) = (self.extent(a), self.extent(b));
                self.binary(*op, a, b)
            }
        }
    }

    pub fn load(&mut self, table: Table, index: &[Value]) -> Value {
        self.op(self.function[table].ty, Op::Load(table, index.to_vec()))
    }

    pub fn store(&mut self, table: Table, index: &[Value], value: Value) {
        self.push(Stmt::Store { table, index: index.to_vec(), value });
    }

    /// A real to a whole power, by squaring from the highest bit down.
    pub fn whole_power(&mut self, base: Value, exponent: i64) -> Value {
        let bits = exponent.unsigned_abs();
        let Some(highest) = bits.checked_ilog2() else { return self.real_as(self.ty(base), 1.0) };
        let mut result = base;
        for bit in (0..highest).rev() {
            result = self.binary(Binary::Mul, result, result);
            if bits >> bit & 1 == 1 {
                result = self.binary(Binary::Mul, result, base);
            }
        }
        if exponent > 0 { result } else { self.real_over(1.0, result) }
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = if op == Unary::Neg { self.ty(a).negated() } else { self.ty(a) };
        self.op(ty, Op::Unary(op, a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.op(self.ty(a), Op::Binary(op, a, b))
    }

    /// `a op n` for an integer a.
    pub fn with_int(&mut self, op: Binary, a: Value, n: i64) -> Value {
        let n = self.int(n);
        self.binary(op, a, n)
    }

    /// `a op extent` for an integer a.
    pub fn with_extent(&mut self, op: Binary, a: Value, extent: &Extent) -> Value {
        let extent = self.extent(extent);
        self.binary(op, a, extent)
    }

    /// `a op x` for a real a.
    pub fn with_real(&mut self, op: Binary, a: Value, x: f64) -> Value {
        let x = self.real_as(self.ty(a), x);
        self.binary(op, a, x)
    }

    /// `x / a` for a real a.
    pub fn real_over(&mut self, x: f64, a: Value) -> Value {
        let x = self.real_as(self.ty(a), x);
        self.binary(Binary::Div, x, a)
    }

    /// x · y + z
    pub fn mul_add(&mut self, x: Value, y: Value, z: Value) -> Value {
        self.op(self.ty(x), Op::MulAdd(x, y, z))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.op(Type::Bool, Op::Compare(comparison, a, b))
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.op(self.ty(a), Op::Select(condition, a, b))
    }

    pub fn convert(&mut self, ty: Type, a: Value) -> Value {
        if self.ty(a) == ty { a } else { self.op(ty, Op::Convert(a)) }
    }

    pub fn declare(&mut self, combine: Binary, initial: Value) -> Var {
        let var = self.function.new_var(VarInfo { ty: self.ty(initial), combine });
        self.push(Stmt::Declare(var, initial));
        var
    }

    pub fn update(&mut self, var: Var, value: Value) {
        self.push(Stmt::Update(var, value));
    }

    pub fn read(&mut self, var: Var) -> Value {
        self.op(self.function[var].ty, Op::Read(var))
    }

    /// An upward loop with a new counter and no body yet.
    pub fn range(&mut self, start: Value, end: Value) -> For {
        let counter = self.function.new_value(Type::Int);
        let body = Block::new();
        For { counter, start, end, reversed: false, independent: false, lanes: false, body }
    }

    pub fn for_each(&mut self, range: For, body: impl FnOnce(&mut Self, Value)) {
        let (body, ()) = self.block(|b| body(b, range.counter));
        self.push(Stmt::For(For { body, ..range }));
    }

    /// A nest of loops over every index of a shape, which are marked `independent` or not.
    pub fn each_cell(
        &mut self,
        shape: &[Extent],
        independent: bool,
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        // With every bound known outside it, an empty nest is skipped as a whole.
        let start = self.int(0);
        let ends = Vec::from_iter(shape.iter().map(|length| self.extent(length)));
        let ranges = Vec::from_iter(ends.into_iter().map(|end| self.range(start, end)));
        self.open();
        body(self, &Vec::from_iter(ranges.iter().map(|range| range.counter)));
        let around = |body, range| vec![Stmt::For(For { independent, body, ..range })];
        let nest = ranges.into_iter().rfold(self.close(), around);
        self.extend(nest);
    }

    /// As `each_cell`, for use after the schedule: the lanes run along the last axis.
    pub fn each_cell_in_lanes(
        &mut self,
        shape: &[Extent],
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let (mut nest, ()) = self.block(|b| b.each_cell(shape, true, body));
        walk_mut(&mut nest, &mut |stmt| {
            if let Stmt::For(inner) = stmt {
                inner.lanes = !inner.body.iter().any(|stmt| matches!(stmt, Stmt::For(_)));
            }
        });
        self.extend(nest);
    }

    /// Whether `start <= x < end`.
    pub fn is_within(&mut self, x: Value, [start, end]: [Value; 2]) -> Value {
        let is_past_start = self.compare(Comparison::Le, start, x);
        let is_before_end = self.compare(Comparison::Lt, x, end);
        self.binary(Binary::And, is_past_start, is_before_end)
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (then, ()) = self.block(then);
        self.push(Stmt::If(If { condition, then, otherwise: Block::new(), merges: Vec::new() }));
    }

    /// An `If` with one result, from two finished branches.
    pub fn merge(&mut self, condition: Value, a: (Block, Value), b: (Block, Value)) -> Value {
        let result = self.function.new_value(self.ty(a.1));
        let merges = vec![Merge { result, then: a.1, otherwise: b.1 }];
        self.push(Stmt::If(If { condition, then: a.0, otherwise: b.0, merges }));
        result
    }

    /// The reduction of what a finished block offers.
    pub fn reduce(&mut self, max: Max, body: Block) -> Value {
        let [result, top, rest] = [(); 3].map(|()| self.function.new_value(Type::REAL));
        self.push(Stmt::Reduce(Reduce { max, result, residuals: Residuals { top, rest }, body }));
        result
    }

    pub fn max(&mut self, max: Max, candidates: &[Value]) -> Value {
        self.reduce(max, candidates.iter().copied().map(Stmt::Offer).collect())
    }
}
