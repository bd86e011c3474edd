//! The C ABI between callers and kernels, which the JIT and the interpreter speak too.
//!
//! An entry point takes one [`Args`] and returns a [`Status`]. It is re-entrant, allocates
//! nothing, and checks every argument that it can.

use std::ffi::c_void;

/// Raised when an older caller could no longer use a newer library.
pub const VERSION: u32 = 1;
/// The most axes that an input or a table may have, besides the batch.
pub const MAX_RANK: usize = 8;
/// The largest size.
pub const MAX_SIZE: i64 = i32::MAX as i64;
/// The most items that a kernel runs at once.
pub const MAX_LANES: usize = 16;

/// An array of the kernel's float type, or of `i64` for an `int` input.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// The first element of item 0.
    pub data: *mut c_void,
    /// In elements, one for each axis, with the batch first unless the input is `shared`. They may
    /// be negative, or zero in a buffer that is only read. Null means C order at the padded sizes.
    pub strides: *const i64,
}

/// What a list of buffers in [`Args`] is for. Each list has a buffer for every input, or for every
/// output, in the signature's order. Only inputs are required: a null list or null `data` reads
/// as zeros, and is skipped where it would be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The inputs.
    Input,
    /// The outputs.
    Output,
    /// The weight of each output in the sum that is differentiated.
    Cotangent,
    /// That sum's gradient for each input. It is overwritten, padding too; for a `shared` input it
    /// is the sum over the range.
    Gradient,
    /// A direction for each input.
    Direction,
    /// Each output's derivative along the direction.
    Tangent,
    /// Each gradient's derivative along the direction, written as gradients are.
    Hvp,
}

impl Role {
    /// Every role, in the order of [`Args::buffers`].
    pub const ALL: [Role; 7] = {
        use Role::*;
        [Input, Output, Cotangent, Gradient, Direction, Tangent, Hvp]
    };

    /// Whether kernels write these buffers.
    pub fn is_written(self) -> bool {
        matches!(self, Role::Output | Role::Gradient | Role::Tangent | Role::Hvp)
    }

    /// Whether there is a buffer for each output, and not for each input.
    pub fn follows_outputs(self) -> bool {
        matches!(self, Role::Output | Role::Cotangent | Role::Tangent)
    }
}

/// The arguments of every entry point. Zero means the default, so that later versions can add
/// fields at the end.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Args {
    /// The size of this struct, in bytes.
    pub size: u64,
    /// The padded extent of each size, in the signature's order.
    pub sizes: *const i64,
    /// Null, or for each size null or the length of every item, counted from item 0.
    pub lengths: *const *const i64,
    /// The first item to run.
    pub begin: i64,
    /// One past the last item to run.
    pub end: i64,
    /// Gamma for rules, and else the temperature. Zero is the signature's default.
    pub parameter: f64,
    /// One list for each [`Role`].
    pub buffers: [*const Buffer; 7],
    /// Kept from `Forward` to `Backward`, which leaves it as it was. Any alignment will do.
    pub tape: *mut c_void,
    /// The size of `tape`.
    pub tape_bytes: u64,
    /// Free between calls. Any alignment will do.
    pub scratch: *mut c_void,
    /// The size of `scratch`.
    pub scratch_bytes: u64,
    /// Null, or where a call that fails says why.
    pub fault: *mut Fault,
    /// A range whose tape and scratch would take more bytes than this runs in code that saves memory
    /// and takes longer. The size query says what that needs. Zero is no limit.
    pub max_memory: u64,
}

/// A kernel's entry points. Each has a size query beside it, which reads only the sizes, the
/// lengths, the range, the `int` scalars and `max_memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// Inputs to outputs, with no tape.
    Value,
    /// Inputs to outputs and a tape.
    Forward,
    /// The same inputs and range, that tape and cotangents, to gradients.
    Backward,
    /// Inputs, cotangents and directions, to all four written roles. It needs no tape.
    SecondOrder,
}

impl Entry {
    /// Every entry point, in order.
    pub const ALL: [Entry; 4] = [Entry::Value, Entry::Forward, Entry::Backward, Entry::SecondOrder];
}

/// An entry point.
pub type EntryFn = unsafe extern "C" fn(*const Args) -> i32;
/// The size query of an entry point.
pub type QueryFn = unsafe extern "C" fn(*const Args, *mut Memory) -> i32;

/// What a call needs. `Forward` and `Backward` give the same answer. A figure too large to count
/// is `u64::MAX`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// The least [`Args::tape_bytes`].
    pub tape_bytes: u64,
    /// The least [`Args::scratch_bytes`].
    pub scratch_bytes: u64,
    /// How many items of this range run at once: a power of two, up to [`MAX_LANES`].
    pub lanes: u64,
}

/// The details of a failure.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Fault {
    /// The item, for [`Status::BAD_LENGTH`] and [`Status::CHECK_FAILED`].
    pub item: i64,
    /// Which of the signature's `checks` failed, or which of its sizes is wrong.
    pub index: i64,
    /// The failed check's line in the source, from 1.
    pub line: i64,
    /// The failed check's column, from 1.
    pub column: i64,
    /// The numbers that the check's message shows.
    pub values: [i64; 2 * MAX_RANK],
}

/// What an entry point returns.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub i32);

impl Status {
    /// The call succeeded.
    pub const OK: Status = Status(0);
    /// `size` is too small, or the caller set a field that this library does not know.
    pub const BAD_VERSION: Status = Status(1);
    /// The arguments, the sizes or an input that has elements is null.
    pub const NULL_POINTER: Status = Status(2);
    /// A size is out of range, or `begin..end` is no range of items.
    pub const BAD_SIZE: Status = Status(3);
    /// A length is out of range, or is given for a size that a `shared` input uses.
    pub const BAD_LENGTH: Status = Status(4);
    /// `parameter` is negative, or it or its reciprocal is not finite.
    pub const BAD_PARAMETER: Status = Status(5);
    /// The tape is null or too short.
    pub const SHORT_TAPE: Status = Status(6);
    /// The scratch is null or too short.
    pub const SHORT_SCRATCH: Status = Status(7);
    /// One of the program's checks failed.
    pub const CHECK_FAILED: Status = Status(8);
    /// The tape is not one that `Forward` finished for the same sizes, range and parameter.
    pub const BAD_TAPE: Status = Status(9);
    /// The library was built for the engine `native`, with instructions that this CPU lacks.
    pub const BAD_CPU: Status = Status(10);
}
