//! The items of a file.

use ltlc_runtime::{Choice, Compat, Scores, Semantics, Smoothing};

use super::{Dp, Expr, List, Name};
use crate::diag::Span;
use crate::syntax::{Node, Rule, Tree, scan};

impl Tree {
    pub fn items(&self) -> List<'_, Item<'_>> {
        List::of(self.root().children())
    }
}

#[derive(Clone)]
pub enum Item<'t> {
    Atoms {
        keyword: Span,
        atoms: Atoms<'t>,
    },
    Setting(Setting),
    /// `import "path"`.
    Import(Name<'t>),
    Def(Def<'t>),
    /// `rule name: formula` or `rule formula`.
    Rule {
        name: Option<Name<'t>>,
        formula: Expr<'t>,
    },
    /// A formula with no `rule` before it.
    Bare(Expr<'t>),
    Dp(Dp<'t>),
    Graph(Graph<'t>),
    /// An item with a syntax error, which is reported: its first word and, if there, its second.
    Broken {
        keyword: &'t str,
        name: Option<Name<'t>>,
    },
}

impl<'t> From<Node<'t>> for Item<'t> {
    fn from(node: Node<'t>) -> Item<'t> {
        let mut children = node.children();
        let start = node.span().start;
        let keyword = Span { start, end: start + "atoms".len() as u32 };
        match node.rule() {
            Rule::atoms => Item::Atoms { keyword, atoms: Atoms::Listed(List::of(children)) },
            Rule::atoms_file => {
                Item::Atoms { keyword, atoms: Atoms::From(children.expect().into()) }
            }
            Rule::import => Item::Import(children.expect().into()),
            Rule::def | Rule::const_item => Item::Def(Def(node)),
            Rule::rule_item => {
                let name = children.next_if(Rule::name).or_else(|| children.next_if(Rule::quoted));
                Item::Rule { name: name.map(Name::from), formula: children.expect().into() }
            }
            Rule::dp => Item::Dp(node.into()),
            Rule::graph_block | Rule::graph_file => Item::Graph(Graph(node)),
            Rule::broken => {
                let mut words = scan::tokens(node.text());
                let keyword = words.next().unwrap_or_default();
                let name =
                    words.next().map(|text| Name { text, span: node.source().span_of(text) });
                Item::Broken { keyword, name }
            }
            _ => Setting::of(node).map_or_else(|| Item::Bare(node.into()), Item::Setting),
        }
    }
}

#[derive(Clone)]
pub enum Atoms<'t> {
    Listed(List<'t, Name<'t>>),
    /// `atoms from "path"`.
    From(Name<'t>),
}

/// A `def` or a `const`.
#[derive(Clone, Copy)]
pub struct Def<'t>(pub Node<'t>);

impl<'t> Def<'t> {
    pub fn name(self) -> Name<'t> {
        self.0.children().expect().into()
    }

    pub fn is_const(self) -> bool {
        self.0.rule() == Rule::const_item
    }

    /// Whether its name is followed by parentheses, even empty ones.
    pub fn has_parentheses(self) -> bool {
        self.0.children().any(|child| child.rule() == Rule::parameters)
    }

    pub fn parameters(self) -> impl Iterator<Item = Name<'t>> + Clone {
        let lists = self.0.children().filter(|child| child.rule() == Rule::parameters);
        lists.flat_map(Node::children).map(Name::from)
    }

    pub fn body(self) -> Expr<'t> {
        self.0.children().last().expect("the grammar has a body").into()
    }
}

/// A setting, in a place where it may not belong: the grammar takes each one anywhere.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub span: Span,
    pub value: SettingValue,
}

/// The numbers are as written: they may be zero, negative or infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingValue {
    Gamma(f64),
    Scores(Scores),
    Compat(Compat),
    Semantics(Semantics),
    Smoothing(Smoothing),
    Temperature(f64),
}

impl Setting {
    pub(super) fn of(node: Node) -> Option<Setting> {
        let text = node.children().next()?.text();
        let value = match (node.rule(), text) {
            (Rule::gamma, _) => SettingValue::Gamma(text.parse().ok()?),
            (Rule::temperature, _) => SettingValue::Temperature(text.parse().ok()?),
            (Rule::scores, "logits") => SettingValue::Scores(Scores::Logits),
            (Rule::scores, _) => SettingValue::Scores(Scores::Softmax),
            (Rule::compat, _) => SettingValue::Compat(Compat::Dtl),
            (Rule::semantics, _) => SettingValue::Semantics(Choice::from_word(text).ok()?),
            (Rule::smoothing, "soft") => SettingValue::Smoothing(Smoothing::Soft),
            (Rule::smoothing, "sparse") => SettingValue::Smoothing(Smoothing::Sparse),
            (Rule::smoothing, _) => SettingValue::Smoothing(Smoothing::Hard),
            _ => return None,
        };
        Some(Setting { span: node.span(), value })
    }
}

#[derive(Clone, Copy)]
pub struct Graph<'t>(Node<'t>);

impl<'t> Graph<'t> {
    pub fn name(self) -> Name<'t> {
        self.0.children().expect().into()
    }

    /// The path after `from`, if it has no block.
    pub fn path(self) -> Option<Name<'t>> {
        self.0.children().find(|child| child.rule() == Rule::path).map(Name::from)
    }

    pub fn settings(self) -> impl Iterator<Item = Setting> {
        self.lines().filter_map(Setting::of)
    }

    /// The two ends of each edge of its block, in source order: `a -> b, c` is two edges.
    pub fn edges(self) -> impl Iterator<Item = [Name<'t>; 2]> {
        self.lines().filter(|line| line.rule() == Rule::edges).flat_map(|line| {
            let mut nodes = line.children();
            let from = nodes.expect().into();
            nodes.map(move |to| [from, to.into()])
        })
    }

    fn lines(self) -> impl Iterator<Item = Node<'t>> {
        self.0.children().filter(|child| child.rule() == Rule::block).flat_map(Node::children)
    }
}
