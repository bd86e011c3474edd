//! Reading and checking the caller's `Args`, and choosing how their range runs.

use std::mem::offset_of;

use ltlc_runtime::abi::{self, Buffer, Fault, MAX_SIZE, Role, Status};

use super::records::{Axis, Kernel, Port, Size};
use super::writer::{Int, Operand, WORD, Writer};
use crate::low::{Binary, Element, Op, Type};
use crate::schedule::MANY_STATES;

/// A larger `Args::size` is no later version's, but garbage.
const MAX_ARGS_BYTES: i64 = 4096;
/// The fields from here on are optional.
const LEAST_ARGS_BYTES: i64 = offset_of!(abi::Args, max_memory) as i64;

/// The address of an `abi::Args`.
#[derive(Clone, Copy)]
pub struct Args<'w>(pub Int<'w>);

macro_rules! fields {
    ($($field:ident),*) => {$(
        pub fn $field(self) -> Int<'w> {
            self.0.load(offset_of!(abi::Args, $field))
        }
    )*};
}

impl<'w> Args<'w> {
    fields!(size, sizes, lengths, begin, end, parameter, fault);
    fields!(tape, tape_bytes, scratch, scratch_bytes);

    /// A field that reads as 0 where the caller's struct ends before it.
    fn optional(self, offset: usize) -> Int<'w> {
        let is_there = self.size().above(offset as i64 + WORD - 1);
        self.0.writer().guarded(is_there, 0, || self.0.load(offset))
    }

    pub fn max_memory(self) -> Int<'w> {
        self.optional(offset_of!(abi::Args, max_memory))
    }

    /// The lengths along a size, or null.
    fn lengths_of(self, size: Int<'w>) -> Int<'w> {
        let lengths = self.lengths();
        self.0.writer().guarded(lengths, 0, || lengths.get(size))
    }

    /// An item's own length along a size.
    pub fn length(self, size: Int<'w>, item: Int<'w>) -> Int<'w> {
        let lengths = self.lengths_of(size);
        lengths.select(lengths + item * WORD, self.sizes() + size * WORD).load(0)
    }

    /// The padded length of a port's axis.
    pub fn extent(self, axis: Axis<Int<'w>>) -> Int<'w> {
        let size = self.0.writer().guarded(axis.size.gt(-1), 0, || self.sizes().get(axis.size));
        (size + axis.offset).max(0)
    }

    /// The data and the strides of a buffer, both null if its list is.
    pub fn buffer(self, role: impl Operand, index: Int<'w>) -> [Int<'w>; 2] {
        let w = self.0.writer();
        let list = (self.0 + offset_of!(abi::Args, buffers) as i64).get(w.int(role));
        let data = w.local(0);
        let strides = w.local(0);
        w.when(list, || {
            let buffer = list + index * size_of::<Buffer>() as i64;
            data.set(buffer.load(offset_of!(Buffer, data)));
            strides.set(buffer.load(offset_of!(Buffer, strides)));
        });
        [data.get(), strides.get()]
    }

    /// An item's value of an `int` scalar.
    pub fn scalar(self, input: Int<'w>, is_shared: Int<'w>, item: Int<'w>) -> Int<'w> {
        let w = self.0.writer();
        let [data, strides] = self.buffer(Role::Input as i64, input);
        let stride = || w.guarded(strides, 1, || strides.load(0));
        data.get(item * w.guarded(is_shared.eq(0), 0, stride))
    }

    /// If `wrong`, returns the status, with these words at their offsets in the fault.
    pub fn refuse(self, wrong: Int<'w>, status: Status, details: &[(usize, Int<'w>)]) {
        let w = self.0.writer();
        w.when(wrong, || {
            let fault = self.fault();
            w.when(fault, || details.iter().for_each(|&(offset, word)| fault.store(offset, word)));
            w.leave(&[w.int(code(status))]);
        });
    }

    /// Refuses a null input, unless no item has an element of it.
    pub fn require(self, port: Port<Int<'w>>) {
        let w = self.0.writer();
        let [data, _] = self.buffer(Role::Input as i64, port.index);
        w.when(data.eq(0), || {
            let least = w.local(self.end() - self.begin());
            port.axes.each(|_, axis| least.set(least.get().min(self.extent(axis))));
            self.refuse(least.get(), Status::NULL_POINTER, &[(INDEX, port.index)]);
        });
    }

    /// The call's τ, as the bits of an `f64`. It refuses a bad parameter.
    pub fn temperature(self, kernel: Kernel<Int<'w>>) -> Int<'w> {
        let w = self.0.writer();
        let real_type = Type::scalar(Element::F64);
        let cast = |ty, x: Int| w.op(|b| b.op(ty, Op::Bitcast(x.value)));
        let [zero, one, infinity] =
            [0.0, 1.0, f64::INFINITY].map(|x| w.op(|b| b.number(real_type, x)));
        let given = self.parameter();
        let parameter = (given & i64::MAX).select(given, kernel.parameter);
        let x = cast(real_type, parameter);
        let inverse = one.binary(Binary::Div, x);
        let is_valid = zero.lt(x) & x.lt(infinity) & inverse.lt(infinity);
        self.refuse(is_valid.select(0, 1), Status::BAD_PARAMETER, &[]);
        kernel.is_gamma.select(cast(Type::INT, inverse), parameter)
    }
}

