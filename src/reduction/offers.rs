//! The body of a reduction, rewritten to offer its candidates once more.

use crate::ir::{Block, Builder, For, If, Stmt, Value, slice};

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
    slice(block, |stmt| matches!(stmt, Stmt::Offer(_)))
}
