//! The body of a reduction, rewritten to offer its candidates once more.

use rustc_hash::FxHashSet;

use crate::ir::{Block, Builder, For, If, Op, Stmt, Value, Var};

/// The counter and the start of each loop between a reduction and an offer, outermost first.
pub type Loops<'a> = &'a [(Value, Value)];

/// A copy in which `replace` has written whatever takes the place of each offer.
pub fn map_offers(
    b: &mut Builder,
    block: &[Stmt],
    loops: Loops,
    replace: &mut impl FnMut(&mut Builder, Value, Loops),
) -> Block {
    b.open();
    for stmt in block {
        match stmt {
            Stmt::Offer(candidate) => replace(b, *candidate, loops),
            Stmt::For(range) if stmt.offers() => {
                let loops = [loops, &[(range.counter, range.start)]].concat();
                let body = map_offers(b, &range.body, &loops, replace);
                b.push(Stmt::For(For { body, ..*range }));
            }
            Stmt::If(branch) if stmt.offers() => {
                let then = map_offers(b, &branch.then, loops, replace);
                let otherwise = map_offers(b, &branch.otherwise, loops, replace);
                b.push(Stmt::If(If { then, otherwise, merges: branch.merges.clone(), ..*branch }));
            }
            _ => b.push(stmt.clone()),
        }
    }
    b.close()
}

/// The counters of the loops around each offer, in order of appearance.
pub fn nests(block: &[Stmt]) -> Vec<Vec<Value>> {
    let of = |stmt: &Stmt| match stmt {
        Stmt::Offer(_) => vec![vec![]],
        Stmt::For(range) => {
            nests(&range.body).iter().map(|inner| [&[range.counter], &inner[..]].concat()).collect()
        }
        Stmt::If(branch) => [nests(&branch.then), nests(&branch.otherwise)].concat(),
        _ => vec![],
    };
    block.iter().flat_map(of).collect()
}

/// The offers and what they need. Checks, guards and stores have been done by the first run.
pub fn offers_alone(block: &[Stmt]) -> Block {
    let mut needs = Needs::default();
    loop {
        // In a loop, an update can stand after the read that needs it.
        let known = needs.vars.len();
        let kept = needs.keep(block.to_vec(), true);
        if needs.vars.len() == known {
            return kept;
        }
    }
}

#[derive(Default)]
struct Needs {
    values: FxHashSet<Value>,
    vars: FxHashSet<Var>,
}

impl Needs {
    fn keep(&mut self, block: Block, offers_count: bool) -> Block {
        let mut kept = Block::new();
        for mut stmt in block.into_iter().rev() {
            let is_needed = match &stmt {
                Stmt::Offer(_) => offers_count,
                Stmt::Declare(var, _) | Stmt::Update(var, _) => self.vars.contains(var),
                _ => stmt.results().iter().any(|result| self.values.contains(result)),
            };
            if let Stmt::If(branch) = &mut stmt {
                branch.merges.retain(|merge| self.values.contains(&merge.result));
                self.values.extend(branch.merges.iter().flat_map(|it| [it.then, it.otherwise]));
            }
            let offers_count =
                if matches!(stmt, Stmt::Reduce(_)) { is_needed } else { offers_count };
            for inner in stmt.blocks_mut() {
                *inner = self.keep(std::mem::take(inner), offers_count);
            }
            if is_needed || stmt.blocks().iter().any(|inner| !inner.is_empty()) {
                self.values.extend(stmt.operands());
                if let Stmt::Let(_, Op::Read(var)) = stmt {
                    self.vars.insert(var);
                }
                kept.push(stmt);
            }
        }
        kept.reverse();
        kept
    }
}
