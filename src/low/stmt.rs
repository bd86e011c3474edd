//! Statements, and what each one holds.

use smallvec::{SmallVec, smallvec};

use super::{Buffer, Collective, Function, Share, Space, Symbol, Value, Var};

pub type Block = Vec<Stmt>;
pub type Indices = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Computes the value's operation.
    Let(Value),
    Declare(Var, Value),
    Assign(Var, Value),
    Read(Value, Var),
    /// Lanes that are masked off get any value.
    Load(Value, Access),
    /// Where lanes meet, the last one wins.
    Store(Access, Value),
    /// Adds reals to memory. Where lanes meet, each adds in turn.
    Add(Access, Value),
    /// Hints that the line this many bytes past the place's first lane will soon be needed.
    Prefetch(Place, i32),
    /// Sets every element of a buffer in a space that is laid out to a scalar.
    Fill(Buffer, Value),
    If(If),
    For(For),
    Strip(Strip),
    Share(Share),
    /// Runs `body`, then again while `again`, a scalar that it defines.
    Repeat {
        body: Block,
        again: Value,
    },
    /// The address of some bytes on the stack, aligned for a vector.
    Alloca(Value, u32),
    Call {
        callee: Callee,
        arguments: Vec<Value>,
        results: Vec<Value>,
    },
    /// It ends its block.
    Return(Vec<Value>),
}

#[derive(Clone, Debug)]
pub struct Access {
    pub place: Place,
    /// Of a vector access: the lanes that touch memory, unless all do.
    pub mask: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Place {
    /// An index may be a scalar or a vector.
    Element {
        buffer: Buffer,
        index: Indices,
        /// The last axis is known to have no gaps.
        is_dense: bool,
    },
    /// A scalar, or lanes side by side, at `base + offset`.
    At { space: Space, base: Value, offset: i32 },
    /// Lane l is at `base + offset + l · stride`.
    Strided { space: Space, base: Value, offset: i32, stride: Value },
    /// Lane l is at `base + offset + lanes[l]`.
    Scattered { space: Space, base: Value, offset: i32, lanes: Value },
}

/// Its condition is a scalar.
#[derive(Clone, Debug)]
pub struct If {
    pub condition: Value,
    pub then: Block,
    pub otherwise: Block,
    /// The condition almost never holds.
    pub is_rare: bool,
}

/// `counter` goes from `start` by `step` until it equals `stop`, which it does not at first.
#[derive(Clone, Debug)]
pub struct For {
    pub counter: Value,
    pub start: Value,
    pub stop: Value,
    pub step: i64,
    pub body: Block,
}

/// A loop over `start..end`, which may be empty, in rounds of one iteration for each lane.
#[derive(Clone, Debug)]
pub struct Strip {
    /// The round's first iteration.
    pub first: Value,
    /// The lanes that have an iteration in this round.
    pub live: Value,
    pub start: Value,
    pub end: Value,
    pub body: Block,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Direct(Symbol),
    Indirect(Value),
    /// Sets the thread's rounding and flush-to-zero modes, and returns the earlier ones. 0 stands
    /// for IEEE's defaults.
    SwapFloatModes,
    Team(Collective),
}

impl Callee {
    /// The modes in which a subnormal result becomes 0, on x86-64, which is slow to make one.
    pub const FLUSH_TO_ZERO: i64 = i64::MIN | 0x8000;
}

type Operands<'a> = SmallVec<[&'a mut Value; 6]>;

impl Access {
    pub fn new(place: Place) -> Access {
        Access { place, mask: None }
    }

    /// The same access with other operands.
    pub fn map(&self, replace: impl Fn(Value) -> Value) -> Access {
        let mut access = self.clone();
        access.operands_mut().into_iter().for_each(|operand| *operand = replace(*operand));
        access
    }

