//! The generator's own syntax tree, which prints as `.ltl` source.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

/// The `const`s of every program: each one's name, text and value.
pub const CONSTANTS: [(&str, &str, f64); 2] =
    [("two", "5 // 2", 2.0), ("third", "1 / (two + 1)", 1.0 / 3.0)];

#[derive(Clone, Debug)]
pub struct Dp {
    /// Each is an `Expr::Call`.
    pub defs: Vec<Expr>,
    pub inputs: Vec<Input>,
    pub statements: Vec<Statement>,
    pub result: Expr,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: &'static str,
    pub shared: bool,
    pub holds: Holds,
    pub shape: Vec<Bound>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    Reals,
    /// Small integers, some negative, that a program must guard before it indexes with them.
    Ints,
    /// Integers in `0..K`, which programs trust.
    Classes,
    /// An integer in `0..4`.
    Count,
}

/// `scale * name + offset`, where the name is of a size, a sum of sizes or a count, and so is never
/// negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub scale: i64,
    pub name: &'static str,
    pub offset: i64,
}

impl Bound {
    pub const fn of(name: &'static str) -> Bound {
        Bound { scale: 1, name, offset: 0 }
    }

    pub const fn number(offset: i64) -> Bound {
        Bound { scale: 0, name: "", offset }
    }

    pub const fn plus(self, more: i64) -> Bound {
        Bound { offset: self.offset + more, ..self }
    }

    /// Whether it is at most `other`, whatever the sizes.
    pub fn within(self, other: Bound) -> bool {
        let grows_no_faster =
            self.scale == 0 || self.name == other.name && self.scale <= other.scale;
        grows_no_faster && self.offset <= other.offset
    }

    pub fn expr(self) -> Expr {
        let sizes = self.name.split(" + ").map(|size| Expr::Name(size.into()));
        let name = sizes.reduce(|sum, size| sum.op("+", size)).unwrap();
        match self.scale {
            0 => Expr::Int(self.offset),
            1 => name.plus(self.offset),
            scale => Expr::Int(scale).op("*", name).plus(self.offset),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// Its fill is an `Int` or a `Real`.
    Table(String, Vec<Bound>, Expr),
    Assign(String, Vec<Expr>, Expr),
    Let(String, Expr),
    For(Loop, Vec<Statement>),
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub name: String,
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    pub reversed: bool,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Int(i64),
    Real(f64),
    Name(String),
    Cell(String, Vec<Expr>),
    /// `-`, `not`, or a function.
    Unary(&'static str, Box<Expr>),
    Binary(Box<Expr>, &'static str, Box<Expr>),
    If(Box<[Expr; 3]>),
    /// A `def` and its body. The names in that are both its parameters and its arguments.
    Call(String, Box<Expr>),
    /// `int` is the static type, which decides whether `max` and `min` are smoothed.
    Reduce {
        name: &'static str,
        int: bool,
        candidates: Vec<Candidate>,
    },
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub value: Expr,
    pub loops: Vec<Loop>,
    pub guard: Option<Expr>,
}

impl Expr {
    pub fn op(self, operator: &'static str, right: Expr) -> Expr {
        Expr::Binary(Box::new(self), operator, Box::new(right))
    }

    pub fn plus(self, offset: i64) -> Expr {
        match offset {
            0 => self,
            1.. => self.op("+", Expr::Int(offset)),
            _ => self.op("-", Expr::Int(-offset)),
        }
    }

    pub fn apply(self, function: &'static str) -> Expr {
        Expr::Unary(function, Box::new(self))
    }

    pub fn choose(self, then: Expr, otherwise: Expr) -> Expr {
        Expr::If(Box::new([self, then, otherwise]))
    }

    /// `max` or `min` of two integers.
    pub fn extreme(self, name: &'static str, other: Expr) -> Expr {
        let plain = |value| Candidate { value, loops: Vec::new(), guard: None };
        Expr::Reduce { name, int: true, candidates: vec![plain(self), plain(other)] }
    }

    /// The names that it takes from outside.
    fn free_names(&self) -> BTreeSet<&str> {
        fn union<'e>(parts: impl IntoIterator<Item = &'e Expr>) -> BTreeSet<&'e str> {
            parts.into_iter().flat_map(Expr::free_names).collect()
        }
        match self {
            Expr::Int(_) | Expr::Real(_) => BTreeSet::new(),
            Expr::Name(name) if CONSTANTS.iter().any(|it| it.0 == name) => BTreeSet::new(),
            Expr::Name(name) => [name.as_str()].into(),
            Expr::Cell(name, index) => &union(index) | &[name.as_str()].into(),
            Expr::Unary(_, operand) | Expr::Call(_, operand) => operand.free_names(),
            Expr::Binary(a, _, b) => union([&**a, b]),
            Expr::If(parts) => union(&parts[..]),
            Expr::Reduce { candidates, .. } => {
                let names = candidates.iter().flat_map(|Candidate { value, loops, guard }| {
                    let bounds = loops.iter().flat_map(|each| [&each.start, &each.end]);
                    let names = union(bounds.chain([value]).chain(guard)).into_iter();
                    names.filter(|name| loops.iter().all(|each| each.name != *name))
                });
                names.collect()
            }
        }
    }

    /// As an operand.
    fn tight(&self) -> String {
        match self {
            Expr::Binary(..) | Expr::If(_) | Expr::Unary("-" | "not", _) => format!("({self})"),
            Expr::Int(..0) => format!("({self})"),
            Expr::Real(x) if *x < 0.0 => format!("({self})"),
            _ => self.to_string(),
        }
    }
}

fn commas(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Expr::Int(n) => write!(f, "{n}"),
            Expr::Real(x) => write!(f, "{x:?}"),
            Expr::Name(name) => f.write_str(name),
            Expr::Cell(name, index) => write!(f, "{name}[{}]", commas(index)),
            Expr::Unary("-", operand) => write!(f, "-{}", operand.tight()),
            Expr::Unary("not", operand) => write!(f, "not {}", operand.tight()),
            Expr::Unary(function, operand) => write!(f, "{function}({operand})"),
            Expr::Binary(a, operator, b) => write!(f, "{} {operator} {}", a.tight(), b.tight()),
            Expr::If(parts) => {
                write!(
                    f,
                    "if {} then {} else {}",
                    parts[0].tight(),
                    parts[1].tight(),
                    parts[2].tight()
                )
            }
            Expr::Call(name, body) => match body.free_names() {
                names if names.is_empty() => f.write_str(name),
                names => write!(f, "{name}({})", commas(names)),
            },
            Expr::Reduce { name, candidates, .. } => write!(f, "{name}({})", commas(candidates)),
        }
    }
}

