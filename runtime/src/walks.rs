//! Calls a kernel that walks derivations, with as much room as its walks turn out to need.
//!
//! Such a kernel has the inputs of its program, and then those named here. How long a derivation is
//! cannot be known before it is walked. So a call guesses from the one before, and is repeated if a
//! walk has counted more steps or entries than it had room for.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::abi::{MAX_SIZE, Role};
use crate::binding::Binding;
use crate::buffers::Bytes;
use crate::error::refuse;
use crate::shape::Shape;
use crate::{Arrays, Call, Derivations, Error, ErrorKind, Real, Signature, View};

/// A shared `int`: the number of walks for each item.
pub const COUNT: &str = "#count";
/// A shared `int`: the most steps of a walk.
pub const STEPS: &str = "#steps";
/// A shared `int`: the most entries of a walk.
pub const ROOM: &str = "#room";
/// `int[count]`, only in a kernel that samples: the seed of each walk, from 0 up.
pub const SEEDS: &str = "#seeds";
/// The output `[count]`: each walk's value or log probability.
pub const SCORES: &str = "scores";
/// The output `[count, 2]`: the steps and the entries that each walk has counted.
pub const COUNTS: &str = "counts";
/// The output `[count, room, width]`. An entry is the number of an input, a factor and an index.
pub const ENTRIES: &str = "entries";
/// The numbers before the index in an entry.
pub const ENTRY_HEAD: usize = 2;
/// The input of the entries that follow a walk's last. No factor can mark them: one may round to 0.
pub const NO_INPUT: f64 = -1.0;

/// An `f32` holds every whole number up to this.
const EXACT_IN_F32: usize = 1 << f32::MANTISSA_DIGITS;
/// From this many of the best on, the walks take longer than the program. They go their own ways,
/// and so are faster one item at a time than in lanes.
const MANY_BEST: usize = 3;
/// Rooms are remembered in these parts of the sum of a call's sizes.
const PARTS: u64 = 16;

/// The steps and the entries that the last call needed, in proportion to its sizes.
pub(crate) struct Rooms([AtomicU64; 2]);

impl Default for Rooms {
    fn default() -> Rooms {
        Rooms([(); 2].map(|()| AtomicU64::new(3 * PARTS)))
    }
}

