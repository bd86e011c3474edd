//! Forward mode: beside each real goes its tangent, the derivative along the caller's direction.
//!
//! The search for a reduction's level is never differentiated. The tangent of `top` stands for that
//! of the whole level: the weighted mean of the candidates' tangents if the maximum is soft, and
//! their plain mean over the support if it is sparse.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::slopes::{add, multiply, partials};
use super::twins::{self, tangent_type};
use super::weights::{Balance, iteration};
use crate::ir::{
    Binary, Block, Builder, Comparison, Function, If, Max, Merge, Op, Reduce, Renamer, Smoothing,
    Stmt, Table, Temperature, Type, Value, Var, retain,
};

/// `product` multiplies a tangent by a slope or a weight.
pub fn run(function: &mut Function, product: Binary) {
    let used = function.used_tables();
    let twin = |table| Some((table, twins::tangent(function, table)?));
    let tables = used.into_iter().filter_map(twin).collect();
    function.map_stages(|function, stage| {
        let mut lineariser = Lineariser {
            b: Builder::new(function),
            product,
            values: FxHashMap::default(),
            vars: FxHashMap::default(),
            tables: &tables,
        };
        lineariser.block(stage, None);
        lineariser.b.finish()
    });
}

/// The tangents. That of a value which is not listed is zero.
struct Lineariser<'f> {
    b: Builder<'f>,
    product: Binary,
    values: FxHashMap<Value, Value>,
    vars: FxHashMap<Var, Var>,
    tables: &'f FxHashMap<Table, Table>,
}

/// Sums over the candidates of a reduction: Σ w·ẋ and Σ w, and then Σ ẋ and Σ 1 where w > 0.
type Moments<T> = [T; 4];

/// The second pass over a reduction's body, in which an offer adds to the moments.
#[derive(Clone, Copy)]
struct Taker {
    balance: Balance,
    sums: Moments<Var>,
    position: Value,
}

