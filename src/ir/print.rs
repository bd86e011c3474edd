//! Core as text, for people. Values are numbered in order of appearance, constants and sizes stand
//! where they are used, and a type is shown only if it is a real other than `f64`.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::{
    Access, Binary, Comparison, Constant, Extent, Float, For, Function, If, Max, Op, Reduce, Stmt,
    Table, TableKind, Temperature, Type, Unary, Value, Var,
};

/// A longer constant table is cut short.
const SHOWN_CONSTANTS: usize = 12;

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self);
        for table in self.used_tables() {
            printer.declare(table);
        }
        for (index, stage) in self.stages.iter().enumerate() {
            printer.line(format!("{} {{", if index == 0 { "forward" } else { "backward" }));
            printer.block(stage);
            printer.line("}");
        }
        out.write_str(&printer.text)
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Type::Int => out.write_str("int"),
            Type::Bool => out.write_str("bool"),
            Type::Real(Float::F32) => out.write_str("f32"),
            Type::Real(Float::F64) => out.write_str("f64"),
            Type::Exp(domain) => {
                let sign = if domain.negated { "-" } else { "" };
                let scale = if domain.temperature == Temperature::Call { "/tau" } else { "" };
                write!(out, "exp<{sign}{}{scale}>", Type::Real(domain.float))
            }
        }
    }
}

impl Display for Max {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Max::LOG_SUM_EXP => out.write_str("logsumexp"),
            Max { smoothing, .. } => write!(out, "{}max", lowercase(smoothing)),
        }
    }
}

