//! Dice in; the tables and loops of a program out.
//!
//! A program is a few sweeps. Each fills one or two tables, cell by cell, from inputs, finished
//! tables and the cells that it has passed. So the three checks hold at all sizes, unless a
//! [`Fault`] is asked for.

mod dice;
mod expressions;
pub mod tree;

pub use self::dice::Dice;
use self::tree::{Bound, Dp, Expr, Holds, Input, Loop, Statement};

pub const N: Bound = Bound::of("N");
pub const M: Bound = Bound::of("M");
/// Never 0, and never ragged.
pub const K: Bound = Bound::of("K");
pub const N_PLUS_M: Bound = Bound::of("N + M");
const COUNT: Bound = Bound::of("k");

/// Which check the generator tries to break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    OutOfRange,
    AssignedTwice,
    AssignedAfterRead,
}

/// An integer, with what is known of it: `least <= expr < below`.
#[derive(Clone)]
pub struct Index {
    pub expr: Expr,
    pub least: Option<i64>,
    pub below: Option<Bound>,
}

impl Index {
    pub fn unknown(expr: Expr) -> Index {
        Index { expr, least: None, below: None }
    }

    pub fn number(n: i64) -> Index {
        Index { expr: Expr::Int(n), least: Some(n), below: Some(Bound::number(n + 1)) }
    }

    pub fn plus(self, offset: i64) -> Index {
        let (least, below) = (self.least.map(|n| n + offset), self.below.map(|n| n.plus(offset)));
        Index { expr: self.expr.plus(offset), least, below }
    }
}

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub shape: Vec<Bound>,
    pub int: bool,
}

/// The sweep whose body is being written.
#[derive(Clone, Default)]
pub struct Sweep {
    pub tables: Vec<Array>,
    /// For each axis, where the sweep is and whether it runs backwards.
    pub at: Vec<(Index, bool)>,
    /// How many of the tables have the current cell assigned.
    pub assigned: usize,
}

/// What an expression may use.
#[derive(Clone, Default)]
pub struct Scope {
    pub ints: Vec<Index>,
    pub reals: Vec<Expr>,
    pub conditions: Vec<Expr>,
    /// Counters that stay behind the sweep, with the axis on which they do.
    pub behind: Vec<(usize, Index)>,
    pub sweep: Sweep,
}

pub struct Generator {
    pub dice: Dice,
    pub fault: Option<Fault>,
    pub inputs: Vec<Input>,
    pub finished: Vec<Array>,
    pub scope: Scope,
    pub defs: Vec<Expr>,
    names: usize,
}

pub fn program(mut dice: Dice, fault: Option<Fault>) -> Dp {
    let input =
        |name, shared, holds, shape: &[Bound]| Input { name, shared, holds, shape: shape.to_vec() };
    let inputs = vec![
        input("x", false, Holds::Reals, &[N]),
        input("c", false, Holds::Reals, &[N, M]),
        input("e", false, Holds::Reals, &[N, K]),
        input("w", !dice.one_in(4), Holds::Reals, &[K, K]),
        input("y", false, Holds::Reals, &[M.plus(1)]),
        input("z", false, Holds::Reals, &[M, Bound::number(2), K]),
        input("g", dice.one_in(2), Holds::Reals, &[]),
        input("p", false, Holds::Ints, &[N]),
        input("q", false, Holds::Classes, &[M]),
        input("k", dice.one_in(2), Holds::Count, &[]),
        input("s", false, Holds::Reals, &[N_PLUS_M]),
    ];
    let mut this = Generator {
        dice,
        fault,
        inputs,
        finished: Vec::new(),
        scope: Scope::default(),
        defs: Vec::new(),
        names: 0,
    };
    let mut statements = Vec::new();
    for _ in 0..this.dice.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 2, 3]) {
        this.lets(&mut statements);
        this.sweep(&mut statements);
    }
    let result = this.result();
    Dp { defs: this.defs, inputs: this.inputs, statements, result }
}

