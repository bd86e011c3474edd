//! A backward stage of random statements, every one of which is in range and exact.

use crate::ir::{
    Binary, Builder, Comparison, Extent, Float, For, Function, Op, Role, Site, Stmt, Table,
    TableKind, Type, Unary, Value, Var,
};

const SINGLE: Type = Type::Real(Float::F32);
const TYPES: [Type; 4] = [Type::Int, Type::Bool, SINGLE, Type::REAL];
const COMBINES: [Binary; 3] = [Binary::Add, Binary::Max, Binary::Min];

/// What a statement may use.
#[derive(Clone, Default)]
struct Scope {
    values: Vec<Value>,
    /// Integers that are known to index a size.
    positions: Vec<(usize, Value)>,
    vars: Vec<Var>,
    readable: Vec<Table>,
    sums: Vec<Table>,
    in_lanes: bool,
    depth: u32,
}

struct Author<'f> {
    b: Builder<'f>,
    random: fastrand::Rng,
    scope: Scope,
}

pub fn function(seed: u64) -> Function {
    let mut function =
        Function { sizes: ["N", "M", "S"].map(String::from).into(), ..Default::default() };
    let mut port = |role, index, ty, sizes: &[usize]| {
        let kind = TableKind::Port { role, index, shared: index == 1 };
        function.new_table("port", kind, ty, sizes.iter().copied().map(Extent::Size).collect())
    };
    let inputs: [(_, &[_]); 4] =
        [(SINGLE, &[0, 1]), (SINGLE, &[2]), (Type::Int, &[0]), (Type::Int, &[])];
    let readable =
        (0..).zip(inputs).map(|(i, (ty, sizes))| port(Role::Input, i, ty, sizes)).collect();
    let sums = (0..2).map(|i| port(Role::Gradient, i, SINGLE, inputs[i].1)).collect();
    let output = port(Role::Output, 0, SINGLE, &[]);
    let mut b = Builder::new(&mut function);
    let zero = b.real_as(SINGLE, 0.0);
    b.store(output, &[], zero);
    let forward = b.finish();

    let scope = Scope { readable, sums, ..Scope::default() };
    let random = fastrand::Rng::with_seed(seed);
    let mut author = Author { b: Builder::new(&mut function), random, scope };
    (0..3).for_each(|_| author.tabulate());
    author.gather_sums();
    let backward = author.b.finish();
    function.stages = vec![forward, backward];
    function
}

