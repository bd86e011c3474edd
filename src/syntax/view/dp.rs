//! A `dp` and its statements.
//!
//! No declared name is a reserved word, and nothing nests deeper than the language's limit.

use super::{Expr, List, Name, Setting, skip};
use crate::diag::Span;
use crate::syntax::tree::Children;
use crate::syntax::{Node, Rule};

#[derive(Clone)]
pub struct Dp<'t> {
    pub name: Name<'t>,
    pub inputs: List<'t, Input<'t>>,
    pub body: Block<'t>,
}

impl<'t> From<Node<'t>> for Dp<'t> {
    fn from(node: Node<'t>) -> Dp<'t> {
        let mut children = node.children();
        let name = children.expect().into();
        let inputs =
            List { rest: children, take: |rest| rest.next_if(Rule::input).map(Input::from) };
        skip(&mut children, Rule::input);
        Dp { name, inputs, body: Block(children.expect()) }
    }
}

pub struct Input<'t> {
    pub name: Name<'t>,
    pub shared: bool,
    pub int: bool,
    /// Empty for `real` and `int`.
    pub shape: List<'t, Size<'t>>,
}

impl<'t> From<Node<'t>> for Input<'t> {
    fn from(node: Node<'t>) -> Input<'t> {
        let mut children = node.children();
        let shared = children.next_if(Rule::shared).is_some();
        let name = children.expect().into();
        let int = children.next_if(Rule::int_type).is_some();
        skip(&mut children, Rule::real_type);
        Input { name, shared, int, shape: List::of(children) }
    }
}

/// The length of an input's axis: names and whole numbers, with `+` or `-` between them.
pub struct Size<'t> {
    pub span: Span,
    pub terms: List<'t, SizeTerm<'t>>,
}

pub struct SizeTerm<'t> {
    pub is_subtracted: bool,
    /// A name, or the digits of `number`.
    pub name: Name<'t>,
    pub number: Option<u64>,
}

impl<'t> From<Node<'t>> for Size<'t> {
    fn from(node: Node<'t>) -> Size<'t> {
        let term = |rest: &mut Children<'t>| {
            let is_subtracted = rest.next_if(Rule::sign).is_some_and(|sign| sign.text() == "-");
            let name = Name::from(rest.next()?);
            Some(SizeTerm { is_subtracted, name, number: name.text.parse().ok() })
        };
        Size { span: node.span(), terms: List { rest: node.children(), take: term } }
    }
}

#[derive(Clone, Copy)]
pub struct Block<'t>(Node<'t>);

impl<'t> Block<'t> {
    /// Those without a syntax error.
    pub fn statements(self) -> impl Iterator<Item = Statement<'t>> {
        self.0.children().filter(|line| line.rule() != Rule::broken).map(Statement::from)
    }

    /// The closing brace.
    pub fn close(self) -> Span {
        let end = self.0.span().end;
        Span { start: end - 1, end }
    }
}

/// The grammar takes any statement anywhere; which belong where is the checker's to say.
pub struct Statement<'t> {
    pub span: Span,
    pub kind: StatementKind<'t>,
}

pub enum StatementKind<'t> {
    Setting(Setting),
    Table {
        name: Name<'t>,
        shape: List<'t, Expr<'t>>,
        int: bool,
        fill: Expr<'t>,
    },
    /// `cell` is the span of `table[indices]`. There are no indices in `x = 1`.
    Assign {
        cell: Span,
        table: Name<'t>,
        indices: List<'t, Expr<'t>>,
        value: Expr<'t>,
    },
    For {
        loops: List<'t, Loop<'t>>,
        body: Block<'t>,
    },
    Let {
        name: Name<'t>,
        value: Expr<'t>,
    },
    /// `require condition, "message"`.
    Require {
        condition: Expr<'t>,
        message: Name<'t>,
    },
    /// `output name`, or `output name = value`.
    Output {
        name: Name<'t>,
        value: Option<Expr<'t>>,
    },
    Return(Expr<'t>),
}

impl<'t> From<Node<'t>> for Statement<'t> {
    fn from(node: Node<'t>) -> Statement<'t> {
        let mut children = node.children();
        let kind = match node.rule() {
            Rule::table => StatementKind::Table {
                name: children.expect().into(),
                shape: List::of(children.expect().children()),
                int: children.next_if(Rule::int_type).is_some(),
                fill: children.expect().into(),
            },
            Rule::assignment => {
                let name = children.expect();
                // A name has no children, and so stands for no indices.
                let indices = children.next_if(Rule::indices).unwrap_or(name);
                StatementKind::Assign {
                    cell: name.span().to(indices.span()),
                    table: name.into(),
                    indices: List::of(indices.children()),
                    value: children.expect().into(),
                }
            }
            Rule::for_head => StatementKind::For {
                loops: Loop::list(&mut children),
                body: Block(children.expect()),
            },
            Rule::binding => StatementKind::Let {
                name: children.expect().into(),
                value: children.expect().into(),
            },
            Rule::requirement => StatementKind::Require {
                condition: children.expect().into(),
                message: children.expect().into(),
            },
            Rule::output => StatementKind::Output {
                name: children.expect().into(),
                value: children.next().map(Expr::from),
            },
            Rule::result => StatementKind::Return(children.expect().into()),
            _ => StatementKind::Setting(Setting::of(node).expect("the last kind of statement")),
        };
        Statement { span: node.span(), kind }
    }
}

/// `name in start..end`.
pub struct Loop<'t> {
    pub name: Name<'t>,
    /// `rev(…)`
    pub reversed: bool,
    pub start: Expr<'t>,
    /// `..=`
    pub inclusive: bool,
    pub end: Expr<'t>,
}

impl<'t> Loop<'t> {
    /// Takes the loops at the front of `children`.
    pub(super) fn list(children: &mut Children<'t>) -> List<'t, Loop<'t>> {
        let take = |rest: &mut Children<'t>| {
            let mut parts = rest.next_if(Rule::counter)?.children();
            Some(Loop {
                name: parts.expect().into(),
                reversed: parts.next_if(Rule::rev).is_some(),
                start: parts.expect().into(),
                inclusive: parts.expect().text() == "..=",
                end: parts.expect().into(),
            })
        };
        let loops = List { rest: *children, take };
        skip(children, Rule::counter);
        loops
    }
}
