//! Gives the backward stage the values of a forward block: saved ones are loaded, and the rest are
//! worked out again. Tables keep what was assigned to them, so their loads are simply repeated.

use rustc_hash::FxHashSet;

use super::tape::Tape;
use crate::ir::{Block, Builder, For, If, Op, Reduce, Renamer, Stmt, Var};

/// Writes a copy of the block that has no effects. `names` leads from its values to the copy's.
pub fn rematerialise(b: &mut Builder, tape: &Tape, names: &mut Renamer, block: &[Stmt]) {
    names.paste(b, &Stripper { tape, declared: FxHashSet::default() }.block(block, false));
}

struct Stripper<'t> {
    tape: &'t Tape,
    /// The variables whose whole life is rematerialised.
    declared: FxHashSet<Var>,
}

impl Stripper<'_> {
    /// `offers` is whether the reduction around the block is rematerialised too.
    fn block(&mut self, block: &[Stmt], offers: bool) -> Block {
        let mut kept = Block::new();
        for stmt in block {
            kept.push(match stmt {
                // A saved weight is loaded where it is used.
                Stmt::Let(_, Op::Weight { .. }) => continue,
                _ if let Some(loads) = self.loads(stmt) => {
                    kept.extend(loads);
                    continue;
                }
                Stmt::Declare(var, _) => {
                    self.declared.insert(*var);
                    stmt.clone()
                }
                Stmt::Update(var, _) | Stmt::Let(_, Op::Read(var))
                    if !self.declared.contains(var) =>
                {
                    continue;
                }
                Stmt::Let(..) | Stmt::Update(..) => stmt.clone(),
                Stmt::Offer(_) if offers => stmt.clone(),
                Stmt::For(range) => {
                    Stmt::For(For { body: self.block(&range.body, offers), ..*range })
                }
                Stmt::If(branch) => Stmt::If(If {
                    condition: branch.condition,
                    then: self.block(&branch.then, offers),
                    otherwise: self.block(&branch.otherwise, offers),
                    merges: branch.merges.clone(),
                }),
                Stmt::Reduce(reduce) => {
                    Stmt::Reduce(Reduce { body: self.block(&reduce.body, true), ..*reduce })
                }
                _ => continue,
            });
        }
        kept
    }

    /// What stands for the statement, if it is saved.
    fn loads(&self, stmt: &Stmt) -> Option<Block> {
        let load = |value| Some(Stmt::Let(value, self.tape.load(value)?.clone()));
        stmt.results()
            .into_iter()
            .map(load)
            .collect::<Option<Block>>()
            .filter(|all| !all.is_empty())
    }
}
