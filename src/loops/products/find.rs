//! Finds, in a loop over columns, a soft maximum whose candidates are a row's plus a matrix's.

use rustc_hash::FxHashMap;

use crate::ir::{
    Binary, Builder, Domain, For, Function, Op, Reduce, Renamer, Stmt, Table, Type, Unary, Value,
    contains,
};

/// What a value depends on within the loop over columns, as bits.
type Dependence = u8;
const COLUMN: Dependence = 1;
const TERM: Dependence = 2;
/// It is no plain operation, and so cannot be worked out again elsewhere.
const OPAQUE: Dependence = 4;

/// The most addends of one candidate.
const MAX_ADDENDS: usize = 16;

pub struct Product {
    /// The result of the maximum.
    pub result: Value,
    pub domain: Domain,
    /// The loop over the candidates, without its body.
    pub terms: For,
    /// The conditions on the way to the maximum, with their outcomes. All columns agree on them.
    pub conditions: Vec<(Value, bool)>,
    pub matrix: Table,
    pub index: Vec<Value>,
    /// The axis of the matrix along which the candidates lie.
    pub axis: usize,
    /// What all the columns share.
    pub row: Part,
    /// What all the candidates share.
    pub column: Part,
    operations: FxHashMap<Value, Op>,
}

/// Some addends of a candidate, and the guards that they need. Each has its own sign in the exp
/// domain, which a pair ignores.
#[derive(Default)]
pub struct Part {
    pub addends: Vec<Value>,
    pub guards: Vec<Value>,
}

/// Whether it is a soft maximum over a loop, in the exp domain.
pub fn is_sum(function: &Function, stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Reduce(reduce)
        if matches!(function[reduce.residuals.top], Type::Exp(_)) && reduce.flat_candidates().is_none())
}

impl Product {
    /// A matrix must be `complete`, and its loop over the candidates `wanted`.
    pub fn find(
        function: &Function,
        columns: &For,
        complete: &dyn Fn(Table) -> bool,
        wanted: &dyn Fn(&For) -> bool,
    ) -> Option<Product> {
        let mut search = Search {
            function,
            complete,
            wanted,
            dependences: FxHashMap::from_iter([(columns.counter, COLUMN)]),
            operations: FxHashMap::default(),
            conditions: Vec::new(),
        };
        columns.independent.then(|| search.block(&columns.body))?
    }

    /// Works out again a value of the loop over columns, with the counters that `names` binds.
    pub fn emit(&self, b: &mut Builder, names: &mut Renamer, value: Value) -> Value {
        if let Some(op) = self.operations.get(&value).filter(|_| names.get(value) == value) {
            op.operands().into_iter().for_each(|operand| _ = self.emit(b, names, operand));
            names.paste(b, &[Stmt::Let(value, op.clone())]);
        }
        names.get(value)
    }
}

struct Search<'a> {
    function: &'a Function,
    complete: &'a dyn Fn(Table) -> bool,
    wanted: &'a dyn Fn(&For) -> bool,
    dependences: FxHashMap<Value, Dependence>,
    /// Those that are not `OPAQUE`.
    operations: FxHashMap<Value, Op>,
    conditions: Vec<(Value, bool)>,
}

/// Whether loads that follow it might rely on it, and so cannot move ahead of it.
fn is_barrier(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Store { .. } | Stmt::Check { .. } | Stmt::WriteOnce { .. })
}

impl Search<'_> {
    fn of(&self, value: Value) -> Dependence {
        self.dependences.get(&value).copied().unwrap_or(0)
    }

    fn define(&mut self, value: Value, op: &Op) {
        let is_opaque = match *op {
            Op::Read(_) => true,
            Op::Load(table, _) => !self.function[table].kind.is_stable(),
            _ => false,
        };
        let own = if is_opaque { OPAQUE } else { 0 };
        let dependence = op.operands().into_iter().fold(own, |all, it| all | self.of(it));
        self.dependences.insert(value, dependence);
        self.operations.extend((dependence & OPAQUE == 0).then(|| (value, op.clone())));
    }

    fn block(&mut self, block: &[Stmt]) -> Option<Product> {
        for stmt in block {
            let found = match stmt {
                Stmt::Let(value, op) => {
                    self.define(*value, op);
                    continue;
                }
                Stmt::If(branch) if self.of(branch.condition) == 0 => {
                    [(&branch.then, true), (&branch.otherwise, false)].into_iter().find_map(
                        |(arm, outcome)| {
                            self.conditions.push((branch.condition, outcome));
                            let found = self.block(arm);
                            self.conditions.pop();
                            found
                        },
                    )
                }
                Stmt::Reduce(reduce) if is_sum(self.function, stmt) => self.reduce(reduce),
                _ => None,
            };
            if found.is_some() || contains(std::slice::from_ref(stmt), is_barrier) {
                return found;
            }
            self.dependences.extend(stmt.results().into_iter().map(|result| (result, OPAQUE)));
        }
        None
    }

    fn reduce(&mut self, reduce: &Reduce) -> Option<Product> {
        let [head @ .., Stmt::For(terms)] = &reduce.body[..] else { return None };
        let [body @ .., Stmt::Offer(candidate)] = &terms.body[..] else { return None };
        let Type::Exp(domain) = self.function[reduce.result] else { return None };
        self.dependences.insert(terms.counter, TERM);
        let mut row = Part::default();
        let mut column = Part::default();
        for stmt in head.iter().chain(body) {
            match *stmt {
                Stmt::Let(value, ref op) => self.define(value, op),
                Stmt::Guard(holds) if self.of(holds) == TERM => row.guards.push(holds),
                Stmt::Guard(holds) if self.of(holds) & !COLUMN == 0 => column.guards.push(holds),
                _ => return None,
            }
        }
        let mut cells = Vec::new();
        for addend in self.addends(*candidate)? {
            match self.of(addend) {
                TERM => row.addends.push(addend),
                0 | COLUMN => column.addends.push(addend),
                _ => cells.push(addend),
            }
        }
        let [cell] = cells[..] else { return None };
        let Op::Load(matrix, index) = self.operations.get(&cell)?.clone() else { return None };
        let axis = index.iter().position(|&at| at == terms.counter)?;
        let is_product = !row.addends.is_empty()
            && index.iter().filter(|&&at| self.of(at) & TERM != 0).count() == 1
            && self.of(terms.start) | self.of(terms.end) == 0
            && (self.complete)(matrix)
            && (self.wanted)(terms);
        is_product.then(|| Product {
            result: reduce.result,
            domain,
            terms: For { body: Vec::new(), ..*terms },
            conditions: self.conditions.clone(),
            matrix,
            index,
            axis,
            row,
            column,
            operations: self.operations.clone(),
        })
    }

    /// The pairs whose product is the candidate's.
    fn addends(&self, candidate: Value) -> Option<Vec<Value>> {
        let mut pending = vec![candidate];
        let mut addends = Vec::new();
        while let Some(value) = pending.pop() {
            match self.operations.get(&value).filter(|_| self.of(value) == COLUMN | TERM) {
                Some(&Op::Binary(Binary::Add, a, b)) => pending.extend([b, a]),
                Some(&Op::Unary(Unary::Neg, a)) => pending.push(a),
                _ => addends.push(value),
            }
            (addends.len() + pending.len() <= MAX_ADDENDS).then_some(())?;
        }
        Some(addends)
    }
}
