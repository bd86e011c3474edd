//! Loads, stores, additions and fills, in which dead lanes do no harm.

use super::Translator;
use super::emit::{Address, Cells, Datum, Mask, Vector};
use crate::codegen::frame::{self, LINE};
use crate::ir::{Binary, Table, Type, Value};
use crate::loops::{Home, Lanes, Shape, element_bytes};

impl Translator<'_> {
    pub(super) fn load(&mut self, table: Table, index: &[Value]) -> Datum {
        let (ty, mut cells) = (self.function[table].ty, self.locate(table, index));
        if !self.is_in_reach(cells, index) {
            cells = self.emit.redirect(ty, cells, self.live);
        }
        self.emit.load(ty, cells)
    }

    pub(super) fn store(&mut self, table: Table, index: &[Value], value: Value) {
        let (ty, mut datum) = (self.function[table].ty, self.datum(value));
        let mut cells = self.locate(table, index);
        // A dead lane then has a cell of its own here, which nothing else writes or reads.
        let may_clobber = self.variance.is_private(table) && self.variance.is_write_once(table);
        match (cells, self.live) {
            (Cells::One(_), _) if self.is_uniform(value) => {}
            // The lanes differ, so only a live one may write.
            (Cells::One(address), _) => {
                cells = self.emit.redirect(ty, Cells::Scattered([address; 4]), self.live);
            }
            (Cells::Packed(_), _) if may_clobber => {}
            // Dead lanes put back what they find.
            (Cells::Packed(_), Some(live)) if ty != Type::Int => {
                let before = self.emit.load(ty, cells);
                datum = self.emit.select(Shape::Varying, live, datum, before);
            }
            _ => cells = self.emit.redirect(ty, cells, self.live),
        }
        self.emit.store(ty, cells, datum);
    }

    /// Gives the new contents of the live lanes' cells, where they are at hand.
    pub(super) fn accumulate(
        &mut self,
        table: Table,
        index: &[Value],
        value: Value,
    ) -> Option<Vector> {
        let (ty, mut terms) = (self.function[table].ty, self.reals(value));
        let (cells, is_private) = (self.locate(table, index), self.variance.is_private(table));
        match cells {
            Cells::One(address) => {
                if let Some(adding) = self.adding_lanes() {
                    let zero = self.emit.real(ty, 0.0);
                    terms = self.emit.blend(adding, terms, zero);
                }
                if self.wide {
                    terms = self.emit.reals_across(Binary::Add, terms);
                }
                let after = self.emit.add_to(address, terms, 0);
                Some(self.emit.splat(after))
            }
            // The lanes may meet, so each adds in turn.
            Cells::Scattered(_) if !is_private => {
                let adding = self.adding_lanes();
                let addresses = self.emit.redirect(ty, cells, adding).addresses(ty);
                (0..).zip(addresses).for_each(|(lane, at)| _ = self.emit.add_to(at, terms, lane));
                None
            }
            // A lane that repeats an item writes what the item's own lane does.
            _ => {
                let in_reach = self.is_in_reach(cells, index);
                let cells = self.emit.redirect(ty, cells, self.live.filter(|_| !in_reach));
                let before = self.emit.load(ty, cells).reals();
                let sum = self.emit.reals_binary(Binary::Add, terms, before);
                let mut after = sum;
                if let Some(live) = self.live.filter(|_| in_reach) {
                    after = self.emit.blend(live, sum, before);
                }
                self.emit.store(ty, cells, after.into());
                Some(sum)
            }
        }
    }

    /// Whether even dead lanes point at memory that may be read.
    fn is_in_reach(&self, cells: Cells, index: &[Value]) -> bool {
        !matches!(cells, Cells::Scattered(_)) || index.iter().all(|&value| self.is_uniform(value))
    }

    /// The live lanes, less those that only repeat the last item of a short group.
    fn adding_lanes(&mut self) -> Option<Mask> {
        if self.plan.variant.lanes == Lanes::Loops {
            return self.live;
        }
        let items = self.word(frame::LIVE_LANES);
        let distinct = self.emit.first_lanes(items);
        Some(self.live_and(distinct))
    }

    pub(super) fn fill(&mut self, table: Table, x: f64) {
        assert_ne!(self.plan.home(table), Home::Port, "only the tape and the scratch are filled");
        let ty = self.function[table].ty;
        let (start, span) =
            (self.word(self.frame.base(table, 0)), self.word(self.frame.span(table)));
        let (end, datum) = (self.emit.scalar(Binary::Add, start, span), self.emit.constant(ty, x));
        let fill_line = |this: &mut Self, base| {
            for offset in (0..LINE as i32).step_by(4 * element_bytes(ty) as usize) {
                this.emit.store(ty, Cells::Packed(Address { base, offset }), datum);
            }
        };
        self.unless_empty(start..end, |this| this.steps(start..end, LINE, fill_line));
    }
}
