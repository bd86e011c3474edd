//! Additions of a vector loop to `a[i]`, `a[i − 1]` and so on, made as one.
//!
//! One after another, each would load what the last has only partly stored, and a processor waits
//! long for that. Here the terms are shifted in registers, and what falls off their end goes into
//! the next round.

use ltlc_runtime::abi::LANES;
use rustc_hash::FxHashSet;

use super::Translator;
use super::emit::{Form, Local};
use super::sums::Sum;
use crate::ir::{Binary, Op, Stmt, Table, Value, walk};
use crate::loops::{Shape, element_bytes};

/// In one loop: far more than there are registers. See `limits::TOTALS`.
const MOST_TERMS: usize = 1024;

/// Additions whose indices differ only by a small constant in the last axis.
pub struct Overlap<'b> {
    table: Table,
    /// The lowest index.
    index: &'b [Value],
    terms: Vec<Term>,
}

struct Term {
    /// Where the addition stands in the loop's body.
    position: usize,
    value: Value,
    /// How many cells above the lowest index it goes.
    shift: usize,
}

/// An addition to neighbouring cells.
struct Addition<'b> {
    /// The table and the index, without the constant of its last axis.
    row: (Table, Vec<Sum>),
    /// That constant.
    column: i64,
    index: &'b [Value],
    position: usize,
    value: Value,
}

impl Overlap<'_> {
    pub fn takes(&self, position: usize) -> bool {
        self.terms.iter().any(|term| term.position == position)
    }

    pub fn ends_at(&self, position: usize) -> bool {
        self.terms.iter().map(|term| term.position).max() == Some(position)
    }
}

impl Translator<'_> {
    pub(super) fn overlaps<'b>(&self, body: &'b [Stmt]) -> Vec<Overlap<'b>> {
        let mut additions = self.additions(body);
        additions.sort_by(|a, b| (&a.row, a.column).cmp(&(&b.row, b.column)));

        let mut overlaps = Vec::new();
        let mut rest = &additions[..];
        while let Some(lowest) = rest.first() {
            let shift = |addition: &Addition| addition.column.abs_diff(lowest.column) as usize;
            let count =
                rest.partition_point(|other| other.row == lowest.row && shift(other) < LANES);
            let terms = rest[..count].iter().map(|addition| Term {
                position: addition.position,
                value: addition.value,
                shift: shift(addition),
            });
            overlaps.push(Overlap {
                table: lowest.row.0,
                index: lowest.index,
                terms: terms.collect(),
            });
            rest = &rest[count..];
        }
        overlaps.retain(|overlap| overlap.terms.iter().any(|term| term.shift > 0));
        let mut terms = 0;
        overlaps.retain(|overlap| {
            terms += overlap.terms.len();
            terms <= MOST_TERMS
        });
        overlaps
    }

    /// Those that every iteration makes, and that may be put off: it loads their table no more.
    fn additions<'b>(&self, body: &'b [Stmt]) -> Vec<Addition<'b>> {
        let mut additions = Vec::new();
        let mut loaded_later = FxHashSet::default();
        for (position, stmt) in body.iter().enumerate().rev() {
            if let Stmt::Accumulate { table, ref index, value } = *stmt
                && self.walks_along(index)
                && !self.variance.is_private(table)
                && !loaded_later.contains(&table)
            {
                let mut sums = self.sums.all(index);
                let column = sums.last_mut().map_or(0, |last| std::mem::take(&mut last.constant));
                additions.push(Addition { row: (table, sums), column, index, position, value });
            }
            walk(std::slice::from_ref(stmt), &mut |stmt| {
                if let Stmt::Let(_, Op::Load(table, _)) = *stmt {
                    loaded_later.insert(table);
                }
            });
        }
        additions
    }

    /// Before the loop: nothing is left over from an earlier round.
    pub(super) fn open_overlap(&mut self, overlap: &Overlap) -> Vec<Local> {
        let ty = self.function[overlap.table].ty;
        let zero = self.emit.constant(ty, 0.0);
        let form = Form { ty, shape: Shape::Varying };
        overlap.terms.iter().map(|_| self.emit.local(form, zero)).collect()
    }

    pub(super) fn add_overlap(&mut self, overlap: &Overlap, earlier: &[Local]) {
        let (ty, cells) =
            (self.function[overlap.table].ty, self.locate(overlap.table, overlap.index));
        let mut sum = self.emit.load(ty, cells).reals();
        for (term, earlier) in overlap.terms.iter().zip(earlier) {
            let mut lanes = self.reals(term.value);
            if term.shift > 0 {
                let before = self.emit.read(earlier).reals();
                self.emit.write(earlier, lanes.into());
                lanes = self.emit.shift_in(before, lanes, term.shift);
            }
            sum = self.emit.reals_binary(Binary::Add, lanes, sum);
        }
        self.emit.store(ty, cells, sum.into());
    }

    /// After the last round, whose values are still in sight.
    pub(super) fn close_overlap(&mut self, overlap: &Overlap) {
        let ty = self.function[overlap.table].ty;
        let [.., last] = self.locate(overlap.table, overlap.index).addresses(ty);
        for term in &overlap.terms {
            for past in 1..=term.shift {
                let address = last.plus((past as u32 * element_bytes(ty)) as i32);
                self.emit.add_to(address, self.reals(term.value), LANES - 1 - term.shift + past);
            }
        }
    }
}
