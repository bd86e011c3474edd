//! Operations on four lanes of integers, conditions and reals, as Cranelift instructions.
//!
//! Nothing here knows of statements. Cranelift drops what is unused, merges what is
//! repeated and hoists what is invariant, so conversions are simply written where they are needed.

mod cells;
mod control;
mod datum;
mod ints;
mod masks;
mod reals;

use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, StackSlot, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, Variable};
use rustc_hash::FxHashMap;

pub use cells::{Address, Cells, scalar_type};
pub use datum::{Datum, Ints, Local, Mask, Vector};

/// A value of Cranelift's, as opposed to one of the low-level IR's.
pub type Reg = ir::Value;

pub struct Emitter<'a> {
    pub builder: FunctionBuilder<'a>,
    isa: &'a dyn TargetIsa,
    /// Where dead lanes load and store, and pinned values go.
    spare: StackSlot,
    /// For each negation, what it negates.
    negated: FxHashMap<Reg, Reg>,
    /// The variables of locals that have ended.
    unused: FxHashMap<ir::Type, Vec<Variable>>,
}

impl<'a> Emitter<'a> {
    pub fn new(mut builder: FunctionBuilder<'a>, isa: &'a dyn TargetIsa) -> Self {
        let vector = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 16, 4);
        let spare = builder.create_sized_stack_slot(vector);
        Emitter { builder, isa, spare, negated: FxHashMap::default(), unused: FxHashMap::default() }
    }

    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }

    /// Has the vector computed here. Cranelift would compute it anew in each branch that uses it.
    pub fn pin(&mut self, vector: Vector) {
        let spare = self.spare;
        let address = self.ins().stack_addr(types::I64, spare, 0);
        for half in vector.0 {
            self.ins().store(MemFlagsData::trusted(), half, address, 0);
        }
    }

    fn type_of(&self, reg: Reg) -> ir::Type {
        self.builder.func.dfg.value_type(reg)
    }

    /// The same bits in another type.
    pub fn cast(&mut self, ty: ir::Type, reg: Reg) -> Reg {
        let order = MemFlagsData::new().with_endianness(Endianness::Little);
        if self.type_of(reg) == ty { reg } else { self.ins().bitcast(ty, order, reg) }
    }

    /// A vector with the given bits in each of its lanes.
    fn pattern(&mut self, ty: ir::Type, bits: impl Fn(u32) -> u64) -> Reg {
        let lane = |lane| bits(lane).to_le_bytes().into_iter().take(ty.lane_bits() as usize / 8);
        let bytes = (0..ty.lane_count()).flat_map(lane).collect();
        let constant = self.builder.func.dfg.constants.insert(bytes);
        self.ins().vconst(ty, constant)
    }

    /// Four of the eight 32-bit words of `a` and `b`, as a vector of type `ty`.
    fn shuffle(&mut self, ty: ir::Type, [a, b]: [Reg; 2], words: [u8; 4]) -> Reg {
        let bytes = words.into_iter().flat_map(|word| 4 * word..4 * word + 4).collect();
        let order = self.builder.func.dfg.immediates.push(bytes);
        let [a, b] = [a, b].map(|reg| self.cast(types::I8X16, reg));
        let shuffled = self.ins().shuffle(a, b, order);
        self.cast(ty, shuffled)
    }

    /// Applies an operation to both halves of its operands, or once if those are the same.
    fn halves<const N: usize>(
        &mut self,
        operands: [Vector; N],
        mut operation: impl FnMut(&mut Self, [Reg; N]) -> Reg,
    ) -> Vector {
        let [low, high] = [0, 1].map(|half| operands.map(|operand| operand.0[half]));
        let first = operation(self, low);
        Vector([first, if low == high { first } else { operation(self, high) }])
    }

    /// Four scalars of one type as a vector.
    pub fn pack(&mut self, scalars: [Reg; 4]) -> Vector {
        let lane = self.type_of(scalars[0]);
        let mut register = |scalars: &[Reg]| {
            let ty = lane.by(scalars.len() as u32).expect("128 bits make a vector");
            // A splat takes its scalar straight from memory, where `scalar_to_vector` does not.
            let first = self.ins().splat(ty, scalars[0]);
            let others = (0..).zip(scalars).filter(|(_, scalar)| **scalar != scalars[0]);
            others.fold(first, |vector, (lane, &x)| self.ins().insertlane(vector, x, lane as u8))
        };
        match scalars {
            _ if lane.bits() == 32 => Vector::twice(register(&scalars)),
            [a, b, c, d] if (a, b) == (c, d) => Vector::twice(register(&[a, b])),
            [a, b, c, d] => Vector([register(&[a, b]), register(&[c, d])]),
        }
    }

    pub fn splat(&mut self, scalar: Reg) -> Vector {
        self.pack([scalar; 4])
    }

    pub fn extract(&mut self, vector: Vector, lane: usize) -> Reg {
        let count = self.type_of(vector.0[0]).lane_count() as usize;
        self.ins().extractlane(vector.0[lane / count], (lane % count) as u8)
    }

    /// The last `count` lanes of `before`, and then the first lanes of `vector`.
    pub fn shift_in(&mut self, before: Vector, vector: Vector, count: usize) -> Vector {
        let ty = self.type_of(vector.0[0]);
        let narrow = self.is_narrow(vector);
        let regs =
            if narrow { vec![before.0[0], vector.0[0]] } else { [before.0, vector.0].concat() };
        // SSE2 takes two words from each operand, so an odd offset needs two steps.
        let mut from = |word: usize| {
            let low = regs[word / 4];
            if word.is_multiple_of(4) {
                return low;
            }
            let high = regs[word / 4 + 1];
            let middle = self.shuffle(ty, [low, high], [2, 3, 4, 5]);
            match word % 4 {
                1 => self.shuffle(ty, [low, middle], [1, 2, 5, 6]),
                2 => middle,
                _ => self.shuffle(ty, [middle, high], [1, 2, 5, 6]),
            }
        };
        if narrow {
            Vector::twice(from(4 - count))
        } else {
            Vector([8, 12].map(|end| from(end - 2 * count)))
        }
    }

    /// The lanes of one half of each vector, one from each in turn.
    pub fn zip(&mut self, a: Vector, b: Vector, half: usize) -> Vector {
        let ty = self.type_of(a.0[0]);
        let operands = [a.0[half], b.0[half]];
        match self.is_narrow(a) {
            true => Vector::twice(self.shuffle(ty, operands, [[0, 4, 1, 5], [2, 6, 3, 7]][half])),
            false => {
                Vector([[0, 1, 4, 5], [2, 3, 6, 7]].map(|words| self.shuffle(ty, operands, words)))
            }
        }
    }

    /// Whether all four lanes lie in one register.
    fn is_narrow(&self, vector: Vector) -> bool {
        self.type_of(vector.0[0]).lane_count() == 4
    }
}
