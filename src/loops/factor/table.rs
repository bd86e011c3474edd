//! Gives a maximum a table, which a nest of its own fills ahead of the loops that read it.
//!
//! That nest has only the loops that the maximum needs, and a matrix product's columns come last
//! in it. The loops that it passes are independent, and neither store nor check on the way to the
//! maximum. So its cells are ready, and it works out just the maxima that were worked out before.

use super::site::{Level, Levels, Mover, Site, bit};
use super::window::Window;
use crate::ir::{Binary, Builder, Extent, For, Function, Op, Stmt, TableKind, Type, Value};

/// The greater is the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gain {
    /// How many loops no longer repeat the maximum.
    loops: usize,
    is_product: bool,
}

pub struct Sharing {
    pub gain: Gain,
    /// The level before which the new nest stands.
    level: usize,
    /// The levels of that nest, and which of them are loops in it.
    order: Vec<usize>,
    kept: Levels,
    /// The loop of each axis, and its length.
    axes: Vec<(usize, Extent)>,
    window: Option<Window>,
}

impl Sharing {
    /// The best, if any gains.
    pub fn of(site: &Site) -> Option<Sharing> {
        let result = site.reduce.result;
        site.recipe(result)?;
        let column = site.column();
        let mut least = site.least_depth(result).max(site.checked_depth).max(site.stored_depth);
        let mut options = Vec::new();
        for level in (0..site.depth).rev() {
            least = site.header(level).iter().fold(least, |all, &it| all.max(site.least_depth(it)));
            if level < least || site.range(level).is_some_and(|range| !range.independent) {
                break;
            }
            options.extend(Sharing::before(site, level, column));
        }
        // Of equals, the innermost comes last and is taken: it holds the fewest cells at once.
        options.into_iter().rev().max_by_key(|it| it.gain)
    }

    fn before(site: &Site, level: usize, column: Option<usize>) -> Option<Sharing> {
        site.may_store_at(level).then_some(())?;
        let mut order = Vec::from_iter(level..site.depth);
        order.retain(|&it| !matches!(site.levels[it], Level::Reduction));
        let in_headers = order.iter().fold(0, |all, &it| all | site.loops_of_header(it));
        let window = Window::of(site, level);
        let needed = site.loops_of(site.reduce.result) | in_headers | (bit(level) - 1);
        let kept = needed & !window.map_or(0, |window| bit(window.inner));
        let column = column.filter(|&column| column >= level && in_headers & bit(column) == 0);
        let loops = (0..site.depth).filter(|&it| site.range(it).is_some());
        let (mut loops, dropped): (Vec<_>, Vec<_>) = loops.partition(|&it| kept & bit(it) != 0);
        (!dropped.is_empty() || column.is_some_and(|it| !site.is_just_inside(it))).then_some(())?;
        // The columns keep their old place too, since the loads after it may need there to be some.
        order.extend(column.filter(|column| order.last() != Some(column)));
        loops.sort_by_key(|&it| Some(it) == column);

        let axis = |it| Some((it, site.bounds.room(site.range(it)?.counter)?));
        let axes: Vec<_> = loops.into_iter().map(axis).collect::<Option<_>>()?;
        is_modest(site.function, &Vec::from_iter(axes.iter().map(|it| it.1.clone())))
            .then_some(())?;
        let gain = Gain { loops: dropped.len(), is_product: column.is_some() };
        Some(Sharing { gain, level, order, kept, axes, window })
    }

    pub fn apply(&self, site: &Site) -> Function {
        site.rewritten(self.level, |b| {
            let shape = self.axes.iter().map(|(_, length)| length.clone()).collect();
            let table = b.function.new_table("part", TableKind::Assigned, Type::REAL, shape);
            let (instead, ()) = b.block(|b| {
                let mut index = self.index(b, site, &mut site.mover(site.depth));
                if let (Some(window), [.., step]) = (self.window, &mut index[..self.outer_axes()]) {
                    *step = window.earlier(b, site, *step);
                }
                b.push(Stmt::Let(site.reduce.result, Op::Load(table, index)));
            });
            let (before, ()) = b.block(|b| {
                let mut store = |b: &mut Builder, mover: &mut Mover| {
                    let value = mover.value(b, site.reduce.result);
                    let index = self.index(b, site, mover);
                    b.store(table, &index, value);
                };
                let mut mover = site.mover(self.level);
                if let Some(window) = self.window {
                    window.bind_edge(b, site, &mut mover);
                }
                mover.nest(b, &self.order, self.kept, &mut store);
            });
            [instead, before]
        })
    }

    /// How many axes follow loops around the new nest.
    fn outer_axes(&self) -> usize {
        self.axes.iter().take_while(|&&(level, _)| level < self.level).count()
    }

    fn index(&self, b: &mut Builder, site: &Site, mover: &mut Mover) -> Vec<Value> {
        let ranges = self.axes.iter().filter_map(|&(level, _)| site.range(level));
        let position = |range: &For| {
            let [counter, start] = [range.counter, range.start].map(|it| mover.value(b, it));
            b.binary(Binary::Sub, counter, start)
        };
        ranges.map(position).collect()
    }
}

/// Whether a table of this shape grows no faster with the lengths of an item than some table that
/// the function has. A size of a shared input is that of a model, and is taken to be small.
fn is_modest(function: &Function, shape: &[Extent]) -> bool {
    let tables = Vec::from_iter(function.used_tables().into_iter().map(|table| &function[table]));
    let shared = tables.iter().filter(|it| matches!(it.kind, TableKind::Port { shared: true, .. }));
    let small = Vec::from_iter(shared.flat_map(|it| &it.shape).flat_map(Extent::unknowns));
    let mut lengths = Vec::from_iter(shape.iter().flat_map(Extent::unknowns));
    lengths.retain(|length| !small.contains(length));
    let mut pairs = lengths.iter().flat_map(|&a| lengths.iter().map(|&b| [a.clone(), b.clone()]));
    pairs.all(|long| {
        let is_long = |axis: &&Extent| axis.beside(&long) > Extent::LONG.isqrt().into();
        let degree = |shape: &[Extent]| shape.iter().filter(is_long).count();
        tables.iter().any(|table| degree(&table.shape) >= degree(shape))
    })
}
