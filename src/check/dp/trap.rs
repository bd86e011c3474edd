//! The ways in which a `dp` can fail as it runs, and the words for each.

use ltlc_runtime::Check;

use super::Lowering;
use crate::diag::{Diagnostic, Source, Span, code};
use crate::ir::{Site, Stmt, Value};

/// The most characters of source that a check keeps. Each operator of a long sum has one.
const LONGEST_CODE: usize = 80;

#[derive(Debug)]
pub struct Trap {
    span: Span,
    problem: Problem,
}

/// What goes wrong, and which values its check shows.
#[derive(Debug)]
pub enum Problem {
    /// The index, then the shape.
    OutOfRange(ArrayName),
    /// The index.
    AssignedTwice(ArrayName),
    /// The index.
    AssignedAfterRead(ArrayName),
    /// The operands of this operator.
    Overflow(&'static str),
    /// The operands of this operator.
    DivisionByZero(&'static str),
    /// None.
    NoCandidates,
    /// The shape.
    TooLarge(ArrayName),
    /// None. It holds the message of a `require`.
    Unmet(String),
}

/// The array that a problem is with.
#[derive(Clone, Debug)]
pub struct ArrayName {
    pub name: String,
    pub rank: usize,
}

impl ArrayName {
    /// `[{first}, {first + 1}, …]`, with a place for each axis.
    fn places(&self, first: usize) -> String {
        let places: Vec<_> = (first..first + self.rank).map(|at| format!("{{{at}}}")).collect();
        format!("[{}]", places.join(", "))
    }

    fn cell(&self) -> String {
        format!("{}{}", self.name, self.places(0))
    }
}

impl Trap {
    /// What a kernel says when it finds the problem.
    pub fn check(&self, source: &Source) -> Check {
        let mut check = Check::default();
        (check.line, check.column) = source.position(self.span);
        let text = source.slice(self.span);
        let kept = &text[..text.floor_char_boundary(LONGEST_CODE)];
        let kept = kept.lines().next().unwrap_or_default();
        check.code = if kept == text { text.to_owned() } else { format!("{kept}…") };
        check.message = match &self.problem {
            Problem::OutOfRange(of) => {
                let cell = of.cell();
                let shape = of.places(of.rank);
                format!("{cell} is out of range: the shape of `{}` is {shape}", of.name)
            }
            Problem::AssignedTwice(of) => format!("{} is assigned twice", of.cell()),
            Problem::AssignedAfterRead(of) => {
                format!("{} is assigned after it was read", of.cell())
            }
            Problem::Overflow(op) => format!("{{0}} {op} {{1}} overflows a 64-bit integer"),
            Problem::DivisionByZero(op) => format!("{{0}} {op} {{1}} is a division by zero"),
            Problem::NoCandidates => "this maximum or minimum of integers has no candidates".into(),
            Problem::TooLarge(of) => {
                format!(
                    "`{}` would have the shape {}, over the limit of 2^38 cells of memory",
                    of.name,
                    of.places(0)
                )
            }
            Problem::Unmet(message) => message.replace('{', "{{"),
        };
        check
    }

    /// What the compiler says when it can tell that the problem will occur at all large sizes.
    /// A `require` may rule those out on purpose, and is no error.
    pub fn refusal(&self) -> Option<Diagnostic> {
        let (message, hint) = match &self.problem {
            Problem::OutOfRange(of) => (
                format!("this index goes out of the range of {}", code(&of.name)),
                "an axis of length N has the indices 0 to N - 1; narrow the loop, or guard with `if`",
            ),
            Problem::AssignedTwice(of) => (
                format!("this assigns a cell of {} twice", code(&of.name)),
                "a cell takes one value; give the table an axis for each loop, or use a reduction",
            ),
            Problem::AssignedAfterRead(of) => (
                format!("this assigns a cell of {} after it was read", code(&of.name)),
                "assign each cell before it is read; `rev(a..b)` runs a loop backwards",
            ),
            Problem::Overflow(_) => (
                "this overflows a 64-bit integer".into(),
                "write one operand as a real, such as `2.0`",
            ),
            Problem::DivisionByZero(_) => {
                ("this divides an integer by zero".into(), "guard it with `if`")
            }
            Problem::NoCandidates => (
                "this maximum or minimum of integers has no candidates".into(),
                "integers have no infinity; add a candidate that is always there",
            ),
            Problem::TooLarge(of) => (
                format!("the table {} is over the limit of 2^38 cells of memory", code(&of.name)),
                "give it only the cells that the loops assign",
            ),
            Problem::Unmet(_) => return None,
        };
        Some(Diagnostic::error(self.span, message).hint(hint))
    }
}

impl Lowering<'_, '_> {
    pub(super) fn site(&mut self, span: Span, problem: Problem) -> Site {
        self.traps.push(Trap { span: self.in_main_file(span), problem });
        Site(self.traps.len() as u32 - 1)
    }

    /// Fails the call with `problem` unless `holds`.
    pub(super) fn require(&mut self, holds: Value, span: Span, problem: Problem, shown: &[Value]) {
        let site = self.site(span, problem);
        self.b.push(Stmt::Check { holds, site, shown: shown.to_vec() });
    }
}
