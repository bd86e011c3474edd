//! The choices that select a kernel's code for one call.

/// They are those beyond the kernel's signature and its float type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub order: Order,
    pub mode: PrecisionMode,
    pub lanes: Lanes,
    /// How many items run at once: 1 if the lanes run along loops.
    pub items: usize,
    /// Whether threads share the work of one item. Its lanes run along loops.
    pub is_parallel: bool,
    /// Whether it keeps only the live cells of its tables, and checkpoints in place of a tape.
    pub is_lean: bool,
}

impl Variant {
    /// The one that a call tries first. `width` counts only where the lanes run along items.
    pub fn fast(order: Order, lanes: Lanes, width: usize) -> Variant {
        let items = if lanes == Lanes::Loops { 1 } else { width };
        Variant {
            order,
            mode: PrecisionMode::Fast,
            lanes,
            items,
            is_parallel: false,
            is_lean: false,
        }
    }

    /// The one for a call that would otherwise pass its limit on memory.
    pub fn lean(order: Order) -> Variant {
        Variant { is_lean: true, ..Variant::fast(order, Lanes::Loops, 1) }
    }

    /// The one for an item that a team of threads shares.
    pub fn parallel(self) -> Variant {
        Variant { is_parallel: true, ..self }
    }

    /// The variant that runs a group again where `f32` was too narrow for it.
    pub fn wide(self) -> Variant {
        Variant { mode: PrecisionMode::Wide, ..self }
    }

    /// The variant that runs an item again when the guards of all the others fail.
    pub fn safe(self) -> Variant {
        Variant { mode: PrecisionMode::Safe, lanes: Lanes::Loops, items: 1, ..self }
    }
}

/// How many times the kernel is differentiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// One stage: the outputs.
    Value,
    /// Two stages, forward and backward, with a tape between them.
    Gradient,
    /// One stage: outputs, gradients, and the derivatives of both along a direction.
    Second,
}

/// The number formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PrecisionMode {
    /// The exp domain wherever it pays, behind guards.
    Fast,
    /// The same in `f64`, for a group on which a guard failed. It keeps the group's lanes.
    Wide,
    /// Plain `f64`, for an item on which a guard still fails. It runs items one at a time.
    Safe,
}

/// What the vector lanes run along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// One item at a time, with lanes along the loops that are marked so.
    Loops,
    /// A group of items, one in each lane.
    Items(Varying),
}

/// Which of the sizes and `int` scalars may differ between the items of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Varying(pub u64);

impl Varying {
    pub const NONE: Varying = Varying(0);

    /// The bit of a size. Sizes take the low half, and the last bit serves all that remain.
    pub fn size_bit(size: usize) -> u64 {
        1 << size.min(31)
    }

    /// The bit of the `int` scalar that is input number `input`. These take the high half.
    pub fn scalar_bit(input: usize) -> u64 {
        Varying::size_bit(input) << 32
    }

    pub fn has(self, bit: u64) -> bool {
        self.0 & bit != 0
    }
}
