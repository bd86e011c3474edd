//! Expansion: typed Core goes in, and what comes out has only the loops and arithmetic that a
//! processor has.
//!
//! Each reduction becomes the sweeps that its kind writes. A real in the exp domain becomes two
//! floats, exponentials and logarithms become polynomials, and claims become a table of states. A
//! sweep may expand the body of its reduction once more, so every name is made anew each time. That
//! is sound because such a body stores nothing, and only its first run keeps its checks and guards.

use rustc_hash::FxHashMap;

use crate::analysis::Bounds;
use crate::ir::{
    Access, Binary, Block, Builder, Comparison, Constant, Domain, For, Function, If, Merge, Op,
    Stmt, Table, TableInfo, TableKind, Temperature, Type, Unary, Value, Var,
};
use crate::numerics::{Arithmetic, Number, Pair, elementary, exact_parts, maths};
use crate::reduction::{Expanded, Expansion, Sink, Weighing};

/// What has happened to a claimed cell. It starts at 0.
const READ: i64 = 1;
const WRITTEN: i64 = 2;

pub fn run(function: &mut Function, arithmetic: Arithmetic) {
    let mut expander = Expander {
        arithmetic,
        bounds: Bounds::of(function),
        numbers: FxHashMap::default(),
        sums: FxHashMap::default(),
        vars: FxHashMap::default(),
        halves: FxHashMap::default(),
        states: FxHashMap::default(),
        fills: Block::new(),
        in_lanes: false,
    };
    function.rewrite_stages(|b, stage| {
        let stage = expander.block(b, &stage, &mut |_, _| {});
        b.extend(expander.fills.drain(..).chain(stage));
    });
}

struct Expander {
    arithmetic: Arithmetic,
    bounds: Bounds,
    numbers: FxHashMap<Value, Number>,
    /// The top and the sum behind each plain soft maximum, from which its pair needs no logarithm.
    sums: FxHashMap<Value, (Temperature, Value, Value)>,
    vars: FxHashMap<Var, Var>,
    /// The mantissas and the exponents of each table in the exp domain.
    halves: FxHashMap<Table, [Table; 2]>,
    states: FxHashMap<Table, Table>,
    /// What the stage must start with, for its tables of states.
    fills: Block,
    in_lanes: bool,
}

impl Expansion for Expander {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn in_lanes(&self) -> bool {
        self.in_lanes
    }

    fn candidate(&self, b: &mut Builder, value: Value) -> Number {
        match self.number(value) {
            Number::Pair(pair) => Number::Pair(pair.usable(b)),
            plain => plain,
        }
    }

    fn splice(&mut self, b: &mut Builder, block: &[Stmt], sink: Sink) {
        block.iter().for_each(|stmt| self.stmt(b, stmt, sink));
    }
}

impl Expander {
    /// A value that expansion itself made stands for itself.
    fn number(&self, value: Value) -> Number {
        self.numbers.get(&value).copied().unwrap_or(Number::Plain(value))
    }

    fn plain(&self, value: Value) -> Value {
        self.number(value).plain()
    }

    fn index(&self, index: &[Value]) -> Vec<Value> {
        index.iter().map(|&value| self.plain(value)).collect()
    }

