//! Where a group's tables lie in the tape and the scratch, and so how large those must be.
//!
//! The scratch holds the spare cells of absent buffers, the frame, and one stage's tables. The
//! tape has a slot for each group: a header as long as the padding, then the group's tables in the
//! fast or the wide plan, or else those of each of its items in the safe plan. Byte counts are unsigned, and saturate.

use std::mem::offset_of;

use ltlc_runtime::abi::{Memory, Status};

use super::arguments::{Args, code};
use super::records::{Alike, Length, Plan, Shape, Slots};
use super::routine::Routine;
use super::writer::{Int, WORD, Writer};
use crate::lower::frame::LINE;

/// Offsets in the scratch.
pub const SPARE_READ: i64 = 0;
pub const SPARE_WRITTEN: i64 = LINE;
pub const FRAME: i64 = 2 * LINE;

const PAGE: i64 = 4096;
/// A row whose length follows a size is padded if it has a multiple of this many cells: by one, or
/// by a line where vectors run along it and so should stay aligned.
const CONFLICTING_CELLS: i64 = 64;

pub fn align(address: Int) -> Int {
    address.saturating_add(LINE - 1) & -LINE
}

/// Fills a `Memory` for the whole range, and returns a status.
pub fn query<'w>(w: &'w Writer, [plan, args, varying, memory]: [Int<'w>; 4]) -> [Int<'w>; 1] {
    let arguments = Args(args);
    arguments.refuse(memory.eq(0), Status::NULL_POINTER, &[]);
    let end = arguments.end();
    let lanes = plan.read::<Plan<_>>().lanes;
    let first = w.local(arguments.begin());
    let tape = w.local(0);
    let scratch = w.local(0);
    w.repeat(
        || first.get().lt(end),
        || {
            let left = end - first.get();
            let count = left.min(lanes);
            let [slot, needed] =
                w.call(Routine::MeasureGroup, &[plan, args, varying, first.get(), count]);
            // Where nothing varies, the first group speaks for all.
            let groups = w.guarded(varying.eq(0) & left.gt(lanes), 1, || (left - 1) / lanes + 1);
            tape.set(tape.get().saturating_add(slot.saturating_mul(groups)));
            scratch.set(scratch.get().unsigned_max(needed));
            first.set(varying.select(first.get() + count, end));
        },
    );
    let at_any_alignment = |bytes: Int<'w>| bytes.select(bytes.saturating_add(LINE - 1), 0);
    memory.store(offset_of!(Memory, tape_bytes), at_any_alignment(tape.get()));
    memory.store(offset_of!(Memory, scratch_bytes), at_any_alignment(scratch.get()));
    memory.store(offset_of!(Memory, lanes), lanes);
    [w.int(code(Status::OK))]
}

/// Whether the plan would take more memory than the caller's limit.
pub fn exceeds<'w>(w: &'w Writer, [plan, args, varying]: [Int<'w>; 3]) -> [Int<'w>; 1] {
    let limit = Args(args).max_memory();
    let needs = w.stack(size_of::<Memory>());
    [w.guarded(limit, 0, || {
        let [_] = w.call(Routine::Query, &[plan, args, varying, needs]);
        let tape = needs.load(offset_of!(Memory, tape_bytes));
        tape.saturating_add(needs.load(offset_of!(Memory, scratch_bytes))).above(limit).select(1, 0)
    })]
}

/// The bytes of a group's slot in the tape and of its scratch, in whichever precision mode it runs.
pub fn measure_group<'w>(
    w: &'w Writer,
    [plan, args, varying, first, count]: [Int<'w>; 5],
) -> [Int<'w>; 2] {
    let null = w.int(0);
    let measure =
        |plan, first, count| w.call(Routine::LayOut, &[plan, args, first, count, null, null]);
    let distinct = varying.select(count, 1);
    let [tape, scratch] = measure(plan, first, distinct);
    let plan: Plan<_> = plan.read();
    let safe_tape = w.local(0);
    let tape = w.local(tape);
    let scratch = w.local(scratch);
    w.when(plan.wide, || {
        let [wider, needed] = measure(plan.wide, first, distinct);
        tape.set(tape.get().unsigned_max(wider));
        scratch.set(scratch.get().unsigned_max(needed));
    });
    w.count(0, plan.safe.select(distinct, 0), |lane| {
        let [tape, needed] = measure(plan.safe, first + lane, w.int(1));
        safe_tape
            .set(safe_tape.get().saturating_add(tape.saturating_mul(varying.select(1, count))));
        scratch.set(scratch.get().unsigned_max(needed));
    });
    let slot = tape.get().unsigned_max(safe_tape.get()).saturating_add(plan.padding);
    [plan.has_tape.select(slot, 0), scratch.get()]
}

