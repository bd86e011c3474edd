//! Runs a stage on a team of threads, step by step as its [`Parallel`] schedule says.
//!
//! How a loop is cut into tasks follows from the sizes and the size of the team. Which thread takes
//! which task changes no result.

mod frames;

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::Range;
use std::ptr;

use ltlc_runtime::abi::{Args, Role};
use ltlc_runtime::{Milestone, Team};
use rustc_hash::FxHashMap;

use self::frames::{Exit, Frames, Task};
use crate::backend::Executable;
use crate::ir::{Table, TableKind};
use crate::lower::frame::LINE;
use crate::schedule::Plan;
use crate::schedule::parallel::{
    self, Doacross, Doall, GRAIN, LEAST_FRONT, LEAST_LOOP, Loop, Piece, SLOTS, Sizes, Step,
};

/// What a stage returns if the caller gave up.
pub const STOPPED: i64 = -3;

/// Threads must share this part of some steps, to make up for the cost of cutting them.
const LEAST_SHARED: f64 = 0.5;
/// Enough for a thread that starts late, or has lighter iterations, to even out.
const TASKS_PER_THREAD: usize = 8;
/// The strips of a doacross, and the tiles of each. Threads idle for about two tiles at each end.
const TILES_PER_THREAD: usize = 16;
/// A doacross whose tiles would overlap less than this stays on one thread.
const LEAST_OVERLAP: f64 = 1.3;
/// Tasks along lanes start at multiples of this, and so on whole vectors and cache lines.
const WHOLE_VECTORS: u64 = 16;
/// The least part of a front that is worth keeping in one thread's cache.
const FRONT_CELLS: u64 = 2048;
/// The least that a task of a fill writes.
const FILL_BYTES: usize = 256 << 10;
/// Beyond every position of a doacross.
const FAR: i64 = 1 << 60;

/// What the launcher takes for an `Args`, and hands on to a stage.
#[repr(C)]
pub struct TeamArgs<'a> {
    pub args: Args,
    pub team: &'a Team<'a>,
}

/// Whether the plan shares enough of the range's first item to be worth its steps.
///
/// # Safety
/// The launcher must have accepted the arguments, and their range must not be empty.
pub unsafe fn repays(plan: &Plan, args: &Args, team: &Team) -> bool {
    plan.parallel.as_ref().is_some_and(|parallel| {
        let steps = parallel.stages.iter().flat_map(|stage| &stage.steps);
        // SAFETY: the caller vouches for the arguments.
        team.is_eager
            || unsafe {
                with_sizes(plan, args, |sizes| parallel::shared_part(steps, sizes, LEAST_LOOP))
            } >= LEAST_SHARED
    })
}

/// Returns the stage's status.
///
/// # Safety
/// The launcher must have filled the frame for this plan, and `code` must be that of the stage. If the
/// plan is parallel, `call` must hold the arguments, of one item.
pub unsafe fn run(
    plan: &Plan,
    stage: usize,
    code: &dyn Executable,
    frame: *mut u8,
    call: *const TeamArgs,
) -> i64 {
    // SAFETY: the caller vouches for everything.
    unsafe {
        let Some(parallel) = &plan.parallel else { return code.call(frame) };
        let call = &*call;
        let frames = Frames::new(plan, parallel, stage, code, frame, call.team);
        let outcome = with_sizes(plan, &call.args, |sizes| {
            let runner = Runner {
                frames: &frames,
                team: call.team,
                sizes,
                estimates: &RefCell::default(),
                tasks_per_thread: TASKS_PER_THREAD,
                weight: if call.team.is_watched() { 1.0 } else { 0.0 },
            };
            runner.steps(&parallel.stages[stage].steps)
        });
        frames.status(outcome)
    }
}

/// What the launcher calls to clear a gradient. It returns 0.
///
/// # Safety
/// The bytes must be valid, and the call's alone.
pub unsafe extern "C" fn zero(call: &TeamArgs, start: *mut u8, bytes: usize) -> i64 {
    let start = start.expose_provenance();
    in_parts(call.team, bytes, &|part| {
        // SAFETY: the caller vouches for the bytes, and the parts do not overlap.
        unsafe {
            ptr::with_exposed_provenance_mut::<u8>(start + part.start).write_bytes(0, part.len())
        }
    });
    0
}

/// Shares out the bytes of a fill, in parts that start on whole lines.
fn in_parts(team: &Team, bytes: usize, fill: &(dyn Fn(Range<usize>) + Sync)) {
    let length =
        (bytes / (TASKS_PER_THREAD * team.size)).max(FILL_BYTES).next_multiple_of(LINE as usize);
    let Ok(()) = team.each::<Infallible>(bytes.div_ceil(length), &|task, _| {
        fill(task * length..bytes.min((task + 1) * length));
        Ok(())
    });
}

