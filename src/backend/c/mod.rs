//! The back end with the CPU's full width: low-level IR printed as C, built by the system's
//! compiler, and cached.
//!
//! The printer writes one call for each operation, and the headers in `prelude` define those for
//! each instruction set. No name or other text of the user's reaches the source.

pub(super) mod cache;
pub(super) mod compiler;
mod isa;
mod object;
pub(super) mod print;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use ltlc_runtime::{Error, ErrorKind};

use self::cache::Cache;
use self::compiler::{Compiler, Language};
pub use self::isa::Isa;
pub use self::object::Imports;
use super::{Executable, Loader, NativeFn, on_enough_stack};
use crate::low::{Builder, Function, Machine, Stmt};

pub struct Native {
    isa: Isa,
    compiler: Compiler,
    cache: Cache,
}

impl Native {
    /// Fails unless a trial function can be built, cached and loaded.
    pub fn new(isa: Isa) -> Result<Native, Error> {
        let compiler = Compiler::find(Language::C, unavailable)?;
        let native = Native { isa, compiler, cache: Cache::open(unavailable)? };
        let mut b = Builder::new(String::new(), isa.machine().width, 1, 1);
        let zero = b.int(0);
        b.push(Stmt::Return(vec![zero]));
        native.load(b.finish())?;
        Ok(native)
    }
}

impl Loader for Native {
    fn machine(&self) -> Machine {
        self.isa.machine()
    }

    fn load(&self, function: Function) -> Result<Box<dyn Executable>, Error> {
        let source =
            self.isa.prelude(function.width) + &print::function(&function, print::Dialect::C);
        let instructions = function.instructions();
        let flags = self.compiler.flags(self.isa, instructions);
        let key = [self.compiler.identity(), &flags.join(" "), &source];
        let library = self.cache.load(&key, || self.compiler.build(&source, &flags))?;
        // SAFETY: the printer gives the symbol this signature, and `Built` keeps its library.
        let code = *unsafe { library.get::<NativeFn>(print::SYMBOL) }.map_err(unavailable)?;
        // At worst every value is a pair of registers with a place of its own.
        let stack_bytes =
            instructions * function.width * size_of::<f64>() + function.alloca_bytes();
        Ok(Box::new(Built { code, stack_bytes, _library: library }))
    }
}

struct Built {
    code: NativeFn,
    stack_bytes: usize,
    _library: libloading::Library,
}

impl Executable for Built {
    unsafe fn call(&self, argument: *mut u8) -> i64 {
        // SAFETY: the caller vouches for the argument.
        on_enough_stack(self.stack_bytes, || unsafe { (self.code)(argument) })
    }
}

/// The error of an engine that cannot run, from its cause.
pub(super) type Refusal = fn(String) -> Error;

fn unavailable(cause: impl std::fmt::Display) -> Error {
    let message = format!(
        "the engine `native` cannot run: {cause}\n  = hint: the engine `jit` needs nothing"
    );
    Error::new(ErrorKind::Compile, message)
}
