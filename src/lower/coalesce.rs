//! Store coalescing: a vector loop's additions to `a[i]`, `a[i − 1]` and so on, made as one.
//!
//! One after another, each would load what the last has only partly stored, and a processor waits
//! long for that. Here the terms are shifted in registers, what falls off their end goes into the
//! next round, and one masked addition after the loop takes what the last round left.
//!
//! Every element gets the same terms as before, in another order. An addition is put off only if
//! every round makes it and the rest of the round does not load its buffer. The rounds of a vector
//! loop are independent, so no other round loads that element either.

use rustc_hash::FxHashSet;

use super::affine::{IndexForms, walks_along};
use crate::analysis::Linear;
use crate::low::{
    Access, Binary, Buffer, Builder, For, Function, Indices, Op, Place, Rewrite, Sharing, Stmt,
    Type, Value, Var, walk,
};

/// In one loop: far more than there are registers. See `limits::TOTALS`.
const MAX_TERMS: usize = 1024;

pub fn run(function: Function) -> Function {
    let affine = IndexForms::of(&function);
    let (b, body) = Builder::reopen(function);
    let mut pass = Coalescing { b, affine };
    pass.rewrite_all(body);
    pass.b.finish()
}

struct Coalescing {
    b: Builder,
    affine: IndexForms,
}

/// An addition to neighbouring elements.
struct Addition {
    /// The buffer and the index, without the constant of its last axis.
    row: (Buffer, Vec<Linear>),
    /// That constant.
    column: i128,
    access: Access,
    /// Where it stands in the loop's body.
    position: usize,
    value: Value,
}

/// Additions to one row, less than a vector apart.
struct Group {
    /// That of the lowest column.
    access: Access,
    terms: Vec<Term>,
    /// The index of the latest round, with the first lane's position in the last axis.
    index: Vec<Var>,
}

struct Term {
    position: usize,
    value: Value,
    /// How many elements above the lowest column it goes.
    shift: usize,
    /// Its value in the round before.
    earlier: Option<Var>,
}

impl Rewrite for Coalescing {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn rewrite(&mut self, stmt: Stmt) {
        match stmt {
            Stmt::For(range) if range.step > 1 => self.vector_loop(range),
            _ => self.keep(stmt),
        }
    }
}

impl Coalescing {
    fn vector_loop(&mut self, range: For) {
        let groups = self.groups(&range.body);
        let body = self.nested(|this| {
            for (position, stmt) in range.body.into_iter().enumerate() {
                let takes =
                    |group: &&Group| group.terms.iter().any(|term| term.position == position);
                match groups.iter().find(takes) {
                    Some(group) if group.terms.iter().all(|term| term.position <= position) => {
                        this.add(group)
                    }
                    Some(_) => {}
                    None => this.b.push(stmt),
                }
            }
        });
        self.b.push(Stmt::For(For { body, ..range }));
        groups.iter().for_each(|group| self.add_leftovers(group));
    }

    /// Declares their variables too.
    fn groups(&mut self, body: &[Stmt]) -> Vec<Group> {
        let mut additions = self.additions(body);
        additions.sort_by(|a, b| (&a.row, a.column).cmp(&(&b.row, b.column)));
        let mut groups = Vec::new();
        let mut room = MAX_TERMS;
        let mut rest = &additions[..];
        while let Some(lowest) = rest.first() {
            let shift = |addition: &Addition| (addition.column - lowest.column) as usize;
            let width = self.b.function.width;
            let members;
            (members, rest) =
                rest.split_at(rest.partition_point(|it| it.row == lowest.row && shift(it) < width));
            if members.len() > room || members.iter().all(|addition| shift(addition) == 0) {
                continue;
            }
            room -= members.len();
            let zero = self.b.number(self.b.ty(lowest.value), 0.0);
            let terms = Vec::from_iter(members.iter().map(|addition| Term {
                position: addition.position,
                value: addition.value,
                shift: shift(addition),
                earlier: (shift(addition) > 0).then(|| self.b.declare(zero)),
            }));
            let unset = self.b.int(0);
            let index = lowest.row.1.iter().map(|_| self.b.declare(unset)).collect();
            groups.push(Group { access: lowest.access.clone(), terms, index });
        }
        groups
    }

    /// Those that may be put off.
    fn additions(&self, body: &[Stmt]) -> Vec<Addition> {
        let function = &self.b.function;
        let mut additions = Vec::new();
        let mut loaded_later = FxHashSet::default();
        for (position, stmt) in body.iter().enumerate().rev() {
            if let Stmt::Add(ref access @ Access { mask: None, ref place }, value) = *stmt
                && let Place::Element { buffer, ref index, .. } = *place
                && walks_along(function, index)
                && function[buffer].sharing == Sharing::Shared
                && !loaded_later.contains(&buffer)
            {
                let mut index = self.affine.all(index);
                let column = index.last_mut().map_or(0, |last| std::mem::take(&mut last.constant));
                additions.push(Addition {
                    row: (buffer, index),
                    column,
                    access: access.clone(),
                    position,
                    value,
                });
            }
            walk(std::slice::from_ref(stmt), &mut |stmt| {
                if let Stmt::Load(_, Access { place: Place::Element { buffer, .. }, .. }) = *stmt {
                    loaded_later.insert(buffer);
                }
            });
        }
        additions
    }

    fn add(&mut self, group: &Group) {
        let sum = self.shifted_sum(group, |term| term.value);
        self.b.push(Stmt::Add(group.access.clone(), sum));
        for term in &group.terms {
            term.earlier.into_iter().for_each(|earlier| self.b.assign(earlier, term.value));
        }
        let Place::Element { index, .. } = &group.access.place else { return };
        for (&var, &position) in group.index.iter().zip(index) {
            let first = match self.b.function.op(position) {
                Some(Op::Ramp(first, _)) => first,
                _ => position,
            };
            self.b.assign(var, first);
        }
    }

    /// One more round, in which every term is zero.
    fn add_leftovers(&mut self, group: &Group) {
        let Place::Element { buffer, is_dense, .. } = group.access.place else { return };
        let zero = self.b.number(Type::vector(self.b.function[buffer].element), 0.0);
        let sum = self.shifted_sum(group, |_| zero);
        let mut index = Indices::from_iter(group.index.iter().map(|&var| self.b.read(var)));
        if let Some(last) = index.last_mut() {
            let next = self.b.with_int(Binary::Add, *last, self.b.width());
            *last = self.b.ramp(next, 1);
        }
        let reach = self.b.int(group.terms.last().map_or(0, |term| term.shift as i64));
        let mask = Some(self.b.first_lanes(reach));
        self.b.push(Stmt::Add(
            Access { place: Place::Element { buffer, index, is_dense }, mask },
            sum,
        ));
    }

    fn shifted_sum(&mut self, group: &Group, current: impl Fn(&Term) -> Value) -> Value {
        let shifted = Vec::from_iter(group.terms.iter().map(|term| match term.earlier {
            Some(earlier) => {
                let earlier = self.b.read(earlier);
                self.b.op(self.b.ty(earlier), Op::ShiftIn(earlier, current(term), term.shift))
            }
            None => current(term),
        }));
        shifted[1..].iter().fold(shifted[0], |sum, &term| self.b.binary(Binary::Add, term, sum))
    }
}
