//! What a name stands for, and where that is declared.

use std::sync::Arc;

use super::Outline;
use crate::diag::{Source, Span};
use crate::syntax::{Name, Node, Rule, spell_atom};

#[doc(hidden)]
pub struct Symbol {
    /// The name that was asked about.
    pub span: Span,
    /// Its declaration, as source text.
    pub code: String,
    /// Plain text: what it is, or the comment above its declaration.
    pub note: String,
    /// The declared name. A built-in one has none.
    pub declared: Option<(Arc<Source>, Span)>,
}

/// A name that lasts for a part of one item.
#[derive(Clone, Copy)]
pub struct Local<'t> {
    pub name: Name<'t>,
    pub declaration: Node<'t>,
}

impl Local<'_> {
    pub fn noun(self) -> &'static str {
        match self.declaration.rule() {
            Rule::table => "a table",
            Rule::input => "an input",
            Rule::size => "a size",
            Rule::counter => "a loop counter",
            Rule::binder => "a variable of a quantifier",
            Rule::binding => "a value",
            _ => "a parameter",
        }
    }
}

/// The local names in reach at `offset`, which is in the nodes of `path`. An earlier one wins.
pub fn locals<'t>(path: &[Node<'t>], offset: u32) -> Vec<Local<'t>> {
    let mut locals = Vec::new();
    let mut declare = |declaration: Node<'t>| {
        let names =
            declaration.children().filter(|it| matches!(it.rule(), Rule::name | Rule::dp_name));
        locals.extend(names.map(|name| Local { name: name.into(), declaration }));
    };
    for child in path.iter().rev().flat_map(|node| node.children()) {
        match child.rule() {
            Rule::table | Rule::binding | Rule::binder if child.span().start <= offset => {
                declare(child)
            }
            Rule::counter | Rule::parameters => declare(child),
            Rule::input => child.children().chain([child]).for_each(&mut declare),
            _ => {}
        }
    }
    locals
}

impl Outline<'_, '_> {
    pub(super) fn symbol(&self, offset: u32) -> Option<Symbol> {
        let path = self.path_to(offset);
        let [.., parent, leaf] = path[..] else {
            return path.last().filter(|it| is_name(**it)).and_then(|&it| self.global(it, false));
        };
        if !is_name(leaf)
            || parent.rule() == Rule::rule_item && leaf.span() != parent.children().last()?.span()
        {
            return None;
        }
        let name = Name::from(leaf);
        let is_callee = matches!(parent.rule(), Rule::call | Rule::function | Rule::def)
            && parent.children().peek()?.span() == name.span;
        let local = locals(&path, offset).into_iter().find(|local| local.name.text == name.text);
        let is_constant =
            |it: &Local| it.declaration.rule() == Rule::size && self.definition(name).is_some();
        match local.filter(|it| !is_callee && !leaf.text().starts_with('"') && !is_constant(it)) {
            Some(local) => Some(Symbol {
                span: name.span,
                code: local.declaration.text().to_owned(),
                note: local.noun().to_owned(),
                declared: Some((Arc::clone(self.tree.source()), local.name.span)),
            }),
            None => self.global(leaf, is_callee),
        }
    }

    fn global(&self, leaf: Node, is_callee: bool) -> Option<Symbol> {
        let name = Name::from(leaf);
        let id = self.definitions.find(self.definitions.main(), name.text);
        let is_definition = is_callee || id.is_some_and(|id| self.definitions[id].is_bare());
        match is_definition && !leaf.text().starts_with('"') {
            true => self.definition(name),
            false => self.atom(name),
        }
    }

    fn definition(&self, name: Name) -> Option<Symbol> {
        let definition =
            &self.definitions[self.definitions.find(self.definitions.main(), name.text)?];
        let node = definition.def?.0;
        let declared = (Arc::clone(node.source()), definition.name.span);
        Some(Symbol {
            span: name.span,
            code: node.text().to_owned(),
            note: comment_above(node),
            declared: (!definition.is_built_in()).then_some(declared),
        })
    }

    fn atom(&self, name: Name) -> Option<Symbol> {
        let row = self.atoms.find(name.text)?;
        let exact = self.atoms.names()[row as usize].as_str();
        let declared = match &self.atoms_file {
            Some(file) => place_in(file, exact).map(|span| (Arc::clone(file), span)),
            None => {
                let lists = self.tree.root().children().filter(|item| item.rule() == Rule::atoms);
                let listed =
                    lists.flat_map(Node::children).map(Name::from).find(|it| it.text == exact);
                listed.map(|listed| (Arc::clone(self.tree.source()), listed.span))
            }
        };
        let note = format!("an atom: row {row} of the logits");
        Some(Symbol { span: name.span, code: spell_atom(exact), note, declared })
    }
}

fn is_name(leaf: Node) -> bool {
    use Rule::*;
    matches!(leaf.rule(), name | dp_name | atom | variable | quoted | quoted_atom)
}

/// The text of the comment lines just above `item`.
fn comment_above(item: Node) -> String {
    let before = &item.source().text()[..item.span().range().start];
    let lines = before.split('\n').rev().skip(1).map_while(|line| line.trim().strip_prefix('#'));
    let mut lines = Vec::from_iter(lines.map(str::trim));
    lines.reverse();
    lines.join("\n")
}

/// Where a file of atoms has this one: at the end of a line, after any index.
fn place_in(file: &Source, atom: &str) -> Option<Span> {
    file.text().lines().find_map(|line| {
        let line = line.trim_end().trim_end_matches('"');
        let index = line.strip_suffix(atom)?;
        let is_whole =
            index.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ",;\"".contains(c));
        is_whole.then(|| file.span_of(&line[index.len()..]))
    })
}
