//! Reals, which are vectors even where they are uniform.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::{Emitter, Ints, Mask, Reg, Vector};
use crate::low::{Binary, Comparison, Element, Unary};

/// The largest step whose multiples can be added after a conversion and cost it no accuracy.
const SMALL_STEP: u64 = 16;

fn vector_type(ty: Element) -> ir::Type {
    if ty == Element::F32 { types::F32X4 } else { types::F64X2 }
}

fn element(ty: ir::Type) -> Element {
    if ty == types::F32X4 { Element::F32 } else { Element::F64 }
}

fn bits_of(ty: ir::Type, x: f64) -> u64 {
    element(ty).bits_of(x)
}

fn encoding(ty: ir::Type) -> (i64, f64) {
    let (digits, bias) = element(ty).encoding();
    (digits.into(), bias)
}

impl Emitter<'_> {
    pub fn real(&mut self, ty: Element, bits: u64) -> Vector {
        Vector::twice(self.pattern(vector_type(ty), |_| bits))
    }

    fn repeated(&mut self, ty: ir::Type, x: f64) -> Reg {
        self.pattern(ty, |_| bits_of(ty, x))
    }

    pub fn reals_unary(&mut self, op: Unary, a: Vector) -> Vector {
        self.halves([a], |e, [a]| match op {
            Unary::Neg | Unary::Abs => e.change_sign(op, a),
            Unary::Sqrt => e.ins().sqrt(a),
            Unary::Pow2 => e.power_of_two(a),
            Unary::Exponent => e.exponent(a),
            Unary::Mantissa => e.mantissa(a),
            Unary::Not => unreachable!("`Not` takes a condition"),
        })
    }

    /// Cranelift's `fneg` and `fabs` would build their masks anew at each use.
    fn change_sign(&mut self, op: Unary, x: Reg) -> Reg {
        let ty = self.type_of(x);
        let bits = self.cast(ty.as_int(), x);
        let sign = bits_of(ty, -0.0);
        let mask = self.pattern(ty.as_int(), |_| if op == Unary::Neg { sign } else { !sign });
        let bits = if op == Unary::Neg {
            self.ins().bxor(bits, mask)
        } else {
            self.ins().band(bits, mask)
        };
        let result = self.cast(ty, bits);
        if op == Unary::Neg {
            self.negated.insert(result, x);
        }
        result
    }

    /// Adding 2^digits leaves the biased exponent in the lowest bits.
    fn power_of_two(&mut self, x: Reg) -> Reg {
        let ty = self.type_of(x);
        let (digits, bias) = encoding(ty);
        let magic = self.repeated(ty, 1.5 * (1u64 << digits) as f64 + bias);
        let sum = self.ins().fadd(x, magic);
        let bits = self.cast(ty.as_int(), sum);
        let shifted = self.ins().ishl_imm_u(bits, digits);
        self.cast(ty, shifted)
    }

    /// The steps of `power_of_two`, backwards.
    fn exponent(&mut self, x: Reg) -> Reg {
        let ty = self.type_of(x);
        let (digits, bias) = encoding(ty);
        let whole = (1u64 << digits) as f64;
        let bits = self.cast(ty.as_int(), x);
        let biased = self.ins().ushr_imm_u(bits, digits);
        let magic = self.pattern(ty.as_int(), |_| bits_of(ty, whole));
        let sum = self.ins().bor(biased, magic);
        let sum = self.cast(ty, sum);
        let excess = self.repeated(ty, whole + bias);
        self.ins().fsub(sum, excess)
    }

    fn mantissa(&mut self, x: Reg) -> Reg {
        let ty = self.type_of(x);
        let [stored, one] = [(1 << encoding(ty).0) - 1, bits_of(ty, 1.0)]
            .map(|bits| self.pattern(ty.as_int(), |_| bits));
        let bits = self.cast(ty.as_int(), x);
        let fraction = self.ins().band(bits, stored);
        let bits = self.ins().bor(fraction, one);
        self.cast(ty, bits)
    }

    pub fn reals_binary(&mut self, op: Binary, a: Vector, b: Vector) -> Vector {
        self.halves([a, b], |e, [a, b]| e.arithmetic(op, a, b))
    }

    fn arithmetic(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        match op {
            Binary::Add => self.ins().fadd(a, b),
            Binary::Sub => self.ins().fsub(a, b),
            Binary::Mul => self.ins().fmul(a, b),
            Binary::Div => self.ins().fdiv(a, b),
            // Cranelift turns just this form into one instruction on x86.
            Binary::Min | Binary::Max => {
                let (low, high) = if op == Binary::Min { (a, b) } else { (b, a) };
                let takes_a = self.ins().fcmp(FloatCC::LessThan, low, high);
                let takes_a = self.cast(self.type_of(a), takes_a);
                self.ins().bitselect(takes_a, a, b)
            }
            _ => unreachable!("{op:?} does not take reals"),
        }
    }

    pub fn mul_add(&mut self, operands: [Vector; 3]) -> Vector {
        self.halves(operands, |e, [a, b, c]| {
            if e.isa.has_native_fma() {
                // An `fneg` is free here.
                let [a, b, c] =
                    [a, b, c].map(|x| e.negated.get(&x).copied().map_or(x, |of| e.ins().fneg(of)));
                return e.ins().fma(a, b, c);
            }
            let product = e.ins().fmul(a, b);
            e.ins().fadd(product, c)
        })
    }

    pub fn compare_reals(&mut self, comparison: Comparison, a: Vector, b: Vector) -> Mask {
        let code = match comparison {
            Comparison::Eq => FloatCC::Equal,
            Comparison::Ne => FloatCC::NotEqual,
            Comparison::Lt | Comparison::Below => FloatCC::LessThan,
            Comparison::Le => FloatCC::LessThanOrEqual,
        };
        Mask::Lanes(self.halves([a, b], |e, [a, b]| e.ins().fcmp(code, a, b)))
    }

    pub fn reals_across(&mut self, op: Binary, reals: Vector) -> Vector {
        let ty = self.type_of(reals.0[0]);
        let [mut total, high] = reals.0;
        let high = match ty {
            types::F32X4 => self.shuffle(ty, [total; 2], [1, 0, 3, 2]),
            _ => high,
        };
        total = self.arithmetic(op, total, high);
        let swapped = self.shuffle(ty, [total; 2], [2, 3, 0, 1]);
        Vector::twice(self.arithmetic(op, total, swapped))
    }

    pub fn ints_to_reals(&mut self, ty: Element, ints: Ints) -> Vector {
        let ty = vector_type(ty);
        match ints {
            Ints::Stepped { first, step } if step.unsigned_abs() <= SMALL_STEP => {
                let first = self.ins().fcvt_from_sint(ty.lane_type(), first);
                let first = self.splat(first);
                if step == 0 {
                    return first;
                }
                let offset = |lane: u32| bits_of(ty, (step * i64::from(lane)) as f64);
                let low = self.pattern(ty, offset);
                let high =
                    if ty == types::F32X4 { low } else { self.pattern(ty, |i| offset(i + 2)) };
                self.reals_binary(Binary::Add, first, Vector([low, high]))
            }
            _ => {
                let lanes = self.each(ints).map(|n| self.ins().fcvt_from_sint(ty.lane_type(), n));
                self.pack(lanes)
            }
        }
    }

    pub fn convert(&mut self, ty: Element, reals: Vector) -> Vector {
        match (self.type_of(reals.0[0]), vector_type(ty)) {
            (types::F32X4, types::F64X2) => {
                let upper = self.shuffle(types::F32X4, reals.0, [2, 3, 2, 3]);
                Vector([reals.0[0], upper].map(|half| self.ins().fvpromote_low(half)))
            }
            (types::F64X2, types::F32X4) => {
                let pairs = self.halves([reals], |e, [half]| e.ins().fvdemote(half));
                Vector::twice(self.shuffle(types::F32X4, pairs.0, [0, 1, 4, 5]))
            }
            _ => reals,
        }
    }
}
