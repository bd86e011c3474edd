//! The records that describe a kernel and its plans to the launcher.
//!
//! Each is a row of words. `describe` writes them as `Record<Word>`, and the routines read them as
//! `Record<Int>`. A list is the address of a count, which that many records follow.

use super::writer::{Int, WORD};

pub trait Record<T> {
    const WORDS: usize;
    fn from_words(word: impl FnMut() -> T) -> Self;
    fn into_words(self) -> impl Iterator<Item = T>;
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<T> {
            $($(#[$field_doc])* pub $field: T,)*
        }

        impl<T> Record<T> for $name<T> {
            const WORDS: usize = [$(stringify!($field)),*].len();

            fn from_words(mut word: impl FnMut() -> T) -> Self {
                $name { $($field: word(),)* }
            }

            fn into_words(self) -> impl Iterator<Item = T> {
                [$(self.$field),*].into_iter()
            }
        }
    )*};
}

records! {
    /// A signature in one precision.
    Kernel {
        /// The default, as the bits of an `f64`.
        parameter,
        /// Whether the parameter is 1/τ.
        is_gamma,
        least_length,
        /// The fewest items that run in lanes.
        least_for_lanes,
        /// The narrowest and the widest group.
        least_width,
        width,
        /// The size that keeps items apart while it is in `MANY_STATES`, or −1.
        states,
        /// A list of [`Size`].
        sizes,
        /// A list of [`Port`].
        inputs,
        /// A list of [`Check`].
        checks,
    }
    Size {
        is_shared,
        /// Its bit in `Varying`.
        bit,
    }
    /// An input or an output.
    Port {
        /// Its place in a list of buffers.
        index,
        is_int,
        is_shared,
        element_bytes,
        /// Its bit in `Varying` if it is an `int` scalar, and else 0.
        scalar_bit,
        /// A list of [`Axis`].
        axes,
    }
    Axis {
        /// An index into the sizes, or −1.
        size,
        offset,
    }
    Check {
        line,
        column,
    }

    /// One variant.
    Plan {
        /// The code of each stage, as `fn(frame, context, args) -> status`.
        first_stage,
        second_stage,
        context,
        /// Unless it is null, `fn(args, start, bytes)` zeroes a long run in the launcher's place.
        zero,
        /// The plan that runs the group again when a guard fails, or null.
        wide,
        /// The plan that runs an item again when a guard still fails, or null.
        safe,
        /// How many items a group has at most.
        lanes,
        /// The free bytes around each table of the tape and the scratch.
        padding,
        has_tape,
        /// The float modes of its stages, as `Callee::SwapFloatModes` takes them.
        float_modes,
        /// Tells its tapes from those of other plans.
        stamp,
        frame_bytes,
        /// A list of [`Binding`].
        ports,
        /// A list of [`Constant`].
        constants,
        /// A list of [`Shape`].
        shapes,
    }
    /// A table that is a buffer of the caller's.
    Binding {
        /// A [`Port`].
        port,
        role,
        is_written,
        base_slot,
        strides_slot,
    }
    Constant {
        address,
        base_slot,
    }
    /// The tables of the tape and the scratch that have one shape.
    Shape {
        /// A list of [`Length`].
        axes,
        /// A list of [`Alike`].
        tables,
        /// The strides of the last of them, which hold the strides in cells until its turn.
        last_strides_slot,
    }
    /// Tables of one shape, region and cell size.
    Alike {
        /// 0 for the tape, and else one more than the stage whose scratch holds them.
        region,
        cell_bytes,
        /// A list of [`Slots`].
        slots,
    }
    Slots {
        base,
        span,
        strides,
    }
    /// That of an axis of a table.
    Length {
        /// An index into the sizes, or −1.
        size,
        offset,
        /// Unless it is null, `fn(args, item)` gives the length instead.
        code,
    }

    /// What stays the same from group to group. The launcher keeps one on its stack.
    Call {
        kernel,
        args,
        varying,
        stage,
        /// τ, as the bits of an `f64`.
        temperature,
        /// Aligned.
        scratch,
    }
}

impl<'w> Int<'w> {
    /// The record at this address. Fields that nothing uses are never loaded.
    pub fn read<R: Record<Int<'w>>>(self) -> R {
        let mut offsets = (0..).step_by(WORD as usize);
        R::from_words(|| self.load(offsets.next().unwrap_or_default()))
    }

    pub fn write<R: Record<Int<'w>>>(self, record: R) {
        for (index, word) in record.into_words().enumerate() {
            self.store(index * WORD as usize, word);
        }
    }

    /// The length of the list at this address.
    pub fn length(self) -> Int<'w> {
        self.load(0)
    }

    /// The address of a record of this list.
    pub fn nth<R: Record<Int<'w>>>(self, index: Int<'w>) -> Int<'w> {
        self + WORD + index * (R::WORDS as i64 * WORD)
    }

    /// Loops over the records of this list, with their numbers.
    pub fn each<R: Record<Int<'w>>>(self, body: impl FnOnce(Int<'w>, R)) {
        self.writer().count(0, self.length(), |index| body(index, self.nth::<R>(index).read()));
    }
}