fn lowercase(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn join(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn binary(op: Binary, a: &str, b: &str) -> String {
    let symbol = match op {
        Binary::Add if let Some(b) = b.strip_prefix('-') => return format!("{a} - {b}"),
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Pow => "^",
        Binary::FloorDiv => "//",
        Binary::Mod => "mod",
        Binary::And => "and",
        Binary::Or => "or",
        Binary::Scale | Binary::Times | Binary::Min | Binary::Max => {
            return format!("{}({a}, {b})", lowercase(op));
        }
    };
    format!("{a} {symbol} {b}")
}

struct Printer<'f> {
    function: &'f Function,
    text: String,
    depth: usize,
    tables: FxHashMap<Table, String>,
    inline: FxHashMap<Value, String>,
    values: FxHashMap<Value, usize>,
    vars: FxHashMap<Var, usize>,
}

impl<'f> Printer<'f> {
    fn new(function: &'f Function) -> Self {
        let mut namesakes = FxHashMap::<String, usize>::default();
        let unique_name = |table: Table| {
            let name = function[table].name.clone();
            let count = namesakes.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1);
            (table, if *count == 1 { name } else { format!("{name}#{count}") })
        };
        Printer {
            function,
            text: String::new(),
            depth: 0,
            tables: function.used_tables().into_iter().map(unique_name).collect(),
            inline: FxHashMap::default(),
            values: FxHashMap::default(),
            vars: FxHashMap::default(),
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line.as_ref(), "\n"]));
    }

    fn declare(&mut self, table: Table) {
        let info = &self.function[table];
        let mut contents = String::new();
        let kind = match &info.kind {
            TableKind::Port { role, shared: true, .. } => format!("shared {}", lowercase(role)),
            TableKind::Port { role, .. } => lowercase(role),
            TableKind::Constant(cells) => {
                let spell = |&cell: &i64| match info.ty {
                    Type::Int => cell.to_string(),
                    _ => format!("{:?}", f64::from_bits(cell as u64)),
                };
                let shown = join(cells.iter().take(SHOWN_CONSTANTS).map(spell));
                let more = if cells.len() > SHOWN_CONSTANTS { ", ..." } else { "" };
                contents = format!(" = [{shown}{more}]");
                "constant".into()
            }
            TableKind::Assigned => "table".into(),
            TableKind::Window => "window".into(),
            TableKind::Saved => "saved".into(),
            TableKind::Accumulator => "accumulator".into(),
            TableKind::Buffer { per_lane: true } => "lane buffer".into(),
            TableKind::Buffer { per_lane: false } => "buffer".into(),
        };
        let shape = join(info.shape.iter().map(|extent| self.extent(extent)));
        self.line(format!("{kind} {}: {}[{shape}]{contents}", self.tables[&table], info.ty));
    }

    fn extent(&self, extent: &Extent) -> String {
        let operand = |extent: &Extent| match extent {
            Extent::Binary(Binary::Min | Binary::Max, ..) => self.extent(extent),
            Extent::Binary(..) => format!("({})", self.extent(extent)),
            _ => self.extent(extent),
        };
        match extent {
            Extent::Const(n) => n.to_string(),
            Extent::Size(index) => self.function.sizes[*index].clone(),
            Extent::Scalar(table) => self.tables[table].clone(),
            Extent::Binary(op, a, b) => binary(*op, &operand(a), &operand(b)),
        }
    }

    fn value(&mut self, value: Value) -> String {
        if let Some(text) = self.inline.get(&value) {
            return text.clone();
        }
        let next = self.values.len();
        format!("%{}", self.values.entry(value).or_insert(next))
    }

    fn list(&mut self, values: &[Value]) -> String {
        join(values.iter().map(|&value| self.value(value)))
    }

    fn typed(&self, text: String, value: Value) -> String {
        match self.function[value] {
            Type::Int | Type::Bool | Type::REAL => text,
            ty => format!("{text}:{ty}"),
        }
    }

    fn results(&mut self, values: &[Value]) -> String {
        join(values.iter().map(|&value| {
            let name = self.value(value);
            self.typed(name, value)
        }))
    }

    fn var(&mut self, var: Var) -> String {
        let next = self.vars.len();
        format!("${}", self.vars.entry(var).or_insert(next))
    }

    fn cell(&mut self, table: Table, index: &[Value]) -> String {
        let index = self.list(index);
        format!("{}[{index}]", self.tables[&table])
    }

    fn op(&mut self, op: &Op) -> String {
        let operands = op.operands();
        match *op {
            Op::Const(Constant::Int(n)) => n.to_string(),
            Op::Const(Constant::Bool(truth)) => truth.to_string(),
            Op::Const(Constant::Real(bits)) => format!("{:?}", f64::from_bits(bits)),
            Op::Size(index) => self.function.sizes[index].clone(),
            Op::Temperature => "tau".into(),
            Op::Load(table, _) => self.cell(table, &operands),
            Op::Read(var) => self.var(var),
            Op::Unary(Unary::Neg, a) => format!("-{}", self.value(a)),
            Op::Unary(Unary::Not, a) => format!("not {}", self.value(a)),
            Op::Unary(op, a) => format!("{}({})", lowercase(op), self.value(a)),
            Op::Binary(op, a, b) => binary(op, &self.value(a), &self.value(b)),
            Op::Compare(comparison, a, b) => {
                let symbol = match comparison {
                    Comparison::Eq => "==",
                    Comparison::Ne => "!=",
                    Comparison::Lt => "<",
                    Comparison::Le => "<=",
                };
                format!("{} {symbol} {}", self.value(a), self.value(b))
            }
            Op::Fits(op, a, b) => format!("fits({})", binary(op, &self.value(a), &self.value(b))),
            Op::Select(..) => format!("select({})", self.list(&operands)),
            Op::MulAdd(..) => format!("muladd({})", self.list(&operands)),
            Op::Convert(a) => format!("convert({})", self.value(a)),
            Op::Octaves(a) => format!("octaves({})", self.value(a)),
            Op::Scaled(..) => format!("scaled({})", self.list(&operands)),
            Op::Unscaled(..) => format!("unscaled({})", self.list(&operands)),
            Op::Weight { max, .. } => format!("{max}.weight({})", self.list(&operands)),
        }
    }

    fn block(&mut self, block: &[Stmt]) {
        self.depth += 1;
        block.iter().for_each(|stmt| self.stmt(stmt));
        self.depth -= 1;
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let last_line = match stmt {
            Stmt::Let(value, op @ (Op::Const(_) | Op::Size(_) | Op::Temperature)) => {
                let text = self.op(op);
                self.inline.insert(*value, self.typed(text, *value));
                return;
            }
            Stmt::Let(value, op) => format!("{} = {}", self.results(&[*value]), self.op(op)),
            Stmt::Fill(table, x) => format!("fill {} = {x:?}", self.tables[table]),
            Stmt::Store { table, index, value } => {
                format!("{} = {}", self.cell(*table, index), self.value(*value))
            }
            Stmt::Accumulate { table, index, value } => {
                format!("{} += {}", self.cell(*table, index), self.value(*value))
            }
            Stmt::Declare(var, value) => format!("var {} = {}", self.var(*var), self.value(*value)),
            Stmt::Update(var, value) => {
                let combine = match self.function[*var].combine {
                    Binary::Add => "+".into(),
                    other => lowercase(other),
                };
                format!("{} {combine}= {}", self.var(*var), self.value(*value))
            }
            Stmt::For(range) => self.for_loop(range),
            Stmt::If(branch) => self.branch(branch),
            Stmt::Reduce(reduce) => self.reduce(reduce),
            Stmt::Offer(value) => format!("offer {}", self.value(*value)),
            Stmt::Repeat { body, again } => {
                self.line("repeat {");
                self.block(body);
                format!("}} while {}", self.value(*again))
            }
            Stmt::Check { holds, site, shown } => {
                format!("check {} else fail#{}({})", self.value(*holds), site.0, self.list(shown))
            }
            Stmt::WriteOnce { table, index, access } => {
                let access = if *access == Access::Read { "read" } else { "write" };
                format!("claim {access} {}", self.cell(*table, index))
            }
            Stmt::Guard(holds) => format!("guard {}", self.value(*holds)),
        };
        self.line(last_line);
    }

    fn for_loop(&mut self, range: &For) -> String {
        let [counter, start, end] = [range.counter, range.start, range.end].map(|v| self.value(v));
        let marks = [
            (range.reversed, " reversed"),
            (range.independent, " independent"),
            (range.lanes, " lanes"),
        ];
        let marks: String = marks.iter().filter(|(set, _)| *set).map(|(_, mark)| *mark).collect();
        self.line(format!("for {counter} in {start}..{end}{marks} {{"));
        self.block(&range.body);
        "}".into()
    }

    fn branch(&mut self, branch: &If) -> String {
        let results: Vec<_> = branch.merges.iter().map(|merge| merge.result).collect();
        let assigned =
            if results.is_empty() { String::new() } else { self.results(&results) + " = " };
        let condition = self.value(branch.condition);
        self.line(format!("{assigned}if {condition} {{"));
        self.arm(&branch.then, branch.merges.iter().map(|merge| merge.then).collect());
        if !(branch.otherwise.is_empty() && results.is_empty()) {
            self.line("} else {");
            self.arm(&branch.otherwise, branch.merges.iter().map(|m| m.otherwise).collect());
        }
        "}".into()
    }

    fn arm(&mut self, block: &[Stmt], merged: Vec<Value>) {
        self.block(block);
        if !merged.is_empty() {
            let merged = self.list(&merged);
            self.line(format!("  yield {merged}"));
        }
    }

    fn reduce(&mut self, reduce: &Reduce) -> String {
        let results = self.results(&[reduce.result, reduce.residuals.top, reduce.residuals.rest]);
        if let Some(candidates) = reduce.flat_candidates() {
            return format!("{results} = {}({})", reduce.max, self.list(&candidates));
        }
        self.line(format!("{results} = {} {{", reduce.max));
        self.block(&reduce.body);
        "}".into()
    }
}
