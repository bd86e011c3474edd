//! What a block of threads has beyond one thread: shared loops and collective operations.
//!
//! All the threads of a block run one scalar function. A *team* is an aligned run of them that take
//! the same path, and is named by its size, a power of two: the whole block, a warp, or part of one.

use super::{Binary, Block, Value};

/// A loop over `0..count`, whose iterations a team deals out in turn to its subteams.
#[derive(Clone, Debug)]
pub struct Share {
    pub counter: Value,
    /// Unsigned.
    pub count: Value,
    pub team: Value,
    /// The team that runs the body.
    pub subteam: Value,
    pub body: Block,
}

/// Every thread of the team that it names must reach it.
#[derive(Clone, Copy, Debug)]
pub enum Collective {
    /// `(team)`: each thread then sees what the others wrote before it.
    Barrier,
    /// `(value, subteam, team)`: one value from each subteam, combined. All get the same bits.
    Combine(Binary),
    /// `(team, count, inner)`: the subteam for a loop of `count` iterations, each of which shares
    /// out a loop along `inner` neighbouring cells, or 0 if its cells are not neighbours.
    Split,
    /// The subteam leaves the innermost [`Share`].
    Leave,
}