/// The bytes of tape and of scratch that the plan takes for these items. Unless `scratch` is null,
/// it also writes each table's place into the frame there.
pub fn lay_out<'w>(
    w: &'w Writer,
    [plan, args, first, count, tape, scratch]: [Int<'w>; 6],
) -> [Int<'w>; 2] {
    let plan: Plan<_> = plan.read();
    let frame = scratch + FRAME;
    // The bytes taken in each region. The stages' scratch overlaps.
    let taken = w.stack(3 * WORD as usize);
    let after_frame = align(plan.frame_bytes + FRAME);
    for (region, start) in [w.int(0), after_frame, after_frame].into_iter().enumerate() {
        taken.set(w.int(region as i64), start);
    }
    plan.shapes.each(|_, shape: Shape<_>| {
        let rank = shape.axes.length();
        let cells = w.local(1);
        let strides = frame + shape.last_strides_slot;
        w.count(0, rank, |step| {
            let axis = rank - 1 - step;
            w.when(scratch, || strides.set(axis, cells.get()));
            let length: Length<_> = shape.axes.nth::<Length<_>>(axis).read();
            let mut extent = longest(length, args, first, count);
            // A walk down a column would otherwise stay in a few sets of the cache.
            let conflicts = axis.gt(0)
                & length.size.gt(-1)
                & extent.gt(0)
                & (extent & (CONFLICTING_CELLS - 1)).eq(0);
            extent = extent + conflicts.select(plan.lanes.eq(1).select(LINE / 4, 1), 0);
            cells.set(cells.get().saturating_mul(extent));
        });
        shape.tables.each(|_, alike: Alike<_>| {
            let span = align(cells.get().saturating_mul(alike.cell_bytes));
            let start = taken.get(alike.region);
            let pitch = pitch(span, plan.padding);
            let bytes = pitch.saturating_mul(alike.slots.length());
            taken.set(alike.region, start.saturating_add(bytes));
            w.when(scratch, || {
                let start = alike.region.select(scratch, tape) + start;
                alike.slots.each(|index, slots: Slots<_>| {
                    (frame + slots.base).store(0, start + index * pitch);
                    (frame + slots.span).store(0, span);
                    w.count(0, rank, |axis| {
                        (frame + slots.strides).set(axis, strides.get(axis) * alike.cell_bytes);
                    });
                });
            });
        });
    });
    let [tape, first_stage, second_stage] = [0, 1, 2].map(|region| taken.get(w.int(region)));
    [tape, first_stage.unsigned_max(second_stage)]
}

/// From one table's start to the next one's. An odd number of lines keeps tables of one size out
/// of each other's cache sets.
fn pitch<'w>(span: Int<'w>, padding: Int<'w>) -> Int<'w> {
    span.saturating_add(span.below(PAGE).select(padding, padding.max(4 * LINE))) | LINE
}

/// The largest length of an axis among some items, and at least 0.
fn longest<'w>(axis: Length<Int<'w>>, args: Int<'w>, first: Int<'w>, count: Int<'w>) -> Int<'w> {
    let w = args.writer();
    let longest = w.local(0);
    w.count(first, first + count, |item| {
        let plain =
            w.guarded(axis.size.gt(-1), 0, || Args(args).length(axis.size, item)) + axis.offset;
        let length = w.guarded(axis.code, plain, || w.call_pointer(axis.code, &[args, item]));
        longest.set(longest.get().max(length));
    });
    longest.get()
}
