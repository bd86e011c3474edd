//! Where a group's tables lie in the tape and the scratch, and so how large those must be.
//!
//! The scratch holds the spare cells of absent buffers, the frame, and one stage's tables. The
//! tape has a slot for each group: a header, then the group's tables or, after a guard has failed,
//! those of each of its items in the safe plan. Byte counts are unsigned, and saturate.

use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, types};
use ltlc_runtime::abi::{Memory, Status};

use super::arguments::{Args, code};
use super::records::{Alike, Extent, Node, Plan, Shape, Slots};
use super::routine::Routine;
use super::writer::{Int, WORD, Writer};
use crate::codegen::frame::LINE;

pub const HEADER_BYTES: i64 = LINE;
/// Offsets in the scratch.
pub const SPARE_READ: i64 = 0;
pub const SPARE_WRITTEN: i64 = LINE;
pub const FRAME: i64 = 2 * LINE;

const PAGE: i64 = 4096;

pub fn align(address: Int) -> Int {
    address.saturating_add(LINE - 1) & -LINE
}

/// Fills a `Memory` for the whole range, and returns a status.
pub fn query<'w>(w: &'w Writer<'w>, [plan, args, varying, memory]: [Int<'w>; 4]) -> [Int<'w>; 1] {
    let arguments = Args(args);
    arguments.refuse(memory.eq(0), Status::NULL_POINTER, &[]);
    let (end, lanes) = (arguments.end(), plan.read::<Plan<_>>().lanes);
    let (first, tape, scratch) = (w.local(arguments.begin()), w.local(0), w.local(0));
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

/// The bytes of a group's slot in the tape and of its scratch, in whichever tier it runs.
pub fn measure_group<'w>(
    w: &'w Writer<'w>,
    [plan, args, varying, first, count]: [Int<'w>; 5],
) -> [Int<'w>; 2] {
    let null = w.int(0);
    let measure =
        |plan, first, count| w.call(Routine::LayOut, &[plan, args, first, count, null, null]);
    let distinct = varying.select(count, 1);
    let [tape, scratch] = measure(plan, first, distinct);
    let plan: Plan<_> = plan.read();
    let (safe_tape, scratch) = (w.local(0), w.local(scratch));
    w.count(0, plan.safe.select(distinct, 0), |lane| {
        let [tape, needed] = measure(plan.safe, first + lane, w.int(1));
        safe_tape
            .set(safe_tape.get().saturating_add(tape.saturating_mul(varying.select(1, count))));
        scratch.set(scratch.get().unsigned_max(needed));
    });
    let slot = tape.unsigned_max(safe_tape.get()).saturating_add(HEADER_BYTES);
    [plan.has_tape.select(slot, 0), scratch.get()]
}

/// The bytes of tape and of scratch that the plan takes for these items. Unless `scratch` is null,
/// it also writes each table's place into the frame there.
pub fn lay_out<'w>(
    w: &'w Writer<'w>,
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
        let (rank, cells) = (shape.axes.length(), w.local(1));
        let strides = frame + shape.last_strides_slot;
        w.count(0, rank, |step| {
            let axis = rank - 1 - step;
            w.when(scratch, || strides.set(axis, cells.get()));
            let extent = longest(shape.axes.nth::<Extent<_>>(axis), args, first, count);
            cells.set(cells.get().saturating_mul(extent));
        });
        shape.tables.each(|_, alike: Alike<_>| {
            let span = align(cells.get().saturating_mul(alike.cell_bytes));
            let (start, pitch) = (taken.get(alike.region), pitch(span));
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
/// of each other's cache sets. There is always a spare line, for dead lanes to stray into.
fn pitch(span: Int) -> Int {
    span.saturating_add(span.below(PAGE).select(LINE, 4 * LINE)) | LINE
}

/// The largest value of an extent among some items, and at least 0.
fn longest<'w>(extent: Int<'w>, args: Int<'w>, first: Int<'w>, count: Int<'w>) -> Int<'w> {
    let w = extent.writer();
    let longest = w.local(0);
    w.count(first, first + count, |item| {
        let length = narrow(w.call(Routine::Evaluate, &[extent, args, item]));
        longest.set(longest.get().max(length));
    });
    longest.get()
}

/// The nearest 64-bit integer to a 128-bit one.
fn narrow([low, high]: [Int; 2]) -> Int {
    high.eq(low >> 63).select(low, (high >> 63) ^ i64::MAX)
}

/// An extent at one item, exactly as `Extent::evaluate` has it: the low and the high word.
pub fn evaluate<'w>(w: &'w Writer<'w>, [extent, args, item]: [Int<'w>; 3]) -> [Int<'w>; 2] {
    let Extent { node, a, b } = extent.read();
    let case = |kind: Node, result: &dyn Fn() -> [Int<'w>; 2]| {
        w.when(node.eq(kind as i64), || w.leave(&result()));
    };
    let widen = |n: Int<'w>| [n, n >> 63];
    case(Node::Size, &|| widen(w.guarded(a.gt(-1), 0, || Args(args).length(a, item)) + b));
    case(Node::Scalar, &|| widen(Args(args).scalar(a.read(), item)));

    let operands = [a, b].map(|operand| w.call(Routine::Evaluate, &[operand, args, item]));
    let [a, b] = operands.map(|[low, high]| w.op(|ins| ins.iconcat(low.value, high.value)));
    case(Node::Add, &|| (a + b).halves());
    case(Node::Sub, &|| (a - b).halves());
    case(Node::Mul, &|| (a * b).halves());
    // Word by word, because Cranelift cannot lower a 128-bit minimum.
    let first_if = |take: Int<'w>| [0, 1].map(|i| take.select(operands[0][i], operands[1][i]));
    case(Node::Min, &|| first_if(a.lt(b)));
    case(Node::Max, &|| first_if(a.gt(b)));

    let [a, b] = operands.map(narrow);
    // Division traps on 0, and on −1 under the least integer.
    let quotient = w.guarded(b.lt(-1) | b.gt(0), a * b, || a / b);
    let remainder = a - quotient * b;
    let rounded_up = remainder.ne(0) & (remainder ^ b).lt(0) & b.ne(0);
    let quotient = quotient - w.op(|ins| ins.uextend(types::I64, rounded_up.value));
    case(Node::FloorDiv, &|| widen(quotient));
    widen(b.select(a - quotient * b, 0))
}
