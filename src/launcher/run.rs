//! An entry point once its plan is chosen: group after group, through the frame, to a stage.

use std::mem::offset_of;

use ltlc_runtime::abi::{Fault, Memory, Role, Status};

use super::arguments::{Args, INDEX, ITEM, code};
use super::layout::{FRAME, SPARE_READ, SPARE_WRITTEN, align};
use super::records::{Binding, Call, Check, Constant, Kernel, Plan, Port, Record};
use super::routine::Routine;
use super::writer::{Int, VECTOR_BYTES, WORD, Writer};
use crate::low::Callee;
use crate::lower::frame;

/// What a slot's header adds to its stamp, to say which precision mode wrote the slot.
const FAST: i64 = 1;
const WIDE: i64 = 2;
const SAFE: i64 = 3;

/// [`run_range`] under IEEE's rounding, with subnormal numbers, whatever the thread's own modes are.
pub fn run<'w>(w: &'w Writer, parameters: [Int<'w>; 6]) -> [Int<'w>; 1] {
    let [modes] = w.call_any(Callee::SwapFloatModes, &[w.int(0)]);
    let status = w.call(Routine::RunRange, &parameters);
    let [_] = w.call_any(Callee::SwapFloatModes, &[modes]);
    status
}

/// Runs a stage over the range, and returns a status. `derivatives` is how many of the roles
/// `Gradient` and `Hvp` it writes.
pub fn run_range<'w>(
    w: &'w Writer,
    [kernel, plan, args, varying, stage, derivatives]: [Int<'w>; 6],
) -> [Int<'w>; 1] {
    let arguments = Args(args);
    let temperature = arguments.temperature(kernel.read());
    kernel.read::<Kernel<_>>().inputs.each(|_, port| arguments.require(port));
    check_memory(plan, arguments, varying);
    let call =
        Call { kernel, args, varying, stage, temperature, scratch: align(arguments.scratch()) };
    let stored = w.stack(Call::<Int>::WORDS * WORD as usize);
    stored.write(call);
    clear_derivatives(call, plan, derivatives, Inputs::Shared, w.int(0), w.int(1));

    let begin = arguments.begin();
    let end = arguments.end();
    let first = w.local(begin);
    let slot = w.local(align(arguments.tape()));
    let slot_bytes = w.local(0);
    w.repeat(
        || first.get().lt(end),
        || {
            let start = first.get();
            let Plan { lanes, has_tape, .. } = plan.read();
            let count = (end - start).min(lanes);
            clear_derivatives(call, plan, derivatives, Inputs::OfItems, start, count);
            run_in_some_mode(stored, plan, start, count, slot.get());
            first.set(start + count);
            // As in the size query, the first group speaks for all where nothing varies.
            w.when(
                has_tape.ne(0) & first.get().lt(end) & (varying.ne(0) | start.eq(begin)),
                || {
                    let [bytes, _] =
                        w.call(Routine::MeasureGroup, &[plan, args, varying, start, count]);
                    slot_bytes.set(bytes);
                },
            );
            slot.set(slot.get() + slot_bytes.get());
        },
    );
    [w.int(code(Status::OK))]
}

fn check_memory<'w>(plan: Int<'w>, args: Args<'w>, varying: Int<'w>) {
    let w = plan.writer();
    let needs = w.stack(size_of::<Memory>());
    let [_] = w.call(Routine::Query, &[plan, args.0, varying, needs]);
    let check = |address: Int<'w>, bytes: Int<'w>, field, status| {
        let needed = needs.load(field);
        args.refuse(address.select(bytes, 0).below(needed) | needed.eq(-1), status, &[]);
    };
    check(args.tape(), args.tape_bytes(), offset_of!(Memory, tape_bytes), Status::SHORT_TAPE);
    let field = offset_of!(Memory, scratch_bytes);
    check(args.scratch(), args.scratch_bytes(), field, Status::SHORT_SCRATCH);
}

