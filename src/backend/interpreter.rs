//! Runs flat low-level IR of any width, slowly: the reference for what each operation means.
//!
//! It touches only the lanes that a mask allows, and gives the others of a load a value that spoils
//! whatever uses it. So it tests a lowering at widths that no processor at hand has.

use std::array;
use std::ops::ControlFlow;
use std::ptr::with_exposed_provenance_mut;

use cranelift_entity::SecondaryMap;
use ltlc_runtime::Error;
use ltlc_runtime::abi::MAX_LANES;

use super::{Executable, Loader};
use crate::low::{
    Access, Binary, Comparison, Element, For, Function, If, Machine, Op, Place, Stmt, Type, Unary,
    Value, Var,
};

/// Enough for the deepest nesting that a source may have.
const STACK_BYTES: usize = 64 << 20;

/// NaN in either format, and an address that is never mapped.
const POISON: u64 = 0x7ff8_dead_7fc0_dead;

pub struct LowInterpreter {
    width: usize,
}

impl LowInterpreter {
    pub fn new(width: usize) -> LowInterpreter {
        assert!(width.is_power_of_two() && width <= MAX_LANES, "no vector has {width} lanes");
        LowInterpreter { width }
    }
}

impl Loader for LowInterpreter {
    /// Masks are called free, so that as many loops as can take lanes do. At four lanes it stands in
    /// for a target with no masked accesses.
    fn machine(&self) -> Machine {
        Machine {
            width: self.width,
            least_width: self.width,
            has_masked_memory: self.width != 4,
            masked_round: 0.0,
        }
    }

    fn load(&self, function: Function) -> Result<Box<dyn Executable>, Error> {
        Ok(Box::new(function))
    }
}

impl Executable for Function {
    unsafe fn call(&self, argument: *mut u8) -> i64 {
        let mut state = State {
            function: self,
            values: SecondaryMap::new(),
            vars: SecondaryMap::new(),
            stack: SecondaryMap::new(),
        };
        state.values[self.parameters[0]] = [argument.expose_provenance() as u64; MAX_LANES];
        let outcome = stacker::grow(STACK_BYTES, || state.block(&self.body));
        outcome.break_value().expect("a function ends in a return")
    }
}

/// The bits of each lane. A scalar is in all of them.
type Lanes = [u64; MAX_LANES];

/// Made only by [`Executable::call`], whose caller vouches for every address.
struct State<'f> {
    function: &'f Function,
    values: SecondaryMap<Value, Lanes>,
    vars: SecondaryMap<Var, Lanes>,
    stack: SecondaryMap<Value, Vec<u64>>,
}

