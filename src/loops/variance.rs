//! Which values, variables and tables differ from lane to lane.

use std::cell::OnceCell;

use super::{Lanes, Varying};
use crate::analysis::{Forms, Interval};
use crate::ir::{
    Binary, Constant, For, Function, If, Op, Role, Stmt, Table, TableKind, Type, Value, Var,
};

/// How a value changes across the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Each lane holds this much more than the one before. Only integers have a step other than 0.
    Step(i64),
    Varying,
}

impl Shape {
    pub const UNIFORM: Shape = Shape::Step(0);

    pub fn is_uniform(self) -> bool {
        self == Shape::UNIFORM
    }

    /// The shape of something that is either of two values.
    fn join(self, other: Shape) -> Shape {
        if self == other { self } else { Shape::Varying }
    }

    /// Whether the two values are the same distance apart in every lane.
    pub fn is_parallel_to(self, other: Shape) -> bool {
        self.join(other) != Shape::Varying
    }

    fn varying_if(varies: bool) -> Shape {
        if varies { Shape::Varying } else { Shape::UNIFORM }
    }
}

/// For one function under one choice of lanes.
pub struct Variance {
    values: Vec<Shape>,
    vars: Vec<bool>,
    private: Vec<bool>,
    write_once: Vec<bool>,
}

impl Variance {
    /// Starts with everything uniform, and gives way until nothing changes.
    pub fn of(function: &Function, lanes: Lanes) -> Variance {
        let mut write_once: Vec<_> =
            function.tables.iter().map(|table| table.kind == TableKind::Saved).collect();
        let mut constants = vec![None; function.values.len()];
        function.walk(|stmt| match *stmt {
            Stmt::Fill(table, _) => write_once[table.index()] = false,
            Stmt::Let(value, Op::Const(Constant::Int(n))) => constants[value.index()] = Some(n),
            _ => {}
        });
        let private = function.all_tables().map(|t| starts_private(function, t, lanes)).collect();
        let values = vec![Shape::UNIFORM; function.values.len()];
        let found =
            Variance { values, vars: vec![false; function.vars.len()], private, write_once };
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

    pub fn shape(&self, value: Value) -> Shape {
        self.values[value.index()]
    }

    /// A variable that a vector loop updates from outside counts as uniform: the loop splits it.
    pub fn var_shape(&self, var: Var) -> Shape {
        Shape::varying_if(self.vars[var.index()])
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
    forms: OnceCell<Forms>,
    /// The integers that have a step, but must not be held as their first lane and that step.
    lane_by_lane: Vec<bool>,
    found: Variance,
    changed: bool,
}

impl Search<'_> {
    fn varies(&self, value: Value) -> bool {
        !self.found.shape(value).is_uniform()
    }

    fn define(&mut self, value: Value, shape: Shape) {
        self.found.values[value.index()] =
            if self.lane_by_lane[value.index()] { Shape::Varying } else { shape };
    }

    /// Notes that the first lanes of these values would be compared or converted for all the lanes.
    /// That goes wrong if one has wrapped, as it may where the first lane is masked off.
    fn rely_on_first_lanes(&mut self, values: &[Value]) {
        let shape = self.found.shape(values[0]);
        let are_parallel =
            values.iter().all(|&value| self.found.shape(value).is_parallel_to(shape));
        if are_parallel && !shape.is_uniform() {
            let forms = self.forms.get_or_init(|| Forms::of(self.function));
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
                    self.define(reduce.result, Shape::varying_if(control.wide));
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
            self.found.values[range.counter.index()] = Shape::Step(1);
            return self.block(&range.body, Control { wide: true, ..control });
        }
        self.rely_on_first_lanes(&[range.start, range.end]);
        let (start, end) = (self.found.shape(range.start), self.found.shape(range.end));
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

    fn choice(&self, condition: Value, a: Value, b: Value) -> Shape {
        let either = self.found.shape(a).join(self.found.shape(b));
        if self.varies(condition) { Shape::Varying } else { either }
    }

    fn op(&self, result: Value, op: &Op, control: Control) -> Shape {
        let shape = |value| self.found.shape(value);
        match *op {
            Op::Size(size) => Shape::varying_if(
                matches!(self.lanes, Lanes::Items(varying) if varying.has(Varying::size_bit(size))),
            ),
            Op::Load(table, _) if control.wide && self.found.is_private(table) => Shape::Varying,
            Op::Read(var) => self.found.var_shape(var),
            Op::Binary(op, a, b) if self.function[result] == Type::Int => self.integer(op, a, b),
            Op::Compare(_, a, b) => Shape::varying_if(!shape(a).is_parallel_to(shape(b))),
            Op::Select(condition, a, b) => self.choice(condition, a, b),
            _ => Shape::varying_if(op.operands().into_iter().any(|value| self.varies(value))),
        }
    }

    fn integer(&self, op: Binary, a: Value, b: Value) -> Shape {
        let (Shape::Step(p), Shape::Step(q)) = (self.found.shape(a), self.found.shape(b)) else {
            return Shape::Varying;
        };
        match (op, self.constants[a.index()], self.constants[b.index()]) {
            (Binary::Add | Binary::Sub, ..) => Shape::Step(op.wrapping(p, q)),
            (Binary::Mul, Some(factor), _) => Shape::Step(q.wrapping_mul(factor)),
            (Binary::Mul, _, Some(factor)) => Shape::Step(p.wrapping_mul(factor)),
            (Binary::Min | Binary::Max, ..) if p == q => Shape::Step(p),
            _ => Shape::varying_if(p != 0 || q != 0),
        }
    }
}

/// Sets the flag if `now` holds, and says whether that changed it.
fn raise(flag: &mut bool, now: bool) -> bool {
    now && !std::mem::replace(flag, true)
}
