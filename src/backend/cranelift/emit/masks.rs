//! Conditions, which keep the form that they were made in until a use needs another.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, InstructionData, types};
use target_lexicon::Architecture;

use super::{Emitter, Mask, Reg, Vector};

impl Emitter<'_> {
    pub fn truth(&mut self, truth: bool) -> Mask {
        Mask::Scalar(self.ins().iconst(types::I8, i64::from(truth)))
    }

    /// The lanes below `count`, which is unsigned.
    pub fn first_lanes(&mut self, count: Reg) -> Mask {
        let all = self.int(4);
        let count = self.ins().umin(count, all);
        let count = self.ins().ireduce(types::I32, count);
        let count = self.ins().splat(types::I32X4, count);
        let lanes = self.pattern(types::I32X4, u64::from);
        Mask::Lanes(Vector::twice(self.ins().icmp(IntCC::SignedGreaterThan, count, lanes)))
    }

    /// Lanes of 32 bits.
    pub fn narrow(&mut self, mask: Mask) -> Reg {
        match mask {
            Mask::Scalar(truth) => {
                let bits = self.ins().bmask(types::I32, truth);
                self.ins().splat(types::I32X4, bits)
            }
            Mask::Lanes(lanes) if self.is_narrow(lanes) => lanes.0[0],
            Mask::Lanes(lanes) => self.shuffle(types::I32X4, lanes.0, [0, 2, 4, 6]),
        }
    }

    /// Lanes as wide as those of `other`.
    fn fitted(&mut self, mask: Mask, other: Vector) -> Vector {
        match mask {
            _ if self.is_narrow(other) => Vector::twice(self.narrow(mask)),
            Mask::Scalar(truth) => {
                let bits = self.ins().bmask(types::I64, truth);
                self.splat(bits)
            }
            Mask::Lanes(lanes) if self.is_narrow(lanes) => Vector(
                [[0, 0, 1, 1], [2, 2, 3, 3]]
                    .map(|words| self.shuffle(types::I64X2, lanes.0, words)),
            ),
            Mask::Lanes(lanes) => lanes,
        }
    }

    /// A scalar: whether the condition holds in some lane.
    pub fn any(&mut self, mask: Mask) -> Reg {
        match mask {
            Mask::Scalar(truth) => truth,
            Mask::Lanes(Vector([low, high])) => {
                let either = if low == high { low } else { self.ins().bor(low, high) };
                if self.isa.triple().architecture != Architecture::X86_64 {
                    return self.ins().vany_true(either);
                }
                // `ptest` is no faster, and sets a flag from dead lanes, which valgrind may report.
                let bits = self.ins().vhigh_bits(types::I32, either);
                self.ins().icmp_imm_u(IntCC::NotEqual, bits, 0)
            }
        }
    }

    /// A scalar: whether the condition holds in every lane.
    pub fn all(&mut self, mask: Mask) -> Reg {
        if let Mask::Scalar(truth) = mask {
            return truth;
        }
        let bits = self.bits(mask);
        self.ins().icmp_imm_u(IntCC::Equal, bits, 0b1111)
    }

    /// A bit for each lane.
    fn bits(&mut self, mask: Mask) -> Reg {
        let narrow = self.narrow(mask);
        self.ins().vhigh_bits(types::I32, narrow)
    }

    /// A scalar for each lane, which is zero where the condition fails.
    pub fn flags(&mut self, mask: Mask) -> [Reg; 4] {
        if let Mask::Scalar(truth) = mask {
            return [truth; 4];
        }
        let bits = self.bits(mask);
        [1, 2, 4, 8].map(|bit| self.ins().band_imm_u(bits, bit))
    }

    pub fn not(&mut self, mask: Mask) -> Mask {
        match mask {
            Mask::Scalar(truth) => Mask::Scalar(self.ins().icmp_imm_u(IntCC::Equal, truth, 0)),
            Mask::Lanes(lanes) => Mask::Lanes(self.halves([lanes], |e, [a]| e.ins().bnot(a))),
        }
    }

    pub fn and(&mut self, a: Mask, b: Mask) -> Mask {
        self.bitwise(a, b, |e, [a, b]| e.ins().band(a, b))
    }

    pub fn or(&mut self, a: Mask, b: Mask) -> Mask {
        self.bitwise(a, b, |e, [a, b]| e.ins().bor(a, b))
    }

    fn bitwise(&mut self, a: Mask, b: Mask, operation: fn(&mut Self, [Reg; 2]) -> Reg) -> Mask {
        let like = match (a, b) {
            (Mask::Scalar(a), Mask::Scalar(b)) => return Mask::Scalar(operation(self, [a, b])),
            (Mask::Lanes(lanes), _) if self.is_narrow(lanes) => lanes,
            (_, Mask::Lanes(lanes)) | (Mask::Lanes(lanes), _) => lanes,
        };
        let operands = [a, b].map(|mask| self.fitted(mask, like));
        Mask::Lanes(self.halves(operands, operation))
    }

    /// `if condition then a else b`, in each lane.
    pub fn blend(&mut self, condition: Mask, a: Vector, b: Vector) -> Vector {
        if let Mask::Scalar(truth) = condition {
            return self.halves([a, b], |e, [a, b]| e.ins().select(truth, a, b));
        }
        let mask = self.fitted(condition, a);
        self.halves([mask, a, b], |e, [mask, a, b]| {
            let ty = e.type_of(a);
            let bits = e.type_of(mask);
            let zeros = [a, b].map(|reg| e.is_zero(reg));
            let [a, b] = [a, b].map(|reg| e.cast(bits, reg));
            let chosen = match zeros {
                [_, true] => e.ins().band(a, mask),
                [true, _] => {
                    let opposite = e.ins().bnot(mask);
                    e.ins().band(b, opposite)
                }
                _ if e.isa.has_blendv_lowering(bits) => e.ins().blendv(mask, a, b),
                _ => e.ins().bitselect(mask, a, b),
            };
            e.cast(ty, chosen)
        })
    }

    fn is_zero(&self, reg: Reg) -> bool {
        let dfg = &self.builder.func.dfg;
        let definition = dfg.value_def(reg).inst().map(|inst| dfg.insts[inst]);
        matches!(definition, Some(InstructionData::UnaryConst { constant_handle, .. })
            if dfg.constants.get(constant_handle).iter().all(|&byte| byte == 0))
    }
}
