//! Writing scalar functions of the low-level IR with Rust's operators and control flow.

use std::cell::RefCell;
use std::ops;

use super::routine::{Routine, Routines};
use crate::low::{
    Access, Binary, Block, Builder, Callee, Comparison, Element, For, Function, If, Op, Phase,
    Place, Space, Stmt, Symbol, Type, Value, Var, remove_dead_code, verify,
};

/// The bytes of a word.
pub const WORD: i64 = 8;

/// The launcher's only vectors are for filling memory, and every target has 16 bytes of `f32`.
const WIDTH: usize = 4;
pub const VECTOR_BYTES: i64 = (WIDTH * size_of::<f32>()) as i64;

/// Writes a function from its parameters to its results. Without `routines` it calls none.
pub fn function<const P: usize, const R: usize>(
    name: &str,
    routines: Option<Routines>,
    write: impl for<'w> FnOnce(&'w Writer, [Int<'w>; P]) -> [Int<'w>; R],
) -> Function {
    let b = Builder::new(name.to_owned(), WIDTH, P, R);
    let parameters: [Value; P] = std::array::from_fn(|i| b.function.parameters[i]);
    let w = Writer { b: RefCell::new(b), routines };
    w.leave(&write(&w, parameters.map(|value| Int { w: &w, value })));
    let function = remove_dead_code(w.b.into_inner().finish());
    debug_assert_eq!(verify(&function, Phase::Launcher), Ok(()), "{function}");
    function
}

pub struct Writer {
    b: RefCell<Builder>,
    routines: Option<Routines>,
}

/// A value of the function being written: a word, or the result of a comparison. Arithmetic wraps.
#[derive(Clone, Copy)]
pub struct Int<'w> {
    w: &'w Writer,
    pub value: Value,
}

/// A word that can change.
#[derive(Clone, Copy)]
pub struct Local<'w> {
    w: &'w Writer,
    var: Var,
}

/// A value or a constant.
pub trait Operand: Copy {
    fn value(self, w: &Writer) -> Value;
}

impl Operand for Int<'_> {
    fn value(self, _: &Writer) -> Value {
        self.value
    }
}

impl Operand for i64 {
    fn value(self, w: &Writer) -> Value {
        w.b.borrow_mut().int(self)
    }
}

impl Writer {
    /// Writes anything that has one result.
    pub fn op(&self, write: impl FnOnce(&mut Builder) -> Value) -> Int<'_> {
        Int { w: self, value: write(&mut self.b.borrow_mut()) }
    }

    fn push(&self, stmt: Stmt) {
        self.b.borrow_mut().push(stmt);
    }

    fn nested(&self, write: impl FnOnce()) -> Block {
        self.b.borrow_mut().open();
        write();
        self.b.borrow_mut().close()
    }

    pub fn int(&self, n: impl Operand) -> Int<'_> {
        Int { w: self, value: n.value(self) }
    }

    /// Zeros of 4 bytes, or of [`VECTOR_BYTES`].
    pub fn zeros(&self, bytes: i64) -> Int<'_> {
        self.op(|b| b.number(Type { element: Element::F32, is_vector: bytes == VECTOR_BYTES }, 0.0))
    }

    pub fn local(&self, initial: impl Operand) -> Local<'_> {
        let initial = initial.value(self);
        Local { w: self, var: self.b.borrow_mut().declare(initial) }
    }

    /// The address of some bytes on the stack.
    pub fn stack(&self, bytes: usize) -> Int<'_> {
        let address = self.op(|b| b.fresh(Type::INT));
        self.push(Stmt::Alloca(address.value, bytes as u32));
        address
    }

    pub fn address(&self, symbol: Symbol) -> Int<'_> {
        self.op(|b| b.op(Type::INT, Op::Address(symbol)))
    }

    pub fn call<const R: usize>(&self, routine: Routine, arguments: &[Int]) -> [Int<'_>; R] {
        let routines = self.routines.expect("the module has the routines");
        self.call_any(Callee::Direct(routines.symbol(routine)), arguments)
    }

    pub fn call_pointer(&self, function: Int, arguments: &[Int]) -> Int<'_> {
        let [result] = self.call_any(Callee::Indirect(function.value), arguments);
        result
    }

    pub fn call_any<const R: usize>(&self, callee: Callee, arguments: &[Int]) -> [Int<'_>; R] {
        let results = std::array::from_fn(|_| self.op(|b| b.fresh(Type::INT)));
        self.push(Stmt::Call { callee, arguments: values(arguments), results: values(&results) });
        results
    }

    /// Returns. Nothing may follow it in its block.
    pub fn leave(&self, results: &[Int]) {
        self.push(Stmt::Return(values(results)));
    }

    /// Runs `then` if the condition is not zero.
    pub fn when(&self, condition: Int, then: impl FnOnce()) {
        self.either(condition, then, || ());
    }

    pub fn either(&self, condition: Int, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let condition = condition.truth();
        let then = self.nested(then);
        let otherwise = self.nested(otherwise);
        self.push(Stmt::If(If { condition, then, otherwise, is_rare: false }));
    }

    /// What `then` computes if the condition is not zero, and else `otherwise`.
    pub fn guarded<'w>(
        &'w self,
        condition: Int,
        otherwise: impl Operand,
        then: impl FnOnce() -> Int<'w>,
    ) -> Int<'w> {
        let result = self.local(otherwise);
        self.when(condition, || result.set(then()));
        result.get()
    }

    /// Runs `body` for as long as the condition is not zero.
    pub fn repeat<'w>(&'w self, condition: impl FnOnce() -> Int<'w>, body: impl FnOnce()) {
        self.b.borrow_mut().open();
        let again = condition().truth();
        self.when(Int { w: self, value: again }, body);
        let body = self.b.borrow_mut().close();
        self.push(Stmt::Repeat { body, again });
    }

    /// Counts from `start` up to `end`, which is left out.
    pub fn count<'w>(&'w self, start: impl Operand, end: impl Operand, body: impl FnOnce(Int<'w>)) {
        self.count_by(start, end, 1, body);
    }

    /// `end − start` is a multiple of the step, unless it is negative.
    pub fn count_by<'w>(
        &'w self,
        start: impl Operand,
        end: impl Operand,
        step: i64,
        body: impl FnOnce(Int<'w>),
    ) {
        let start = self.int(start);
        let stop = self.int(end);
        self.when(start.lt(stop), || {
            let counter = self.op(|b| b.fresh(Type::INT));
            let body = self.nested(|| body(counter));
            self.push(Stmt::For(For {
                counter: counter.value,
                start: start.value,
                stop: stop.value,
                step,
                body,
            }));
        });
    }
}