#[derive(PartialEq)]
enum Inputs {
    Shared,
    OfItems,
}

/// Zeroes the derivatives of the real ones among these inputs.
fn clear_derivatives<'w>(
    call: Call<Int<'w>>,
    plan: Int<'w>,
    derivatives: Int<'w>,
    which: Inputs,
    first: Int<'w>,
    count: Int<'w>,
) {
    let w = first.writer();
    let shared = which == Inputs::Shared;
    w.count(0, derivatives, |order| {
        let role = order.select(Role::Hvp as i64, Role::Gradient as i64);
        let inputs = call.kernel.read::<Kernel<_>>().inputs;
        inputs.each(|index, port: Port<_>| {
            w.when(port.is_int.eq(0) & port.is_shared.eq(i64::from(shared)), || {
                let port = inputs.nth::<Port<_>>(index);
                let zero = plan.read::<Plan<_>>().zero;
                let [] = w.call(Routine::Clear, &[call.args, port, role, first, count, zero]);
            });
        });
    });
}

/// Runs one group in the plan. If a guard fails now or failed in the first stage, it runs the group
/// in the wide plan, or failing that each item in the safe one. It returns from the routine on a failure.
fn run_in_some_mode<'w>(
    stored: Int<'w>,
    plan: Int<'w>,
    first: Int<'w>,
    count: Int<'w>,
    slot: Int<'w>,
) {
    let w = plan.writer();
    let call: Call<_> = stored.read();
    let record: Plan<_> = plan.read();
    let mode = w.local(FAST);
    let stamp = w.local(0);
    let writes_tape = record.has_tape.ne(0) & call.stage.eq(0);
    w.when(record.has_tape, || stamp.set(stamp_of(call, record, first, count)));
    // A slot is not stamped until it is whole.
    w.when(writes_tape, || slot.store(0, stamp.get()));
    w.when(call.stage, || {
        mode.set(slot.load(0) - stamp.get());
        let has = |own, plan: Int<'w>| mode.get().eq(own) & plan.ne(0);
        let known = has(FAST, plan) | has(WIDE, record.wide) | has(SAFE, record.safe);
        Args(call.args).refuse(known.select(0, 1), Status::BAD_TAPE, &[(ITEM, first)]);
    });

    let tape = w.local(slot + record.padding);
    let tiers = [(FAST, plan, record.wide.select(WIDE, SAFE)), (WIDE, record.wide, w.int(SAFE))];
    for (own, plan, next) in tiers {
        w.when(mode.get().eq(own), || {
            let [status, _] = w.call(Routine::RunGroup, &[stored, plan, first, count, tape.get()]);
            w.either(
                status.eq(frame::GUARD_FAILED),
                || mode.set(next),
                || w.when(status, || w.leave(&[status])),
            );
        });
    }
    w.count(first, first + mode.get().eq(SAFE).select(count, 0), |item| {
        let [status, bytes] =
            w.call(Routine::RunGroup, &[stored, record.safe, item, w.int(1), tape.get()]);
        w.when(status, || w.leave(&[status]));
        tape.set(tape.get() + bytes);
    });
    w.when(writes_tape, || slot.store(0, stamp.get() + mode.get()));
}

/// A hash of what a slot's layout and contents depend on, short of the arrays themselves.
fn stamp_of<'w>(
    call: Call<Int<'w>>,
    plan: Plan<Int<'w>>,
    first: Int<'w>,
    count: Int<'w>,
) -> Int<'w> {
    const GOLDEN_RATIO: i64 = 0x9e37_79b9_7f4a_7c15_u64.cast_signed();
    let w = first.writer();
    let kernel: Kernel<_> = call.kernel.read();
    let args = Args(call.args);
    let hash = w.local(plan.stamp);
    let mix = |word: Int<'w>| hash.set((hash.get() ^ (hash.get() >> 29) ^ word) * GOLDEN_RATIO);
    [first, count, call.temperature].into_iter().for_each(mix);
    w.count(first, first + call.varying.select(count, 1), |item| {
        w.count(0, kernel.sizes.length(), |size| mix(args.length(size, item)));
        kernel.inputs.each(|_, port: Port<_>| {
            w.when(port.scalar_bit, || mix(args.scalar(port.index, port.is_shared, item)))
        });
    });
    hash.get()
}

