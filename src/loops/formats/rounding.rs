//! How far a kernel can magnify and pile up the rounding of its smooth maxima.

use super::flow::{Flow, Link};
use crate::analysis::Bounds;
use crate::ir::{Binary, Extent, Function, Growth, Stmt};

/// The most roundings in a row that leave `f32` weights inside the precision clause.
pub const MAX_STEPS: i64 = 1 << 15;

pub struct Rounding {
    /// A product, a steep function or a repeated factor lies between a reduction and an output.
    pub magnified: bool,
    /// Some slope has no bound, or factors compound, so an adjoint that `f32` cannot hold may still
    /// matter.
    pub steep: bool,
    /// How many roundings can add up on the way to an output. `None` if no bound is known.
    pub steps: Option<Extent>,
    /// A gradient may be far smaller than the weights that it is the difference of.
    pub cancels: bool,
}

impl Rounding {
    /// `multiplies` is whether any sum is a product in the exp domain.
    pub fn of(function: &Function, flow: &Flow, growth: Growth, multiplies: bool) -> Rounding {
        let rounded = flow.rounded();
        let after = || flow.links().filter(|(from, ..)| rounded[from.index()]);
        let piles_up = multiplies
            || flow.reductions.iter().any(|it| !it.max.properties().associative)
            || after().any(|(from, link, to)| flow.accumulates(from, link, to));
        Rounding {
            magnified: growth.compounds
                || growth.nests
                || after().any(|(_, link, _)| link.magnifies())
                || flow.repeats(|from, link| link == Link::Scale && rounded[from.index()]),
            steep: growth.compounds
                || flow.repeats(|_, link| link == Link::Product)
                || flow.links().any(|(from, link, to)| {
                    link == Link::Steep || link == Link::Scale && flow.on_one_cycle(from, to)
                }),
            steps: match piles_up {
                true => steps(function).filter(|_| !growth.restarts),
                false => Some(Extent::Const(0)),
            },
            cancels: growth.cancels,
        }
    }

    /// Whether roundings can add up along a recurrence.
    pub fn drifts(&self) -> bool {
        self.steps != Some(Extent::Const(0))
    }

    /// Whether smooth maxima may be worked out in `f32`, as far as is known before a call.
    pub fn allows_f32(&self) -> bool {
        let is_short = |steps: &Extent| !matches!(steps, Extent::Const(n) if *n > MAX_STEPS);
        !self.magnified && !self.cancels && self.steps.as_ref().is_some_and(is_short)
    }
}

/// The total length of the loops that carry a value from one iteration to the next.
fn steps(function: &Function) -> Option<Extent> {
    let bounds = Bounds::of(function);
    let mut lengths = Vec::new();
    let mut drifts = Vec::new();
    let mut is_bounded = true;
    function.walk(|stmt| {
        let Stmt::For(range) = stmt else { return };
        let sums = stmt.offers() || range.body.iter().any(|it| matches!(it, Stmt::Update(..)));
        // A value can cross more of a loop that moves, as the rows and diagonals of a wavefront do.
        drifts.extend(bounds.drift(range.counter).filter(|_| !sums));
        match bounds.trips(range.counter) {
            _ if range.independent && !sums => {}
            Some(trips) if !lengths.contains(&trips) => lengths.push(trips),
            Some(_) => {}
            // Such a sum is kept in `f64`.
            None => is_bounded &= sums,
        }
    });
    let add = |total: Extent, trips: Extent| {
        total.apply(Binary::Add, trips.apply(Binary::Max, Extent::Const(0)))
    };
    let total = lengths.into_iter().fold(Extent::Const(0), add);
    drifts.dedup();
    is_bounded.then(|| drifts.into_iter().fold(total, |most, drift| most.apply(Binary::Max, drift)))
}
