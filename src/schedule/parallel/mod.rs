//! The schedule for several cores on one item: which loops they share, and the steps around those.
//!
//! `regions` picks the loops. One whose iterations are independent is a *doall*, and is cut into
//! tasks. A nest of two loops that both carry dependences is a *doacross* if none of those points
//! backwards: a task takes a strip of rows tile by tile, behind the task of the strip before it.
//!
//! `outline` then cuts each stage into *pieces* at those loops. The stage stays one function, which
//! runs the piece that its task names, so no back end knows of threads. What is left of the control
//! flow around the pieces is a tree of [`Step`]s, which the engine walks.
//!
//! Two accesses to one cell keep their order, unless both only add. So only sums are reordered, and
//! in a way that the sizes and the number of threads decide, never timing.

mod captures;
mod conflicts;
mod nest;
mod outline;
mod print;
mod regions;
mod sums;
mod work;

use rustc_hash::FxHashSet;

pub use self::outline::run as outline;
pub use self::regions::Regions;
pub use self::work::{Sizes, Work};
use crate::ir::Table;

/// How many partial sums a shared loop has of each total. No more of its tasks run at once.
pub const SLOTS: usize = 16;
/// The least work of a task, which takes about 5 µs.
pub const GRAIN: f64 = 20_000.0;
/// The least work of a loop that is worth sharing, and of one along a front, where cells pass from
/// one thread's cache to another's each time.
pub const LEAST_LOOP: f64 = 2.0 * GRAIN;
pub const LEAST_FRONT: f64 = 12.0 * GRAIN;

#[derive(Debug, Default)]
pub struct Parallel {
    pub stages: Vec<Stage>,
    /// The tables of the scratch of which each thread has its own copy.
    pub private: Vec<Table>,
    /// The others that threads write at once, where a masked lane must touch nothing.
    pub common: FxHashSet<Table>,
}

#[derive(Debug)]
pub struct Stage {
    pub steps: Vec<Step>,
    /// A private table with a cell for each [`Field`].
    pub task: Table,
    /// The integers that pieces and steps hand to each other.
    pub integers: Table,
}

/// What a thread is told of its task.
#[derive(Clone, Copy)]
pub enum Field {
    Piece,
    /// The iterations of the shared loop.
    Start,
    End,
    /// The positions of a doacross's tile.
    From,
    To,
    /// The partial sums that it adds to.
    Slot,
}

impl Field {
    pub const COUNT: i64 = Field::Slot as i64 + 1;
}

/// The number by which a task names a part of the stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece(pub i64);

/// A place in [`Stage::integers`].
#[derive(Clone, Copy, Debug)]
pub struct Cell(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct Iterations {
    pub start: Cell,
    pub end: Cell,
    pub reversed: bool,
}

#[derive(Debug)]
pub enum Step {
    /// One thread runs the piece.
    Serial(Piece, Work),
    /// The piece fills the table with a number. Threads may do that in its place.
    Fill(Piece, Table, f64),
    Doall(Doall),
    Doacross(Doacross),
    Loop(Loop),
    /// The steps of the first side run if the cell is not 0.
    Branch(Cell, [Vec<Step>; 2]),
}

#[derive(Debug)]
pub struct Doall {
    pub piece: Piece,
    pub iterations: Iterations,
    /// The whole loop's.
    pub work: Work,
    /// Iterations this close may add to one cell, so neighbouring tasks must take turns.
    pub reach: i64,
    pub has_lanes: bool,
    pub has_slots: bool,
}

/// The *position* of an iteration is its column plus `lag` times its row, each counted in the
/// direction of its loop. An iteration depends only on those of its own position or an earlier one.
#[derive(Debug)]
pub struct Doacross {
    /// Runs the iterations of some rows that lie between two positions.
    pub tile: Piece,
    /// Finds the positions between which all the iterations of some rows lie.
    pub measure: Piece,
    pub rows: Iterations,
    pub lag: i64,
    /// The whole nest's.
    pub work: Work,
    pub has_slots: bool,
}

/// A loop that runs in order, with shared loops along its fronts.
#[derive(Debug)]
pub struct Loop {
    /// All of it on one thread, for fronts that are too short to share.
    pub whole: Piece,
    pub work: Work,
    pub iterations: Iterations,
    pub counter: Cell,
    pub body: Vec<Step>,
}

impl Step {
    /// All its work, and the part that lies in loops of at least `least`.
    fn work(&self, sizes: &Sizes, least: f64) -> [f64; 2] {
        match self {
            Step::Serial(_, work) => [work.at(sizes), 0.0],
            Step::Fill(..) => [0.0; 2],
            Step::Doall(Doall { work, .. }) | Step::Doacross(Doacross { work, .. }) => {
                let work = work.at(sizes);
                [work, if work < least { 0.0 } else { work }]
            }
            Step::Loop(Loop { work, body, .. }) => {
                let work = work.at(sizes);
                [work, work * shared_part(body, sizes, LEAST_FRONT)]
            }
            Step::Branch(_, sides) => {
                total(sides.iter().flatten(), sizes, least).map(|both| both / 2.0)
            }
        }
    }
}

fn total<'s>(steps: impl IntoIterator<Item = &'s Step>, sizes: &Sizes, least: f64) -> [f64; 2] {
    let each = steps.into_iter().map(|step| step.work(sizes, least));
    each.fold([0.0; 2], |[all, shared], [more, more_shared]| [all + more, shared + more_shared])
}

/// The part of their work that each step does.
pub fn weights(steps: &[Step], sizes: &Sizes) -> Vec<f64> {
    let [all, _] = total(steps, sizes, LEAST_LOOP);
    steps.iter().map(|step| step.work(sizes, LEAST_LOOP)[0] / all.max(1.0)).collect()
}

/// The part of their work that lies in loops of at least `least`.
pub fn shared_part<'s>(
    steps: impl IntoIterator<Item = &'s Step>,
    sizes: &Sizes,
    least: f64,
) -> f64 {
    let [all, shared] = total(steps, sizes, least);
    shared / all.max(1.0)
}
