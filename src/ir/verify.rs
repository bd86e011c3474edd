//! Checks that a function is well formed: scopes, single definitions, types, ranks, and what each
//! kind of table and block allows. A failure is a bug in the pass that ran last.

use super::{
    Binary, Constant, Extent, Function, Op, Role, Stmt, Table, TableKind, Type, Unary, Value, Var,
};

type Verdict = Result<(), String>;

pub fn verify(function: &Function) -> Verdict {
    verify_tables(function)?;
    let mut verifier = Verifier {
        function,
        values: vec![Scope::Undefined; function.values.len()],
        vars: vec![(Scope::Undefined, 0); function.vars.len()],
        touched: vec![false; function.tables.len()],
        loops: 0,
        reductions: 0,
    };
    function.stages.iter().try_for_each(|stage| verifier.block(stage, &[]))
}

fn require(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn verify_tables(function: &Function) -> Verdict {
    let mut port_float = None;
    for table in function.used_tables() {
        let info = &function[table];
        let fits_kind = match (&info.kind, info.ty) {
            (TableKind::Port { role, .. }, Type::Int) => *role == Role::Input,
            (TableKind::Port { .. }, Type::Real(float)) => {
                *port_float.get_or_insert(float) == float
            }
            (TableKind::Port { .. }, _) => false,
            (TableKind::Constant(cells), ty) => {
                matches!(ty, Type::Int | Type::REAL)
                    && info.shape == [Extent::Const(cells.len() as i64)]
            }
            (TableKind::Accumulator, ty) => matches!(ty, Type::Real(_)),
            _ => true,
        };
        require(fits_kind, "its type or shape does not suit its kind")
            .and(info.shape.iter().try_for_each(|extent| verify_extent(function, extent)))
            .map_err(|problem| format!("table `{}`: {problem}", info.name))?;
    }
    Ok(())
}

fn verify_extent(function: &Function, extent: &Extent) -> Verdict {
    match extent {
        Extent::Const(_) => Ok(()),
        Extent::Size(index) => require(*index < function.sizes.len(), "there is no such size"),
        Extent::Scalar(table) => {
            let info = &function[*table];
            let is_port = matches!(info.kind, TableKind::Port { .. });
            let is_scalar = is_port && info.ty == Type::Int && info.shape.is_empty();
            require(is_scalar, "an extent reads what is no `int` scalar")
        }
        Extent::Binary(_, a, b) => verify_extent(function, a).and(verify_extent(function, b)),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Undefined,
    Visible,
    Ended,
}

impl Scope {
    fn begin(&mut self) -> Verdict {
        let before = std::mem::replace(self, Scope::Visible);
        require(before == Scope::Undefined, "a name is defined twice")
    }
}

struct Verifier<'f> {
    function: &'f Function,
    values: Vec<Scope>,
    /// With the number of reductions around each declaration.
    vars: Vec<(Scope, usize)>,
    touched: Vec<bool>,
    loops: usize,
    reductions: usize,
}

impl Verifier<'_> {
    /// `results` must be visible at the block's end.
    fn block(&mut self, block: &[Stmt], results: &[Value]) -> Verdict {
        for stmt in block {
            self.stmt(stmt).map_err(|problem| self.locate(problem, stmt))?;
        }
        self.visible(results)?;
        for stmt in block {
            stmt.results().iter().for_each(|value| self.values[value.index()] = Scope::Ended);
            if let Stmt::Declare(var, _) = stmt {
                self.vars[var.index()].0 = Scope::Ended;
            }
        }
        Ok(())
    }

    /// Adds the innermost statement to a problem, which then has two lines.
    fn locate(&self, problem: String, stmt: &Stmt) -> String {
        if problem.contains('\n') {
            return problem;
        }
        let mut head = stmt.clone();
        head.blocks_mut().into_iter().for_each(Vec::clear);
        let types = |values: Vec<Value>| {
            values.iter().map(|&v| self.function[v].to_string()).collect::<Vec<_>>().join(", ")
        };
        let (operands, results) = (types(stmt.operands()), types(stmt.results()));
        let table = stmt.table().map(|table| format!(" on `{}`", self.function[table].name));
        format!("{problem}\nin {head:?}{}: ({operands}) -> ({results})", table.unwrap_or_default())
    }

    fn visible(&self, values: &[Value]) -> Verdict {
        match values.iter().find(|value| self.values[value.index()] != Scope::Visible) {
            Some(value) => Err(format!("{value:?} is not in scope")),
            None => Ok(()),
        }
    }

    fn all_are(&self, ty: Type, values: &[Value]) -> Verdict {
        match values.iter().find(|&&value| self.function[value] != ty) {
            Some(value) => Err(format!("{value:?} should be {ty}")),
            None => Ok(()),
        }
    }

    fn all_real(&self, values: &[Value]) -> Verdict {
        require(values.iter().all(|&value| self.function[value].is_real()), "expected reals")
    }

    fn var(&self, var: Var) -> Result<Type, String> {
        require(self.vars[var.index()].0 == Scope::Visible, "the variable is not in scope")?;
        Ok(self.function[var].ty)
    }

    fn cell(&self, table: Table, index: &[Value]) -> Result<Type, String> {
        require(index.len() == self.function[table].shape.len(), "the index has the wrong rank")?;
        self.all_are(Type::Int, index)?;
        Ok(self.function[table].ty)
    }

    fn stmt(&mut self, stmt: &Stmt) -> Verdict {
        match stmt {
            Stmt::If(branch) => self.visible(&[branch.condition])?,
            Stmt::Repeat { .. } => {}
            _ => self.visible(&stmt.operands())?,
        }
        match stmt {
            Stmt::For(range) => {
                self.all_are(Type::Int, &[range.counter, range.start, range.end])?;
                self.values[range.counter.index()].begin()?;
                self.loop_body(&range.body, &[])?;
                self.values[range.counter.index()] = Scope::Ended;
                return Ok(());
            }
            Stmt::Repeat { body, again } => {
                self.all_are(Type::Bool, &[*again])?;
                self.loop_body(body, &[*again])?;
            }
            Stmt::If(branch) => {
                self.all_are(Type::Bool, &[branch.condition])?;
                for merge in &branch.merges {
                    self.all_are(self.function[merge.result], &[merge.then, merge.otherwise])?;
                }
                let (then, otherwise): (Vec<_>, Vec<_>) =
                    branch.merges.iter().map(|merge| (merge.then, merge.otherwise)).unzip();
                self.block(&branch.then, &then)?;
                self.block(&branch.otherwise, &otherwise)?;
            }
            Stmt::Reduce(reduce) => {
                self.all_real(&stmt.results())?;
                self.reductions += 1;
                self.block(&reduce.body, &[])?;
                self.reductions -= 1;
            }
            _ => self.simple_stmt(stmt)?,
        }
        if let Some(table) = stmt.table() {
            self.touched[table.index()] = true;
        }
        stmt.results().iter().try_for_each(|value| self.values[value.index()].begin())
    }

    fn loop_body(&mut self, body: &[Stmt], results: &[Value]) -> Verdict {
        self.loops += 1;
        self.block(body, results)?;
        self.loops -= 1;
        Ok(())
    }

    fn simple_stmt(&mut self, stmt: &Stmt) -> Verdict {
        let function = self.function;
        match stmt {
            Stmt::Let(value, op) => self.op(function[*value], op),
            Stmt::Fill(table, _) => {
                let kind = &function[*table].kind;
                let is_own = !matches!(kind, TableKind::Port { .. } | TableKind::Constant(_));
                require(is_own, "this kind of table cannot be filled")?;
                require(self.loops + self.reductions == 0, "a fill is in a loop or a reduction")?;
                require(!self.touched[table.index()], "the table is used before its fill")
            }
            Stmt::Store { table, index, value } | Stmt::Accumulate { table, index, value } => {
                let adds = matches!(stmt, Stmt::Accumulate { .. });
                let allowed = match function[*table].kind {
                    TableKind::Port { role: Role::Gradient | Role::Hvp, .. } => adds,
                    TableKind::Port { role, .. } => role.is_written() && !adds,
                    TableKind::Constant(_) => false,
                    TableKind::Accumulator => adds,
                    TableKind::Window => true,
                    TableKind::Assigned | TableKind::Saved | TableKind::Buffer { .. } => !adds,
                };
                require(allowed, "this kind of table cannot be written so")?;
                require(self.reductions == 0, "a reduction writes to a table")?;
                self.all_are(self.cell(*table, index)?, &[*value])
            }
            Stmt::Declare(var, initial) => {
                let info = function[*var];
                self.vars[var.index()].0.begin()?;
                self.vars[var.index()].1 = self.reductions;
                let combines = matches!(info.combine, Binary::Add | Binary::Max | Binary::Min);
                require(combines && takes(info.combine, info.ty), "a variable cannot combine so")?;
                self.all_are(info.ty, &[*initial])
            }
            Stmt::Update(var, value) => {
                self.all_are(self.var(*var)?, &[*value])?;
                let is_local = self.vars[var.index()].1 == self.reductions;
                require(is_local, "a reduction updates an outer variable")
            }
            Stmt::Offer(candidate) => {
                require(self.reductions > 0, "an offer is outside any reduction")?;
                self.all_real(&[*candidate])
            }
            Stmt::Check { holds, shown, .. } => {
                self.all_are(Type::Bool, &[*holds]).and(self.all_are(Type::Int, shown))
            }
            Stmt::WriteOnce { table, index, .. } => {
                self.cell(*table, index)?;
                require(function[*table].kind == TableKind::Assigned, "the table is not assigned")
            }
            Stmt::Guard(holds) => self.all_are(Type::Bool, &[*holds]),
            Stmt::For(_) | Stmt::If(_) | Stmt::Reduce(_) | Stmt::Repeat { .. } => Ok(()),
        }
    }

    fn op(&self, ty: Type, op: &Op) -> Verdict {
        let operands = op.operands();
        let is_float = matches!(ty, Type::Real(_));
        let is_numeric = |ty| ty != Type::Bool;
        let (operand_type, allowed) = match *op {
            Op::Const(Constant::Int(_)) => (ty, ty == Type::Int),
            Op::Const(Constant::Bool(_)) => (ty, ty == Type::Bool),
            Op::Const(Constant::Real(_)) | Op::Temperature => (ty, ty.is_real()),
            Op::Size(index) => (ty, ty == Type::Int && index < self.function.sizes.len()),
            Op::Load(table, _) => {
                let is_result = matches!(self.function[table].kind, TableKind::Port { role, .. } if role.is_written());
                require(!is_result, "a result is loaded")?;
                (Type::Int, ty == self.cell(table, &operands)?)
            }
            Op::Read(var) => (ty, ty == self.var(var)?),
            Op::Unary(Unary::Not, _) => (ty, ty == Type::Bool),
            Op::Unary(Unary::Neg, _) => (ty.negated(), ty.is_real()),
            Op::Unary(..) | Op::MulAdd(..) => (ty, is_float),
            Op::Binary(op, ..) => (ty, takes(op, ty)),
            Op::Compare(_, a, _) => {
                let compared = self.function[a];
                (compared, ty == Type::Bool && matches!(compared, Type::Int | Type::Real(_)))
            }
            Op::Fits(op, ..) => (Type::Int, ty == Type::Bool && takes(op, Type::Int)),
            Op::Select(condition, a, b) => {
                return self.all_are(Type::Bool, &[condition]).and(self.all_are(ty, &[a, b]));
            }
            Op::Convert(a) => (self.function[a], is_numeric(ty) && is_numeric(self.function[a])),
            Op::Octaves(pair) => return holds_pair(self.function[pair], &[ty]),
            Op::Scaled(pair, n) => return holds_pair(self.function[pair], &[ty, self.function[n]]),
            Op::Unscaled(x, n) => return holds_pair(ty, &[self.function[x], self.function[n]]),
            Op::Weight { .. } => {
                return require(ty.is_real(), "a weight is a real").and(self.all_real(&operands));
            }
        };
        require(allowed, "the operation is not defined on these types")?;
        self.all_are(operand_type, &operands)
    }
}

fn holds_pair(pair: Type, parts: &[Type]) -> Verdict {
    let fits = |float| parts.iter().all(|&part| part == Type::Real(float));
    require(matches!(pair, Type::Exp(of) if fits(of.float)), "expected a pair and its parts")
}

fn takes(op: Binary, ty: Type) -> bool {
    match op {
        Binary::Add => ty != Type::Bool,
        Binary::Sub | Binary::Mul | Binary::Min | Binary::Max => {
            matches!(ty, Type::Int | Type::Real(_))
        }
        Binary::Div | Binary::Pow | Binary::Scale | Binary::Times => matches!(ty, Type::Real(_)),
        Binary::FloorDiv | Binary::Mod => ty == Type::Int,
        Binary::And | Binary::Or => ty == Type::Bool,
    }
}