pub const ITEM: usize = offset_of!(Fault, item);
pub const INDEX: usize = offset_of!(Fault, index);
const GIVEN: usize = offset_of!(Fault, values);
const LIMIT: usize = GIVEN + WORD as usize;

pub fn code(status: Status) -> i64 {
    status.0.into()
}

/// What [`choose`] finds out about a range of items.
#[repr(C)]
#[derive(Default)]
pub struct Choice {
    /// How many items to run at once, or 0 for lanes along the loops of each.
    pub items: u64,
    /// The bits of a `Varying`: what differs within the range.
    pub varying: u64,
}

/// Checks all that a size query reads, fills a [`Choice`], and returns a status.
pub fn choose<'w>(w: &'w Writer, [kernel, args, choice]: [Int<'w>; 3]) -> [Int<'w>; 1] {
    check_version(w, args);
    let kernel: Kernel<_> = kernel.read();
    let args = Args(args);
    let begin = args.begin();
    let end = args.end();
    args.refuse(begin.lt(0) | end.lt(begin), Status::BAD_SIZE, &[(INDEX, w.int(-1))]);

    let varying = w.local(0);
    let note = |differs: Int<'w>, bit: Int<'w>| varying.set(varying.get() | differs.select(bit, 0));
    kernel.sizes.each(|index, size: Size<_>| {
        args.refuse(args.sizes().eq(0), Status::NULL_POINTER, &[(INDEX, w.int(-1))]);
        let padded = args.sizes().get(index);
        let details = [(INDEX, index), (GIVEN, padded), (LIMIT, w.int(MAX_SIZE))];
        args.refuse(
            padded.lt(kernel.least_length) | padded.gt(MAX_SIZE),
            Status::BAD_SIZE,
            &details,
        );
        let lengths = args.lengths_of(index);
        w.count(begin, lengths.select(end, begin), |item| {
            let length = lengths.get(item);
            let wrong = length.lt(kernel.least_length) | length.gt(padded) | size.is_shared.ne(0);
            let details = [(ITEM, item), (INDEX, index), (GIVEN, length), (LIMIT, padded)];
            args.refuse(wrong, Status::BAD_LENGTH, &details);
            note(length.ne(lengths.get(begin)), size.bit);
        });
    });
    kernel.inputs.each(|_, port: Port<_>| {
        w.when(port.scalar_bit.ne(0) & begin.lt(end), || {
            args.require(port);
            let first = args.scalar(port.index, port.is_shared, begin);
            w.count(begin + 1, port.is_shared.select(begin, end), |item| {
                note(args.scalar(port.index, port.is_shared, item).ne(first), port.scalar_bit);
            });
        });
    });
    let states = w.guarded(kernel.states.gt(-1), 0, || args.sizes().get(kernel.states));
    let shares_little = states.lt(MANY_STATES.end() + 1) | (end - begin).lt(kernel.width.min(8));
    let has_many_states = states.gt(MANY_STATES.start() - 1) & shares_little;
    let few = (end - begin).lt(kernel.least_for_lanes) | has_many_states;
    let width = w.local(kernel.least_width);
    w.repeat(|| width.get().lt((end - begin).min(kernel.width)), || width.set(width.get() * 2));
    choice.store(offset_of!(Choice, items), few.select(0, width.get()));
    choice.store(offset_of!(Choice, varying), varying.get());
    [w.int(code(Status::OK))]
}

/// A later caller's `Args` will do, as long as the fields that this version lacks are zero.
fn check_version<'w>(w: &'w Writer, args: Int<'w>) {
    let refuse = |wrong, status| w.when(wrong, || w.leave(&[w.int(code(status))]));
    refuse(args.eq(0), Status::NULL_POINTER);
    let size = Args(args).size();
    let known = size_of::<abi::Args>() as i64;
    refuse(size.below(LEAST_ARGS_BYTES) | size.above(MAX_ARGS_BYTES), Status::BAD_VERSION);
    // Each byte is the top one of the word that ends with it.
    let byte = |offset| (args + offset - (WORD - 1)).load(0) >> 56;
    w.count(known, size, |offset| refuse(byte(offset), Status::BAD_VERSION));
}
