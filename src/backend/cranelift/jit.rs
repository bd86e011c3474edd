//! A module in this process's memory, freed on drop.

use std::mem;
use std::sync::{Arc, Mutex};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_entity::SecondaryMap;
use cranelift_jit::{JITBuilder, JITModule};
use ltlc_runtime::Error;
use rustc_hash::FxHashMap;

use super::MACHINE;
use super::code::{Code, declare};
use super::error::failed;
use super::target::Target;
use crate::backend::{Executable, Loader, NativeFn, on_enough_stack};
use crate::low::{Definition, Function, Machine, Module, Symbol, Word};

/// The back end for this machine.
#[derive(Clone)]
pub struct Cranelift(OwnedTargetIsa);

impl Cranelift {
    pub fn new() -> Result<Cranelift, Error> {
        Target::host()?.isa(false).map(Cranelift)
    }

    /// Its data may name any symbol, and its functions only functions.
    pub fn load_module(&self, module: Module) -> Result<Loaded, Error> {
        let mut loaded = Loaded::default();
        loaded.add_functions(&module, &self.0)?;
        loaded.add_data(module);
        Ok(loaded)
    }
}

impl Loader for Cranelift {
    fn machine(&self) -> Machine {
        MACHINE
    }

    fn load(&self, function: Function) -> Result<Box<dyn Executable>, Error> {
        let mut module = Module::default();
        let symbol = module.define(Definition::Function(function));
        Ok(Box::new(Compiled { loaded: self.load_module(module)?, symbol }))
    }
}

#[derive(Default)]
pub struct Loaded {
    addresses: SecondaryMap<Symbol, usize>,
    /// The most that one of its functions takes.
    stack_bytes: usize,
    words: Vec<Box<[usize]>>,
    integers: Vec<Arc<[i64]>>,
    bytes: Vec<Vec<u8>>,
    /// Never locked: a module is `Send` but not `Sync`, and is kept only to be freed.
    code: Mutex<Option<JITModule>>,
}

impl Loaded {
    /// It is valid for as long as `self` lives.
    pub fn address(&self, symbol: Symbol) -> usize {
        self.addresses[symbol]
    }

    fn add_functions(&mut self, module: &Module, isa: &OwnedTargetIsa) -> Result<(), Error> {
        if module.functions().next().is_none() {
            return Ok(());
        }
        // The module goes in first, so that a failure frees it too.
        let builder = JITBuilder::with_isa(isa.clone(), cranelift_module::default_libcall_names());
        let jit = self.code.get_mut().expect("it is never locked").insert(JITModule::new(builder));
        let ids = module.functions().map(|(symbol, _)| Ok((symbol, declare(jit)?)));
        let ids: FxHashMap<_, _> = ids.collect::<Result<_, Error>>()?;
        for (symbol, function) in module.functions() {
            let code = Code::of(function, &**isa)?;
            code.define(jit, ids[&symbol], |other| ids[&other].into())?;
            self.stack_bytes = self.stack_bytes.max(code.stack_bytes);
        }
        jit.finalize_definitions().map_err(failed)?;
        for (symbol, id) in ids {
            self.addresses[symbol] = jit.get_finalized_function(id).expose_provenance();
        }
        Ok(())
    }

    fn add_data(&mut self, module: Module) {
        let mut unresolved = Vec::new();
        for (symbol, definition) in module.definitions {
            self.addresses[symbol] = match definition {
                Definition::Function(_) => continue,
                Definition::Import(_) => unreachable!("only an object file imports"),
                Definition::Integers(cells) => {
                    self.integers.push_mut(cells).as_ptr().expose_provenance()
                }
                Definition::Bytes(bytes) => self.bytes.push_mut(bytes).as_ptr().expose_provenance(),
                Definition::Words(words) => {
                    let placed = self.words.push_mut(vec![0; words.len()].into());
                    unresolved.push(words);
                    placed.as_ptr().expose_provenance()
                }
            };
        }
        for (placed, words) in self.words.iter_mut().zip(unresolved) {
            for (slot, word) in placed.iter_mut().zip(words) {
                *slot = match word {
                    Word::Int(n) => n as usize,
                    Word::Address(symbol, offset) => self.addresses[symbol] + offset,
                };
            }
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(module) = self.code.get_mut().ok().and_then(Option::take) {
            // SAFETY: an address is valid only while `self` lives, so no code of it is running.
            unsafe { module.free_memory() };
        }
    }
}

struct Compiled {
    loaded: Loaded,
    symbol: Symbol,
}

impl Executable for Compiled {
    unsafe fn call(&self, argument: *mut u8) -> i64 {
        // SAFETY: a loader's functions have this signature, and the caller vouches for the rest.
        let run = || unsafe {
            mem::transmute::<usize, NativeFn>(self.loaded.address(self.symbol))(argument)
        };
        on_enough_stack(self.loaded.stack_bytes, run)
    }
}