impl State<'_> {
    fn scalar(&self, value: Value) -> u64 {
        self.values[value][0]
    }

    /// A value of this type, from each of its lanes.
    fn lanewise(&self, ty: Type, mut lane: impl FnMut(usize) -> u64) -> Lanes {
        match ty.is_vector {
            true => array::from_fn(|l| if l < self.function.width { lane(l) } else { 0 }),
            false => [lane(0); MAX_LANES],
        }
    }

    fn block(&mut self, block: &[Stmt]) -> ControlFlow<i64> {
        block.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    fn stmt(&mut self, stmt: &Stmt) -> ControlFlow<i64> {
        match *stmt {
            Stmt::Let(value) => {
                let ty = self.function.ty(value);
                let op = self.function.op(value).expect("a `Let` has an operation");
                self.values[value] = self.lanewise(ty, |lane| self.op(ty, op, lane));
            }
            Stmt::Declare(var, value) | Stmt::Assign(var, value) => {
                self.vars[var] = self.values[value]
            }
            Stmt::Read(value, var) => self.values[value] = self.vars[var],
            Stmt::Load(value, ref access) => {
                let ty = self.function.ty(value);
                let dead = if ty.element == Element::Bool { 1 } else { POISON };
                self.values[value] = self.lanewise(ty, |lane| {
                    self.address(access, ty, lane).map_or(dead, |at| self.read(ty.element, at))
                });
            }
            Stmt::Store(ref access, value) | Stmt::Add(ref access, value) => {
                let ty = self.function.ty(value);
                for lane in 0..if ty.is_vector { self.function.width } else { 1 } {
                    let Some(at) = self.address(access, ty, lane) else { continue };
                    let mut bits = self.values[value][lane];
                    if let Stmt::Add(..) = stmt {
                        bits = binary(ty.element, Binary::Add, bits, self.read(ty.element, at));
                    }
                    self.write(ty.element, at, bits);
                }
            }
            Stmt::If(If { condition, ref then, ref otherwise, .. }) => {
                self.block(if self.scalar(condition) != 0 { then } else { otherwise })?
            }
            Stmt::For(For { counter, start, stop, step, ref body }) => {
                let mut position = self.scalar(start);
                assert_ne!(position, self.scalar(stop), "a loop is empty");
                while position != self.scalar(stop) {
                    self.values[counter] = [position; MAX_LANES];
                    self.block(body)?;
                    position = position.wrapping_add_signed(step);
                }
            }
            Stmt::Repeat { ref body, again } => {
                self.block(body)?;
                while self.scalar(again) != 0 {
                    self.block(body)?;
                }
            }
            Stmt::Prefetch(..) => {}
            Stmt::Alloca(value, bytes) => {
                self.stack[value] = vec![POISON; (bytes as usize).div_ceil(size_of::<u64>())];
                self.values[value] =
                    [self.stack[value].as_mut_ptr().expose_provenance() as u64; MAX_LANES];
            }
            Stmt::Return(ref values) => {
                return ControlFlow::Break(self.scalar(values[0]).cast_signed());
            }
            Stmt::Fill(..) | Stmt::Strip(_) | Stmt::Share(_) | Stmt::Call { .. } => {
                unreachable!("a flat function has no {stmt:?}")
            }
        }
        ControlFlow::Continue(())
    }

    /// `None` if the lane is masked off.
    fn address(&self, access: &Access, ty: Type, lane: usize) -> Option<u64> {
        let (base, offset, own) = match access.place {
            Place::At { base, offset, .. } => {
                (base, offset, lane as u64 * ty.element.bytes() as u64)
            }
            Place::Strided { base, offset, stride, .. } => {
                (base, offset, self.scalar(stride).wrapping_mul(lane as u64))
            }
            Place::Scattered { base, offset, lanes, .. } => {
                (base, offset, self.values[lanes][lane])
            }
            Place::Element { .. } => unreachable!("a flat function has no buffers"),
        };
        let is_live = access.mask.is_none_or(|mask| self.values[mask][lane] != 0);
        is_live.then(|| self.scalar(base).wrapping_add(own).wrapping_add_signed(offset.into()))
    }

    fn read(&self, element: Element, address: u64) -> u64 {
        let pointer = with_exposed_provenance_mut::<u32>(address as usize);
        // SAFETY: the function's caller vouches for every address.
        unsafe {
            match element {
                Element::Bool => (pointer.read_unaligned() != 0).into(),
                Element::F32 => pointer.read_unaligned().into(),
                Element::Int | Element::F64 => pointer.cast::<u64>().read_unaligned(),
            }
        }
    }

    fn write(&self, element: Element, address: u64, bits: u64) {
        let pointer = with_exposed_provenance_mut::<u32>(address as usize);
        // SAFETY: the function's caller vouches for every address.
        unsafe {
            match element {
                Element::Bool => pointer.write_unaligned((bits as u32).wrapping_neg()),
                Element::F32 => pointer.write_unaligned(bits as u32),
                Element::Int | Element::F64 => pointer.cast::<u64>().write_unaligned(bits),
            }
        }
    }

    /// One lane of an operation's result.
    fn op(&self, ty: Type, op: Op, lane: usize) -> u64 {
        let Type { element, .. } = ty;
        let width = self.function.width;
        let get = |value: Value| self.values[value][lane];
        let element_of = |value| self.function.ty(value).element;
        match op {
            Op::Const(bits) => bits,
            Op::Slot(offset) => {
                let slot = offset + lane as i32 * element.bytes();
                self.read(element, self.scalar(self.function.parameters[0]) + slot as u64)
            }
            Op::Unary(op, a) => unary(element, op, get(a)),
            Op::Binary(op, a, b) => binary(element, op, get(a), get(b)),
            Op::Compare(comparison, a, b) => {
                compare(element_of(a), comparison, get(a), get(b)).into()
            }
            Op::Fits(op, a, b) => {
                let exact = op.exact(get(a).cast_signed(), get(b).cast_signed());
                exact.is_some_and(|n| i64::try_from(n).is_ok()).into()
            }
            Op::Select(condition, a, b) => get(if get(condition) != 0 { a } else { b }),
            Op::MulAdd(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|x| element.number(get(x)));
                element.bits_of(a.mul_add(b, c))
            }
            Op::Convert(a) => element.bits_of(element_of(a).number(get(a))),
            Op::Bitcast(a) | Op::Splat(a) => get(a),
            Op::Ramp(first, step) => get(first).wrapping_add_signed(step.wrapping_mul(lane as i64)),
            Op::FirstLanes(count) => ((lane as u64) < get(count)).into(),
            Op::Reduce(op, vector) => {
                let lanes = &self.values[vector][..width];
                lanes[1..].iter().fold(lanes[0], |total, &bits| binary(element, op, bits, total))
            }
            Op::FirstWhere(mask, vector) => {
                let first = self.values[mask][..width].iter().position(|&bit| bit != 0);
                self.values[vector][first.expect("the mask is not empty")]
            }
            Op::ShiftIn(before, _, count) if lane < count => {
                self.values[before][width - count + lane]
            }
            Op::ShiftIn(_, vector, count) => self.values[vector][lane - count],
            Op::ZipLow(a, b) => self.values[[a, b][lane % 2]][lane / 2],
            Op::ZipHigh(a, b) => self.values[[a, b][lane % 2]][(width + lane) / 2],
            Op::Address(_) => unreachable!("a flat function names no symbol"),
        }
    }
}