impl Author<'_> {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.random.usize(..from.len())]
    }

    fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        let outer = self.scope.clone();
        self.scope.depth += 1;
        self.b.open();
        let result = body(self);
        self.scope = outer;
        (self.b.close(), result)
    }

    fn range(&mut self, start: Value, end: Value, body: impl FnOnce(&mut Self, Value)) {
        let (lanes, reversed) = (!self.scope.in_lanes && self.random.bool(), self.random.bool());
        let range = For { lanes, independent: true, reversed, ..self.b.range(start, end) };
        let (body, ()) = self.nested(|this| {
            this.scope.in_lanes |= lanes;
            this.scope.values.extend([range.counter; 3]);
            body(this, range.counter);
        });
        self.b.push(Stmt::For(For { body, ..range }));
    }

    fn along(&mut self, size: usize, body: impl FnOnce(&mut Self, Value)) {
        let (start, end) = (self.b.int(0), self.b.size(size));
        self.range(start, end, |this, counter| {
            this.scope.positions.push((size, counter));
            body(this, counter);
        });
    }

    fn table(&mut self, kind: TableKind, ty: Type) -> Table {
        self.b.function.new_table("table", kind, ty, vec![Extent::Size(0), Extent::Size(1)])
    }

    fn each_cell(&mut self, body: impl FnOnce(&mut Self, [Value; 2])) {
        self.along(0, |this, i| this.along(1, |this, j| body(this, [i, j])));
    }

    fn tabulate(&mut self) {
        let (ty, is_partial) = (self.pick(&TYPES), self.random.bool());
        let kind = if self.random.bool() { TableKind::Assigned } else { TableKind::Saved };
        let table = self.table(kind, ty);
        if is_partial {
            self.b.push(Stmt::Fill(table, 1.0));
        }
        self.each_cell(|this, index| {
            let stores = if is_partial { this.value(Type::Bool, 2) } else { this.b.bool(true) };
            let value = this.value(ty, 3);
            this.b.when(stores, |b| b.store(table, &index, value));
        });
        self.scope.readable.push(table);
    }

    fn gather_sums(&mut self) {
        let ty = self.pick(&[SINGLE, Type::REAL]);
        let sums = self.table(TableKind::Accumulator, ty);
        self.b.push(Stmt::Fill(sums, 0.0));
        self.scope.sums.push(sums);
        [sums, self.scope.sums[0]].into_iter().for_each(|table| self.overlap(table));
        self.each_cell(|this, _| this.statement());
        self.statement();
        self.scan(sums);
        self.each_cell(|this, index| {
            let sum = this.b.load(sums, &index);
            let (table, value) = (this.scope.sums[0], this.b.convert(SINGLE, sum));
            this.b.push(Stmt::Accumulate { table, index: index.into(), value });
        });
    }

    /// Each cell of a row passes something on to the next.
    fn scan(&mut self, table: Table) {
        let (start, end, reversed) = (self.b.int(1), self.b.size(1), self.random.bool());
        self.along(0, |this, row| {
            let range = For { reversed, ..this.b.range(start, end) };
            let (body, ()) = this.nested(|this| {
                let left = this.b.with_int(Binary::Sub, range.counter, 1);
                let (from, to) =
                    if reversed { (range.counter, left) } else { (left, range.counter) };
                for _ in 0..2 {
                    let cell = this.b.load(table, &[row, from]);
                    let (value, index) =
                        (this.bounded(cell), vec![row, this.pick(&[to, to, from])]);
                    this.b.push(Stmt::Accumulate { table, index, value });
                }
            });
            this.b.push(Stmt::For(For { body, ..range }));
        });
    }

    fn statement(&mut self) {
        for _ in 0..2 {
            match self.random.u32(if self.scope.depth > 3 { 4..8 } else { 0..8 }) {
                0 => {
                    let size = self.random.usize(..3);
                    self.along(size, |this, _| this.statement());
                }
                1 => {
                    let (start, length) = (self.value(Type::Int, 1), self.value(Type::Int, 1));
                    let length = self.b.with_int(Binary::Mod, length, 6);
                    let end = self.b.binary(Binary::Add, start, length);
                    let three = self.b.int(3);
                    let near = self.b.with_int(Binary::Mod, start, 5);
                    let (start, end) = self.pick(&[(start, end), (near, three), (three, length)]);
                    self.range(start, end, |this, _| this.statement());
                }
                2 => _ = self.branch(SINGLE, Self::statement),
                3 => {
                    let (ty, combine) =
                        (self.pick(&[Type::Int, SINGLE, Type::REAL]), self.pick(&COMBINES));
                    let initial = self.value(ty, 1);
                    let var = self.b.declare(combine, initial);
                    self.scope.vars.push(var);
                    self.statement();
                    self.scope.vars.pop();
                    let total = self.b.read(var);
                    let total = self.bounded(total);
                    self.scope.values.extend([total; 4]);
                    self.accumulate();
                }
                4 | 5 if let Some(&var) = self.random.choice(&self.scope.vars) => {
                    let value = self.value(self.b.function[var].ty, 2);
                    self.b.update(var, value);
                }
                _ => self.accumulate(),
            }
        }
    }

    fn accumulate(&mut self) {
        let table = self.pick(&self.scope.sums.clone());
        let (index, value) = (self.index(table), self.value(self.b.function[table].ty, 2));
        // NaN, which only padding holds, would fail both.
        let holds = self.b.compare(Comparison::Eq, value, value);
        self.b.push(Stmt::Check { holds, site: Site(0), shown: index.clone() });
        self.b.push(Stmt::Guard(holds));
        self.b.push(Stmt::Accumulate { table, index, value });
    }

    /// Each cell of a row adds to its own sum, and to some before it.
    fn overlap(&mut self, table: Table) {
        let reach = self.random.i64(1..6);
        let (start, end) = (self.b.int(reach), self.b.size(1));
        self.along(0, |this, row| {
            this.range(start, end, |this, column| {
                this.scope.positions.push((1, column));
                for _ in 0..3 {
                    let column = this.b.with_int(Binary::Sub, column, this.random.i64(0..=reach));
                    let value = this.value(this.b.function[table].ty, 2);
                    this.b.push(Stmt::Accumulate { table, index: vec![row, column], value });
                }
            });
        });
    }

    fn branch(&mut self, ty: Type, effects: fn(&mut Self)) -> Value {
        let condition = self.value(Type::Bool, 2);
        let [then, otherwise] = [effects, |_| ()].map(|effects| {
            self.nested(|this| {
                effects(this);
                this.value(ty, 1)
            })
        });
        self.b.merge(condition, then, otherwise)
    }

    fn index(&mut self, table: Table) -> Vec<Value> {
        let shape = self.b.function[table].shape.clone();
        let position = |extent: Extent| {
            let Extent::Size(size) = extent else { unreachable!() };
            match self.scope.positions.iter().rfind(|known| known.0 == size) {
                Some(&(_, position)) if self.random.u32(..4) > 0 => position,
                _ => {
                    let (any, length) = (self.value(Type::Int, 0), self.b.size(size));
                    self.b.binary(Binary::Mod, any, length)
                }
            }
        };
        shape.into_iter().map(position).collect()
    }

    /// A load from the cell before, where there is one.
    fn neighbour(&mut self, table: Table, mut index: Vec<Value>) -> Value {
        let (axis, zero) = (self.random.usize(..index.len()), self.b.int(0));
        let (exists, own) = (self.b.compare(Comparison::Lt, zero, index[axis]), index.clone());
        index[axis] = self.b.with_int(Binary::Sub, index[axis], 1);
        let [near, own] = [index, own].map(|index| self.b.block(|b| b.load(table, &index)));
        self.b.merge(exists, near, own)
    }

    fn bounded(&mut self, value: Value) -> Value {
        if self.b.ty(value) == Type::Int {
            return value;
        }
        let value = self.b.with_real(Binary::Min, value, 8.0);
        self.b.with_real(Binary::Max, value, -8.0)
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let known = self.scope.values.iter().copied().filter(|&value| self.b.ty(value) == ty);
        match (self.random.choice(Vec::from_iter(known)), ty, self.random.u32(..6)) {
            (Some(value), _, 2..) => value,
            (_, Type::Int, 0) => self.b.size(self.random.usize(..3)),
            (_, Type::Int, _) => self.b.int(self.random.i64(-2..5)),
            (_, Type::Bool, _) => self.b.bool(self.random.bool()),
            _ => self.b.real_as(ty, self.random.i8(-3..4).into()),
        }
    }

    fn value(&mut self, ty: Type, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let tables = self.scope.readable.iter().filter(|&&table| self.b.function[table].ty == ty);
        let value =
            match (self.random.u32(..10), self.random.choice(Vec::from_iter(tables.copied()))) {
                (0..3, Some(table)) => match self.index(table) {
                    index if index.is_empty() || self.random.bool() => self.b.load(table, &index),
                    index => self.neighbour(table, index),
                },
                (3, _) => {
                    let [condition, a, b] = [Type::Bool, ty, ty].map(|ty| self.value(ty, depth));
                    self.b.select(condition, a, b)
                }
                (4, _) if self.scope.depth < 4 && depth > 0 => self.branch(ty, |_| ()),
                _ if ty == Type::Bool => self.condition(depth),
                _ if ty == Type::Int => {
                    use Binary::*;
                    let op = self.pick(&[Add, Add, Sub, Sub, Mul, FloorDiv, Mod, Min, Max]);
                    let [a, b] = [(); 2].map(|()| self.value(ty, depth));
                    self.b.binary(op, a, b)
                }
                _ => self.real(ty, depth),
            };
        self.scope.values.push(value);
        value
    }

    fn condition(&mut self, depth: u32) -> Value {
        use {Binary::*, Comparison::*};
        let ty = self.pick(&TYPES);
        let [a, b] = [(); 2].map(|()| self.value(ty, depth));
        let (logic, comparison) = (self.pick(&[And, Or]), self.pick(&[Eq, Ne, Lt, Le]));
        let checked = self.pick(&[Add, Sub, Mul, FloorDiv, Mod]);
        match (ty, self.random.u32(..4)) {
            (Type::Bool, 0) => self.b.unary(Unary::Not, a),
            (Type::Bool, _) => self.b.binary(logic, a, b),
            (Type::Int, 0) => self.b.op(Type::Bool, Op::Fits(checked, a, b)),
            _ => self.b.compare(comparison, a, b),
        }
    }

    fn real(&mut self, ty: Type, depth: u32) -> Value {
        use {Binary::*, Unary::*};
        let source = self.pick(&[Type::Int, SINGLE, Type::REAL, ty]);
        let mut a = self.value(source, depth);
        a = self.b.convert(ty, a);
        a = self.bounded(a);
        let b = self.value(ty, depth);
        let (binary, unary) = (self.pick(&[Add, Sub, Mul, Min, Max]), self.pick(&[Neg, Abs]));
        let value = match self.random.u32(..6) {
            0 => self.b.unary(unary, a),
            1 => self.b.op(ty, Op::MulAdd(a, b, a)),
            2 => {
                let power = self.b.unary(Pow2, a);
                let scaled = self.b.with_real(Mul, power, 3.0);
                let [exponent, mantissa] = [Exponent, Mantissa].map(|op| self.b.unary(op, scaled));
                let three = self.b.binary(Add, mantissa, mantissa);
                self.b.binary(Sub, exponent, three)
            }
            _ => self.b.binary(binary, a, b),
        };
        self.bounded(value)
    }
}
