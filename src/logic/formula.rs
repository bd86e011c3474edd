//! Formulas as they are written, with `def`s expanded. They are hash-consed, so two formulas are
//! the same exactly when their handles are.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::arithmetic::{Arithmetic, Number, Quantity};
use super::operator::{Infix, Prefix, Relation};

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
    Comparison(Relation, Quantity, Quantity),
}

impl Node {
    pub fn is_temporal(self) -> bool {
        match self {
            Node::Constant(_) | Node::Atom(_) | Node::Comparison(..) => false,
            Node::Prefix(operator, _) => operator != Prefix::Not,
            Node::Infix(operator, ..) => operator.is_temporal(),
        }
    }

    pub fn operands(self) -> impl Iterator<Item = Formula> {
        let operands = match self {
            Node::Constant(_) | Node::Atom(_) | Node::Comparison(..) => [None, None],
            Node::Prefix(_, p) => [Some(p), None],
            Node::Infix(_, p, q) => [Some(p), Some(q)],
        };
        operands.into_iter().flatten()
    }
}

/// Every distinct subformula of a file, and the arithmetic in its comparisons.
#[derive(Clone, Debug, Default)]
pub struct Formulas {
    nodes: Vec<Node>,
    depths: Vec<u32>,
    handles: FxHashMap<Node, Formula>,
    arithmetic: Vec<Arithmetic>,
    quantities: FxHashMap<Arithmetic, Quantity>,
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

    /// An operation on numbers alone becomes its result.
    pub fn quantity(&mut self, arithmetic: Arithmetic) -> Quantity {
        let folded = arithmetic.value(|operand| self.number(operand));
        let arithmetic = folded.map_or(arithmetic, |x| Arithmetic::Number(Number::new(x)));
        *self.quantities.entry(arithmetic).or_insert_with(|| {
            self.arithmetic.push(arithmetic);
            Quantity(self.arithmetic.len() as u32 - 1)
        })
    }

    /// The quantity's value, if it is a constant.
    pub fn number(&self, quantity: Quantity) -> Option<f64> {
        match self[quantity] {
            Arithmetic::Number(number) => Some(number.get()),
            _ => None,
        }
    }

    /// How many distinct subformulas and quantities there are.
    pub fn len(&self) -> usize {
        self.nodes.len() + self.arithmetic.len()
    }

    pub fn has_comparisons(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Comparison(..)))
    }

    /// How deeply the formula's operators nest: 0 for an atom.
    pub fn depth(&self, formula: Formula) -> usize {
        self.depths[formula.index()] as usize
    }

    /// The formulas that `roots` are made of, themselves included, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Formula>) -> Vec<Formula> {
        let mut seen = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| seen[root.index()] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if seen[index] {
                node.operands().for_each(|operand| seen[operand.index()] = true);
            }
        }
        (0..seen.len() as u32).map(Formula).filter(|formula| seen[formula.index()]).collect()
    }

    /// The quantities that the comparisons among `formulas` are made of, operands first.
    pub fn compared(&self, formulas: &[Formula]) -> Vec<Quantity> {
        let mut seen = vec![false; self.arithmetic.len()];
        for &formula in formulas {
            if let Node::Comparison(_, left, right) = self[formula] {
                seen[left.index()] = true;
                seen[right.index()] = true;
            }
        }
        for (index, arithmetic) in self.arithmetic.iter().enumerate().rev() {
            if seen[index] {
                arithmetic.operands().for_each(|operand| seen[operand.index()] = true);
            }
        }
        (0..seen.len() as u32).map(Quantity).filter(|quantity| seen[quantity.index()]).collect()
    }

    /// The rows of the atoms that `roots` name, rising.
    pub fn named_rows(&self, roots: impl IntoIterator<Item = Formula>) -> Vec<u32> {
        let formulas = self.reachable(roots);
        let logical = formulas.iter().filter_map(|&formula| match self[formula] {
            Node::Atom(row) => Some(row),
            _ => None,
        });
        let real = self.compared(&formulas).into_iter().filter_map(|part| match self[part] {
            Arithmetic::Atom(row) => Some(row),
            _ => None,
        });
        let mut rows = Vec::from_iter(logical.chain(real));
        rows.sort_unstable();
        rows.dedup();
        rows
    }
}

impl Index<Formula> for Formulas {
    type Output = Node;
    fn index(&self, formula: Formula) -> &Node {
        &self.nodes[formula.index()]
    }
}

impl Index<Quantity> for Formulas {
    type Output = Arithmetic;
    fn index(&self, quantity: Quantity) -> &Arithmetic {
        &self.arithmetic[quantity.index()]
    }
}