/// # Safety
/// As for [`repays`].
unsafe fn with_sizes<T>(plan: &Plan, args: &Args, work: impl FnOnce(&Sizes) -> T) -> T {
    let item = args.begin as isize;
    // SAFETY: the launcher has read the same words.
    let size = |size: usize| unsafe {
        let lengths =
            args.lengths.as_ref().map(|_| *args.lengths.add(size)).filter(|it| !it.is_null());
        *lengths.map_or(args.sizes.add(size), |lengths| lengths.offset(item))
    };
    let scalar = |table: Table| {
        let TableKind::Port { index, shared, .. } = plan.function[table].kind else { return 0 };
        // SAFETY: likewise.
        unsafe {
            let buffer = *args.buffers[Role::Input as usize].add(index);
            let stride =
                if shared { 0 } else { buffer.strides.as_ref().map_or(1, |&it| it as isize) };
            *buffer.data.cast::<i64>().offset(item * stride)
        }
    };
    work(&Sizes { size: &size, scalar: &scalar })
}

#[derive(Clone, Copy)]
struct Runner<'a> {
    frames: &'a Frames<'a>,
    team: &'a Team<'a>,
    sizes: &'a Sizes<'a>,
    /// What is known of a piece at these sizes, so that no front estimates it again.
    estimates: &'a RefCell<FxHashMap<Piece, f64>>,
    tasks_per_thread: usize,
    /// The part of the stage that its steps are, or 0 if their progress is not reported.
    weight: f64,
}

impl Runner<'_> {
    fn steps(self, steps: &[Step]) -> Result<(), Exit> {
        let weights = (self.weight > 0.0).then(|| parallel::weights(steps, self.sizes));
        steps.iter().enumerate().try_for_each(|(at, step)| {
            let weight = weights.as_ref().map_or(0.0, |weights| self.weight * weights[at]);
            Runner { weight, ..self }.step(step)
        })
    }

    fn step(self, step: &Step) -> Result<(), Exit> {
        match *step {
            Step::Serial(piece, _) => self.alone(piece),
            Step::Fill(piece, table, x) => self.fill(piece, table, x),
            Step::Doall(ref doall) => self.doall(doall),
            Step::Doacross(ref doacross) => self.doacross(doacross),
            Step::Loop(ref each) => self.fronts(each),
            Step::Branch(condition, [ref then, ref otherwise]) => {
                self.steps(if self.frames.get(condition) != 0 { then } else { otherwise })
            }
        }
    }

    fn alone(self, piece: Piece) -> Result<(), Exit> {
        self.frames.run(0, Task::of(piece)).inspect(|()| advance(self.team, self.weight, 1))
    }

    fn estimate(self, piece: Piece, work_out: impl FnOnce(&Sizes) -> f64) -> f64 {
        *self.estimates.borrow_mut().entry(piece).or_insert_with(|| work_out(self.sizes))
    }

    /// How many parts this much work is worth cutting into.
    fn parts(self, work: f64, most: usize) -> usize {
        if self.team.is_eager { most } else { ((work / GRAIN) as usize).clamp(1, most) }
    }

    fn fill(self, piece: Piece, table: Table, x: f64) -> Result<(), Exit> {
        let frames = self.frames;
        if frames.span(table) <= FILL_BYTES {
            return self.alone(piece);
        }
        in_parts(self.team, frames.span(table), &|part| frames.fill(table, x, part));
        Ok(())
    }

    fn fronts(self, each: &Loop) -> Result<(), Exit> {
        let shared = self
            .estimate(each.whole, |sizes| parallel::shared_part(&each.body, sizes, LEAST_FRONT));
        if shared < LEAST_SHARED && !self.team.is_eager {
            return self.alone(each.whole);
        }
        // Each thread then tends to take the same part of every front, which its cache holds.
        let inside = Runner { tasks_per_thread: 1, weight: 0.0, ..self };
        let iterations = Iterations::of(each.iterations, self.frames);
        (0..iterations.count).try_for_each(|done| {
            self.frames.set(each.counter, iterations.part(done..done + 1).start);
            inside.steps(&each.body).inspect(|()| advance(self.team, self.weight, iterations.count))
        })
    }

    fn doall(self, doall: &Doall) -> Result<(), Exit> {
        let Runner { frames, team, weight, .. } = self;
        let iterations = Iterations::of(doall.iterations, frames);
        let most = self.tasks_per_thread * team.size;
        let at_once = self.parts(
            self.estimate(doall.piece, |sizes| doall.work.at(sizes)),
            if doall.has_slots { most.min(SLOTS) } else { most },
        );
        // A light loop along a long front is cut like the others, since its cells are in their caches.
        let is_along_front = self.tasks_per_thread == 1 && doall.has_lanes && !doall.has_slots;
        let parts_of_front =
            if is_along_front { (iterations.count / FRONT_CELLS) as usize } else { 1 };
        let at_once = at_once.max(parts_of_front.min(team.size));
        let turns = if doall.reach > 0 && at_once > 1 { 2 } else { 1 };
        let unit = if doall.has_lanes && !team.is_eager { WHOLE_VECTORS } else { 1 };
        let length = iterations.count.div_ceil((at_once * turns) as u64).max(doall.reach as u64);
        let length = length.max(1).checked_next_multiple_of(unit).unwrap_or(u64::MAX);
        let tasks = iterations.count.div_ceil(length) as usize;
        (0..turns.min(tasks)).try_for_each(|turn| {
            team.each((tasks - turn).div_ceil(turns), &|slot, thread| {
                let iterations = iterations.nth(slot * turns + turn, length);
                frames.run(thread, Task { iterations, slot, ..Task::of(doall.piece) })?;
                advance(team, weight, tasks as u64);
                Ok(())
            })
        })
    }

    fn doacross(self, doacross: &Doacross) -> Result<(), Exit> {
        let Runner { frames, team, weight, .. } = self;
        let rows = Iterations::of(doacross.rows, frames);
        if rows.count == 0 || doacross.work.is_idle(self.sizes) {
            return Ok(());
        }
        let tile = |thread, iterations, positions, slot| {
            frames.run(thread, Task { iterations, positions, slot, ..Task::of(doacross.tile) })
        };
        let Some(Tiling { height, width, strips }) = self.tiling(doacross, rows)? else {
            return tile(0, rows.part(0..rows.count), -FAR..FAR, 0)
                .inspect(|()| advance(self.team, self.weight, 1));
        };
        // Following right behind would make two threads write to the same cache lines.
        let distance = if team.is_eager { 0 } else { width };
        let milestones = Vec::from_iter(strips.iter().map(|_| Milestone::default()));
        team.each_in_order(strips.len(), &|strip, thread| {
            let wait = |back: usize, position: i64| {
                let earlier = strip.checked_sub(back).map(|earlier| &milestones[earlier]);
                earlier.is_none_or(|it| it.wait_for(position)).then_some(()).ok_or(Exit::Abandoned)
            };
            let own = &milestones[strip];
            let Range { start, end } = strips[strip];
            let sweep = || {
                if doacross.has_slots {
                    wait(SLOTS, i64::MAX)?;
                }
                for from in (start..end).step_by(width as usize) {
                    wait(1, from + width + distance)?;
                    tile(thread, rows.nth(strip, height), from..from + width, strip % SLOTS)?;
                    own.reach(from + width);
                    advance(
                        team,
                        weight,
                        strips.len() as u64 * end.abs_diff(start).div_ceil(width as u64),
                    );
                }
                // A milestone speaks for all the strips before it too.
                wait(1, i64::MAX).map(|()| own.reach(i64::MAX))
            };
            sweep().inspect_err(|_| own.abandon())
        })
    }

    /// `None` if one thread should run the nest as it was written.
    fn tiling(self, doacross: &Doacross, rows: Iterations) -> Result<Option<Tiling>, Exit> {
        let work = doacross.work.at(self.sizes);
        let most = TILES_PER_THREAD * self.team.size;
        let height = rows.count.div_ceil(self.parts(work, most) as u64);
        let count = rows.count.div_ceil(height) as usize;
        if count < 2 {
            return Ok(None);
        }
        let measure = |strip| self.frames.measure(doacross.measure, rows.nth(strip, height));
        let strips = (0..count).map(measure).collect::<Result<Vec<_>, _>>()?;
        let busy = || strips.iter().filter(|strip| !strip.is_empty());
        let lengths = || busy().map(|strip| (strip.end - strip.start) as u64);
        let tiles = self.parts(work / count as f64, most);
        let width = lengths().max().unwrap_or(1).div_ceil(tiles as u64) as i64;
        let [first, last] = [busy().map(|it| it.start).min(), busy().map(|it| it.end).max()];
        let path = last.unwrap_or(0) - first.unwrap_or(0) + 2 * width * count as i64;
        let overlaps = lengths().sum::<u64>() as f64 >= LEAST_OVERLAP * path as f64;
        Ok((overlaps || self.team.is_eager).then_some(Tiling { height, width, strips }))
    }
}