    fn block(&mut self, b: &mut Builder, block: &[Stmt], sink: Sink) -> Block {
        b.block(|b| self.splice(b, block, sink)).0
    }

    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt, sink: Sink) {
        match *stmt {
            Stmt::Let(value, ref op) => {
                let number = match b.ty(value) {
                    Type::Exp(domain) => self.exp_op(b, domain, op),
                    ty => Number::Plain(self.plain_op(b, ty, op)),
                };
                self.numbers.insert(value, number);
            }
            Stmt::Fill(table, x) if let Type::Exp(domain) = b.function[table].ty => {
                self.fill(b, table, x, domain)
            }
            Stmt::Store { table, ref index, value }
                if let Number::Pair(pair) = self.number(value) =>
            {
                self.store(b, table, &self.index(index), pair)
            }
            Stmt::Declare(var, initial) => {
                self.vars.insert(var, b.declare(b.function[var].combine, self.plain(initial)));
            }
            Stmt::Update(var, value) => b.update(self.vars[&var], self.plain(value)),
            Stmt::For(ref range) => {
                let counter = b.function.new_value(Type::Int);
                self.numbers.insert(range.counter, Number::Plain(counter));
                let start = self.plain(range.start);
                let end = self.plain(range.end);
                let outer = self.in_lanes;
                self.in_lanes |= range.lanes;
                let body = self.block(b, &range.body, sink);
                self.in_lanes = outer;
                b.push(Stmt::For(For { counter, start, end, body, ..*range }));
            }
            Stmt::If(ref branch) => self.branch(b, branch, sink),
            Stmt::Reduce(ref reduce) => {
                let Expanded { result, top, rest, sum } = reduce.max.kind().expand(b, self, reduce);
                if let (Some(sum), Number::Plain(top)) = (sum, top) {
                    self.sums.insert(reduce.result, (reduce.max.temperature, top, sum));
                }
                let numbers = [result, top, Number::Plain(rest)];
                self.numbers.extend(stmt.results().into_iter().zip(numbers));
            }
            Stmt::Offer(candidate) => {
                let candidate = self.candidate(b, candidate);
                sink(b, candidate)
            }
            Stmt::WriteOnce { table, ref index, access } => {
                self.claim(b, table, &self.index(index), access)
            }
            _ => {
                let mut stmt = stmt.clone();
                stmt.map_operands(|operand| self.plain(operand));
                b.push(stmt);
            }
        }
    }

    fn branch(&mut self, b: &mut Builder, branch: &If, sink: Sink) {
        let then = self.block(b, &branch.then, sink);
        let otherwise = self.block(b, &branch.otherwise, sink);
        let mut merges = Vec::new();
        for merge in &branch.merges {
            let merged =
                self.number(merge.then).either(self.number(merge.otherwise), |then, otherwise| {
                    let result = b.function.new_value(b.ty(then));
                    merges.push(Merge { result, then, otherwise });
                    result
                });
            self.numbers.insert(merge.result, merged);
        }
        b.push(Stmt::If(If { condition: self.plain(branch.condition), then, otherwise, merges }));
    }

    fn plain_op(&self, b: &mut Builder, ty: Type, op: &Op) -> Value {
        let precision = self.arithmetic.precision;
        let value = match *op {
            Op::Read(var) => b.read(self.vars[&var]),
            Op::Unary(Unary::Narrow | Unary::Output, x) => self.plain(x),
            Op::Unary(Unary::Exp, x) => maths::exp(b, self.plain(x)),
            Op::Unary(Unary::Log, x) => maths::log(b, self.plain(x)),
            Op::Unary(Unary::Softplus, x) => maths::softplus(b, self.plain(x), precision),
            Op::Unary(Unary::Share, x) => maths::share(b, self.plain(x)),
            Op::Unary(Unary::LogOfRest, x) => maths::log_of_rest(b, self.plain(x)),
            Op::Unary(Unary::Sigmoid, x) => elementary::sigmoid(b, self.plain(x)),
            Op::Unary(Unary::Tanh, x) => elementary::tanh(b, self.plain(x)),
            Op::Unary(Unary::Sin, x) => elementary::sin(b, self.plain(x)),
            Op::Unary(Unary::Cos, x) => elementary::cos(b, self.plain(x)),
            Op::Binary(Binary::Pow, x, y) => elementary::pow(b, self.plain(x), self.plain(y)),
            Op::Binary(Binary::Scale, x, y) => maths::scale(b, self.plain(x), self.plain(y)),
            Op::Weight { max, candidate, residuals } => {
                let weighing = Weighing {
                    temperature: max.temperature,
                    candidate: self.candidate(b, candidate),
                    top: self.number(residuals.top),
                    rest: self.plain(residuals.rest),
                };
                max.kind().expand_weight(b, self.arithmetic, weighing)
            }
            Op::Octaves(x) => self.number(x).pair().within(b, 1).exponent,
            Op::Scaled(x, top) => self.number(x).pair().within(b, 1).share(b, self.plain(top)),
            Op::Convert(x) if let Type::Exp(domain) = b.ty(x) => {
                self.number(x).pair().to_real(b, domain, precision)
            }
            _ => b.op(ty, op.with_operands(|operand| self.plain(operand))),
        };
        b.convert(ty, value)
    }

    fn exp_op(&mut self, b: &mut Builder, domain: Domain, op: &Op) -> Number {
        Number::Pair(match *op {
            Op::Const(Constant::Real(bits)) => {
                Pair::constant(b, f64::from_bits(bits), domain, self.arithmetic)
            }
            Op::Load(table, ref index) => {
                Pair::stored(self.halves(b, table).map(|half| b.load(half, &self.index(index))))
            }
            Op::Unary(Unary::Neg, x) => self.number(x).pair(),
            Op::Binary(Binary::Add, x, y) => self.number(x).pair().times(b, self.number(y).pair()),
            Op::Select(condition, x, y) => {
                let condition = self.plain(condition);
                return self.number(x).either(self.number(y), |x, y| b.select(condition, x, y));
            }
            Op::Convert(x) if let Type::Exp(from) = b.ty(x) => {
                let pair = self.number(x).pair().in_format(b, domain.float);
                if from.negated == domain.negated { pair } else { pair.reciprocal(b) }
            }
            Op::Unscaled(x, n) => Pair::of_parts(b, self.plain(x), self.plain(n)),
            Op::Convert(x)
                if let Some(&(temperature, top, sum)) = self.sums.get(&x)
                    && (temperature, false) == (domain.temperature, domain.negated) =>
            {
                let sum = b.convert(Type::Real(domain.float), sum);
                Pair::of_real(b, top, domain, self.arithmetic).times_sum(b, sum)
            }
            Op::Convert(x) => Pair::of_real(b, self.plain(x), domain, self.arithmetic),
            _ => unreachable!("the exp domain has no {op:?}"),
        })
    }

    fn halves(&mut self, b: &mut Builder, table: Table) -> [Table; 2] {
        *self.halves.entry(table).or_insert_with(|| {
            let TableInfo { name, kind, ty, shape, .. } = b.function[table].clone();
            let ty = b.function.slope_type(ty);
            ["mantissa", "exponent"].map(|half| {
                b.function.new_table(format!("{name}_{half}"), kind.clone(), ty, shape.clone())
            })
        })
    }

    fn store(&mut self, b: &mut Builder, table: Table, index: &[Value], pair: Pair) {
        let parts = pair.within(b, 1).parts();
        self.halves(b, table).into_iter().zip(parts).for_each(|(half, x)| b.store(half, index, x));
    }

    /// A pair that depends on the temperature is stored cell by cell.
    fn fill(&mut self, b: &mut Builder, table: Table, x: f64, domain: Domain) {
        if let Some(parts) = exact_parts(x, domain) {
            let halves = self.halves(b, table);
            return halves.into_iter().zip(parts).for_each(|(half, x)| b.push(Stmt::Fill(half, x)));
        }
        let pair = Pair::constant(b, x, domain, self.arithmetic);
        let shape = b.function[table].shape.clone();
        b.each_cell(&shape, false, &mut |b, index| self.store(b, table, index, pair));
    }

    fn claim(&mut self, b: &mut Builder, table: Table, index: &[Value], access: Access) {
        let states = *self.states.entry(table).or_insert_with(|| {
            let TableInfo { name, shape, .. } = b.function[table].clone();
            let kind = TableKind::Buffer { per_lane: false };
            let states = b.function.new_table(format!("{name}_state"), kind, Type::Int, shape);
            self.fills.push(Stmt::Fill(states, 0.0));
            states
        });
        let state = b.load(states, index);
        if let Access::Write { twice, after_read } = access {
            for (site, earlier) in [(twice, WRITTEN), (after_read, READ)] {
                let earlier = b.int(earlier);
                let holds = b.compare(Comparison::Ne, state, earlier);
                b.push(Stmt::Check { holds, site, shown: index.to_vec() });
            }
        }
        let state =
            b.with_int(Binary::Max, state, if access == Access::Read { READ } else { WRITTEN });
        b.store(states, index, state);
    }
}
