//! Formulas in which each name has become a row, a variable or a definition.

use super::scalar::Scalar;
use crate::check::definitions::DefId;
use crate::logic::Function;
use crate::syntax::{Expr, Operator};

pub struct Term<'t> {
    /// What it was made from.
    pub expr: Expr<'t>,
    pub kind: TermKind<'t>,
}

pub enum TermKind<'t> {
    Truth(bool),
    Atom(u32),
    Number(Scalar),
    /// Its place among the `def`'s parameters, and then the variables of the quantifiers around it.
    Variable(usize),
    /// It has as many arguments as the definition takes.
    Call(DefId, Box<[Term<'t>]>),
    Function(Function, Box<Term<'t>>),
    Prefix(Box<Link<'t>>),
    Chain(Box<Term<'t>>, Box<[Link<'t>]>),
    Set(Box<[Term<'t>]>),
    AllAtoms,
    Quantifier(Box<Quantifier<'t>>),
}

/// An operator, and the operand after it.
pub struct Link<'t> {
    pub operator: Operator,
    pub window: Option<Box<[Term<'t>; 2]>>,
    pub operand: Term<'t>,
}

/// One directly inside another of its kind is part of that one.
pub struct Quantifier<'t> {
    pub is_forall: bool,
    pub binders: Vec<Binder<'t>>,
    pub body: Term<'t>,
}

pub struct Binder<'t> {
    pub set: Term<'t>,
    /// The tests whose last variable is this one, so that they prune as early as they can.
    pub tests: Vec<Test<'t>>,
}

pub struct Test<'t> {
    pub relation: Operator,
    pub sides: [Term<'t>; 2],
}

impl<'t> Term<'t> {
    /// Its operands, if it is a chain of `&`.
    pub fn conjuncts(&self) -> Option<impl Iterator<Item = &Term<'t>>> {
        let TermKind::Chain(first, links) = &self.kind else { return None };
        let operands = std::iter::once(&**first).chain(links.iter().map(|link| &link.operand));
        (links[0].operator == Operator::And).then_some(operands)
    }

    /// Calls `visit` on each variable inside it, and that variable's place.
    pub fn for_each_variable(&self, visit: &mut impl FnMut(&Term<'t>, usize)) {
        let operands: Vec<&Term> = match &self.kind {
            &TermKind::Variable(index) => return visit(self, index),
            TermKind::Call(_, operands) | TermKind::Set(operands) => operands.iter().collect(),
            TermKind::Function(_, operand) => vec![operand],
            TermKind::Prefix(link) => link.terms().collect(),
            TermKind::Chain(first, links) => {
                std::iter::once(&**first).chain(links.iter().flat_map(Link::terms)).collect()
            }
            TermKind::Quantifier(quantifier) => {
                let binders = quantifier.binders.iter();
                let sides = binders.clone().flat_map(|it| &it.tests).flat_map(|test| &test.sides);
                binders.map(|binder| &binder.set).chain(sides).chain([&quantifier.body]).collect()
            }
            _ => return,
        };
        operands.into_iter().for_each(|operand| operand.for_each_variable(visit));
    }
}

impl<'t> Link<'t> {
    fn terms(&self) -> impl Iterator<Item = &Term<'t>> {
        self.window.iter().flat_map(|bounds| bounds.iter()).chain([&self.operand])
    }
}
