//! Dice in; expressions out. An access comes with the guards that keep it legal.

use super::tree::{Bound, Candidate, Expr, Holds, Loop};
use super::{Array, Fault, Generator, Index, K};

/// The conditions under which an expression may be evaluated, in the order to test them.
type Guards = Vec<Expr>;

fn all(guards: Guards) -> Option<Expr> {
    guards.into_iter().reduce(|a, b| a.op("and", b))
}

fn guarded(guards: Guards, value: Expr, otherwise: Expr) -> Expr {
    match all(guards) {
        Some(guard) => guard.choose(value, otherwise),
        None => value,
    }
}

const REDUCTIONS: [&str; 9] =
    ["max", "min", "max", "min", "sum", "sum", "logsumexp", "hardmax", "hardmin"];

impl Generator {
    /// A counter or a name; the latest are the likeliest.
    pub fn known_int(&mut self) -> Index {
        let count = self.scope.ints.len();
        if count == 0 {
            return Index::number(self.dice.below(3) as i64);
        }
        let back = self.dice.below(count).min(self.dice.below(count));
        self.scope.ints[count - 1 - back].clone()
    }

    /// Some expressions of every type go through a `def`.
    fn maybe_defined(&mut self, expr: Expr) -> Expr {
        if self.dice.one_in(16) { self.define(expr) } else { expr }
    }

    pub fn int(&mut self, depth: usize) -> Expr {
        let expr = self.plain_int(depth);
        self.maybe_defined(expr)
    }

    pub fn condition(&mut self, depth: usize) -> Expr {
        let expr = self.plain_condition(depth);
        self.maybe_defined(expr)
    }

    /// Its static type is always real.
    pub fn real(&mut self, depth: usize) -> Expr {
        let expr = self.plain_real(depth);
        self.maybe_defined(expr)
    }

    /// The next cell of an `int` table, from one that the sweep has passed.
    pub fn int_recurrence(&mut self, table: &Array) -> Expr {
        let mut guards = Guards::new();
        let mut index: Vec<_> = self.scope.sweep.at.iter().map(|(at, _)| at.clone()).collect();
        let (axis, behind) = self.behind(&mut guards);
        index[axis] = behind;
        let earlier = self.cell(table, index, &mut guards);
        let next = guarded(guards, earlier, Expr::Int(0)).op("+", self.int(1));
        self.condition(1).choose(next.op("%", Expr::Int(4)), self.int(0))
    }

