//! The low-level IR: what every back end translates.
//!
//! It has structured control flow, values that are assigned once, and variables. A value is a
//! scalar or a vector of the function's width, and a mask is a vector of conditions. Nothing here
//! knows of Core, tables or schedules, and no operation traps.

mod builder;
mod dce;
mod fold;
mod machine;
mod module;
mod op;
mod print;
mod stmt;
mod team;
mod verify;

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};

pub use builder::{Builder, Rewrite};
pub use dce::remove_dead_code;
pub use machine::Machine;
pub use module::{Definition, Module, Symbol, Word};
pub use op::{Binary, Comparison, Op, Unary};
pub use print::word;
pub use stmt::{Access, Block, Callee, For, If, Indices, Place, Stmt, Strip, walk};
pub use team::{Collective, Share};
pub use verify::{Phase, verify};

/// The result of an operation, a load or a call; a parameter; or a loop's counter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "%");

/// Holds a value that can change, until the end of the block that declares it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(u32);
entity_impl!(Var, "$");

/// An array, until flattening turns its elements into addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Buffer(u32);
entity_impl!(Buffer, "@");

/// It takes and returns 64-bit integers, in the target's C calling convention.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// For people. It is never a symbol, and never reaches generated source text.
    pub name: String,
    /// The lanes of every vector in it.
    pub width: usize,
    pub parameters: Vec<Value>,
    pub results: usize,
    pub values: PrimaryMap<Value, ValueInfo>,
    pub vars: PrimaryMap<Var, Type>,
    pub buffers: PrimaryMap<Buffer, BufferInfo>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    pub ty: Type,
    /// What a [`Stmt::Let`] computes. Its operands are older values.
    pub op: Option<Op>,
}

impl Function {
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn op(&self, value: Value) -> Option<Op> {
        self.values[value].op
    }

    /// About how many instructions it is on a target with 128-bit vectors and no masks.
    pub fn instructions(&self) -> usize {
        const OF_A_BRANCH: usize = 4;
        const OF_A_GATHER: usize = 12;
        let registers = |value| {
            if self.ty(value).is_vector { self.ty(value).element.bytes() as usize / 4 } else { 1 }
        };
        let mut count = 0;
        walk(&self.body, &mut |stmt| {
            count += match (stmt, stmt.access()) {
                (
                    _,
                    Some((
                        Access { place: Place::Strided { .. } | Place::Scattered { .. }, mask },
                        _,
                    )),
                ) => OF_A_GATHER * (1 + usize::from(mask.is_some())),
                (_, Some((_, value))) | (&Stmt::Let(value), _) => registers(value),
                _ if stmt.blocks().is_empty() => 1,
                _ => OF_A_BRANCH,
            };
        });
        count
    }

    pub fn alloca_bytes(&self) -> usize {
        let mut total = 0;
        walk(&self.body, &mut |stmt| {
            if let Stmt::Alloca(_, bytes) = *stmt {
                total += bytes as usize;
            }
        });
        total
    }

    /// The bits in every lane, if the value is a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.op(value)? {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }
}

impl Index<Buffer> for Function {
    type Output = BufferInfo;
    fn index(&self, buffer: Buffer) -> &BufferInfo {
        &self.buffers[buffer]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// In memory it takes 32 bits, all set or all clear.
    Bool,
    /// 64 bits. An address is one too.
    Int,
    F32,
    F64,
}

impl Element {
    pub fn bytes(self) -> i32 {
        match self {
            Element::Bool | Element::F32 => 4,
            Element::Int | Element::F64 => 8,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Element::F32 | Element::F64)
    }

    /// The bits of the nearest number of this type. A condition is 0 or 1.
    pub fn bits_of(self, x: f64) -> u64 {
        match self {
            Element::Bool => u64::from(x != 0.0),
            Element::Int => (x as i64).cast_unsigned(),
            Element::F32 => (x as f32).to_bits().into(),
            Element::F64 => x.to_bits(),
        }
    }

    /// The number that these bits stand for.
    pub fn number(self, bits: u64) -> f64 {
        match self {
            Element::Bool | Element::Int => bits.cast_signed() as f64,
            Element::F32 => f32::from_bits(bits as u32).into(),
            Element::F64 => f64::from_bits(bits),
        }
    }

    /// Of a real: how many bits of the mantissa are stored, and the bias of the exponent.
    pub fn encoding(self) -> (u32, f64) {
        match self {
            Element::F32 => (f32::MANTISSA_DIGITS - 1, f64::from(f32::MAX_EXP - 1)),
            _ => (f64::MANTISSA_DIGITS - 1, f64::from(f64::MAX_EXP - 1)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub element: Element,
    pub is_vector: bool,
}

impl Type {
    pub const INT: Type = Type::scalar(Element::Int);
    pub const BOOL: Type = Type::scalar(Element::Bool);
    pub const MASK: Type = Type::vector(Element::Bool);

    pub const fn scalar(element: Element) -> Type {
        Type { element, is_vector: false }
    }

    pub const fn vector(element: Element) -> Type {
        Type { element, is_vector: true }
    }

    /// As many lanes of another element.
    pub fn of(self, element: Element) -> Type {
        Type { element, ..self }
    }
}

/// What an address points into. Two different spaces never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Memory of the caller's, in which buffers may overlap.
    Global,
    Constant,
    /// The slots through which the launcher and a stage talk.
    Frame,
    Tape,
    Scratch,
    /// Tables of the tape or the scratch that several threads write at once.
    Common,
    Stack,
}

impl Space {
    /// Whether the whole of a vector may be read and written back if one of its lanes is in range.
    /// The launcher leaves room for that, and no other thread is there.
    pub fn is_padded(self) -> bool {
        matches!(self, Space::Tape | Space::Scratch)
    }

    /// Whether the launcher laid it out, so that no two of its buffers overlap.
    pub fn is_laid_out(self) -> bool {
        self.is_padded() || self == Space::Common
    }
}

/// Its slots are offsets from the function's first parameter.
#[derive(Clone, Debug)]
pub struct BufferInfo {
    pub name: String,
    pub element: Element,
    pub space: Space,
    pub sharing: Sharing,
    /// Holds the address of its first element.
    pub base_slot: i32,
    /// Holds its length in bytes, if its space is laid out.
    pub span_slot: i32,
    pub strides: Vec<Stride>,
    /// If it is folded: the power of two by which its first index is reduced.
    pub rows: Option<i64>,
}

/// Which elements the lanes mean when they all have one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The same one.
    Shared,
    /// One each, side by side. A scalar access means the first.
    Interleaved,
    /// One each, in arrays of their own, whose addresses follow the base slot's.
    Separate,
}

/// The bytes from one index of an axis to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Known(i64),
    InSlot(i32),
}
