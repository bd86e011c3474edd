//! Integers: one scalar, or one for each lane.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, types};

use super::{Emitter, Ints, Mask, Reg, Vector};
use crate::low::{Binary, Comparison};

impl Emitter<'_> {
    pub fn int(&mut self, n: i64) -> Reg {
        self.ins().iconst(types::I64, n)
    }

    /// The number, if it was written as a constant.
    pub fn known(&self, reg: Reg) -> Option<i64> {
        let dfg = &self.builder.func.dfg;
        match dfg.insts[dfg.value_def(reg).inst()?] {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.into()),
            _ => None,
        }
    }

    pub fn plus(&mut self, reg: Reg, n: i64) -> Reg {
        if n == 0 { reg } else { self.ins().iadd_imm_s(reg, n) }
    }

    pub fn times(&mut self, reg: Reg, n: i64) -> Reg {
        if n == 1 { reg } else { self.ins().imul_imm_s(reg, n) }
    }

    pub fn less(&mut self, a: Reg, b: Reg) -> Reg {
        self.ins().icmp(IntCC::SignedLessThan, a, b)
    }

    pub fn differ(&mut self, a: Reg, b: Reg) -> Reg {
        self.ins().icmp(IntCC::NotEqual, a, b)
    }

    pub fn each(&mut self, ints: Ints) -> [Reg; 4] {
        match ints {
            Ints::Stepped { first, step } => {
                [0, 1, 2, 3].map(|lane| self.plus(first, step.wrapping_mul(lane)))
            }
            Ints::Each(lanes) => lanes,
        }
    }

    /// Lanes of 64 bits.
    fn int_vector(&mut self, ints: Ints) -> Vector {
        match ints {
            Ints::Stepped { first, step: 0 } => self.splat(first),
            Ints::Stepped { first, step } => {
                let offset = |lane: u32| step.wrapping_mul(lane.into()) as u64;
                let offsets = [0, 2].map(|low| self.pattern(types::I64X2, |i| offset(low + i)));
                let first = self.splat(first);
                self.halves([first, Vector(offsets)], |e, [a, b]| e.ins().iadd(a, b))
            }
            Ints::Each(lanes) => self.pack(lanes),
        }
    }

    pub fn ints_binary(&mut self, op: Binary, a: Ints, b: Ints) -> Ints {
        if a.is_uniform() && b.is_uniform() {
            return Ints::uniform(self.scalar(op, a.first(), b.first()));
        }
        let [a, b] = [a, b].map(|ints| self.each(ints));
        Ints::Each([0, 1, 2, 3].map(|lane| self.scalar(op, a[lane], b[lane])))
    }

    pub fn fold(&mut self, op: Binary, [a, b, c, d]: [Reg; 4]) -> Reg {
        let low = self.scalar(op, a, b);
        let high = self.scalar(op, c, d);
        self.scalar(op, low, high)
    }

    pub fn scalar(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        match op {
            Binary::Add => self.ins().iadd(a, b),
            Binary::Sub => self.ins().isub(a, b),
            Binary::Mul => self.ins().imul(a, b),
            Binary::Min => self.ins().smin(a, b),
            Binary::Max => self.ins().smax(a, b),
            Binary::FloorDiv => self.divide(a, b).0,
            Binary::Mod => self.divide(a, b).1,
            Binary::And => self.ins().band(a, b),
            Binary::Or => self.ins().bor(a, b),
            Binary::Xor => self.ins().bxor(a, b),
            Binary::ShiftRight => self.ins().sshr(a, b),
            Binary::MulHigh => self.ins().umulhi(a, b),
            Binary::Div => unreachable!("`Div` takes reals"),
        }
    }

    /// The quotient, rounded down, and the remainder. No divisor traps: dead lanes hold anything.
    fn divide(&mut self, a: Reg, b: Reg) -> (Reg, Reg) {
        let quotient = match self.known(b) {
            Some(n @ 1..) if n.count_ones() == 1 => {
                let quotient = self.ins().sshr_imm_u(a, i64::from(n.ilog2()));
                return (quotient, self.ins().band_imm_s(a, n - 1));
            }
            Some(1..) => {
                // For a negative a, ⌊a / b⌋ = !(!a / b).
                let sign = self.ins().sshr_imm_u(a, 63);
                let magnitude = self.ins().bxor(a, sign);
                let quotient = self.ins().udiv(magnitude, b);
                self.ins().bxor(quotient, sign)
            }
            _ => self.any_quotient(a, b),
        };
        let whole = self.ins().imul(quotient, b);
        let rest = self.ins().isub(a, whole);
        (quotient, self.ins().select(b, rest, b))
    }

    fn any_quotient(&mut self, a: Reg, b: Reg) -> Reg {
        // For a divisor of −1, 0 or 1, the product is the quotient.
        let above = self.plus(b, 1);
        let one = self.int(1);
        let is_small = self.ins().icmp_imm_s(IntCC::UnsignedLessThan, above, 3);
        let divisor = self.ins().select(is_small, one, b);
        let truncated = self.ins().sdiv(a, divisor);
        let whole = self.ins().imul(truncated, divisor);
        let rest = self.ins().isub(a, whole);
        let signs = self.ins().bxor(rest, b);
        let down = self.ins().sshr_imm_u(signs, 63);
        let down = self.ins().select(rest, down, rest);
        let quotient = self.ins().iadd(truncated, down);
        let product = self.ins().imul(a, b);
        self.ins().select(is_small, product, quotient)
    }

    pub fn compare_ints(&mut self, comparison: Comparison, a: Ints, b: Ints) -> Mask {
        let code = match comparison {
            Comparison::Eq => IntCC::Equal,
            Comparison::Ne => IntCC::NotEqual,
            Comparison::Lt => IntCC::SignedLessThan,
            Comparison::Le => IntCC::SignedLessThanOrEqual,
            Comparison::Below => IntCC::UnsignedLessThan,
        };
        if a.is_uniform() && b.is_uniform() {
            return Mask::Scalar(self.ins().icmp(code, a.first(), b.first()));
        }
        let operands = [a, b].map(|ints| self.int_vector(ints));
        Mask::Lanes(self.halves(operands, |e, [a, b]| e.ins().icmp(code, a, b)))
    }

    pub fn fits(&mut self, op: Binary, a: Ints, b: Ints) -> Mask {
        if a.is_uniform() && b.is_uniform() {
            return Mask::Scalar(self.scalar_fits(op, a.first(), b.first()));
        }
        let [a, b] = [a, b].map(|ints| self.each(ints));
        let lanes = [0, 1, 2, 3].map(|lane| {
            let fits = self.scalar_fits(op, a[lane], b[lane]);
            self.ins().bmask(types::I32, fits)
        });
        Mask::Lanes(self.pack(lanes))
    }

    fn scalar_fits(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        let fails = match op {
            Binary::Add => self.ins().sadd_overflow(a, b).1,
            Binary::Sub => self.ins().ssub_overflow(a, b).1,
            Binary::Mul => self.ins().smul_overflow(a, b).1,
            Binary::Mod => self.ins().icmp_imm_s(IntCC::Equal, b, 0),
            Binary::FloorDiv => {
                let [least, minus_one, zero] = [(a, i64::MIN), (b, -1), (b, 0)]
                    .map(|(reg, n)| self.ins().icmp_imm_s(IntCC::Equal, reg, n));
                let overflows = self.ins().band(least, minus_one);
                self.ins().bor(overflows, zero)
            }
            _ => self.ins().iconst(types::I8, 0),
        };
        self.ins().icmp_imm_s(IntCC::Equal, fails, 0)
    }

    pub fn first_where(&mut self, mask: Mask, ints: Ints) -> Reg {
        let flags = self.flags(mask);
        let lanes = self.each(ints);
        (0..3).rfold(lanes[3], |later, i| self.ins().select(flags[i], lanes[i], later))
    }

    pub fn select_ints(&mut self, is_vector: bool, condition: Mask, a: Ints, b: Ints) -> Ints {
        if !is_vector {
            let holds = self.any(condition);
            return Ints::uniform(self.ins().select(holds, a.first(), b.first()));
        }
        let holds = self.flags(condition);
        let [a, b] = [a, b].map(|ints| self.each(ints));
        Ints::Each([0, 1, 2, 3].map(|lane| self.ins().select(holds[lane], a[lane], b[lane])))
    }
}
