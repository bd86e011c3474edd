//! Whether two accesses can touch one cell, and in which order.
//!
//! The question is put to the solver with two copies of every symbol that can differ between the
//! two executions.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{
    AffineForms, Assume, Constraint, IterationDomain, Linear, Loop, Solver, Symbol, Symbols,
    System, survey,
};
use crate::ir::{Access, Op, Stmt, Table};

/// A statement that touches a cell.
#[derive(Debug)]
pub struct TableAccess {
    pub kind: AccessKind,
    pub index: Vec<Linear>,
    /// As in a [`Visit`](super::Visit).
    pub position: usize,
    pub domain: Rc<IterationDomain>,
    /// What earlier checks have established.
    pub passed: Vec<Constraint>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessKind {
    Load,
    Store,
    WriteOnce(Access),
}

impl TableAccess {
    /// Every access in an outermost block of the `wanted` tables, in order.
    pub fn all(
        block: &[Stmt],
        forms: &AffineForms,
        wanted: impl Fn(Table) -> bool,
    ) -> BTreeMap<Table, Vec<TableAccess>> {
        let mut accesses = BTreeMap::<_, Vec<_>>::new();
        survey(block, forms, |visit| {
            let (table, index, kind) = match visit.stmt {
                Stmt::Let(_, Op::Load(table, index)) => (table, index, AccessKind::Load),
                Stmt::Store { table, index, .. } | Stmt::Accumulate { table, index, .. } => {
                    (table, index, AccessKind::Store)
                }
                Stmt::WriteOnce { table, index, access } => {
                    (table, index, AccessKind::WriteOnce(*access))
                }
                _ => return,
            };
            if wanted(*table) {
                let own_checks = visit.passed.iter().rev().take(index.len());
                accesses.entry(*table).or_default().push(TableAccess {
                    kind,
                    index: forms.index(index),
                    position: visit.position,
                    domain: visit.domain.clone(),
                    passed: own_checks.map(|&passed| passed.clone()).collect(),
                });
            }
        });
        accesses
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, AccessKind::Store | AccessKind::WriteOnce(Access::Write { .. }))
    }

    /// Every pair of a store and a load among the accesses of one table.
    pub fn flows(accesses: &[TableAccess]) -> impl Iterator<Item = (&TableAccess, &TableAccess)> {
        let loads = accesses.iter().filter(|access| !access.writes());
        let stores = accesses.iter().filter(|access| access.writes());
        stores.flat_map(move |store| loads.clone().map(move |load| (store, load)))
    }

    /// Whether data decide where it touches, or if it runs.
    pub fn depends_on_data(&self, symbols: &Symbols) -> bool {
        self.symbols().any(|symbol| symbols[symbol].from_data)
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        let index = self.index.iter().flat_map(Linear::symbols);
        index.chain(self.domain.facts().flat_map(Constraint::symbols))
    }

    /// What is known of its symbols, whether or not it runs.
    pub fn definitions<'s>(&self, symbols: &'s Symbols, assume: Assume) -> System<'s> {
        let mut system = System::new(symbols, assume);
        self.symbols().for_each(|symbol| system.define(symbol));
        system
    }

    /// What is known when it runs.
    pub fn facts(&self, symbols: &Symbols) -> Vec<Constraint> {
        let mut system = self.definitions(symbols, Assume::Narrow);
        self.domain.facts().chain(&self.passed).for_each(|fact| system.add(fact.clone()));
        system.constraints
    }
}

/// The names that another execution has for symbols.
#[derive(Clone, Copy)]
pub struct Primed<'s> {
    pub symbols: &'s Symbols,
    /// In how many of the outermost loops both executions are in the same iteration.
    pub shared: usize,
    pub copy: u32,
}

impl Primed<'_> {
    pub fn symbol(self, symbol: Symbol) -> Symbol {
        match self.symbols[symbol].depth <= self.shared {
            true => symbol,
            false => Symbol { copy: self.copy, ..symbol },
        }
    }

    pub fn form(self, form: &Linear) -> Linear {
        form.renamed(&|symbol| self.symbol(symbol))
    }

    pub fn constraint(self, constraint: &Constraint) -> Constraint {
        constraint.renamed(&|symbol| self.symbol(symbol))
    }

    /// `own` touches the cell that the primed copy of `other` does.
    pub fn same_cell(self, own: &TableAccess, other: &TableAccess) -> Constraint {
        let axes = own.index.iter().zip(&other.index);
        Constraint::all(axes.map(|(a, b)| Constraint::equal(a, &self.form(b))))
    }

    /// How many iterations of the loop later the primed copy runs.
    pub fn lead(self, along: &Loop) -> Linear {
        let ahead = Linear::from(self.symbol(along.counter)) - &along.counter.into();
        if along.reversed { -&ahead } else { ahead }
    }
}

impl<'s> Solver<'s> {
    /// Whether `second` may touch a cell in a later iteration of `along` than `first` did, in one
    /// iteration of the loops around that.
    pub fn may_carry(&mut self, along: &Loop, first: &TableAccess, second: &TableAccess) -> bool {
        let primed = self.primed(self.symbols[along.counter].depth - 1);
        self.may_meet(first, second, primed, Constraint::non_negative(primed.lead(along) + -1))
    }

    /// Whether `second` may touch a cell after `first` did.
    pub fn may_follow(&mut self, first: &TableAccess, second: &TableAccess) -> bool {
        let common = first.domain.common_loops(&second.domain);
        let primed = self.primed(common.last().map_or(0, |last| self.symbols[last.counter].depth));
        common.iter().any(|along| self.may_carry(along, first, second))
            || first.position < second.position
                && self.may_meet(first, second, primed, Constraint::TRUE)
    }

    /// Whether `load` may take the cell of `store` in a later iteration of the outer of the two
    /// loops around both, although a new order of the iterations would run it too soon. `slack` is
    /// negative just then, given how many iterations of each loop later the load runs.
    pub fn may_overtake(
        &mut self,
        store: &TableAccess,
        load: &TableAccess,
        slack: impl FnOnce(&Linear, Linear) -> Linear,
    ) -> bool {
        let primed = self.primed(0);
        let [outer, inner] = [0, 1].map(|depth| primed.lead(&store.domain.loops[depth]));
        let zero = &Linear::default();
        let overtakes =
            Constraint::below(zero, &outer).and(Constraint::below(&slack(&outer, inner), zero));
        self.may_meet(store, load, primed, overtakes)
    }

    pub fn primed(&self, shared: usize) -> Primed<'s> {
        Primed { symbols: self.symbols, shared, copy: 1 }
    }

    /// Whether `first` and the primed copy of `second` may touch one cell where `condition` holds.
    pub fn may_meet(
        &mut self,
        first: &TableAccess,
        second: &TableAccess,
        primed: Primed,
        condition: Constraint,
    ) -> bool {
        let meeting = condition.and(primed.same_cell(first, second));
        if meeting == Constraint::FALSE || self.is_spent() {
            return meeting != Constraint::FALSE;
        }
        // The indices alone settle most questions.
        let mut constraints = vec![meeting];
        if self.contradicts(&constraints) {
            return false;
        }
        constraints.extend(first.facts(self.symbols));
        for fact in second.facts(self.symbols).iter().map(|fact| primed.constraint(fact)) {
            if !constraints.contains(&fact) {
                constraints.push(fact);
            }
        }
        !self.contradicts(&constraints)
    }
}