    fn operands_mut(&mut self) -> Operands<'_> {
        let mut operands: Operands = match &mut self.place {
            Place::Element { index, .. } => index.iter_mut().collect(),
            Place::At { base, .. } => smallvec![base],
            Place::Strided { base, stride: other, .. }
            | Place::Scattered { base, lanes: other, .. } => smallvec![base, other],
        };
        operands.extend(&mut self.mask);
        operands
    }

    fn operands(&self) -> SmallVec<[Value; 6]> {
        self.clone().operands_mut().into_iter().map(|operand| *operand).collect()
    }
}

impl Stmt {
    pub fn blocks(&self) -> SmallVec<[&Block; 2]> {
        match self {
            Stmt::If(If { then, otherwise, .. }) => smallvec![then, otherwise],
            Stmt::For(For { body, .. })
            | Stmt::Strip(Strip { body, .. })
            | Stmt::Share(Share { body, .. })
            | Stmt::Repeat { body, .. } => smallvec![body],
            _ => smallvec![],
        }
    }

    pub fn blocks_mut(&mut self) -> SmallVec<[&mut Block; 2]> {
        match self {
            Stmt::If(If { then, otherwise, .. }) => smallvec![then, otherwise],
            Stmt::For(For { body, .. })
            | Stmt::Strip(Strip { body, .. })
            | Stmt::Share(Share { body, .. })
            | Stmt::Repeat { body, .. } => smallvec![body],
            _ => smallvec![],
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Stmt::For(_) | Stmt::Strip(_) | Stmt::Share(_) | Stmt::Repeat { .. })
    }

    /// The values that the statement itself defines, a loop's counter among them.
    pub fn results(&self) -> SmallVec<[Value; 2]> {
        match *self {
            Stmt::Let(value)
            | Stmt::Read(value, _)
            | Stmt::Load(value, _)
            | Stmt::Alloca(value, _)
            | Stmt::Share(Share { counter: value, .. })
            | Stmt::For(For { counter: value, .. }) => smallvec![value],
            Stmt::Strip(Strip { first, live, .. }) => smallvec![first, live],
            Stmt::Call { ref results, .. } => results.as_slice().into(),
            _ => smallvec![],
        }
    }

    /// The values that the statement itself uses.
    pub fn operands(&self, function: &Function) -> SmallVec<[Value; 6]> {
        match *self {
            Stmt::Let(value) => {
                function.op(value).into_iter().flat_map(|op| op.operands()).collect()
            }
            Stmt::Read(..) | Stmt::Alloca(..) => smallvec![],
            Stmt::Declare(_, value)
            | Stmt::Assign(_, value)
            | Stmt::Fill(_, value)
            | Stmt::If(If { condition: value, .. })
            | Stmt::Repeat { again: value, .. } => smallvec![value],
            Stmt::Prefetch(ref place, _) => Access::new(place.clone()).operands(),
            Stmt::Load(_, ref access) => access.operands(),
            Stmt::Store(ref access, value) | Stmt::Add(ref access, value) => {
                access.operands().into_iter().chain([value]).collect()
            }
            Stmt::For(For { start, stop: end, .. }) | Stmt::Strip(Strip { start, end, .. }) => {
                smallvec![start, end]
            }
            Stmt::Share(Share { count, team, subteam, .. }) => smallvec![count, team, subteam],
            Stmt::Call { callee: Callee::Indirect(address), ref arguments, .. } => {
                arguments.iter().copied().chain([address]).collect()
            }
            Stmt::Call { arguments: ref values, .. } | Stmt::Return(ref values) => {
                values.as_slice().into()
            }
        }
    }

    pub fn access(&self) -> Option<(&Access, Value)> {
        match self {
            Stmt::Load(value, access) | Stmt::Store(access, value) | Stmt::Add(access, value) => {
                Some((access, *value))
            }
            _ => None,
        }
    }
}

/// Visits every statement, outer ones first.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        for inner in stmt.blocks() {
            walk(inner, visit);
        }
    }
}
