//! Formulas as they are written, with `def`s expanded. They are hash-consed, so two formulas are
//! the same exactly when their handles are.

use std::ops::Index;

use rustc_hash::FxHashMap;

pub use crate::syntax::{Prefix, Window};

/// A handle into [`Formulas`]. Operands come before the formulas that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Formula(u32);

impl Formula {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(bool),
    /// A row of `logits`.
    Atom(u32),
    Prefix(Prefix, Formula),
    Infix(Infix, Formula, Formula),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Infix {
    And,
    Or,
    Implies,
    Iff,
    /// `U`
    Until,
    /// `R`
    Release,
    /// `W`
    WeakUntil,
    /// `S`
    Since,
}

impl Prefix {
    /// For all but `Not`: the truth value that the operator looks for in its operand, and where.
    /// It takes that value itself exactly if it finds it.
    pub fn search(self) -> Option<(bool, Window)> {
        match self {
            Prefix::Not => None,
            Prefix::Next => Some((false, Window::at(1))),
            Prefix::StrongNext => Some((true, Window::at(1))),
            Prefix::Eventually(window) => Some((true, window)),
            Prefix::Always(window) => Some((false, window)),
        }
    }
}

impl Infix {
    pub fn is_temporal(self) -> bool {
        matches!(self, Infix::Until | Infix::Release | Infix::WeakUntil | Infix::Since)
    }
}

impl Node {
    pub fn is_temporal(self) -> bool {
        match self {
            Node::Constant(_) | Node::Atom(_) => false,
            Node::Prefix(operator, _) => operator != Prefix::Not,
            Node::Infix(operator, ..) => operator.is_temporal(),
        }
    }

    pub fn operands(self) -> impl Iterator<Item = Formula> {
        let operands = match self {
            Node::Constant(_) | Node::Atom(_) => [None, None],
            Node::Prefix(_, p) => [Some(p), None],
            Node::Infix(_, p, q) => [Some(p), Some(q)],
        };
        operands.into_iter().flatten()
    }
}

/// Every distinct subformula of a file.
#[derive(Clone, Debug, Default)]
pub struct Formulas {
    nodes: Vec<Node>,
    depths: Vec<u32>,
    handles: FxHashMap<Node, Formula>,
}

impl Formulas {
    pub fn add(&mut self, node: Node) -> Formula {
        *self.handles.entry(node).or_insert_with(|| {
            let below = node.operands().map(|operand| self.depths[operand.index()] + 1).max();
            self.depths.push(below.unwrap_or(0));
            self.nodes.push(node);
            Formula(self.nodes.len() as u32 - 1)
        })
    }

    /// How many distinct subformulas there are.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// How deeply the formula's operators nest: 0 for an atom.
    pub fn depth(&self, formula: Formula) -> usize {
        self.depths[formula.index()] as usize
    }

    /// The formulas that `roots` are made of, themselves included, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Formula>) -> Vec<Formula> {
        let mut seen = vec![false; self.len()];
        roots.into_iter().for_each(|root| seen[root.index()] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if seen[index] {
                node.operands().for_each(|operand| seen[operand.index()] = true);
            }
        }
        (0..self.len() as u32).map(Formula).filter(|formula| seen[formula.index()]).collect()
    }
}

impl Index<Formula> for Formulas {
    type Output = Node;
    fn index(&self, formula: Formula) -> &Node {
        &self.nodes[formula.index()]
    }
}
