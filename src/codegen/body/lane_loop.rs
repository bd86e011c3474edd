//! A loop that runs four iterations at once.
//!
//! Its body is written twice. The first copy has every lane live, and takes the ports that it walks
//! along to have no gaps. The second assumes neither, and runs whatever the first has left.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use ltlc_runtime::abi::LANES;
use rustc_hash::FxHashSet;

use super::Translator;
use super::emit::{Ints, Reg};
use crate::ir::{For, Op, Stmt, Table, Var, walk};
use crate::loops::{Home, element_bytes};

const WIDTH: i64 = LANES as i64;

impl Translator<'_> {
    /// The iterations are independent, so they run upwards even if the loop is reversed.
    pub(super) fn lane_loop(&mut self, range: &For) {
        let (start, end) = (self.ints(range.start).first(), self.ints(range.end).first());
        let ports = self.ports_walked_by(&range.body);
        let length = self.length(start..end);
        let mut whole = self.emit.ins().band_imm_s(length, -WIDTH);
        for &port in &ports {
            let (is_dense, zero) = (self.is_dense(port), self.emit.int(0));
            whole = self.emit.ins().select(is_dense, whole, zero);
        }
        let middle = self.emit.ins().iadd(start, whole);

        self.split(&outer_vars(&range.body), |this| {
            (this.wide, this.dense) = (true, ports);
            this.unless_empty(start..middle, |this| this.whole_rounds(range, start, middle));
            this.dense.clear();
            this.unless_empty(middle..end, |this| this.masked_rounds(range, middle, end));
            this.wide = false;
        });
    }

    fn whole_rounds(&mut self, range: &For, start: Reg, end: Reg) {
        let overlaps = self.overlaps(&range.body);
        let earlier = Vec::from_iter(overlaps.iter().map(|overlap| self.open_overlap(overlap)));
        self.steps(start..end, WIDTH, |this, first| {
            this.define(range.counter, Ints::Stepped { first, step: 1 }.into());
            for (position, stmt) in range.body.iter().enumerate() {
                match overlaps.iter().zip(&earlier).find(|(overlap, _)| overlap.takes(position)) {
                    Some((overlap, earlier)) if overlap.ends_at(position) => {
                        this.add_overlap(overlap, earlier)
                    }
                    Some(_) => {}
                    None => this.block(std::slice::from_ref(stmt)),
                }
            }
        });
        overlaps.iter().for_each(|overlap| self.close_overlap(overlap));
        earlier.into_iter().flatten().for_each(|local| self.emit.release(local));
    }

    fn masked_rounds(&mut self, range: &For, start: Reg, end: Reg) {
        let (header, [first]) = self.emit.open_loop([start]);
        let left = self.emit.ins().isub(end, first);
        let live = self.emit.first_lanes(left);
        self.define(range.counter, Ints::Stepped { first, step: 1 }.into());
        self.masked(live, |this| this.block(&range.body));
        let again = self.emit.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, left, WIDTH);
        let next = self.emit.plus(first, WIDTH);
        self.emit.close_loop(header, again, &[next]);
    }

    /// The ports of reals in which neighbouring lanes take neighbouring cells of the last axis.
    fn ports_walked_by(&self, body: &[Stmt]) -> Vec<Table> {
        let mut ports = Vec::new();
        walk(body, &mut |stmt| {
            if let Stmt::Let(_, Op::Load(table, index))
            | Stmt::Store { table, index, .. }
            | Stmt::Accumulate { table, index, .. } = stmt
                && self.plan.home(*table) == Home::Port
                && self.function[*table].ty.is_real()
                && self.walks_along(index)
                && !ports.contains(table)
            {
                ports.push(*table);
            }
        });
        ports
    }

    fn is_dense(&mut self, port: Table) -> Reg {
        let info = &self.function[port];
        let stride = self.word(self.frame.stride(port, info.shape.len() - 1));
        self.emit.ins().icmp_imm_s(IntCC::Equal, stride, i64::from(element_bytes(info.ty)))
    }
}

/// The variables that a block updates and does not declare.
fn outer_vars(body: &[Stmt]) -> Vec<Var> {
    let (mut seen, mut outer) = (FxHashSet::default(), Vec::new());
    walk(body, &mut |stmt| match *stmt {
        Stmt::Declare(var, _) => _ = seen.insert(var),
        Stmt::Update(var, _) if seen.insert(var) => outer.push(var),
        _ => {}
    });
    outer
}
