//! A function's statements as Cranelift IR.

use cranelift_codegen::ir::{
    self, AbiParam, ExtFuncData, ExternalName, InstBuilder, Signature, StackSlotData,
    StackSlotKind, UserExternalName, types,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_entity::{EntitySet, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustc_hash::FxHashMap;

use super::emit::{Datum, Emitter, Ints, Local, Mask, Reg, Vector};
use super::{MACHINE, pins};
use crate::low::{Callee, For, Function, If, Stmt, Symbol, Value, Var, walk};

/// The namespaces of the names in relocations. A symbol's index is its number.
pub const SYMBOLS: u32 = 0;
pub const SWAP_FLOAT_MODES: u32 = 1;

pub fn signature(parameters: usize, results: usize, call_conv: CallConv) -> Signature {
    let words = |count| vec![AbiParam::new(types::I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv }
}

pub fn translate(function: &Function, isa: &dyn TargetIsa) -> ir::Function {
    assert_eq!(function.width, MACHINE.width, "the function was lowered for another back end");
    let signature = signature(function.parameters.len(), function.results, isa.default_call_conv());
    let mut code = ir::Function::with_name_signature(Default::default(), signature);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut code, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    let arguments = builder.block_params(entry).to_vec();
    let mut translator = Translator {
        function,
        emit: Emitter::new(builder, isa),
        is_relocatable: isa.flags().is_pic(),
        values: SecondaryMap::new(),
        locals: FxHashMap::default(),
        mentions: mentions(function),
        pinned: pins::find(function),
    };
    translator.emit.enter(entry);
    translator.define_words(&function.parameters, &arguments);
    translator.block(&function.body);
    translator.emit.builder.finalize(isa.frontend_config());
    code
}

/// How many statements name each variable.
fn mentions(function: &Function) -> SecondaryMap<Var, u32> {
    let mut mentions = SecondaryMap::new();
    walk(&function.body, &mut |stmt| {
        if let Stmt::Assign(var, _) | Stmt::Read(_, var) = *stmt {
            mentions[var] += 1;
        }
    });
    mentions
}

pub struct Translator<'a> {
    pub function: &'a Function,
    pub emit: Emitter<'a>,
    pub is_relocatable: bool,
    values: SecondaryMap<Value, Option<Datum>>,
    locals: FxHashMap<Var, Local>,
    /// Those that are yet to be translated.
    mentions: SecondaryMap<Var, u32>,
    pinned: EntitySet<Value>,
}

impl Translator<'_> {
    /// Says whether control reaches its end.
    fn block(&mut self, block: &[Stmt]) -> bool {
        let mut declared = Vec::new();
        for stmt in block {
            self.stmt(stmt);
            if let Stmt::Declare(var, _) = *stmt {
                declared.push(var);
            }
            // Only in its own block is a variable sure not to be needed by a later iteration.
            while let Some(var) = declared.pop_if(|var| self.mentions[*var] == 0) {
                self.locals.remove(&var).into_iter().for_each(|local| self.emit.release(local));
            }
        }
        !matches!(block.last(), Some(Stmt::Return(_)))
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(value) => {
                let datum = self.op(value);
                self.define(value, datum);
            }
            Stmt::Declare(var, value) => {
                let local = self.emit.local(self.function.vars[var], self.datum(value));
                self.locals.insert(var, local);
            }
            Stmt::Assign(var, value) => {
                self.emit.write(&self.locals[&var], self.datum(value));
                self.mentions[var] -= 1;
            }
            Stmt::Read(value, var) => {
                let datum = self.emit.read(&self.locals[&var]);
                self.define(value, datum);
                self.mentions[var] -= 1;
            }
            Stmt::Load(value, ref access) => {
                let datum = self.load(access, self.function.ty(value));
                self.define(value, datum);
            }
            Stmt::Store(ref access, value) => self.store(access, value),
            Stmt::Add(ref access, value) => self.add(access, value),
            Stmt::If(ref branch) => self.branch(branch),
            Stmt::For(ref range) => self.for_loop(range),
            Stmt::Repeat { ref body, again } => {
                let (header, []) = self.emit.open_loop([]);
                self.block(body);
                let again = self.emit.any(self.mask(again));
                self.emit.close_loop(header, again, &[]);
            }
            // Cranelift has no such instruction.
            Stmt::Prefetch(..) => {}
            Stmt::Alloca(value, bytes) => {
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 4);
                let slot = self.emit.builder.create_sized_stack_slot(slot);
                let address = self.emit.ins().stack_addr(types::I64, slot, 0);
                self.define_words(&[value], &[address]);
            }
            Stmt::Call { callee, ref arguments, ref results } => {
                self.call(callee, arguments, results)
            }
            Stmt::Return(ref values) => {
                let words = self.words(values);
                self.emit.ins().return_(&words);
            }
            Stmt::Fill(..) | Stmt::Strip(_) | Stmt::Share(_) => {
                unreachable!("a flat function has no {stmt:?}")
            }
        }
    }

    fn branch(&mut self, branch: &If) {
        let holds = self.emit.any(self.mask(branch.condition));
        let otherwise = self.emit.fork(holds);
        if branch.is_rare {
            let then = self.emit.builder.current_block().expect("a fork enters a block");
            self.emit.builder.set_cold_block(then);
        }
        let after =
            if branch.otherwise.is_empty() { otherwise } else { self.emit.builder.create_block() };
        if self.block(&branch.then) {
            self.emit.jump(after, &[]);
        }
        if after != otherwise {
            self.emit.enter(otherwise);
            if self.block(&branch.otherwise) {
                self.emit.jump(after, &[]);
            }
        }
        self.emit.enter(after);
    }

    fn for_loop(&mut self, range: &For) {
        let stop = self.word(range.stop);
        let (header, [counter]) = self.emit.open_loop([self.word(range.start)]);
        self.define_words(&[range.counter], &[counter]);
        self.block(&range.body);
        let next = self.emit.plus(counter, range.step);
        // Cranelift rewrites `≠` so that it takes both counters, at the cost of a move and a jump.
        let again =
            if range.step > 0 { self.emit.less(next, stop) } else { self.emit.differ(next, stop) };
        self.emit.close_loop(header, again, &[next]);
    }

    fn call(&mut self, callee: Callee, arguments: &[Value], results: &[Value]) {
        let call_conv = self.emit.builder.func.signature.call_conv;
        let signature = signature(arguments.len(), results.len(), call_conv);
        let signature = self.emit.builder.import_signature(signature);
        let arguments = self.words(arguments);
        let call = match callee {
            Callee::Indirect(address) => {
                let address = self.word(address);
                self.emit.ins().call_indirect(signature, address, &arguments)
            }
            Callee::Team(_) => unreachable!("one thread has no team"),
            Callee::Direct(_) | Callee::SwapFloatModes => {
                let name = self.name(if let Callee::Direct(symbol) = callee {
                    Some(symbol)
                } else {
                    None
                });
                // The JIT may place functions too far apart for a relative call.
                let colocated = self.is_relocatable;
                let data = ExtFuncData { name, signature, colocated, patchable: false };
                let callee = self.emit.builder.import_function(data);
                self.emit.ins().call(callee, &arguments)
            }
        };
        let returned = self.emit.builder.inst_results(call).to_vec();
        self.define_words(results, &returned);
    }

    /// That of a symbol, or else of the function that swaps the float modes.
    pub fn name(&mut self, symbol: Option<Symbol>) -> ExternalName {
        let name = match symbol {
            Some(symbol) => UserExternalName::new(SYMBOLS, symbol.as_u32()),
            None => UserExternalName::new(SWAP_FLOAT_MODES, 0),
        };
        ExternalName::User(self.emit.builder.func.declare_imported_user_function(name))
    }

    fn define(&mut self, value: Value, datum: Datum) {
        self.values[value] = Some(match datum {
            // With its halves known to be equal, what uses a scalar is computed once.
            Datum::Reals(Vector([low, _])) if !self.function.ty(value).is_vector => {
                Vector::twice(low).into()
            }
            _ => datum,
        });
        if self.pinned.contains(value) {
            self.emit.pin(self.reals(value));
        }
    }

    fn define_words(&mut self, values: &[Value], words: &[Reg]) {
        for (&value, &word) in values.iter().zip(words) {
            self.define(value, Ints::uniform(word).into());
        }
    }

    pub fn datum(&self, value: Value) -> Datum {
        self.values[value].expect("a value is defined before it is used")
    }

    pub fn ints(&self, value: Value) -> Ints {
        self.datum(value).ints()
    }

    pub fn word(&self, value: Value) -> Reg {
        self.ints(value).first()
    }

    fn words(&self, values: &[Value]) -> Vec<Reg> {
        values.iter().map(|&value| self.word(value)).collect()
    }

    pub fn mask(&self, value: Value) -> Mask {
        self.datum(value).mask()
    }

    pub fn reals(&self, value: Value) -> Vector {
        self.datum(value).reals()
    }
}
