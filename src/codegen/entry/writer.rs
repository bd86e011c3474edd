//! Writing Cranelift functions of 64-bit words, with Rust's operators and structured control flow.

use std::cell::RefCell;
use std::ops;

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, AbiParam, FuncRef, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value, types,
};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_module::{DataId, FuncId, Module};
use ltlc_runtime::Error;

use super::routine::Routine;
use crate::codegen::error::failed;

/// The bytes of a word.
pub const WORD: i64 = 8;
/// Addresses are valid, but only a caller's buffers say how they are aligned.
const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// Writes a function's body, from its parameters to its results.
pub type Write<'a> = dyn for<'w> Fn(&'w Writer<'w>, &[Int<'w>]) -> Vec<Int<'w>> + 'a;

/// Writes and compiles a declared function, which may call each [`Routine`].
pub fn define(
    module: &mut dyn Module,
    routines: &[FuncId],
    id: FuncId,
    write: &Write,
) -> Result<(), Error> {
    let mut function = ir::Function::new();
    function.signature = module.declarations().get_function_decl(id).signature.clone();
    let import = |&id: &FuncId| module.declare_func_in_func(id, &mut function);
    let routines: Vec<_> = routines.iter().map(import).collect();
    // The JIT may place functions too far apart for a relative call.
    for &routine in &routines {
        function.dfg.ext_funcs[routine].colocated = module.isa().flags().is_pic();
    }

    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let start = builder.create_block();
    builder.append_block_params_for_function_params(start);
    builder.switch_to_block(start);
    let parameters = builder.block_params(start).to_vec();

    let w = Writer { builder: &RefCell::new(builder), module, routines: &routines };
    let parameters: Vec<_> = parameters.into_iter().map(|value| w.wrap(value)).collect();
    w.finish(&write(&w, &parameters));
    w.builder.borrow_mut().seal_all_blocks();
    module.define_function(id, &mut Context::for_function(function)).map_err(failed)
}

pub struct Writer<'w> {
    builder: &'w RefCell<FunctionBuilder<'w>>,
    module: &'w dyn Module,
    routines: &'w [FuncRef],
}

/// A value of the function being written: a word, or the result of a comparison. Arithmetic wraps.
#[derive(Clone, Copy)]
pub struct Int<'w> {
    w: &'w Writer<'w>,
    pub value: Value,
}

/// A word that can change.
#[derive(Clone, Copy)]
pub struct Local<'w> {
    w: &'w Writer<'w>,
    variable: Variable,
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
        w.builder.borrow_mut().ins().iconst(types::I64, self)
    }
}