impl Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.value)?;
        match &self.loops[..] {
            loops @ [first, ..] if first.inclusive == first.reversed => {
                write!(f, " for {}", commas(loops))?
            }
            loops => loops.iter().try_for_each(|each| write!(f, " for {each}"))?,
        }
        self.guard.iter().try_for_each(|guard| write!(f, " if {}", guard.tight()))
    }
}

impl Display for Loop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let dots = if self.inclusive { "..=" } else { ".." };
        let range = format!("{}{dots}{}", self.start.tight(), self.end.tight());
        write!(
            f,
            "{} in {}",
            self.name,
            if self.reversed { format!("rev({range})") } else { range }
        )
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}: ", if self.shared { "shared " } else { "" }, self.name)?;
        let shape = commas(self.shape.iter().map(|axis| axis.expr()));
        match (self.holds, self.shape.len()) {
            (Holds::Reals, 0) => write!(f, "real"),
            (Holds::Reals, _) => write!(f, "[{shape}]"),
            (_, 0) => write!(f, "int"),
            _ => write!(f, "int[{shape}]"),
        }
    }
}

fn block(f: &mut fmt::Formatter, statements: &[Statement], indent: &str) -> fmt::Result {
    statements.iter().try_for_each(|statement| match statement {
        Statement::Table(name, shape, fill) => {
            let int = if matches!(fill, Expr::Int(_)) { "int " } else { "" };
            writeln!(
                f,
                "{indent}table {name}[{}] = {int}{fill}",
                commas(shape.iter().map(|axis| axis.expr()))
            )
        }
        Statement::Assign(name, index, value) => {
            writeln!(f, "{indent}{name}[{}] = {value}", commas(index))
        }
        Statement::Let(name, value) => writeln!(f, "{indent}let {name} = {value}"),
        Statement::For(each, body) => {
            writeln!(f, "{indent}for {each} {{")?;
            block(f, body, &format!("{indent}  "))?;
            writeln!(f, "{indent}}}")
        }
    })
}

impl Display for Dp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        CONSTANTS.iter().try_for_each(|(name, text, _)| writeln!(f, "const {name} = {text}"))?;
        for def in &self.defs {
            let Expr::Call(_, body) = def else { unreachable!("{def} is no call") };
            writeln!(f, "def {def} = {body}")?;
        }
        writeln!(f, "dp f({}) {{", commas(&self.inputs))?;
        block(f, &self.statements, "  ")?;
        writeln!(f, "  return {}\n}}", self.result)
    }
}