impl<T: Real> Call<'_, T> {
    /// The `count` likeliest derivations of each item, the likeliest first. The kernel must come from
    /// `Derived::Best`. There are indicators for the inputs that [`wrt`](Call::wrt) names.
    pub fn best(&self, count: usize) -> Result<Derivations<T>, Error> {
        self.walk(count, None)
    }

    /// `count` independent samples for each item. The kernel must come from `Derived::Samples`. Each
    /// depends on the seed, its item's place in the batch and its own number, and on nothing else.
    pub fn samples(&self, count: usize, seed: u64) -> Result<Derivations<T>, Error> {
        self.walk(count, Some(seed))
    }

    fn walk(&self, count: usize, seed: Option<u64>) -> Result<Derivations<T>, Error> {
        let signature = self.kernel.signature();
        let own = own_inputs(signature, seed.is_some())?;
        let arguments = self.arguments.as_ref().map_err(Error::clone)?;
        let (batch, shapes, scale) = self.survey(own)?;
        let items = batch.unwrap_or(1);
        let wanted =
            Vec::from_iter((0..own).map(|input| arguments.wrt[input].then_some(shapes[input])));

        let walks = (items as u64).saturating_mul(count as u64);
        let cells =
            wanted.iter().flatten().fold(0u64, |sum, it| sum.saturating_add(it.count() as u64));
        let width =
            signature.outputs[signature.port(Role::Output, ENTRIES)?].shape[2].offset as u64;
        // The results and the seeds. The kernel's own tables are held against the limit by its call.
        let check = |rooms: [u64; 2]| {
            let numbers = cells.saturating_add(rooms[1].saturating_mul(width)).saturating_add(5);
            let needed = walks.saturating_mul(numbers).saturating_mul(size_of::<T>() as u64);
            let fits = rooms.into_iter().chain([count as u64]).all(|it| it <= MAX_SIZE as u64);
            (fits && needed <= arguments.max_memory)
                .then_some(())
                .ok_or_else(|| too_large(count, needed, arguments.max_memory))
        };
        let memory = &self.kernel.0.rooms.0;
        let mut rooms = [0, 1].map(|n| memory[n].load(Relaxed).saturating_mul(scale) / PARTS + 1);
        // A guess is no reason to refuse a call.
        while check(rooms).is_err() && rooms != [1; 2] {
            rooms = rooms.map(|room| room.div_ceil(2));
        }
        check(rooms)?;
        let shape = Shape::new(batch.into_iter().chain([count]))?;
        let seeds = seed.map(|seed| seeds(seed, items, count));
        let mut may_shrink = true;
        loop {
            let scalars = [count as i64, rooms[0] as i64, rooms[1] as i64];
            check(rooms)?;
            let mut call = self.clone();
            if let Ok(arguments) = &mut call.arguments {
                arguments.runs_apart = seed.is_none() && count >= MANY_BEST;
            }
            for (name, scalar) in [COUNT, STEPS, ROOM].into_iter().zip(&scalars) {
                call = call.int_input(name, View::scalar(scalar));
            }
            if let Some(seeds) = &seeds {
                call = call.int_input(SEEDS, View::new(seeds, &shape)?);
            }
            let outputs = match call.value() {
                Err(error) if error.kind() == ErrorKind::Memory && may_shrink && rooms[0] > 1 => {
                    rooms[0] = rooms[0].div_ceil(2);
                    continue;
                }
                outputs => outputs?,
            };
            may_shrink = false;
            let needed = needed(&outputs)?;
            if needed[0] <= rooms[0] && needed[1] <= rooms[1] {
                for (memory, needed) in memory.iter().zip(needed) {
                    memory.store(
                        (needed + needed / 4).saturating_mul(PARTS).div_ceil(scale),
                        Relaxed,
                    );
                }
                return Derivations::new(&self.kernel, outputs, &wanted, seed.is_some());
            }
            // A walk that has run out of steps has not counted all that it needs.
            let growth = if needed[0] > rooms[0] { 2 } else { 1 };
            rooms = [0, 1].map(|n| rooms[n].max(needed[n].saturating_mul(growth)));
        }
    }

    /// The batch, the shape of one item of each of the program's inputs, and the sum of its sizes.
    fn survey(&self, own: usize) -> Result<(Option<usize>, Vec<Shape>, u64), Error> {
        let mut signature = self.kernel.signature().clone();
        signature.inputs.truncate(own);
        signature.formulas.clear();
        let binding = Binding::new(&signature, self.arguments.as_ref().map_err(Error::clone)?)?;
        let mut shapes = Vec::new();
        for (port, given) in signature.inputs.iter().zip(&binding.shapes) {
            let axes = &given[given.len() - port.shape.len()..];
            let is_too_long = axes.iter().any(|&length| length > EXACT_IN_F32);
            if is_too_long && !port.int && size_of::<T>() == size_of::<f32>() {
                refuse!("`{}` has an axis over 2^24, whose derivations need f64", port.name);
            }
            shapes.push(Shape::new(axes.iter().copied())?);
        }
        let scale = binding.sizes.iter().sum::<i64>() as u64 + PARTS;
        Ok((binding.batch, shapes, scale))
    }
}

/// How many of the inputs are the program's, if the kernel walks in the way that is asked for.
fn own_inputs(signature: &Signature, samples: bool) -> Result<usize, Error> {
    let position = |name| signature.inputs.iter().position(|input| input.name == name);
    match position(COUNT) {
        Some(own) if position(SEEDS).is_some() == samples => Ok(own),
        _ => {
            let kind = if samples { "Samples" } else { "Best" };
            refuse!(
                "this call needs a kernel that `Derived::{kind}` has made of `{}`",
                signature.name
            )
        }
    }
}

/// The most steps and entries that any walk has counted, and no less.
fn needed<T: Real>(outputs: &Arrays<T>) -> Result<[u64; 2], Error> {
    let counts = outputs.get(COUNTS)?;
    Ok([0, 1].map(|column| {
        let counts = counts.iter().skip(column).step_by(2).map(|count| count.to_f64() as u64);
        let most = counts.max().unwrap_or(0);
        // A large count may have been rounded down.
        most + most / EXACT_IN_F32 as u64
    }))
}

fn too_large(count: usize, needed: u64, limit: u64) -> Error {
    let message = format!(
        "{count} derivations of each item need {} of memory, and the limit is {}\n  \
         = hint: ask for fewer, or raise the limit (`max_memory`, or `--max-memory`)",
        Bytes(needed),
        Bytes(limit)
    );
    Error::new(ErrorKind::Memory, message)
}

/// A seed for each walk of each item, by the output function of SplitMix64.
fn seeds(seed: u64, items: usize, count: usize) -> Vec<i64> {
    let mix = |state: u64, number: usize| {
        let x = state.wrapping_add((number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    let of_items = (0..items).map(|item| mix(mix(seed, 0), item));
    of_items.flat_map(|item| (0..count).map(move |walk| (mix(item, walk) >> 1) as i64)).collect()
}