/// Notes that one of the equal parts of a step of this weight is done.
fn advance(team: &Team, weight: f64, parts: u64) {
    if weight > 0.0 {
        team.advance(weight / parts as f64);
    }
}

struct Tiling {
    /// The rows of a strip, and the positions of a tile.
    height: u64,
    width: i64,
    /// The positions that each strip spans.
    strips: Vec<Range<i64>>,
}

/// Those of one run of a loop.
#[derive(Clone, Copy)]
struct Iterations {
    start: i64,
    count: u64,
    reversed: bool,
}

impl Iterations {
    fn of(iterations: parallel::Iterations, frames: &Frames) -> Iterations {
        let [start, end] = [iterations.start, iterations.end].map(|cell| frames.get(cell));
        Iterations { start, count: end.max(start).abs_diff(start), reversed: iterations.reversed }
    }

    /// The counters of the iterations that run in these places.
    fn part(self, Range { start, end }: Range<u64>) -> Range<i64> {
        let [low, high] =
            if self.reversed { [self.count - end, self.count - start] } else { [start, end] };
        self.start.wrapping_add_unsigned(low)..self.start.wrapping_add_unsigned(high)
    }

    /// One of the parts of this length, in the order in which they run.
    fn nth(self, number: usize, length: u64) -> Range<i64> {
        let start = number as u64 * length;
        self.part(start..start.saturating_add(length).min(self.count))
    }
}