impl Lineariser<'_> {
    fn tangent(&mut self, value: Value) -> Value {
        let ty = tangent_type(self.b.ty(value));
        self.values.get(&value).copied().unwrap_or_else(|| self.b.real_as(ty, 0.0))
    }

    fn set(&mut self, value: Value, tangent: Value) {
        let tangent = self.b.convert(tangent_type(self.b.ty(value)), tangent);
        self.values.insert(value, tangent);
    }

    fn block(&mut self, block: Block, taker: Option<Taker>) {
        for stmt in block {
            match stmt {
                Stmt::For(mut range) => {
                    self.b.open();
                    let position = iteration(&mut self.b, &range);
                    self.block(
                        take(&mut range.body),
                        taker.map(|taker| Taker { position, ..taker }),
                    );
                    range.body = self.b.close();
                    self.b.push(Stmt::For(range));
                }
                Stmt::If(branch) => self.branch(branch, taker),
                Stmt::Reduce(reduce) => self.reduce(reduce),
                Stmt::Offer(candidate) if let Some(taker) = taker => {
                    let terms = self.moments(taker.balance, candidate, taker.position);
                    for (sum, term) in taker.sums.into_iter().zip(terms) {
                        let term = self.b.convert(Type::REAL, term);
                        self.b.update(sum, term);
                    }
                }
                _ => {
                    self.b.push(stmt.clone());
                    self.simple(stmt);
                }
            }
        }
    }

    /// Writes the tangent of a statement that holds no others.
    fn simple(&mut self, mut stmt: Stmt) {
        match &mut stmt {
            Stmt::Let(value, op) if self.b.ty(*value).is_real() => {
                if let Some(tangent) = self.op(*value, op) {
                    self.set(*value, tangent);
                }
            }
            Stmt::Fill(table, _) if let Some(&twin) = self.tables.get(table) => {
                self.b.push(Stmt::Fill(twin, 0.0))
            }
            Stmt::Store { table, value, .. } | Stmt::Accumulate { table, value, .. }
                if let Some(&twin) = self.tables.get(table) =>
            {
                (*table, *value) = (twin, self.tangent(*value));
                self.b.push(stmt);
            }
            Stmt::Declare(var, initial)
                if self.b.ty(*initial).is_real()
                    && self.b.function[*var].combine == Binary::Add =>
            {
                let initial = self.tangent(*initial);
                self.vars.insert(*var, self.b.declare(Binary::Add, initial));
            }
            Stmt::Update(var, value) => {
                if let (Some(&twin), Some(&tangent)) = (self.vars.get(var), self.values.get(value))
                {
                    self.b.update(twin, tangent);
                }
            }
            _ => {}
        }
    }

    fn op(&mut self, value: Value, op: &Op) -> Option<Value> {
        match *op {
            Op::Load(table, ref index) => Some(self.b.load(*self.tables.get(&table)?, index)),
            Op::Read(var) => Some(self.b.read(*self.vars.get(&var)?)),
            Op::Weight { max, candidate, level } if max.smoothing != Smoothing::Hard => {
                Some(self.weight(value, max, candidate, level.top))
            }
            _ => {
                let (operands, ty, mut sum) = (op.operands(), tangent_type(self.b.ty(value)), None);
                for (position, slope) in partials(&mut self.b, value, op) {
                    if let Some(&tangent) = self.values.get(&operands[position]) {
                        let term = slope.apply(&mut self.b, self.product, tangent, ty);
                        sum = Some(add(&mut self.b, sum, term));
                    }
                }
                sum
            }
        }
    }

    /// ẇ is (ẋ − l̇)/τ, times w if the maximum is soft, or on the support if it is sparse.
    fn weight(&mut self, weight: Value, max: Max, candidate: Value, top: Value) -> Value {
        let (own, level) = (self.tangent(candidate), self.tangent(top));
        let (ty, b) = (self.b.ty(weight), &mut self.b);
        let level = b.convert(b.ty(own), level);
        let gap = b.binary(Binary::Sub, own, level);
        let mut gap = b.convert(ty, gap);
        if max.temperature == Temperature::Call {
            let tau = b.temperature(max.temperature);
            let sharpness = b.real_over(1.0, tau);
            let sharpness = b.convert(ty, sharpness);
            gap = b.binary(Binary::Mul, gap, sharpness);
        }
        match max.smoothing {
            Smoothing::Sparse => on_support(b, weight, gap),
            _ => b.binary(self.product, weight, gap),
        }
    }

    fn branch(&mut self, mut branch: If, taker: Option<Taker>) {
        let mut reals = branch.merges.clone();
        reals.retain(|merge| self.b.ty(merge.result).is_real());
        let mut arm = |block: &mut Block, merged: fn(&Merge) -> Value| {
            self.b.open();
            self.block(take(block), taker);
            let tangents: Vec<_> = reals.iter().map(|merge| self.tangent(merged(merge))).collect();
            *block = self.b.close();
            tangents
        };
        let first = arm(&mut branch.then, |merge| merge.then);
        let second = arm(&mut branch.otherwise, |merge| merge.otherwise);
        for (merge, (then, otherwise)) in reals.iter().zip(first.into_iter().zip(second)) {
            let result = self.b.function.new_value(self.b.ty(then));
            self.values.insert(merge.result, result);
            branch.merges.push(Merge { result, then, otherwise });
        }
        self.b.push(Stmt::If(branch));
    }

    fn reduce(&mut self, reduce: Reduce) {
        let balance = Balance { max: reduce.max, level: reduce.level };
        self.b.push(Stmt::Reduce(reduce.clone()));
        let sums = match reduce.flat_candidates() {
            Some(candidates) => self.flat_moments(balance, &candidates),
            None => Some(self.loop_moments(balance, reduce.body)),
        };
        let (Some([weighted, weights, plain, support]), b) = (sums, &mut self.b) else { return };
        if reduce.max.smoothing == Smoothing::Hard {
            return self.set(reduce.result, weighted);
        }
        // Rounded weights sum to 1 + ε, which would scale the tangent at every step of a path.
        // 2 − Σ w is as good as 1 / Σ w, and is finite where the weights are all 0.
        let two = b.real_as(b.ty(weights), 2.0);
        let correction = b.binary(Binary::Sub, two, weights);
        let mean = b.binary(Binary::Mul, weighted, correction);
        let level = match reduce.max.smoothing {
            Smoothing::Sparse => {
                let support = b.with_real(Binary::Max, support, 1.0);
                b.binary(Binary::Div, plain, support)
            }
            _ => mean,
        };
        self.set(reduce.result, mean);
        self.set(reduce.level.top, level);
    }

    fn flat_moments(&mut self, balance: Balance, candidates: &[Value]) -> Option<Moments<Value>> {
        (0..).zip(candidates).fold(None, |sums: Option<Moments<_>>, (position, &candidate)| {
            let position = self.b.int(position);
            let terms = self.moments(balance, candidate, position);
            Some(std::array::from_fn(|n| add(&mut self.b, sums.map(|sums| sums[n]), terms[n])))
        })
    }

    fn loop_moments(&mut self, balance: Balance, mut body: Block) -> Moments<Value> {
        // The reduction itself has made the checks.
        retain(&mut body, &mut |stmt| {
            !matches!(stmt, Stmt::Check { .. } | Stmt::Claim { .. } | Stmt::Guard(_))
        });
        let mut names = Renamer::default();
        let copy = body.iter().map(|stmt| names.copy(self.b.function, stmt)).collect();
        let (zero, position) = (self.b.real(0.0), self.b.int(0));
        let sums = [(); 4].map(|()| self.b.declare(Binary::Add, zero));
        self.block(copy, Some(Taker { balance, sums, position }));
        sums.map(|sum| self.b.read(sum))
    }

    /// One candidate's terms.
    fn moments(&mut self, balance: Balance, candidate: Value, position: Value) -> Moments<Value> {
        let (tangent, b) = (self.tangent(candidate), &mut self.b);
        let weight = balance.weigh(b, candidate, position);
        let weighted = multiply(b, self.product, weight, tangent);
        let ty = b.ty(weighted);
        let (tangent, one) = (b.convert(ty, tangent), b.real_as(ty, 1.0));
        [
            weighted,
            b.convert(ty, weight),
            on_support(b, weight, tangent),
            on_support(b, weight, one),
        ]
    }
}

/// `x` where the weight is above 0, and else 0.
fn on_support(b: &mut Builder, weight: Value, x: Value) -> Value {
    let (none, zero) = (b.real_as(b.ty(weight), 0.0), b.real_as(b.ty(x), 0.0));
    let counts = b.compare(Comparison::Lt, none, weight);
    b.select(counts, x, zero)
}
