//! Divergence analysis: which values, variables and tables differ from lane to lane.
//!
//! What all lanes agree on should be computed once, and lanes that step through an array should
//! load it as one vector. So each value gets a [`LaneStride`]. The analysis starts with everything
//! uniform and raises what a statement forces, until nothing changes. Facts only ever rise, so it
//! ends, and at the fixed point every statement's constraint holds. It is the same at any width.

use std::cell::OnceCell;

use super::{Lanes, Varying};
use crate::analysis::{AffineForms, Interval};
use crate::ir::{
    Binary, Constant, For, Function, If, Op, Role, Stmt, Table, TableKind, Type, Value, Var,
};

/// How a value changes across the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneStride {
    /// Each lane holds this much more than the one before. Only integers have a step other than 0.
    Step(i64),
    Varying,
}

impl LaneStride {
    pub const UNIFORM: LaneStride = LaneStride::Step(0);

    pub fn is_uniform(self) -> bool {
        self == LaneStride::UNIFORM
    }

    /// The stride of something that is either of two values.
    fn join(self, other: LaneStride) -> LaneStride {
        if self == other { self } else { LaneStride::Varying }
    }

    /// Whether the two values are the same distance apart in every lane.
    pub fn is_parallel_to(self, other: LaneStride) -> bool {
        self.join(other) != LaneStride::Varying
    }

    fn varying_if(varies: bool) -> LaneStride {
        if varies { LaneStride::Varying } else { LaneStride::UNIFORM }
    }
}

/// For one function under one choice of lanes.
#[derive(Debug)]
pub struct Divergence {
    values: Vec<LaneStride>,
    vars: Vec<bool>,
    private: Vec<bool>,
    write_once: Vec<bool>,
}

impl Divergence {
    pub fn of(function: &Function, lanes: Lanes) -> Divergence {
        let mut write_once: Vec<_> =
            function.tables.iter().map(|table| table.kind == TableKind::Saved).collect();
        let mut constants = vec![None; function.values.len()];
        function.walk(|stmt| match *stmt {
            Stmt::Fill(table, _) => write_once[table.index()] = false,
            Stmt::Let(value, Op::Const(Constant::Int(n))) => constants[value.index()] = Some(n),
            _ => {}
        });
        let private = function.all_tables().map(|t| starts_private(function, t, lanes)).collect();
        let values = vec![LaneStride::UNIFORM; function.values.len()];
        let found =
            Divergence { values, vars: vec![false; function.vars.len()], private, write_once };
        let declared = vec![Control::default(); function.vars.len()];
        let mut search = Search {
            function,
            lanes,
            constants,
            declared,
            forms: OnceCell::new(),
            lane_by_lane: vec![false; function.values.len()],
            found,
            changed: true,
        };
        while std::mem::take(&mut search.changed) {
            let control = Control { wide: lanes != Lanes::Loops, masks: 0 };
            function.stages.iter().for_each(|stage| search.block(stage, control));
        }
        search.found
    }

    pub fn stride(&self, value: Value) -> LaneStride {
        self.values[value.index()]
    }

    /// A variable that a vector loop updates from outside counts as uniform: the loop splits it.
    pub fn var_stride(&self, var: Var) -> LaneStride {
        LaneStride::varying_if(self.vars[var.index()])
    }

    /// Whether each lane has cells of its own: interleaved or, in a port, at its own base.
    pub fn is_private(&self, table: Table) -> bool {
        self.private[table.index()]
    }

    /// Whether a cell is written by one iteration alone, and never read unless it was.
    pub fn is_write_once(&self, table: Table) -> bool {
        self.write_once[table.index()]
    }
}

fn starts_private(function: &Function, table: Table, lanes: Lanes) -> bool {
    let info = &function[table];
    let Lanes::Items(varying) = lanes else {
        return info.kind == TableKind::Buffer { per_lane: true };
    };
    match info.kind {
        TableKind::Port { shared: true, .. } => false,
        TableKind::Port { role: Role::Input, index, .. }
            if info.ty == Type::Int && info.shape.is_empty() =>
        {
            varying.has(Varying::scalar_bit(index))
        }
        TableKind::Port { .. } => true,
        // One that is worked out from shared inputs alone serves every lane.
        TableKind::Constant(_) | TableKind::Assigned => false,
        _ => info.ty.is_real(),
    }
}

/// Which lanes reach a statement.
#[derive(Clone, Copy, Default)]
struct Control {
    /// The lanes do different work.
    wide: bool,
    /// How many of the enclosing branches and loops some lanes may skip.
    masks: u32,
}

impl Control {
    fn masked_if(self, masked: bool) -> Control {
        Control { masks: self.masks + u32::from(masked), ..self }
    }
}

struct Search<'f> {
    function: &'f Function,
    lanes: Lanes,
    constants: Vec<Option<i64>>,
    /// Where each variable is declared.
    declared: Vec<Control>,
    forms: OnceCell<AffineForms>,
    /// The integers that have a step, but must not be held as their first lane and that step.
    lane_by_lane: Vec<bool>,
    found: Divergence,
    changed: bool,
}