/// Fills the frame and calls the stage. Returns its status and the bytes of tape that it took.
pub fn run_group<'w>(
    w: &'w Writer,
    [call, plan, first, count, tape]: [Int<'w>; 5],
) -> [Int<'w>; 2] {
    let call: Call<_> = call.read();
    let distinct = call.varying.select(count, 1);
    let [tape_bytes, _] =
        w.call(Routine::LayOut, &[plan, call.args, first, distinct, tape, call.scratch]);
    let plan: Plan<_> = plan.read();
    let frame = call.scratch + FRAME;
    let zero = w.zeros(VECTOR_BYTES);
    let spare_and_fault = FRAME as usize + frame::SIZES as usize;
    (0..spare_and_fault)
        .step_by(VECTOR_BYTES as usize)
        .for_each(|offset| call.scratch.store(offset, zero));
    frame.store(frame::TEMPERATURE as usize, call.temperature);
    frame.store(frame::LIVE_LANES as usize, count);

    let item_in = |lane: Int<'w>| first + lane.min(count - 1);
    w.count(0, call.kernel.read::<Kernel<_>>().sizes.length(), |size| {
        w.count(0, plan.lanes, |lane| {
            let length = Args(call.args).length(size, item_in(lane));
            (frame + i64::from(frame::SIZES)).set(size * plan.lanes + lane, length);
        });
    });
    plan.ports.each(|_, binding: Binding<_>| {
        let strides = frame + binding.strides_slot;
        let [data, item_bytes] =
            w.call(Routine::Locate, &[call.args, binding.port, binding.role, strides]);
        let spare = call.scratch + binding.is_written.select(SPARE_WRITTEN, SPARE_READ);
        let data = data.select(data, spare);
        w.count(0, plan.lanes, |lane| {
            (frame + binding.base_slot).set(lane, data + item_in(lane) * item_bytes);
        });
    });
    plan.constants.each(|_, table: Constant<_>| (frame + table.base_slot).store(0, table.address));

    let stage = call.stage.select(plan.second_stage, plan.first_stage);
    let swap =
        |modes| w.when(plan.float_modes, || _ = w.call_any::<1>(Callee::SwapFloatModes, &[modes]));
    swap(plan.float_modes);
    let status = w.call_pointer(stage, &[frame, plan.context, call.args]);
    swap(w.int(0));
    w.when(status.eq(code(Status::CHECK_FAILED)), || report_check(call, frame, first, count));
    [status, tape_bytes]
}

fn report_check<'w>(call: Call<Int<'w>>, frame: Int<'w>, first: Int<'w>, count: Int<'w>) {
    let w = frame.writer();
    let fault = Args(call.args).fault();
    w.when(fault, || {
        let site = frame.load(frame::FAULT_SITE as usize);
        let checks = call.kernel.read::<Kernel<_>>().checks;
        let check: Check<_> = checks.nth::<Check<_>>(site).read();
        fault.store(ITEM, first + frame.load(frame::FAULT_LANE as usize).min(count - 1));
        fault.store(INDEX, site);
        fault.store(offset_of!(Fault, line), check.line);
        fault.store(offset_of!(Fault, column), check.column);
        let shown = frame + i64::from(frame::FAULT_VALUES);
        let values = fault + offset_of!(Fault, values) as i64;
        w.count(0, i64::from(frame::MAX_FAULT_VALUES), |index| values.set(index, shown.get(index)));
    });
}