fn unary(element: Element, op: Unary, bits: u64) -> u64 {
    let x = element.number(bits);
    let (digits, bias) = element.encoding();
    let stored = (1 << digits) - 1;
    element.bits_of(match op {
        Unary::Not => return bits ^ 1,
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sqrt => x.sqrt(),
        Unary::Pow2 => return ((x + bias) as u64) << digits,
        Unary::Exponent => (element.bits_of(x) >> digits) as f64 - bias,
        Unary::Mantissa => return bits & stored | element.bits_of(1.0),
    })
}

/// An `f64` has over twice the digits of an `f32`, so rounding twice gives what rounding once would.
fn binary(element: Element, op: Binary, a: u64, b: u64) -> u64 {
    if !element.is_real() {
        return op.wrapping(a.cast_signed(), b.cast_signed()).cast_unsigned();
    }
    let [a, b] = [a, b].map(|bits| element.number(bits));
    element.bits_of(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Min if a < b => a,
        Binary::Max if a > b => a,
        _ => b,
    })
}

fn compare(element: Element, comparison: Comparison, a: u64, b: u64) -> bool {
    let order = match element {
        _ if comparison == Comparison::Below => Some(a.cmp(&b)),
        Element::Int => Some(a.cast_signed().cmp(&b.cast_signed())),
        _ => element.number(a).partial_cmp(&element.number(b)),
    };
    order.map_or(comparison == Comparison::Ne, |order| match comparison {
        Comparison::Eq => order.is_eq(),
        Comparison::Ne => order.is_ne(),
        Comparison::Lt | Comparison::Below => order.is_lt(),
        Comparison::Le => order.is_le(),
    })
}
