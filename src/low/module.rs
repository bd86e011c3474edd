//! Functions and read-only data that refer to each other.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use super::Function;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol, "&");

#[derive(Default)]
pub struct Module {
    pub definitions: PrimaryMap<Symbol, Definition>,
    /// The names that a linker sees.
    pub exports: Vec<(String, Symbol)>,
}

pub enum Definition {
    Function(Function),
    /// A function of another object file.
    Import(String),
    Words(Vec<Word>),
    Integers(Arc<[i64]>),
    Bytes(Vec<u8>),
}

/// 64 bits of data.
#[derive(Clone, Copy)]
pub enum Word {
    Int(i64),
    /// The address of a symbol, and a number of bytes to add if it is data.
    Address(Symbol, usize),
}

impl Module {
    pub fn define(&mut self, definition: Definition) -> Symbol {
        self.definitions.push(definition)
    }

    pub fn functions(&self) -> impl Iterator<Item = (Symbol, &Function)> {
        self.definitions.iter().filter_map(|(symbol, definition)| match definition {
            Definition::Function(function) => Some((symbol, function)),
            _ => None,
        })
    }
}
