//! Core: the typed IR of loops, tables and reductions that every kernel lowers to.
//!
//! A [`Function`] describes one item of a batch. Values are assigned once and are visible until
//! the end of their block. Core means exact real arithmetic: the float formats in [`Type`] say how
//! generated code approximates it, and the interpreter ignores them.

mod arithmetic;
mod builder;
mod extent;
mod op;
mod phase;
mod ports;
mod print;
mod rename;
mod slice;
mod stmt;
mod verify;
mod walk;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use builder::Builder;
pub use extent::Extent;
pub use ltlc_runtime::Smoothing;
pub use ltlc_runtime::abi::Role;
pub use op::{Binary, Comparison, Constant, Max, Op, Residuals, Temperature, Unary};
pub use phase::{Phase, verify_phase};
pub use rename::Renamer;
pub use slice::slice;
pub use stmt::{Access, Block, For, If, Merge, Reduce, Stmt};
pub use verify::verify;
pub use walk::{contains, outer_vars, retain, size_within, walk, walk_mut};

macro_rules! entity {
    ($(#[$doc:meta])* $name:ident in $arena:ident: $info:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl cranelift_entity::EntityRef for $name {
            fn new(index: usize) -> $name {
                $name(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Function {
            type Output = $info;
            fn index(&self, entity: $name) -> &$info {
                &self.$arena[entity.index()]
            }
        }

        impl IndexMut<$name> for Function {
            fn index_mut(&mut self, entity: $name) -> &mut $info {
                &mut self.$arena[entity.index()]
            }
        }
    };
}

entity!(
    /// The result of one operation, or a loop counter.
    Value in values: Type
);
entity!(
    /// An array of cells.
    Table in tables: TableInfo
);
entity!(
    /// A running sum, maximum or minimum, local to the block that declares it.
    Var in vars: VarInfo
);

/// A sum of up to this many terms loses nothing that matters in `f32`.
pub const SHORT_SUM: i64 = 128;

/// A place in the source that can fail at run time: an index into `Signature::checks`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The names of the sizes, in the signature's order.
    pub sizes: Vec<String>,
    pub tables: Vec<TableInfo>,
    pub values: Vec<Type>,
    pub vars: Vec<VarInfo>,
    /// Blocks that separate calls run in turn: the forward pass, then the backward pass if there
    /// is one. They share tables, which are then the tape, but no values.
    pub stages: Vec<Block>,
    pub adjoint_facts: AdjointFacts,
    /// That of the program as it was written, if a pass has since changed the form that tells it.
    pub growth: Option<Growth>,
}

/// The ways in which rounding errors can grow faster than the number of steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Growth {
    /// An error can count more times than there are steps.
    pub compounds: bool,
    /// The totals of one recurrence are the terms of another.
    pub nests: bool,
    /// A path can run along an inner loop again in each iteration of an outer one.
    pub restarts: bool,
    /// An input counts both for and against a total of smooth maxima.
    pub cancels: bool,
}

/// What differentiation may assume, once number formats are chosen.
#[derive(Clone, Copy, Debug)]
pub struct AdjointFacts {
    /// The format of the weights and adjoints of plain reals.
    pub float: Float,
    /// Nothing between a reduction and an output can make an adjoint infinite, so a weight may
    /// meet one in a plain product.
    pub are_finite: bool,
    /// No operation at all has a large slope, so the same goes for tangents.
    pub bounded: bool,
    /// Safer formats stand behind these, so a `Guard` may leave a hard case to them.
    pub guarded: bool,
    /// A gradient may be far smaller than its terms, so that even a short sum of them needs `f64`.
    pub cancels: bool,
    /// Where a guard fails, pairs in `f64` are likely to do, and to be much faster than plain `f64`.
    pub widens: bool,
    /// A comparison, a hard maximum or a sign depends on a computed real, however small that is.
    pub decides: bool,
}

impl Default for AdjointFacts {
    fn default() -> AdjointFacts {
        AdjointFacts {
            float: Float::F64,
            are_finite: false,
            bounded: false,
            guarded: false,
            cancels: false,
            widens: false,
            decides: true,
        }
    }
}

impl Function {
    /// The type of the weight and the adjoint of a real of this type.
    pub fn slope_type(&self, ty: Type) -> Type {
        match ty {
            Type::Exp(domain) => Type::Real(domain.float),
            _ => Type::Real(self.adjoint_facts.float),
        }
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push(ty);
        Value(self.values.len() as u32 - 1)
    }

    pub fn new_var(&mut self, info: VarInfo) -> Var {
        self.vars.push(info);
        Var(self.vars.len() as u32 - 1)
    }

    pub fn new_table(
        &mut self,
        name: impl Into<String>,
        kind: TableKind,
        ty: Type,
        shape: Vec<Extent>,
    ) -> Table {
        let name = name.into();
        self.tables.push(TableInfo { name, kind, ty, shape, size_check: None, choices: None });
        Table(self.tables.len() as u32 - 1)
    }

    pub fn all_tables(&self) -> impl Iterator<Item = Table> + use<> {
        (0..self.tables.len() as u32).map(Table)
    }

    /// The tables that a statement names, and the scalars that their shapes read. Passes leave the
    /// others behind, and they need no memory.
    pub fn used_tables(&self) -> Vec<Table> {
        let mut used = vec![false; self.tables.len()];
        self.walk(|stmt| stmt.table().into_iter().for_each(|table| used[table.index()] = true));
        let named = self.all_tables().filter(|table| used[table.index()]);
        let mut extents: Vec<_> = named.flat_map(|table| &self[table].shape).collect();
        while let Some(extent) = extents.pop() {
            match extent {
                Extent::Scalar(table) => used[table.index()] = true,
                Extent::Binary(_, a, b) => extents.extend([&**a, &**b]),
                Extent::Const(_) | Extent::Size(_) => {}
            }
        }
        self.all_tables().filter(|table| used[table.index()]).collect()
    }

    /// Visits every statement of every stage, outer ones first.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Stmt)) {
        for stage in &self.stages {
            walk(stage, &mut visit);
        }
    }

    /// The number of statements, at any depth.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(|_| size += 1);
        size
    }

    /// Replaces each stage. The function has no stages meanwhile.
    pub fn map_stages(&mut self, mut replace: impl FnMut(&mut Function, Block) -> Block) {
        let stages = std::mem::take(&mut self.stages);
        self.stages = stages.into_iter().map(|stage| replace(self, stage)).collect();
    }

    /// Replaces each stage with what `write` writes for it.
    pub fn rewrite_stages(&mut self, mut write: impl FnMut(&mut Builder, Block)) {
        self.map_stages(|function, stage| {
            let mut b = Builder::new(function);
            write(&mut b, stage);
            b.finish()
        });
    }

    /// The same for each block of each outermost statement.
    pub fn rewrite_nests(&mut self, mut write: impl FnMut(&mut Builder, Block)) {
        self.rewrite_stages(|b, stage| {
            for mut outermost in stage {
                b.rewrite_blocks(&mut outermost, &mut write);
                b.push(outermost);
            }
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Float {
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// 64 bits, signed.
    Int,
    Bool,
    Real(Float),
    /// A real held as its exponential, on which a soft maximum is a sum.
    Exp(Domain),
}

impl Type {
    /// The type of every real until number formats are chosen.
    pub const REAL: Type = Type::Real(Float::F64);

    pub fn is_real(self) -> bool {
        matches!(self, Type::Real(_) | Type::Exp(_))
    }

    /// The format of a real, or of both halves of its pair.
    pub fn float(self) -> Option<Float> {
        match self {
            Type::Real(float) | Type::Exp(Domain { float, .. }) => Some(float),
            Type::Int | Type::Bool => None,
        }
    }

    /// The type of −x. Negation is free in the exp domain: the same pair stands for −x in the
    /// mirrored domain.
    pub fn negated(self) -> Type {
        match self {
            Type::Exp(of) => Type::Exp(Domain { negated: !of.negated, ..of }),
            _ => self,
        }
    }
}

/// x is held as a mantissa and an exponent whose product is e^(x/τ), or e^(−x/τ) if `negated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Domain {
    pub float: Float,
    pub temperature: Temperature,
    pub negated: bool,
}

#[derive(Clone, Debug)]
pub struct TableInfo {
    pub name: String,
    pub kind: TableKind,
    pub ty: Type,
    pub shape: Vec<Extent>,
    /// The check that refuses it for having too many cells.
    pub size_check: Option<Site>,
    /// If its cells are whole numbers from −1 on, as the winners of a maximum are: what they stay below.
    pub choices: Option<Extent>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableKind {
    /// The caller's buffer for input or output number `index`, in the given role. Gradients and
    /// Hessian-vector products are accumulators that start at zero.
    Port { role: Role, index: usize, shared: bool },
    /// One axis of integers, or of the bits of `f64`s, known at compile time.
    Constant(Arc<[i64]>),
    /// A cell is stored at most once and never after it is loaded. Without a `Fill`, a cell is
    /// loaded only after it is stored.
    Assigned,
    /// Like `Assigned`, with one cell for each iteration of the loops around its only store.
    Saved,
    /// Filled, then added to. Its loads stay in order with its additions.
    Accumulator,
    /// The candidates of one reduction, overwritten each time that it runs. `per_lane` gives each
    /// lane of an enclosing vector loop its own copy.
    Buffer { per_lane: bool },
    /// The rows of a larger table that a loop has in use. It is stored and added to at will.
    Window,
}

impl TableKind {
    /// Whether it is an input or a constant, whose cells are all there before the kernel starts.
    pub fn is_given(&self) -> bool {
        matches!(self, TableKind::Port { role: Role::Input, .. } | TableKind::Constant(_))
    }

    /// Whether two loads of one cell always agree.
    pub fn is_stable(&self) -> bool {
        match self {
            TableKind::Port { role, .. } => !role.is_written(),
            TableKind::Constant(_) | TableKind::Assigned | TableKind::Saved => true,
            TableKind::Accumulator | TableKind::Buffer { .. } | TableKind::Window => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VarInfo {
    pub ty: Type,
    /// `Add`, `Max` or `Min`.
    pub combine: Binary,
}