impl Generator {
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Moves `body` to a `def`, and gives the call.
    pub fn define(&mut self, body: Expr) -> Expr {
        let call = Expr::Call(self.name("d"), Box::new(body));
        self.defs.push(call.clone());
        call
    }

    /// Runs `body`, and forgets the names that it declares.
    pub fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = body(self);
        self.scope = outer;
        result
    }

    /// Whether to plant the fault here.
    pub fn slips(&mut self, fault: Fault) -> bool {
        self.fault == Some(fault) && self.dice.one_in(3)
    }

    pub fn extent(&mut self) -> Bound {
        let doubled = Bound { scale: 2, ..M }.plus(1);
        let (two, three) = (Bound::number(2), Bound::number(3));
        self.dice.pick(&[
            N,
            N,
            N.plus(1),
            N.plus(1),
            M,
            M.plus(1),
            K,
            K,
            two,
            three,
            COUNT.plus(1),
            doubled,
            N_PLUS_M,
        ])
    }

    /// A loop over `start..end`, whose counter comes into scope, known to be in `least..below`.
    pub fn counter(
        &mut self,
        start: Expr,
        end: Expr,
        least: Option<i64>,
        below: Option<Bound>,
    ) -> (Loop, Index) {
        let name = self.name("i");
        let index = Index { expr: Expr::Name(name.clone()), least, below };
        self.scope.ints.push(index.clone());
        let (inclusive, reversed) = (self.dice.one_in(4), self.dice.one_in(4));
        (Loop { name, start, end: end.plus(-i64::from(inclusive)), inclusive, reversed }, index)
    }

    /// A loop over all or part of `least..below`: a triangle, a band, or a range read from data.
    pub fn range(&mut self, least: i64, below: Bound) -> (Loop, Index) {
        let (mut start, mut end) = (Expr::Int(least), below.expr());
        match self.dice.below(12) {
            8 => start = start.extreme("max", self.known_int().expr),
            9 => end = end.extreme("min", self.known_int().expr.plus(1)),
            10 => {
                let middle = self.known_int().expr;
                start = start.extreme("max", middle.clone().op("-", COUNT.expr()));
                end = end.extreme("min", middle.op("+", COUNT.expr()).plus(1));
            }
            11 => {
                start = start.extreme("max", self.int(1).plus(-2));
                end = end.extreme("min", self.int(1).plus(2));
            }
            _ => {}
        }
        self.counter(start, end, Some(least), Some(below))
    }

    fn lets(&mut self, statements: &mut Vec<Statement>) {
        while self.dice.one_in(5) {
            let name = self.name("t");
            let (kind, named) = (self.dice.below(4), Expr::Name(name.clone()));
            let value = match kind {
                2 => self.int(2),
                3 => self.condition(2),
                _ => self.real(2),
            };
            match kind {
                2 => self.scope.ints.push(Index::unknown(named)),
                3 => self.scope.conditions.push(named),
                _ => self.scope.reals.push(named),
            }
            statements.push(Statement::Let(name, value));
        }
    }

    fn sweep(&mut self, statements: &mut Vec<Statement>) {
        let shape: Vec<_> =
            (0..self.dice.pick(&[1, 1, 2, 2, 2, 2, 2, 3])).map(|_| self.extent()).collect();
        let (reduction, unreached) =
            self.dice.pick(&[("max", -f64::INFINITY), ("min", f64::INFINITY)]);
        let mut ints =
            self.dice.pick(&[&[false][..], &[false], &[false], &[false, false]]).to_vec();
        if self.dice.one_in(4) {
            ints.insert(self.dice.below(ints.len() + 1), true);
        }
        let table = |int| Array { name: self.name("v"), shape: shape.clone(), int };
        let tables = Vec::from_iter(ints.into_iter().map(table));
        for table in &tables {
            let fill = match table.int {
                true => Expr::Int(self.dice.pick(&[0, 2, -1])),
                false => Expr::Real(self.dice.pick(&[0.0, 0.5, unreached, unreached])),
            };
            statements.push(Statement::Table(table.name.clone(), shape.clone(), fill));
        }
        // The sweep may leave out the first row, which then keeps its fill or is assigned first.
        let first = self.dice.below(2) as i64;
        if first == 1 && Bound::number(1).within(shape[0]) && !self.dice.one_in(4) {
            statements.extend(self.scoped(|this| this.first_row(&tables[0], vec![Expr::Int(0)])));
        }
        let sweep = Sweep { tables: tables.clone(), ..Sweep::default() };
        statements.extend(self.scoped(|this| this.loops(sweep, first, reduction)));
        self.finished.extend(tables);
    }

    fn first_row(&mut self, table: &Array, mut index: Vec<Expr>) -> Vec<Statement> {
        let Some(&extent) = table.shape.get(index.len()) else {
            let value = if table.int { self.int(1) } else { self.real(1) };
            return vec![Statement::Assign(table.name.clone(), index, value)];
        };
        let (each, at) = self.range(0, extent);
        index.push(at.expr);
        vec![Statement::For(each, self.first_row(table, index))]
    }

    /// The loops over the axes that `sweep` has not entered, from `first` on.
    fn loops(
        &mut self,
        mut sweep: Sweep,
        mut first: i64,
        reduction: &'static str,
    ) -> Vec<Statement> {
        let Some(&extent) = sweep.tables[0].shape.get(sweep.at.len()) else {
            self.scope.sweep = sweep;
            return self.cells(reduction);
        };
        let mut statements = Vec::new();
        if !sweep.at.is_empty() {
            self.lets(&mut statements);
        }
        if self.slips(Fault::AssignedTwice) {
            first = 0;
        }
        let shift = self.dice.pick(&[0, 0, 0, 1, -1]);
        let past = i64::from(self.slips(Fault::OutOfRange) && self.dice.one_in(3));
        let (each, counter) = self.range(first - shift, extent.plus(past - shift));
        sweep.at.push((counter.plus(shift), each.reversed));
        let first = i64::from(self.dice.one_in(3));
        statements.push(Statement::For(each, self.loops(sweep, first, reduction)));
        statements
    }

    fn cells(&mut self, reduction: &'static str) -> Vec<Statement> {
        let mut statements = Vec::new();
        for table in self.scope.sweep.tables.clone() {
            self.lets(&mut statements);
            let mut index: Vec<_> =
                self.scope.sweep.at.iter().map(|(at, _)| at.expr.clone()).collect();
            if self.slips(Fault::AssignedTwice) {
                let axis = self.dice.below(index.len());
                let (at, data) = (index[axis].clone(), self.int(1).apply("abs"));
                let folded =
                    [at.clone().op("//", Expr::Int(2)), Expr::Int(0), at.extreme("min", data)];
                index[axis] = self.dice.pick(&folded);
            }
            let value = match self.dice.below(6) {
                _ if table.int => self.int_recurrence(&table),
                0 => self.real(2),
                1 | 2 => self.reduction(reduction, 2),
                _ => self.real(1).op("+", self.reduction(reduction, 2)),
            };
            if table.int {
                self.scope.ints.push(Index::unknown(Expr::Cell(table.name.clone(), index.clone())));
            }
            statements.push(Statement::Assign(table.name, index, value));
            self.scope.sweep.assigned += 1;
        }
        statements
    }

    /// Takes in the last table, so that no sweep is wasted.
    fn result(&mut self) -> Expr {
        let Some(table) = self.finished.last().cloned() else { return self.real(3) };
        let mut result = self.summary(&table);
        while self.dice.one_in(3) {
            let table = self.dice.pick(&self.finished);
            let more = if self.dice.one_in(2) { self.real(2) } else { self.summary(&table) };
            result = result.op("+", more);
        }
        result
    }
}
