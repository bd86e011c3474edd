//! Whether two accesses can touch one cell, and in which order.
//!
//! The question is put to the solver with two copies of every symbol that can differ between the
//! two executions.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Assume, Forms, Formula, Linear, Loop, Place, Solver, Symbol, Symbols, System, survey};
use crate::ir::{Access, Op, Stmt, Table};

/// A statement that touches a cell.
#[derive(Debug)]
pub struct Touch {
    pub kind: TouchKind,
    pub index: Vec<Linear>,
    /// As in a [`Visit`](super::Visit).
    pub position: usize,
    pub place: Rc<Place>,
    /// What earlier checks have established.
    pub passed: Vec<Formula>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TouchKind {
    Load,
    Store,
    Claim(Access),
}

impl Touch {
    /// Every touch in an outermost block of the `wanted` tables, in order.
    pub fn all(
        block: &[Stmt],
        forms: &Forms,
        wanted: impl Fn(Table) -> bool,
    ) -> BTreeMap<Table, Vec<Touch>> {
        let mut touches = BTreeMap::<_, Vec<_>>::new();
        survey(block, forms, |visit| {
            let (table, index, kind) = match visit.stmt {
                Stmt::Let(_, Op::Load(table, index)) => (table, index, TouchKind::Load),
                Stmt::Store { table, index, .. } | Stmt::Accumulate { table, index, .. } => {
                    (table, index, TouchKind::Store)
                }
                Stmt::Claim { table, index, access } => (table, index, TouchKind::Claim(*access)),
                _ => return,
            };
            if wanted(*table) {
                let own_checks = visit.passed.iter().rev().take(index.len());
                touches.entry(*table).or_default().push(Touch {
                    kind,
                    index: forms.index(index),
                    position: visit.position,
                    place: visit.place.clone(),
                    passed: own_checks.map(|&passed| passed.clone()).collect(),
                });
            }
        });
        touches
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, TouchKind::Store | TouchKind::Claim(Access::Write { .. }))
    }

    /// Every pair of a store and a load among the touches of one table.
    pub fn flows(touches: &[Touch]) -> impl Iterator<Item = (&Touch, &Touch)> {
        let loads = touches.iter().filter(|touch| !touch.writes());
        let stores = touches.iter().filter(|touch| touch.writes());
        stores.flat_map(move |store| loads.clone().map(move |load| (store, load)))
    }

    /// Whether data decide where it touches, or if it runs.
    pub fn depends_on_data(&self, symbols: &Symbols) -> bool {
        self.symbols().any(|symbol| symbols[symbol].from_data)
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        let index = self.index.iter().flat_map(Linear::symbols);
        index.chain(self.place.facts().flat_map(Formula::symbols))
    }

    /// What is known of its symbols, whether or not it runs.
    pub fn definitions<'s>(&self, symbols: &'s Symbols, assume: Assume) -> System<'s> {
        let mut system = System::new(symbols, assume);
        self.symbols().for_each(|symbol| system.define(symbol));
        system
    }

    /// What is known when it runs.
    pub fn facts(&self, symbols: &Symbols) -> Vec<Formula> {
        let mut system = self.definitions(symbols, Assume::Narrow);
        self.place.facts().chain(&self.passed).for_each(|fact| system.add(fact.clone()));
        system.formulas
    }
}

/// The names that another execution has for symbols.
#[derive(Clone, Copy)]
pub struct Twin<'s> {
    pub symbols: &'s Symbols,
    /// In how many of the outermost loops both executions are in the same iteration.
    pub shared: usize,
    pub copy: u32,
}

impl Twin<'_> {
    pub fn symbol(self, symbol: Symbol) -> Symbol {
        match self.symbols[symbol].depth <= self.shared {
            true => symbol,
            false => Symbol { copy: self.copy, ..symbol },
        }
    }

    pub fn form(self, form: &Linear) -> Linear {
        form.renamed(&|symbol| self.symbol(symbol))
    }

    pub fn formula(self, formula: &Formula) -> Formula {
        formula.renamed(&|symbol| self.symbol(symbol))
    }

    /// `own` touches the cell that the twin of `other` does.
    pub fn same_cell(self, own: &Touch, other: &Touch) -> Formula {
        let axes = own.index.iter().zip(&other.index);
        Formula::all(axes.map(|(a, b)| Formula::equal(a, &self.form(b))))
    }

    /// How many iterations of the loop later the twin runs.
    pub fn lead(self, along: &Loop) -> Linear {
        let ahead = Linear::from(self.symbol(along.counter)) - &along.counter.into();
        if along.reversed { -&ahead } else { ahead }
    }
}

impl<'s> Solver<'s> {
    /// Whether `second` may touch a cell in a later iteration of `along` than `first` did, in one
    /// iteration of the loops around that.
    pub fn may_carry(&mut self, along: &Loop, first: &Touch, second: &Touch) -> bool {
        let twin = self.twin(self.symbols[along.counter].depth - 1);
        self.may_meet(first, second, twin, Formula::non_negative(twin.lead(along) + -1))
    }

    /// Whether `second` may touch a cell after `first` did.
    pub fn may_follow(&mut self, first: &Touch, second: &Touch) -> bool {
        let common = first.place.common_loops(&second.place);
        let twin = self.twin(common.last().map_or(0, |last| self.symbols[last.counter].depth));
        common.iter().any(|along| self.may_carry(along, first, second))
            || first.position < second.position && self.may_meet(first, second, twin, Formula::TRUE)
    }

    /// Whether `load` may take the cell of `store` in a later iteration of the outer of the two
    /// loops around both, although a new order of the iterations would run it too soon. `slack` is
    /// negative just then, given how many iterations of each loop later the load runs.
    pub fn may_overtake(
        &mut self,
        store: &Touch,
        load: &Touch,
        slack: impl FnOnce(&Linear, Linear) -> Linear,
    ) -> bool {
        let twin = self.twin(0);
        let [outer, inner] = [0, 1].map(|depth| twin.lead(&store.place.loops[depth]));
        let zero = &Linear::default();
        let overtakes =
            Formula::below(zero, &outer).and(Formula::below(&slack(&outer, inner), zero));
        self.may_meet(store, load, twin, overtakes)
    }

    pub fn twin(&self, shared: usize) -> Twin<'s> {
        Twin { symbols: self.symbols, shared, copy: 1 }
    }

    /// Whether `first` and the twin of `second` may touch one cell where `condition` holds.
    fn may_meet(&mut self, first: &Touch, second: &Touch, twin: Twin, condition: Formula) -> bool {
        let meeting = condition.and(twin.same_cell(first, second));
        if meeting == Formula::FALSE || self.is_spent() {
            return meeting != Formula::FALSE;
        }
        // The indices alone settle most questions.
        let mut formulas = vec![meeting];
        if self.contradicts(&formulas) {
            return false;
        }
        formulas.extend(first.facts(self.symbols));
        for fact in second.facts(self.symbols).iter().map(|fact| twin.formula(fact)) {
            if !formulas.contains(&fact) {
                formulas.push(fact);
            }
        }
        !self.contradicts(&formulas)
    }
}