impl<'w> Writer<'w> {
    fn wrap(&'w self, value: Value) -> Int<'w> {
        Int { w: self, value }
    }

    /// Appends any instruction that has one result.
    pub fn op(&'w self, instruction: impl FnOnce(FuncInstBuilder) -> Value) -> Int<'w> {
        self.wrap(instruction(self.builder.borrow_mut().ins()))
    }

    pub fn int(&'w self, n: impl Operand) -> Int<'w> {
        self.wrap(n.value(self))
    }

    pub fn local(&'w self, initial: impl Operand) -> Local<'w> {
        let variable = self.builder.borrow_mut().declare_var(types::I64);
        let local = Local { w: self, variable };
        local.set(initial);
        local
    }

    /// The address of some bytes on the stack.
    pub fn stack(&'w self, bytes: usize) -> Int<'w> {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, 3);
        let slot = self.builder.borrow_mut().create_sized_stack_slot(slot);
        self.op(|ins| ins.stack_addr(types::I64, slot, 0))
    }

    /// The address of data that the module defines.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only object files have data"))]
    pub fn address(&'w self, data: DataId) -> Int<'w> {
        let mut builder = self.builder.borrow_mut();
        let symbol = self.module.declare_data_in_func(data, builder.func);
        self.wrap(builder.ins().symbol_value(types::I64, symbol))
    }

    pub fn call<const R: usize>(&'w self, routine: Routine, arguments: &[Int]) -> [Int<'w>; R] {
        let mut builder = self.builder.borrow_mut();
        let call = builder.ins().call(self.routines[routine as usize], &values(arguments));
        std::array::from_fn(|i| self.wrap(builder.inst_results(call)[i]))
    }

    /// Calls a C function that returns an `int`.
    pub fn call_pointer(&'w self, function: Int, arguments: &[Int]) -> Int<'w> {
        let mut builder = self.builder.borrow_mut();
        let signature = ir::Signature {
            params: vec![AbiParam::new(types::I64); arguments.len()],
            returns: vec![AbiParam::new(types::I32)],
            call_conv: builder.func.signature.call_conv,
        };
        let signature = builder.import_signature(signature);
        let call = builder.ins().call_indirect(signature, function.value, &values(arguments));
        let result = builder.inst_results(call)[0];
        self.wrap(builder.ins().sextend(types::I64, result))
    }

    /// Returns. What follows is unreachable.
    pub fn leave(&self, results: &[Int]) {
        self.finish(results);
        let [unreachable] = self.blocks();
        self.builder.borrow_mut().switch_to_block(unreachable);
    }

    /// Runs `then` if the condition is not zero.
    pub fn when(&self, condition: Int, then: impl FnOnce()) {
        self.either(condition, then, || ());
    }

    pub fn either(&self, condition: Int, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let [yes, no, after] = self.blocks();
        self.branch(condition, yes, no);
        then();
        self.jump(after, no);
        otherwise();
        self.jump(after, after);
    }

    /// What `then` computes if the condition is not zero, and else `otherwise`.
    pub fn guarded(
        &'w self,
        condition: Int,
        otherwise: impl Operand,
        then: impl FnOnce() -> Int<'w>,
    ) -> Int<'w> {
        let result = self.local(otherwise);
        self.when(condition, || result.set(then()));
        result.get()
    }

    pub fn repeat(&'w self, condition: impl FnOnce() -> Int<'w>, body: impl FnOnce()) {
        let [head, inside, after] = self.blocks();
        self.jump(head, head);
        self.branch(condition(), inside, after);
        body();
        self.jump(head, after);
    }

    /// Counts from `start` up to `end`, which is left out.
    pub fn count(&'w self, start: impl Operand, end: impl Operand, body: impl FnOnce(Int<'w>)) {
        let counter = self.local(start);
        self.repeat(
            || counter.get().lt(end),
            || {
                body(counter.get());
                counter.set(counter.get() + 1);
            },
        );
    }

    fn finish(&self, results: &[Int]) {
        self.builder.borrow_mut().ins().return_(&values(results));
    }

    fn blocks<const N: usize>(&self) -> [ir::Block; N] {
        std::array::from_fn(|_| self.builder.borrow_mut().create_block())
    }

    /// Ends the block with a branch, and goes on writing in `yes`.
    fn branch(&self, condition: Int, yes: ir::Block, no: ir::Block) {
        let mut builder = self.builder.borrow_mut();
        builder.ins().brif(condition.value, yes, [], no, []);
        builder.switch_to_block(yes);
    }

    /// Ends the block with a jump, and goes on writing in `next`.
    fn jump(&self, target: ir::Block, next: ir::Block) {
        let mut builder = self.builder.borrow_mut();
        builder.ins().jump(target, []);
        builder.switch_to_block(next);
    }
}

fn values(ints: &[Int]) -> Vec<Value> {
    ints.iter().map(|int| int.value).collect()
}

impl<'w> Local<'w> {
    pub fn get(self) -> Int<'w> {
        self.w.wrap(self.w.builder.borrow_mut().use_var(self.variable))
    }

    pub fn set(self, value: impl Operand) {
        let value = value.value(self.w);
        self.w.builder.borrow_mut().def_var(self.variable, value);
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $instruction:ident),*) => {$(
        impl<'w, T: Operand> ops::$operator<T> for Int<'w> {
            type Output = Int<'w>;
            fn $method(self, other: T) -> Int<'w> {
                let other = other.value(self.w);
                self.w.op(|ins| ins.$instruction(self.value, other))
            }
        }
    )*};
}

operators!(
    Add add iadd, Sub sub isub, Mul mul imul, Div div sdiv, Shr shr sshr,
    BitAnd bitand band, BitOr bitor bor, BitXor bitxor bxor
);

macro_rules! comparisons {
    ($($method:ident $condition:ident),*) => {$(
        pub fn $method(self, other: impl Operand) -> Int<'w> {
            let other = other.value(self.w);
            self.w.op(|ins| ins.icmp(IntCC::$condition, self.value, other))
        }
    )*};
}

impl<'w> Int<'w> {
    comparisons!(eq Equal, ne NotEqual, lt SignedLessThan, gt SignedGreaterThan);
    comparisons!(below UnsignedLessThan, above UnsignedGreaterThan);

    pub fn writer(self) -> &'w Writer<'w> {
        self.w
    }

    /// `a` if this is not zero, and else `b`.
    pub fn select(self, a: impl Operand, b: impl Operand) -> Int<'w> {
        let (a, b) = (a.value(self.w), b.value(self.w));
        self.w.op(|ins| ins.select(self.value, a, b))
    }

    pub fn min(self, other: impl Operand) -> Int<'w> {
        self.lt(other).select(self, other)
    }

    pub fn max(self, other: impl Operand) -> Int<'w> {
        self.gt(other).select(self, other)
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
        let (product, overflow) =
            self.w.builder.borrow_mut().ins().umul_overflow(self.value, other.value);
        self.w.wrap(overflow).select(-1, self.w.wrap(product))
    }

    /// The low and the high word of a 128-bit value.
    pub fn halves(self) -> [Int<'w>; 2] {
        let (low, high) = self.w.builder.borrow_mut().ins().isplit(self.value);
        [self.w.wrap(low), self.w.wrap(high)]
    }

    /// The word this many bytes past the address.
    pub fn load(self, offset: usize) -> Int<'w> {
        self.w.op(|ins| ins.load(types::I64, ACCESS, self.value, offset as i32))
    }

    pub fn load_byte(self) -> Int<'w> {
        self.w.op(|ins| ins.uload8(types::I64, ACCESS, self.value, 0))
    }

    /// Stores a value of any width.
    pub fn store(self, offset: usize, value: impl Operand) {
        let value = value.value(self.w);
        self.w.builder.borrow_mut().ins().store(ACCESS, value, self.value, offset as i32);
    }

    /// An element of the array of words at the address.
    pub fn get(self, index: Int<'w>) -> Int<'w> {
        (self + index * WORD).load(0)
    }

    pub fn set(self, index: Int<'w>, value: impl Operand) {
        (self + index * WORD).store(0, value);
    }
}