impl Search<'_> {
    fn varies(&self, value: Value) -> bool {
        !self.found.stride(value).is_uniform()
    }

    fn define(&mut self, value: Value, stride: LaneStride) {
        self.found.values[value.index()] =
            if self.lane_by_lane[value.index()] { LaneStride::Varying } else { stride };
    }

    /// Notes that the first lanes of these values would be compared or converted for all the lanes.
    /// That goes wrong if one has wrapped, as it may where the first lane is masked off.
    fn rely_on_first_lanes(&mut self, values: &[Value]) {
        let stride = self.found.stride(values[0]);
        let are_parallel =
            values.iter().all(|&value| self.found.stride(value).is_parallel_to(stride));
        if are_parallel && !stride.is_uniform() {
            let forms = self.forms.get_or_init(|| AffineForms::of(self.function));
            for &value in values {
                let is_roomy = forms.symbols.range(forms.integer(value)).is_within(Interval::ROOMY);
                self.changed |= raise(&mut self.lane_by_lane[value.index()], !is_roomy);
            }
        }
    }

    fn block(&mut self, block: &[Stmt], control: Control) {
        for stmt in block {
            match *stmt {
                Stmt::Let(value, ref op) => {
                    if matches!(
                        op,
                        Op::Compare(..)
                            | Op::Binary(Binary::Min | Binary::Max, ..)
                            | Op::Convert(_)
                    ) {
                        self.rely_on_first_lanes(&op.operands());
                    }
                    self.define(value, self.op(value, op, control));
                }
                Stmt::Store { table, ref index, value } if self.lanes != Lanes::Loops => {
                    let varies = index.iter().chain([&value]).any(|&value| self.varies(value))
                        || (control.masks > 0 && !self.found.is_write_once(table));
                    let is_port = matches!(self.function[table].kind, TableKind::Port { .. });
                    self.changed |=
                        raise(&mut self.found.private[table.index()], varies && !is_port);
                }
                Stmt::Declare(var, value) => {
                    self.declared[var.index()] = control;
                    self.assign(var, value, control);
                }
                Stmt::Update(var, value) => self.assign(var, value, control),
                Stmt::For(ref range) => self.for_loop(range, control),
                Stmt::If(ref branch) => self.branch(branch, control),
                Stmt::Repeat { ref body, .. } => self.block(body, control),
                // The schedule asks before reductions are expanded.
                Stmt::Reduce(ref reduce) => {
                    self.block(&reduce.body, control);
                    self.define(reduce.result, LaneStride::varying_if(control.wide));
                }
                _ => {}
            }
        }
    }

    fn assign(&mut self, var: Var, value: Value, control: Control) {
        let declared = self.declared[var.index()];
        let varies = declared.wide && (self.varies(value) || control.masks > declared.masks);
        self.changed |= raise(&mut self.found.vars[var.index()], varies);
    }

    fn for_loop(&mut self, range: &For, control: Control) {
        if range.lanes && !control.wide {
            // Its first lane is never masked off.
            self.found.values[range.counter.index()] = LaneStride::Step(1);
            return self.block(&range.body, Control { wide: true, ..control });
        }
        self.rely_on_first_lanes(&[range.start, range.end]);
        let start = self.found.stride(range.start);
        let end = self.found.stride(range.end);
        self.define(range.counter, if end.is_uniform() { end } else { start });
        self.block(&range.body, control.masked_if(!start.is_parallel_to(end)));
    }

    fn branch(&mut self, branch: &If, control: Control) {
        let control = control.masked_if(self.varies(branch.condition));
        self.block(&branch.then, control);
        self.block(&branch.otherwise, control);
        for merge in &branch.merges {
            self.define(merge.result, self.choice(branch.condition, merge.then, merge.otherwise));
        }
    }

    fn choice(&self, condition: Value, a: Value, b: Value) -> LaneStride {
        let either = self.found.stride(a).join(self.found.stride(b));
        if self.varies(condition) { LaneStride::Varying } else { either }
    }

    fn op(&self, result: Value, op: &Op, control: Control) -> LaneStride {
        let stride = |value| self.found.stride(value);
        match *op {
            Op::Size(size) => LaneStride::varying_if(
                matches!(self.lanes, Lanes::Items(varying) if varying.has(Varying::size_bit(size))),
            ),
            Op::Load(table, _) if control.wide && self.found.is_private(table) => {
                LaneStride::Varying
            }
            Op::Read(var) => self.found.var_stride(var),
            Op::Binary(op, a, b) if self.function[result] == Type::Int => self.integer(op, a, b),
            Op::Compare(_, a, b) => LaneStride::varying_if(!stride(a).is_parallel_to(stride(b))),
            Op::Select(condition, a, b) => self.choice(condition, a, b),
            _ => LaneStride::varying_if(op.operands().into_iter().any(|value| self.varies(value))),
        }
    }

    fn integer(&self, op: Binary, a: Value, b: Value) -> LaneStride {
        let (LaneStride::Step(p), LaneStride::Step(q)) =
            (self.found.stride(a), self.found.stride(b))
        else {
            return LaneStride::Varying;
        };
        match (op, self.constants[a.index()], self.constants[b.index()]) {
            (Binary::Add | Binary::Sub, ..) => LaneStride::Step(op.wrapping(p, q)),
            (Binary::Mul, Some(factor), _) => LaneStride::Step(q.wrapping_mul(factor)),
            (Binary::Mul, _, Some(factor)) => LaneStride::Step(p.wrapping_mul(factor)),
            (Binary::Min | Binary::Max, ..) if p == q => LaneStride::Step(p),
            _ => LaneStride::varying_if(p != 0 || q != 0),
        }
    }
}

/// Sets the flag if `now` holds, and says whether that changed it.
fn raise(flag: &mut bool, now: bool) -> bool {
    now && !std::mem::replace(flag, true)
}
