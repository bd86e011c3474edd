//! Formulas and a `dp`'s expressions. They are one type, since a `def` can serve both.

use super::{List, Loop, Name, skip};
use crate::diag::Span;
use crate::syntax::tree::Children;
use crate::syntax::{Node, Operator, Rule};

/// It stands for what is inside any parentheses around it.
#[derive(Clone, Copy)]
pub struct Expr<'t>(pub Node<'t>);

impl<'t> From<Node<'t>> for Expr<'t> {
    fn from(mut node: Node<'t>) -> Expr<'t> {
        while matches!(node.rule(), Rule::group | Rule::parenthesis) {
            node = node.children().expect();
        }
        Expr(node)
    }
}

pub enum ExprKind<'t> {
    /// Never negative: `-1` is a negation.
    Int(u64),
    /// A number with a point or an exponent, or `inf` where that is a keyword.
    Real(f64),
    Truth(bool),
    Name(Name<'t>),
    /// An atom in double quotes.
    Quoted(Name<'t>),
    Set(List<'t, Expr<'t>>),
    /// The set `atoms`.
    AllAtoms,
    Index(Name<'t>, List<'t, Expr<'t>>),
    /// A `def`, a function or a reduction; the grammar does not tell them apart.
    Call(Name<'t>, List<'t, Candidate<'t>>),
    Prefix(Operation<'t>),
    /// Operators of one precedence, grouped to the left, so that a long sum is not deep. Only `&`,
    /// `|`, `and`, `or`, sums and products have more than one.
    Chain(Expr<'t>, List<'t, Operation<'t>>),
    /// The condition, then the two branches.
    If([Expr<'t>; 3]),
    Quantifier(Quantifier<'t>),
}

impl<'t> Expr<'t> {
    pub fn span(self) -> Span {
        self.0.span()
    }

    pub fn text(self) -> &'t str {
        self.0.text()
    }

    pub fn kind(self) -> ExprKind<'t> {
        let mut children = self.0.children();
        let text = self.text();
        match self.0.rule() {
            Rule::atom | Rule::variable => ExprKind::Name(self.0.into()),
            Rule::quoted_atom => ExprKind::Quoted(self.0.into()),
            Rule::number if let Ok(n) = text.parse() => ExprKind::Int(n),
            Rule::number | Rule::infinity => {
                ExprKind::Real(text.parse().expect("the builder has checked the number"))
            }
            Rule::constant => ExprKind::Truth(text.eq_ignore_ascii_case("true")),
            Rule::set => ExprKind::Set(List::of(children)),
            Rule::all_atoms => ExprKind::AllAtoms,
            Rule::cell => {
                ExprKind::Index(children.expect().into(), List::of(children.expect().children()))
            }
            Rule::call | Rule::function => {
                ExprKind::Call(children.expect().into(), List::of(children))
            }
            Rule::prefixed => ExprKind::Prefix(Operation::take(&mut children).expect("a prefix")),
            Rule::chain => {
                let first = children.expect().into();
                ExprKind::Chain(first, List { rest: children, take: Operation::take })
            }
            Rule::conditional => ExprKind::If([(); 3].map(|()| children.expect().into())),
            Rule::quantifier => ExprKind::Quantifier(Quantifier::of(children)),
            rule => unreachable!("{rule:?} is no expression"),
        }
    }

    /// Calls `each` on the expressions directly inside this one, from left to right.
    pub fn for_each_operand(self, each: &mut impl FnMut(Expr<'t>)) {
        fn visit<'t>(parent: Node<'t>, each: &mut impl FnMut(Expr<'t>)) {
            use Rule::*;
            for child in parent.children() {
                match child.rule() {
                    window | indices | candidate | counter | binder | test => visit(child, each),
                    name | dp_name | operator | relation | dots | rev | forall | exists => {}
                    _ => each(child.into()),
                }
            }
        }
        visit(self.0, each);
    }
}

/// An operator, with its window if it has one, and the operand after it.
#[derive(Clone, Copy)]
pub struct Operation<'t> {
    pub operator: Operator,
    /// The operator as it is written.
    pub symbol: Name<'t>,
    pub window: Option<[Expr<'t>; 2]>,
    pub operand: Expr<'t>,
    /// From the operator to the end of the operand, with any parentheses around that.
    pub span: Span,
}

impl<'t> Operation<'t> {
    fn take(children: &mut Children<'t>) -> Option<Operation<'t>> {
        let symbol = Name::from(children.next()?);
        let window = children.next_if(Rule::window).map(|window| {
            let mut bounds = window.children();
            [(); 2].map(|()| bounds.expect().into())
        });
        let operand = children.expect();
        let span = symbol.span.to(operand.span());
        Some(Operation {
            operator: Operator::of(symbol.text),
            symbol,
            window,
            operand: operand.into(),
            span,
        })
    }
}

/// An argument: `value {for name in range} [if condition]`.
pub struct Candidate<'t> {
    pub value: Expr<'t>,
    pub loops: List<'t, Loop<'t>>,
    pub condition: Option<Expr<'t>>,
}

impl<'t> Candidate<'t> {
    /// Its value, if it has neither a `for` nor an `if`.
    pub fn plain(&self) -> Option<Expr<'t>> {
        (self.loops.is_empty() && self.condition.is_none()).then_some(self.value)
    }
}

impl<'t> From<Node<'t>> for Candidate<'t> {
    fn from(node: Node<'t>) -> Candidate<'t> {
        let mut children = node.children();
        if node.rule() != Rule::candidate {
            let loops = List { rest: children, take: |_| None };
            return Candidate { value: node.into(), loops, condition: None };
        }
        let value = children.expect().into();
        let loops = Loop::list(&mut children);
        Candidate { value, loops, condition: children.next().map(Expr::from) }
    }
}

/// `forall x in set, … if test & …: body`, or the same with `exists`.
pub struct Quantifier<'t> {
    pub is_forall: bool,
    /// Each variable, and its set.
    pub binders: List<'t, (Name<'t>, Expr<'t>)>,
    pub tests: List<'t, (Expr<'t>, Operator, Expr<'t>)>,
    pub body: Expr<'t>,
}

impl<'t> Quantifier<'t> {
    fn of(mut children: Children<'t>) -> Quantifier<'t> {
        let is_forall = children.expect().rule() == Rule::forall;
        let binder = |rest: &mut Children<'t>| {
            let mut parts = rest.next_if(Rule::binder)?.children();
            Some((parts.expect().into(), parts.expect().into()))
        };
        let binders = List { rest: children, take: binder };
        skip(&mut children, Rule::binder);
        let test = |rest: &mut Children<'t>| {
            let mut parts = rest.next_if(Rule::test)?.children();
            Some((
                parts.expect().into(),
                Operator::of(parts.expect().text()),
                parts.expect().into(),
            ))
        };
        let tests = List { rest: children, take: test };
        skip(&mut children, Rule::test);
        Quantifier { is_forall, binders, tests, body: children.expect().into() }
    }
}
