//! Cuts a block down to some of its statements, and what they need.

use rustc_hash::FxHashSet;

use super::{Block, Op, Stmt, Value, Var};

/// The statements that are roots, with the loops and branches around them, and all that they depend
/// on through values and variables. Names stay as they are, and nothing is followed through tables.
///
/// The offers to a reduction inside the block are never roots: they stay if its results are needed.
pub fn slice(block: &[Stmt], is_root: impl Fn(&Stmt) -> bool) -> Block {
    let mut slicer = Slicer { is_root, values: FxHashSet::default(), vars: FxHashSet::default() };
    loop {
        // In a loop, an update can stand after the read that needs it.
        let known = slicer.vars.len();
        let kept = slicer.block(block.to_vec(), None);
        if slicer.vars.len() == known {
            return kept;
        }
    }
}

struct Slicer<F> {
    is_root: F,
    /// What the statements that are kept so far use.
    values: FxHashSet<Value>,
    vars: FxHashSet<Var>,
}

impl<F: Fn(&Stmt) -> bool> Slicer<F> {
    /// `keeps_offers` is `None` outside the reductions of the sliced block.
    fn block(&mut self, block: Block, keeps_offers: Option<bool>) -> Block {
        let mut kept = Block::new();
        for mut stmt in block.into_iter().rev() {
            let is_needed = match stmt {
                Stmt::Offer(_) if let Some(keeps) = keeps_offers => keeps,
                _ if (self.is_root)(&stmt) => true,
                Stmt::Declare(var, _) | Stmt::Update(var, _) => self.vars.contains(&var),
                _ => stmt.results().iter().any(|result| self.values.contains(result)),
            };
            let mut keeps_offers = keeps_offers;
            match &mut stmt {
                Stmt::Let(_, Op::Read(var)) if is_needed => _ = self.vars.insert(*var),
                Stmt::If(branch) => {
                    branch.merges.retain(|merge| self.values.contains(&merge.result));
                    self.values.extend(branch.merges.iter().flat_map(|it| [it.then, it.otherwise]));
                }
                Stmt::Reduce(_) => keeps_offers = Some(is_needed),
                _ => {}
            }
            stmt.map_blocks(|inner| self.block(inner, keeps_offers));
            match stmt {
                Stmt::Reduce(reduce) if !is_needed => kept.extend(reduce.body.into_iter().rev()),
                _ if is_needed || stmt.blocks().iter().any(|inner| !inner.is_empty()) => {
                    self.values.extend(stmt.operands());
                    kept.push(stmt);
                }
                _ => {}
            }
        }
        kept.reverse();
        kept
    }
}
