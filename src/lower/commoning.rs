//! Predictive commoning: an element that one iteration writes and the next loads stays in a variable.
//!
//! A scan would otherwise wait for its own store on every step. The store still happens.
//!
//! ```text
//! for i:                        var last = a[start − 1]
//!   x = a[i − 1]           →    for i:
//!   a[i] = f(x)                   x = last;  a[i] = f(x);  last = f(x)
//! ```
//!
//! This is sound if the loop's every write to the buffer is made in each iteration, by the lanes
//! that load, at an index that differs from the load's by a constant: it is then known which write
//! leaves what the load will find. The first load moves up past no check, which may be what keeps
//! it in range.

use std::slice;

use rustc_hash::FxHashMap;

use super::affine::{IndexForms, materialise, symbol, terms};
use super::frame::has_check;
use crate::analysis::Linear;
use crate::low::{
    Access, Binary, Buffer, Builder, For, Function, Place, Rewrite, Sharing, Stmt, Type, Value,
    Var, walk,
};

/// In one loop: far more than there are registers. See `limits::TOTALS`.
const MAX_CARRIED: usize = 256;

pub fn run(function: Function) -> Function {
    let affine = IndexForms::of(&function);
    let (b, body) = Builder::reopen(function);
    let mut pass = Commoning { b, affine };
    pass.rewrite_all(body);
    pass.b.finish()
}

struct Commoning {
    b: Builder,
    affine: IndexForms,
}

/// A store or an addition that every iteration makes.
struct Write {
    /// Where it stands in the loop's body.
    position: usize,
    index: Vec<Linear>,
    ty: Type,
    mask: Option<Value>,
}

struct Carried {
    /// The positions of the load, and of the write that supplies it.
    load: usize,
    write: usize,
    var: Var,
}

impl Rewrite for Commoning {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn rewrite(&mut self, stmt: Stmt) {
        match stmt {
            Stmt::For(range) if range.step.abs() == 1 => {
                let carried = self.load_ahead(&range);
                let body = self.nested(|this| this.body(range.body, &carried));
                self.b.push(Stmt::For(For { body, ..range }));
            }
            _ => self.keep(stmt),
        }
    }
}

impl Commoning {
    /// Finds the loads to carry, and loads the first iteration's elements.
    fn load_ahead(&mut self, range: &For) -> Vec<Carried> {
        let writes = self.writes(&range.body);
        let mut carried = Vec::new();
        for (load, stmt) in range.body.iter().enumerate() {
            if carried.len() == MAX_CARRIED || has_check(&self.b.function, slice::from_ref(stmt)) {
                break;
            }
            if let Stmt::Load(value, Access { ref place, mask }) = *stmt
                && let Place::Element { buffer, ref index, is_dense } = *place
                && let Some(Some(writes)) = writes.get(&buffer)
                && let index = self.affine.all(index)
                && let Some(write) = self.supplier(range, load, &index, writes)
                && write.ty == self.b.ty(value)
                && (write.mask.is_none() || write.mask == mask)
                && mask.is_none_or(|mask| self.affine.is_invariant(mask, range))
            {
                let at_start = |value| if value == range.counter { range.start } else { value };
                let index =
                    index.iter().map(|sum| materialise(&mut self.b, sum, at_start)).collect();
                let first = self.b.load(
                    write.ty,
                    Access { place: Place::Element { buffer, index, is_dense }, mask },
                );
                carried.push(Carried { load, write: write.position, var: self.b.declare(first) });
            }
        }
        carried
    }

    fn body(&mut self, body: Vec<Stmt>, carried: &[Carried]) {
        // A write may come before the load that the one before it supplied.
        for &Carried { load, var, .. } in carried {
            self.b.push(Stmt::Read(body[load].results()[0], var));
        }
        for (position, stmt) in body.into_iter().enumerate() {
            let supplied = Vec::from_iter(carried.iter().filter(|it| it.write == position));
            match stmt {
                _ if carried.iter().any(|it| it.load == position) => {}
                Stmt::Store(access, value) if !supplied.is_empty() => {
                    self.store(access, value, &supplied)
                }
                Stmt::Add(access, term) if !supplied.is_empty() => {
                    let before = self.b.load(self.b.ty(term), access.clone());
                    let sum = self.b.binary(Binary::Add, term, before);
                    self.store(access, sum, &supplied);
                }
                _ => self.rewrite(stmt),
            }
        }
    }

    fn store(&mut self, access: Access, value: Value, supplied: &[&Carried]) {
        self.b.push(Stmt::Store(access, value));
        supplied.iter().for_each(|carried| self.b.assign(carried.var, value));
    }

    /// A buffer has no list if it is written under a condition, or where another lane or the caller
    /// may see the element under another index.
    fn writes(&self, body: &[Stmt]) -> FxHashMap<Buffer, Option<Vec<Write>>> {
        let function = &self.b.function;
        let mut writes = FxHashMap::default();
        for (position, outermost) in body.iter().enumerate() {
            walk(slice::from_ref(outermost), &mut |stmt| {
                let (Stmt::Store(access, value) | Stmt::Add(access, value)) = stmt else { return };
                let Place::Element { buffer, ref index, .. } = access.place else { return };
                let ty = function.ty(*value);
                let is_own = !ty.is_vector || function[buffer].sharing == Sharing::Interleaved;
                let list = writes.entry(buffer).or_insert(Some(Vec::new()));
                if !(is_own
                    && function[buffer].space.is_laid_out()
                    && std::ptr::eq(stmt, outermost))
                {
                    *list = None;
                }
                if let Some(list) = list {
                    list.push(Write {
                        position,
                        index: self.affine.all(index),
                        ty,
                        mask: access.mask,
                    });
                }
            });
        }
        writes
    }

    /// The write that leaves what a load will find in the next iteration.
    fn supplier<'w>(
        &self,
        range: &For,
        load: usize,
        now: &[Linear],
        writes: &'w [Write],
    ) -> Option<&'w Write> {
        let is_steady =
            |(value, _)| value == range.counter || self.affine.is_invariant(value, range);
        // Indices that differ only in their constants meet just where those are equal.
        let is_comparable =
            |write: &Write| write.index.iter().zip(now).all(|(a, b)| a.terms() == b.terms());
        let is_sound = now.iter().flat_map(terms).all(is_steady)
            && writes.iter().all(is_comparable)
            && !writes.iter().any(|write| write.position < load && write.index == now);
        let advanced = |sum: &Linear| {
            sum.clone() + sum.coefficient(symbol(range.counter)) * i128::from(range.step)
        };
        let next = Vec::from_iter(now.iter().map(advanced));
        writes.iter().rfind(|write| is_sound && write.index == next)
    }
}
