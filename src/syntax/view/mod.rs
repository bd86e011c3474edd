//! Typed views of the tree. A view borrows a node and owns nothing, so it is made where it is used.

mod dp;
mod expr;
mod item;

pub use dp::*;
pub use expr::*;
pub use item::*;

use super::Rule;
use super::tree::{Children, Node};
use crate::diag::Span;

/// A run of siblings, each seen as a `T`.
pub struct List<'t, T> {
    rest: Children<'t>,
    /// Takes the next element from `rest`, or ends the list.
    take: fn(&mut Children<'t>) -> Option<T>,
}

impl<'t, T: From<Node<'t>>> List<'t, T> {
    fn of(rest: Children<'t>) -> List<'t, T> {
        List { rest, take: |rest| rest.next().map(T::from) }
    }
}

impl<T> List<'_, T> {
    pub fn is_empty(&self) -> bool {
        self.clone().next().is_none()
    }
}

impl<T> Clone for List<'_, T> {
    fn clone(&self) -> Self {
        List { rest: self.rest, take: self.take }
    }
}

impl<T> Iterator for List<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        (self.take)(&mut self.rest)
    }
}

/// Moves past the siblings of this rule that come next.
fn skip(children: &mut Children, rule: Rule) {
    while children.next_if(rule).is_some() {}
}

/// A name, a number that names a node, or what stands between double quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'t> {
    pub text: &'t str,
    /// With the quotes, if it has any.
    pub span: Span,
}

impl<'t> From<Node<'t>> for Name<'t> {
    fn from(node: Node<'t>) -> Name<'t> {
        Name { text: node.text().trim_matches('"'), span: node.span() }
    }
}
