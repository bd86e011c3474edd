//! Functions as C, built and joined to an object file that imports them.

use ltlc_runtime::Error;
use rayon::prelude::*;

use super::compiler::{Compiler, Language};
use super::print::{self, Dialect};
use super::{Isa, unavailable};
use crate::low::{Definition, Function, Module, Symbol};

/// What a library takes from the C compiler.
pub struct Imports {
    isa: Isa,
    compiler: Compiler,
    prefix: String,
    /// The source of each function, and its flags.
    units: Vec<(String, Vec<String>)>,
}

impl Imports {
    /// `prefix` is a C identifier, which keeps the names of one library from those of another.
    pub fn new(isa: Isa, prefix: &str) -> Result<Imports, Error> {
        let compiler = Compiler::find(Language::C, unavailable)?;
        Ok(Imports { isa, compiler, prefix: prefix.to_owned(), units: Vec::new() })
    }

    pub fn function(&mut self, module: &mut Module, function: &Function) -> Symbol {
        let source = self.isa.prelude(function.width) + &print::function(function, Dialect::C);
        let flags = self.compiler.flags(self.isa, function.instructions());
        self.add(module, source, &flags)
    }

    /// A function that any CPU can run, which tells whether this one can run the others.
    pub fn cpu_test(&mut self, module: &mut Module) -> Option<Symbol> {
        let needs = match self.isa {
            Isa::Avx512 => "-DNEEDS_AVX512=1",
            Isa::Avx2 => "-DNEEDS_AVX512=0",
            Isa::Neon => return None,
        };
        Some(self.add(module, include_str!("prelude/cpu.c").to_owned(), &["-O2", "-fPIC", needs]))
    }

    fn add(&mut self, module: &mut Module, source: String, flags: &[&str]) -> Symbol {
        let name = format!("{}_part{}", self.prefix, self.units.len());
        let own = flags.iter().filter(|&&flag| flag != "-shared" && flag != "-w");
        let mut flags = Vec::from_iter(own.map(|&flag| flag.to_owned()));
        flags.extend(["-c", "-fvisibility=hidden", "-fno-stack-protector"].map(String::from));
        flags.extend(self.compiler.stack_limit(crate::backend::MAX_LIBRARY_STACK_KIB << 10));
        flags.push(format!("-D{}={name}", print::SYMBOL));
        self.units.push((source, flags));
        module.define(Definition::Import(name))
    }

    /// One object file of `importer` and all the functions.
    pub fn link(self, importer: Vec<u8>) -> Result<Vec<u8>, Error> {
        let build = |(source, flags): &(String, Vec<String>)| {
            self.compiler.build(source, &Vec::from_iter(flags.iter().map(String::as_str)))
        };
        let mut objects: Vec<_> =
            self.units.par_iter().with_max_len(1).map(build).collect::<Result<_, _>>()?;
        objects.push(importer);
        self.compiler.join(&objects)
    }
}
