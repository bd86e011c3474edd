//! Loop versioning: each strip becomes a loop of whole rounds and a loop of masked ones.
//!
//! A strip's body must allow for a last round that is short, and for a caller's buffer with gaps.
//! Both cost far more than the common case. So the body is copied, with every lane live and with
//! the buffers that it walks along marked dense, and the builder folds the masks away.
//!
//! ```text
//! strip i where live in start..end      middle = dense ? start + (length & -W) : start
//!   x = a[ramp i] where live       →    for i from start until middle: x = dense a[ramp i]
//!                                       while i < end: x = a[ramp i] where first_lanes(end − i)
//! ```
//!
//! The copy runs only when a test has shown both assumptions, and the original runs what is left.

use rustc_hash::FxHashMap;

use super::affine::walks_along;
use crate::low::{
    Access, Binary, Buffer, Builder, Comparison, For, Function, If, Op, Place, Rewrite, Space,
    Stmt, Stride, Strip, Type, Value, Var, walk,
};

pub fn run(function: Function) -> Function {
    let (b, body) = Builder::reopen(function);
    let mut pass = Versioning {
        b,
        copies: FxHashMap::default(),
        vars: FxHashMap::default(),
        dense: Vec::new(),
    };
    pass.rewrite_all(body);
    pass.b.finish()
}

struct Versioning {
    b: Builder,
    /// What stands for each value of the strip in its copy, and likewise for each variable.
    copies: FxHashMap<Value, Value>,
    vars: FxHashMap<Var, Var>,
    dense: Vec<Buffer>,
}

impl Rewrite for Versioning {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn rewrite(&mut self, stmt: Stmt) {
        match stmt {
            Stmt::Strip(strip) => {
                let middle = self.whole_rounds(&strip);
                self.unless_empty(middle, strip.end, |this| this.masked_rounds(strip, middle));
            }
            _ => self.keep(stmt),
        }
    }
}

impl Versioning {
    /// Gives the iteration at which they end.
    fn whole_rounds(&mut self, strip: &Strip) -> Value {
        let width = self.b.width();
        let length = self.b.length(strip.start, strip.end);
        let mut whole = self.b.with_int(Binary::And, length, -width);
        self.dense = self.walked_buffers(&strip.body);
        for &buffer in &self.dense {
            let info = &self.b.function[buffer];
            let Some(&Stride::InSlot(slot)) = info.strides.last() else { continue };
            let element = self.b.int(info.element.bytes().into());
            let stride = self.b.slot(slot);
            let is_dense = self.b.compare(Comparison::Eq, stride, element);
            let none = self.b.int(0);
            whole = self.b.select(is_dense, whole, none);
        }
        let middle = self.b.binary(Binary::Add, strip.start, whole);
        self.unless_empty(strip.start, middle, |this| {
            this.count(strip.start, middle, width, |this, first| {
                let all = this.b.number(Type::MASK, 1.0);
                this.copies = FxHashMap::from_iter([(strip.first, first), (strip.live, all)]);
                this.copy_all(&strip.body);
            });
        });
        middle
    }

    /// The strip's own body, whose counter and mask become ordinary values.
    fn masked_rounds(&mut self, Strip { first, live, end, body, .. }: Strip, start: Value) {
        let position = self.b.declare(start);
        self.repeat(|this| {
            this.b.push(Stmt::Read(first, position));
            let left = this.b.binary(Binary::Sub, end, first);
            this.b.function.values[live].op = Some(Op::FirstLanes(left));
            this.b.push(Stmt::Let(live));
            body.into_iter().for_each(|stmt| this.b.push(stmt));
            let width = this.b.int(this.b.width());
            let next = this.b.binary(Binary::Add, first, width);
            this.b.assign(position, next);
            this.b.compare(Comparison::Below, width, left)
        });
    }

    /// The caller's buffers of reals in which neighbouring lanes take neighbouring elements.
    fn walked_buffers(&self, body: &[Stmt]) -> Vec<Buffer> {
        let function = &self.b.function;
        let mut buffers = Vec::new();
        walk(body, &mut |stmt| {
            if let Some((Access { place: Place::Element { buffer, index, .. }, .. }, _)) =
                stmt.access()
                && function[*buffer].space == Space::Global
                && function[*buffer].element.is_real()
                && walks_along(function, index)
                && !buffers.contains(buffer)
            {
                buffers.push(*buffer);
            }
        });
        buffers
    }

    fn copy_of(&self, value: Value) -> Value {
        self.copies.get(&value).copied().unwrap_or(value)
    }

    fn var(&self, var: Var) -> Var {
        self.vars.get(&var).copied().unwrap_or(var)
    }

    fn access(&self, access: &Access) -> Access {
        let mut access = access.map(|value| self.copy_of(value));
        access.mask.take_if(|mask| self.b.function.constant(*mask) == Some(1));
        if let Place::Element { buffer, is_dense, .. } = &mut access.place {
            *is_dense = self.dense.contains(buffer);
        }
        access
    }

    fn copy_all(&mut self, block: &[Stmt]) {
        for stmt in block {
            if let Some(copy) = self.copy(stmt) {
                self.copies.insert(stmt.results()[0], copy);
            }
        }
    }

    /// Gives what stands for the statement's result, if it has one.
    fn copy(&mut self, stmt: &Stmt) -> Option<Value> {
        match *stmt {
            Stmt::Let(value) => {
                let mut op = self.b.function.op(value)?;
                op.operands_mut().into_iter().for_each(|operand| *operand = self.copy_of(*operand));
                return Some(self.b.op(self.b.ty(value), op));
            }
            Stmt::Read(_, var) => return Some(self.b.read(self.var(var))),
            Stmt::Load(value, ref access) => {
                return Some(self.b.load(self.b.ty(value), self.access(access)));
            }
            Stmt::Declare(var, value) => {
                let copy = self.b.declare(self.copy_of(value));
                self.vars.insert(var, copy);
            }
            Stmt::Assign(var, value) => self.b.assign(self.var(var), self.copy_of(value)),
            Stmt::Store(ref at, value) => {
                self.b.push(Stmt::Store(self.access(at), self.copy_of(value)))
            }
            Stmt::Add(ref at, value) => {
                self.b.push(Stmt::Add(self.access(at), self.copy_of(value)))
            }
            Stmt::If(If { condition, ref then, ref otherwise, is_rare }) => {
                let [then, otherwise] =
                    [then, otherwise].map(|side| self.nested(|this| this.copy_all(side)));
                self.b.push(Stmt::If(If {
                    condition: self.copy_of(condition),
                    then,
                    otherwise,
                    is_rare,
                }));
            }
            Stmt::For(For { counter, start, stop, step, ref body }) => {
                self.count(self.copy_of(start), self.copy_of(stop), step, |this, copy| {
                    this.copies.insert(counter, copy);
                    this.copy_all(body);
                });
            }
            Stmt::Repeat { ref body, again } => self.repeat(|this| {
                this.copy_all(body);
                this.copy_of(again)
            }),
            Stmt::Return(ref values) => {
                self.b.push(Stmt::Return(values.iter().map(|&value| self.copy_of(value)).collect()))
            }
            Stmt::Fill(..)
            | Stmt::Prefetch(..)
            | Stmt::Strip(_)
            | Stmt::Share(_)
            | Stmt::Alloca(..)
            | Stmt::Call { .. } => {
                unreachable!("a strip holds no {stmt:?}")
            }
        }
        None
    }
}
