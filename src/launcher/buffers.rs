//! The caller's buffers: where their elements are, and filling them with zeros.

use ltlc_runtime::abi::MAX_RANK;

use super::arguments::Args;
use super::records::{Axis, Port};
use super::routine::Routine;
use super::writer::{Int, VECTOR_BYTES, WORD, Writer};

/// Writes the stride of each of a port's axes, in bytes. Returns the address of item 0 and the
/// bytes from item to item. All of these are zero if the buffer is null or has no elements.
pub fn locate<'w>(w: &'w Writer, [args, port, role, strides]: [Int<'w>; 4]) -> [Int<'w>; 2] {
    let args = Args(args);
    let port: Port<_> = port.read();
    let [data, given] = args.buffer(role, port.index);
    let rank = port.axes.length();
    let first_axis = port.is_shared.select(0, 1);
    let dense = w.local(port.element_bytes);
    let stride = |axis| w.guarded(given, dense.get(), || given.get(axis) * port.element_bytes);
    let least = w.local(data.select(1, 0));
    w.count(0, rank, |step| {
        let axis = rank - 1 - step;
        strides.set(axis, stride(first_axis + axis));
        let extent = args.extent(port.axes.nth::<Axis<_>>(axis).read());
        dense.set(dense.get() * extent);
        least.set(least.get().min(extent));
    });
    w.when(least.get().eq(0), || {
        w.count(0, rank, |axis| strides.set(axis, 0));
        w.leave(&[w.int(0); 2]);
    });
    [data, w.guarded(first_axis, 0, || stride(w.int(0)))]
}

/// Zeroes `count` items of a port's buffer from `first` on, padding too. `zero` is a plan's.
pub fn clear<'w>(
    w: &'w Writer,
    [args, port, role, first, count, zero]: [Int<'w>; 6],
) -> [Int<'w>; 0] {
    let [extents, strides] = [(); 2].map(|()| w.stack((MAX_RANK + 1) * WORD as usize));
    let [data, item_bytes] = w.call(Routine::Locate, &[args, port, role, strides + WORD]);
    w.when(data.eq(0), || w.leave(&[]));
    let port: Port<_> = port.read();
    extents.store(0, count);
    strides.store(0, item_bytes);
    port.axes.each(|axis, record| extents.set(axis + 1, Args(args).extent(record)));

    // Axes that continue a run of bytes join it, in any order: a transposed array is one run too.
    let start = w.local(data + first * item_bytes);
    let run = w.local(port.element_bytes);
    let rank = w.local(port.axes.length() + 1);
    let untried = w.local(rank.get());
    w.repeat(
        || untried.get(),
        || {
            let axis = untried.get() - 1;
            untried.set(axis);
            let extent = extents.get(axis);
            let stride = strides.get(axis);
            w.when(extent.eq(1) | stride.eq(run.get()) | (stride + run.get()).eq(0), || {
                start.set(start.get() + stride.min(0) * (extent - 1));
                run.set(run.get() * extent);
                let last = rank.get() - 1;
                extents.set(axis, extents.get(last));
                strides.set(axis, strides.get(last));
                rank.set(last);
                untried.set(last);
            });
        },
    );
    w.when(zero.ne(0) & rank.get().eq(0), || {
        w.call_pointer(zero, &[args, start.get(), run.get()]);
        w.leave(&[]);
    });
    w.call(Routine::Sweep, &[start.get(), run.get(), extents, strides, rank.get()])
}

/// Zeroes a run of bytes, a multiple of 4, at each index of `rank` axes.
pub fn sweep<'w>(
    w: &'w Writer,
    [start, run, extents, strides, rank]: [Int<'w>; 5],
) -> [Int<'w>; 0] {
    w.when(rank, || {
        w.count(0, extents.load(0), |index| {
            let start = start + index * strides.load(0);
            let [] =
                w.call(Routine::Sweep, &[start, run, extents + WORD, strides + WORD, rank - 1]);
        });
        w.leave(&[]);
    });
    let mut next = start;
    for (step, bytes) in [(8 * VECTOR_BYTES, VECTOR_BYTES), (VECTOR_BYTES, VECTOR_BYTES), (4, 4)] {
        let end = start + (run & -step);
        w.count_by(next, end, step, |address| {
            for offset in (0..step as usize).step_by(bytes as usize) {
                address.store(offset, w.zeros(bytes));
            }
        });
        next = end;
    }
    []
}
