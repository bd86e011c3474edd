//! The syntax tree: one kind of node, tagged with the rule of the grammar that it matches.
//!
//! The tree is lossless. It keeps its source, and each node is a span of it that holds its children
//! in order. Keywords, punctuation, comments and blanks have no node: they are the text between
//! children, which keeps the tree small. Text with a syntax error is a `broken` node.

use std::fmt;
use std::sync::Arc;

use super::{Rule, scan};
use crate::diag::{Source, Span};

pub struct Tree {
    source: Arc<Source>,
    nodes: Vec<Stored>,
}

/// An index into [`Tree::nodes`]. The root has index 0, and so a link to it means no node.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Id(u32);

#[derive(Clone, Copy)]
struct Stored {
    rule: Rule,
    span: Span,
    first_child: Id,
    next_sibling: Id,
}

/// Nodes that are linked as siblings, and have no parent yet.
#[derive(Default)]
pub(super) struct Siblings {
    first: Id,
    last: Id,
}

impl Tree {
    /// A file with no items yet.
    pub(super) fn new(source: Arc<Source>) -> Tree {
        let span = source.span_of(source.text());
        let mut tree = Tree { source, nodes: Vec::new() };
        tree.add(Rule::file, span, Siblings::default());
        tree
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn root(&self) -> Node<'_> {
        self.node(Id::default())
    }

    pub(super) fn node(&self, id: Id) -> Node<'_> {
        Node { tree: self, id }
    }

    pub(super) fn add(&mut self, rule: Rule, span: Span, children: Siblings) -> Id {
        let first_child = children.first;
        self.nodes.push(Stored { rule, span, first_child, next_sibling: Id::default() });
        Id(self.nodes.len() as u32 - 1)
    }

    pub(super) fn append(&mut self, siblings: &mut Siblings, node: Id) {
        match std::mem::replace(&mut siblings.last, node) {
            Id(0) => siblings.first = node,
            Id(last) => self.nodes[last as usize].next_sibling = node,
        }
    }

    pub(super) fn set_items(&mut self, items: Siblings) {
        self.nodes[0].first_child = items.first;
    }
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree,
    id: Id,
}

impl<'t> Node<'t> {
    fn stored(self) -> Stored {
        self.tree.nodes[self.id.0 as usize]
    }

    pub fn rule(self) -> Rule {
        self.stored().rule
    }

    pub fn span(self) -> Span {
        self.stored().span
    }

    pub fn source(self) -> &'t Arc<Source> {
        &self.tree.source
    }

    pub fn text(self) -> &'t str {
        self.tree.source.slice(self.span())
    }

    pub fn children(self) -> Children<'t> {
        Children(self.tree.node(self.stored().first_child))
    }

    /// All the tokens of its text.
    pub fn tokens(self) -> impl Iterator<Item = &'t str> {
        scan::words(self.text())
    }

    /// Its children, and the keywords and punctuation between them, in order.
    pub fn pieces(self) -> impl Iterator<Item = Piece<'t>> {
        let mut rest = self.span();
        let children = self.children().map(Some).chain([None]);
        children.flat_map(move |child| {
            let next = child.map_or(Span { start: rest.end, ..rest }, Node::span);
            let between = self.source().slice(Span { end: next.start, ..rest });
            rest.start = next.end;
            scan::words(between).map(Piece::Token).chain(child.map(Piece::Node))
        })
    }
}

#[derive(Clone, Copy)]
pub enum Piece<'t> {
    Token(&'t str),
    Node(Node<'t>),
}

/// The shape of the tree and the text of its leaves, but no positions.
impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.rule())?;
        match self.children().peek() {
            Some(_) => f.debug_list().entries(self.children()).finish(),
            None => f.debug_list().entries(self.tokens()).finish(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Children<'t>(Node<'t>);

impl<'t> Children<'t> {
    pub fn peek(self) -> Option<Node<'t>> {
        (self.0.id != Id::default()).then_some(self.0)
    }

    /// The next child, where the grammar promises one.
    pub(super) fn expect(&mut self) -> Node<'t> {
        self.next().expect("the grammar has another child here")
    }

    /// The next child, if it is a `rule`.
    pub(super) fn next_if(&mut self, rule: Rule) -> Option<Node<'t>> {
        self.peek().filter(|node| node.rule() == rule).and_then(|_| self.next())
    }
}

impl<'t> Iterator for Children<'t> {
    type Item = Node<'t>;

    fn next(&mut self) -> Option<Node<'t>> {
        let node = self.peek()?;
        self.0.id = node.stored().next_sibling;
        Some(node)
    }
}