fn values(ints: &[Int]) -> Vec<Value> {
    ints.iter().map(|int| int.value).collect()
}

impl<'w> Local<'w> {
    pub fn get(self) -> Int<'w> {
        self.w.op(|b| b.read(self.var))
    }

    pub fn set(self, value: impl Operand) {
        self.w.push(Stmt::Assign(self.var, value.value(self.w)));
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident),*) => {$(
        impl<'w, T: Operand> ops::$operator<T> for Int<'w> {
            type Output = Int<'w>;
            fn $method(self, other: T) -> Int<'w> {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, Div div FloorDiv, Shr shr ShiftRight,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor
);

impl<'w> Int<'w> {
    pub fn writer(self) -> &'w Writer {
        self.w
    }

    pub fn binary(self, op: Binary, other: impl Operand) -> Int<'w> {
        let other = other.value(self.w);
        self.w.op(|b| b.binary(op, self.value, other))
    }

    fn compare(self, comparison: Comparison, other: impl Operand) -> Int<'w> {
        let other = other.value(self.w);
        self.w.op(|b| b.compare(comparison, self.value, other))
    }

    pub fn eq(self, other: impl Operand) -> Int<'w> {
        self.compare(Comparison::Eq, other)
    }

    pub fn ne(self, other: impl Operand) -> Int<'w> {
        self.compare(Comparison::Ne, other)
    }

    pub fn lt(self, other: impl Operand) -> Int<'w> {
        self.compare(Comparison::Lt, other)
    }

    pub fn gt(self, other: impl Operand) -> Int<'w> {
        self.w.int(other).lt(self)
    }

    /// Unsigned.
    pub fn below(self, other: impl Operand) -> Int<'w> {
        self.compare(Comparison::Below, other)
    }

    /// Unsigned.
    pub fn above(self, other: impl Operand) -> Int<'w> {
        self.w.int(other).below(self)
    }

    /// As a condition: a word holds if it is not zero.
    fn truth(self) -> Value {
        let is_word = self.w.b.borrow().ty(self.value) == Type::INT;
        if is_word { self.ne(0).value } else { self.value }
    }

    /// `a` if this is not zero, and else `b`.
    pub fn select(self, a: impl Operand, b: impl Operand) -> Int<'w> {
        let [condition, a, b] = [self.truth(), a.value(self.w), b.value(self.w)];
        self.w.op(|builder| builder.select(condition, a, b))
    }

    pub fn min(self, other: impl Operand) -> Int<'w> {
        self.binary(Binary::Min, other)
    }

    pub fn max(self, other: impl Operand) -> Int<'w> {
        self.binary(Binary::Max, other)
    }

    pub fn unsigned_max(self, other: Int) -> Int<'w> {
        self.above(other).select(self, other)
    }

    /// Unsigned.
    pub fn saturating_add(self, other: impl Operand) -> Int<'w> {
        let sum = self + other;
        sum.below(self).select(-1, sum)
    }

    /// Unsigned.
    pub fn saturating_mul(self, other: Int) -> Int<'w> {
        self.binary(Binary::MulHigh, other).select(-1, self * other)
    }

    fn at(self, offset: usize) -> Access {
        Access::new(Place::At { space: Space::Global, base: self.value, offset: offset as i32 })
    }

    /// The word this many bytes past the address.
    pub fn load(self, offset: usize) -> Int<'w> {
        self.w.op(|b| b.load(Type::INT, self.at(offset)))
    }

    /// Stores a value of any type.
    pub fn store(self, offset: usize, value: impl Operand) {
        self.w.push(Stmt::Store(self.at(offset), value.value(self.w)));
    }

    /// An element of the array of words at the address.
    pub fn get(self, index: Int<'w>) -> Int<'w> {
        (self + index * WORD).load(0)
    }

    pub fn set(self, index: Int<'w>, value: impl Operand) {
        (self + index * WORD).store(0, value);
    }
}
