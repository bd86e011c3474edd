//! The syntax tree of a file and its rules. It borrows the source's text.

use super::dp::{Dp, Graph};
use super::leaves::{Name, Setting};
use crate::diag::Span;

/// What a file is a list of.
#[derive(Debug)]
pub enum Item<'s> {
    Atoms {
        keyword: Span,
        atoms: Atoms<'s>,
    },
    Setting(Setting),
    Def(Def<'s>),
    /// `rule name: formula` or `rule formula`.
    Rule {
        name: Option<Name<'s>>,
        formula: Formula<'s>,
    },
    /// A formula with no `rule` before it.
    Bare(Formula<'s>),
    Dp(Dp<'s>),
    Graph(Graph<'s>),
    /// An item with a syntax error, which is reported: its first word and, if there, its second.
    Broken {
        keyword: &'s str,
        name: Option<Name<'s>>,
    },
}

#[derive(Debug)]
pub enum Atoms<'s> {
    Listed(Vec<Name<'s>>),
    /// `atoms from "path"`.
    From(Name<'s>),
}

#[derive(Debug)]
pub struct Def<'s> {
    pub name: Name<'s>,
    pub parameters: Vec<Name<'s>>,
    pub body: Formula<'s>,
}

#[derive(Debug)]
pub struct Formula<'s> {
    pub span: Span,
    pub kind: FormulaKind<'s>,
}

#[derive(Debug)]
pub enum FormulaKind<'s> {
    Constant(bool),
    /// An atom or a parameter.
    Name(&'s str),
    /// An atom in double quotes, without them.
    Quoted(&'s str),
    Call(Box<Name<'s>>, Box<[Formula<'s>]>),
    Prefix(Prefix, Box<Formula<'s>>),
    Infix(Infix, Box<[Formula<'s>; 2]>),
    /// Two or more operands, so that a long chain is not deep.
    And(Box<[Formula<'s>]>),
    Or(Box<[Formula<'s>]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    Not,
    /// `X`
    Next,
    /// `X[!]`
    StrongNext,
    /// `F`
    Eventually(Window),
    /// `G`
    Always(Window),
}

/// The frames from `first` to `last` after the present one, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub first: u64,
    /// At least `first`; `None` for `inf`.
    pub last: Option<u64>,
}

impl Window {
    /// The window of a plain `F` or `G`.
    pub const ALL: Window = Window { first: 0, last: None };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Infix {
    Implies,
    Iff,
    Until,
    WeakUntil,
    Release,
    Since,
}