    fn plain_int(&mut self, depth: usize) -> Expr {
        let inner = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 { 4 } else { 12 }) {
            0 | 1 => self.known_int().expr,
            2 if self.dice.one_in(4) => Expr::Name("two".into()),
            2 => Expr::Int(self.dice.below(4) as i64),
            3 => self.extent().expr(),
            4 | 5 => {
                let mut guards = Guards::new();
                let value = self.data(&mut guards).expr;
                guarded(guards, value, Expr::Int(1))
            }
            6 => self.int(inner).op(self.dice.pick(&["+", "-", "*"]), self.int(0)),
            7 => self
                .int(inner)
                .op(self.dice.pick(&["%", "//"]), Expr::Int(self.dice.pick(&[2, 3, -2]))),
            8 => self.int(inner).op(self.dice.pick(&["%", "//"]), self.int(0).apply("abs").plus(1)),
            9 => self.condition(inner).choose(self.int(inner), self.int(0)),
            10 => self.int(inner).extreme(self.dice.pick(&["max", "min", "hardmax"]), self.int(0)),
            _ => {
                let always = Candidate { value: self.int(0), loops: Vec::new(), guard: None };
                let more = self.scoped(|this| {
                    let extent = this.extent();
                    let loops = vec![this.range(0, extent).0];
                    let guard = this.dice.one_in(2).then(|| this.condition(0));
                    Candidate { value: this.int(inner), loops, guard }
                });
                let name = self.dice.pick(&["sum", "max", "min"]);
                Expr::Reduce { name, int: true, candidates: vec![always, more] }
            }
        }
    }

    fn plain_condition(&mut self, depth: usize) -> Expr {
        let inner = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 { 4 } else { 8 }) {
            2 if !self.scope.conditions.is_empty() => self.dice.pick(&self.scope.conditions),
            3 | 4 => {
                self.real(inner).op(self.dice.pick(&["<", ">", "<=", ">="]), Expr::Real(0.125))
            }
            5 | 6 => {
                self.condition(inner).op(self.dice.pick(&["and", "or"]), self.condition(inner))
            }
            7 => self.condition(inner).apply("not"),
            _ => {
                self.int(depth).op(self.dice.pick(&["<", "!=", "==", "<=", ">", ">="]), self.int(0))
            }
        }
    }

    fn plain_real(&mut self, depth: usize) -> Expr {
        let inner = depth.saturating_sub(1);
        let square = |x: Expr| x.op("^", Expr::Int(2));
        match self.dice.below(if depth == 0 { 4 } else { 16 }) {
            0 => Expr::Name("g".into()),
            1 if !self.scope.reals.is_empty() => self.dice.pick(&self.scope.reals),
            1..=4 => {
                let mut guards = Guards::new();
                let value = if self.dice.one_in(4) {
                    self.table_cell(&mut guards)
                } else {
                    self.input_cell(&mut guards)
                };
                guarded(
                    guards,
                    value,
                    self.dice.pick(&[Expr::Int(0), Expr::Real(-0.5), Expr::Name("g".into())]),
                )
            }
            5..=7 => self.real(inner).op(self.dice.pick(&["+", "+", "-", "*"]), self.real(inner)),
            8 => Expr::Real(self.dice.pick(&[0.5, 0.9, -0.25]))
                .op(self.dice.pick(&["*", "+"]), self.real(inner)),
            9 => self
                .int(inner)
                .op("/", Expr::Int(4))
                .op(self.dice.pick(&["+", "*"]), self.real(inner)),
            10 => self.condition(inner).choose(self.real(inner), self.real(inner)),
            11 | 12 => {
                let x = self.real(inner);
                match self.dice.below(14) {
                    0 => x.apply("-"),
                    1 => x.apply("abs"),
                    2 => x.op("^", Expr::Int(self.dice.pick(&[2, 3, 1, 0]))),
                    3 => square(x).plus(1).apply("sqrt"),
                    4 => square(x).plus(1).apply("log"),
                    5 => square(x).apply("-").apply("exp"),
                    6 => x.apply("exp").plus(1).op("^", Expr::Int(-1)),
                    7 | 8 => x.apply(self.dice.pick(&["tanh", "sigmoid"])),
                    9 | 10 => x.apply(self.dice.pick(&["sin", "cos"])),
                    11 => square(x)
                        .plus(1)
                        .op("^", Expr::Name(self.dice.pick(&["third", "two"]).into())),
                    12 => square(x).plus(1).op("^", self.real(0)),
                    _ => self.real(0).op("/", square(x).plus(2)),
                }
            }
            _ => {
                let name = self.dice.pick(&REDUCTIONS);
                self.reduction(name, depth)
            }
        }
    }

    pub fn reduction(&mut self, name: &'static str, depth: usize) -> Expr {
        let count = self.dice.pick(&[1, 1, 2, 2, 3, 3, 4]);
        let mut candidates: Vec<_> =
            (0..count).map(|_| self.scoped(|this| this.candidate(depth - 1))).collect();
        if self.dice.one_in(3) {
            let value = if self.dice.one_in(2) { self.real(0) } else { Expr::Int(0) };
            candidates.insert(
                self.dice.below(count + 1),
                Candidate { value, loops: Vec::new(), guard: None },
            );
        }
        Expr::Reduce { name, int: false, candidates }
    }

    fn candidate(&mut self, depth: usize) -> Candidate {
        let loops =
            (0..self.dice.pick(&[0, 0, 0, 0, 0, 1, 1, 1, 2])).map(|_| self.inner_loop()).collect();
        let mut guards = Guards::new();
        if self.dice.one_in(6) {
            guards.push(self.condition(depth));
        }
        let mut value = self.table_cell(&mut guards);
        match self.dice.below(6) {
            3 => value = value.op("+", self.input_cell(&mut guards)),
            4 => value = value.op(self.dice.pick(&["+", "-"]), self.real(depth)),
            5 => value = self.real(depth),
            _ => {}
        }
        Candidate { value, loops, guard: all(guards) }
    }

    /// A loop of a reduction: over any extent, or over what the sweep has passed on one axis.
    fn inner_loop(&mut self) -> Loop {
        let sweep = self.scope.sweep.clone();
        if sweep.at.is_empty() || !self.dice.one_in(2) {
            let extent = if sweep.at.is_empty() {
                self.extent()
            } else {
                self.dice.pick(&sweep.tables[0].shape)
            };
            return self.range(0, extent).0;
        }
        let axis = self.dice.below(sweep.at.len());
        let ((at, reversed), extent) = (sweep.at[axis].clone(), sweep.tables[0].shape[axis]);
        let slip = i64::from(self.slips(Fault::AssignedAfterRead));
        let (start, end) = match reversed {
            true => (at.expr.plus(1 - slip), extent.expr()),
            false => (Expr::Int(0), at.expr.plus(slip)),
        };
        let (each, counter) = self.counter(start, end, Some(0), Some(extent));
        self.scope.behind.push((axis, counter));
        each
    }

    /// An entry of an `int` input, or of a finished `int` table.
    fn data(&mut self, guards: &mut Guards) -> Index {
        if let Some(table) = self.finished.iter().rfind(|table| table.int).cloned()
            && self.dice.one_in(2)
        {
            let index = table.shape.iter().map(|&extent| self.fitting(extent)).collect();
            return Index::unknown(self.cell(&table, index, guards));
        }
        let holds = self.dice.pick(&[Holds::Ints, Holds::Classes]);
        let input = self.inputs.iter().find(|input| input.holds == holds).unwrap().clone();
        let at = self.fitting(input.shape[0]);
        let expr = Expr::Cell(input.name.into(), vec![self.fit(at, input.shape[0], guards)]);
        if holds == Holds::Ints {
            Index::unknown(expr)
        } else {
            Index { expr, least: Some(0), below: Some(K) }
        }
    }

    /// A counter that runs along `extent` if there is one, shifted as a user would.
    fn fitting(&mut self, extent: Bound) -> Index {
        let along = |index: &&Index| index.below.is_some_and(|below| below.name == extent.name);
        let counters: Vec<_> = self.scope.ints.iter().filter(along).cloned().collect();
        if counters.is_empty() {
            return self.known_int();
        }
        let counter = counters[counters.len() - 1 - self.dice.below(counters.len())].clone();
        let excess = counter.below.map_or(0, |below| below.offset - extent.offset);
        counter.plus(-excess.max(0))
    }

    /// Any index along an axis.
    fn free(&mut self, extent: Bound, guards: &mut Guards) -> Index {
        match self.dice.below(14) {
            8 => self.fitting(extent).plus(self.dice.pick(&[-1, 1])),
            9 | 10 => self.data(guards),
            11 => Index::unknown(self.int(1)),
            12 => Index {
                expr: extent.plus(-1).expr(),
                least: Some(extent.offset - 1),
                below: Some(extent),
            },
            13 if Bound::number(1).within(extent) || extent == K => Index {
                expr: self.int(1).op("%", extent.expr()),
                least: Some(0),
                below: Some(extent),
            },
            _ => self.fitting(extent),
        }
    }

    /// Guards `index` where it is not known to be within `extent`.
    fn fit(&mut self, index: Index, extent: Bound, guards: &mut Guards) -> Expr {
        if index.least.is_none_or(|least| least < 0) && !self.slips(Fault::OutOfRange) {
            guards.push(index.expr.clone().op(">=", Expr::Int(0)));
        }
        if index.below.is_none_or(|below| !below.within(extent)) && !self.slips(Fault::OutOfRange) {
            guards.push(index.expr.clone().op("<", extent.expr()));
        }
        index.expr
    }

    /// A cell whose first indices are `fixed`.
    fn cell(&mut self, array: &Array, fixed: Vec<Index>, guards: &mut Guards) -> Expr {
        let mut fixed = fixed.into_iter();
        let index = array.shape.iter().map(|&extent| {
            let at = fixed.next().unwrap_or_else(|| self.free(extent, guards));
            self.fit(at, extent, guards)
        });
        Expr::Cell(array.name.clone(), index.collect())
    }

    /// `cell`, as a real.
    fn real_cell(&mut self, array: &Array, fixed: Vec<Index>, guards: &mut Guards) -> Expr {
        let cell = self.cell(array, fixed, guards);
        if array.int { cell.op("/", Expr::Int(4)) } else { cell }
    }

    /// Of two inputs, the one with more axes that counters run along.
    fn input_cell(&mut self, guards: &mut Guards) -> Expr {
        let mut inputs = self.inputs.clone();
        inputs.retain(|input| input.holds == Holds::Reals && !input.shape.is_empty());
        let pair = [self.dice.pick(&inputs), self.dice.pick(&inputs)];
        let runs = |axis: &Bound| {
            self.scope
                .ints
                .iter()
                .any(|index| index.below.is_some_and(|below| below.name == axis.name))
        };
        let input = pair
            .into_iter()
            .min_by_key(|input| input.shape.iter().filter(|axis| !runs(axis)).count())
            .unwrap();
        self.cell(
            &Array { name: input.name.into(), shape: input.shape, int: false },
            Vec::new(),
            guards,
        )
    }

    /// A cell that is final: of a finished table, or one that the sweep has passed.
    fn table_cell(&mut self, guards: &mut Guards) -> Expr {
        let sweep = self.scope.sweep.clone();
        if !self.finished.is_empty() && (sweep.at.is_empty() || self.dice.one_in(3)) {
            let table = self.dice.pick(&self.finished);
            return self.real_cell(&table, Vec::new(), guards);
        }
        if sweep.at.is_empty() {
            return self.input_cell(guards);
        }
        let which = self.dice.below(sweep.tables.len());
        let table = &sweep.tables[which];
        let mut index: Vec<_> = sweep.at.iter().map(|(at, _)| at.clone()).collect();
        if which < sweep.assigned && self.dice.one_in(2) {
            return self.real_cell(table, index, guards);
        }
        let (axis, behind) = self.behind(guards);
        index[axis] = behind;
        // The later axes may be anywhere; most recurrences stay near the current cell.
        if self.dice.one_in(2) {
            index.truncate(axis + 1);
        }
        for later in &mut index[axis + 1..] {
            *later = later.clone().plus(self.dice.pick(&[0, 0, -1, -1, 1]));
        }
        self.real_cell(table, index, guards)
    }

    /// An axis of the sweep, and an index on it that the sweep has passed.
    fn behind(&mut self, guards: &mut Guards) -> (usize, Index) {
        if !self.scope.behind.is_empty() && !self.dice.one_in(5) {
            return self.dice.pick(&self.scope.behind);
        }
        let axis = self.dice.below(self.scope.sweep.at.len());
        let (at, reversed) = self.scope.sweep.at[axis].clone();
        let backwards = reversed != self.slips(Fault::AssignedAfterRead);
        if self.dice.one_in(6) {
            let index = self.data(guards);
            guards.push(index.expr.clone().op(if backwards { ">" } else { "<" }, at.expr));
            return (axis, index);
        }
        let distance = self.dice.pick(&[1, 1, 1, 2]);
        (axis, at.plus(if backwards { distance } else { -distance }))
    }

    /// A reduction over a finished table, with some axes held at one end.
    pub fn summary(&mut self, table: &Array) -> Expr {
        self.scoped(|this| {
            let (mut loops, mut guards) = (Vec::new(), Guards::new());
            let index = table.shape.iter().map(|&extent| match this.dice.below(4) {
                2 => Index {
                    expr: extent.plus(-1).expr(),
                    least: Some(extent.offset - 1),
                    below: Some(extent),
                },
                _ => {
                    let (each, counter) =
                        this.counter(Expr::Int(0), extent.expr(), Some(0), Some(extent));
                    loops.push(each);
                    counter
                }
            });
            let index = index.collect();
            let value = this.real_cell(table, index, &mut guards);
            if loops.is_empty() {
                return guarded(guards, value, Expr::Int(0));
            }
            let candidates = vec![Candidate { value, loops, guard: all(guards) }];
            Expr::Reduce { name: this.dice.pick(&REDUCTIONS), int: false, candidates }
        })
    }
}
