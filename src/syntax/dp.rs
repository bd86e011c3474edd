//! The syntax tree of `dp` blocks and graphs.
//!
//! No declared name is a reserved word, and nothing nests deeper than the language's limit.

use super::leaves::{Name, Setting};
use crate::diag::Span;

#[derive(Debug)]
pub struct Dp<'s> {
    pub name: Name<'s>,
    pub inputs: Vec<Input<'s>>,
    pub body: Block<'s>,
}

#[derive(Debug)]
pub struct Input<'s> {
    pub name: Name<'s>,
    pub shared: bool,
    pub int: bool,
    /// Empty for `real` and `int`.
    pub shape: Vec<Size<'s>>,
}

/// `N`, `3`, `N + 1` or `N - 1`.
#[derive(Clone, Copy, Debug)]
pub struct Size<'s> {
    pub span: Span,
    pub name: Option<Name<'s>>,
    pub offset: i64,
}

#[derive(Debug)]
pub struct Block<'s> {
    pub statements: Vec<Statement<'s>>,
    /// The closing brace.
    pub close: Span,
}

/// The grammar takes any statement anywhere; which belong where is the checker's to say.
#[derive(Debug)]
pub struct Statement<'s> {
    /// For a loop, only its head.
    pub span: Span,
    pub kind: StatementKind<'s>,
}

#[derive(Debug)]
pub enum StatementKind<'s> {
    Setting(Setting),
    Table {
        name: Name<'s>,
        shape: Vec<Expr<'s>>,
        fill: Expr<'s>,
    },
    /// `cell` is the span of `table[indices]`. There are no indices in `x = 1`.
    Assign {
        cell: Span,
        table: Name<'s>,
        indices: Vec<Expr<'s>>,
        value: Expr<'s>,
    },
    For {
        loops: Vec<Loop<'s>>,
        body: Block<'s>,
    },
    Let {
        name: Name<'s>,
        value: Expr<'s>,
    },
    /// `require condition, "message"`.
    Require {
        condition: Expr<'s>,
        message: &'s str,
    },
    Return(Expr<'s>),
}

/// `name in start..end`.
#[derive(Debug)]
pub struct Loop<'s> {
    pub name: Name<'s>,
    pub start: Expr<'s>,
    pub end: Expr<'s>,
    /// `..=`
    pub inclusive: bool,
    /// `rev(…)`
    pub reversed: bool,
}

#[derive(Debug)]
pub struct Expr<'s> {
    pub span: Span,
    pub kind: ExprKind<'s>,
}

#[derive(Debug)]
pub enum ExprKind<'s> {
    /// Never negative, but for `-9223372036854775808`: `-1` is a negation.
    Int(i64),
    /// A number with a point or an exponent, or `inf`.
    Real(f64),
    Name(&'s str),
    Index(Name<'s>, Vec<Expr<'s>>),
    /// A function or a reduction; the grammar does not tell them apart.
    Call(Name<'s>, Vec<Candidate<'s>>),
    /// `base ^ 2`, `base ^ -1`.
    Power(Box<Expr<'s>>, i64),
    Negate(Box<Expr<'s>>),
    Not(Box<Expr<'s>>),
    /// Operators of one precedence, grouped to the left, so that a long sum is not deep. A
    /// comparison has exactly one.
    Chain(Box<Expr<'s>>, Vec<ChainLink<'s>>),
    /// The condition, then the two branches.
    If(Box<[Expr<'s>; 3]>),
}

/// One more operator of a chain, and its right operand.
#[derive(Debug)]
pub struct ChainLink<'s> {
    /// From the start of the chain to here, with any parentheses around an operand.
    pub span: Span,
    pub operator: Operator,
    pub right: Expr<'s>,
}

/// `value {for name in range} [if condition]`.
#[derive(Debug)]
pub struct Candidate<'s> {
    pub value: Expr<'s>,
    pub loops: Vec<Loop<'s>>,
    pub condition: Option<Expr<'s>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Mul,
    Div,
    FloorDiv,
    Mod,
    Add,
    Sub,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

#[derive(Debug)]
pub struct Graph<'s> {
    pub name: Name<'s>,
    pub settings: Vec<Setting>,
    pub edges: Edges<'s>,
}

#[derive(Debug)]
pub enum Edges<'s> {
    /// Each edge's two ends, in source order: `a -> b, c` is two edges.
    Listed(Vec<[Name<'s>; 2]>),
    /// `from "path"`.
    From(Name<'s>),
}
