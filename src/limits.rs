//! The limits of the language, and the errors that name them.

use crate::diag::{Diagnostic, Span, code};

/// A source, or a list of atoms or of videos.
pub const SOURCE_MIB: usize = 64;
/// The files that a source imports, directly or not. They share its limit on size.
pub const IMPORTS: usize = 256;
pub const DEPTH: usize = 1_000;
/// Maxima of reals with a `for`, one inside another. Each goes over its candidates several times,
/// so the code can triple with each level.
pub const LOOPED_MAXIMA: usize = 6;
/// The `for`s of those maxima. The code for the derivatives of a hard one grows with their square.
pub const LOOPS_IN_MAXIMA: usize = 32;
/// Numbers, names and operators, in all the `dp`s of a file. Checking takes up to 1 kB for each.
pub const DP_PARTS: usize = 1_000_000;
/// In one stage of the low-level IR. Cranelift's passes take about 1 kB for each.
const INSTRUCTIONS: usize = 4_000_000;
/// Running sums and maxima in one nest. Cranelift's blocks have at most 65,535 parameters: each of
/// these takes two, and the rest are for the cells that a loop keeps in registers.
pub const TOTALS: usize = 30_000;
pub const RULES: usize = 1_000_000;
pub const SUBFORMULAS: usize = 4_000_000;
pub const EDGES: usize = 10_000_000;
/// Of one automaton, before it is minimised.
pub const STATES: usize = 100_000;
/// Of one automaton or of all in a kernel, and the steps that finding them may take.
pub const TRANSITIONS: usize = 20_000_000;
/// In one item or statement.
pub const TOKENS: usize = 20_000_000;

/// The most statements in the derivatives of a function that has this many. Backward works out an
/// inner `sum` again at each level around it, so its code can grow with the square of their depth.
pub fn derivative_statements(of_function: usize) -> usize {
    (50 * of_function).max(100_000)
}

pub fn derivative_too_long() -> Diagnostic {
    let message = "the code for this kernel's derivatives is over the limit of 50 times its own";
    Diagnostic::unplaced(message)
        .hint("it multiplies `sum`s or `if`s that nest very deeply; store inner results in a table")
}

pub fn check_instructions(count: usize) -> Result<(), Diagnostic> {
    if count <= INSTRUCTIONS {
        return Ok(());
    }
    Err(Diagnostic::unplaced(
        "the code for this kernel is over the limit of 4,000,000 instructions",
    )
    .hint("write what repeats as a loop over an input, or split the kernel"))
}

pub fn too_many_totals() -> Diagnostic {
    Diagnostic::unplaced("a loop of this kernel is over the limit of 30,000 running totals")
        .hint("a derivative keeps one for each real that a loop takes from outside; use a table")
}

pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(span, "the nesting depth here is over the limit of 1,000")
        .hint("a chain such as `a & b & c` or `a + b + c` is one level, however long it is")
}

pub fn maxima_too_deep(span: Span) -> Diagnostic {
    let message = "this is over the limit of 6 nested maxima or minima with a `for`, \
                   or of 32 `for`s in them";
    Diagnostic::error(span, message).hint("store the inner results in a table")
}

pub fn dps_too_long(span: Span) -> Diagnostic {
    let message = "this takes the file over the limit of 1,000,000 numbers, names and operators \
                   in its `dp`s";
    Diagnostic::error(span, message).hint("write what repeats as a loop over an input")
}

pub fn too_many_rules(span: Span) -> Diagnostic {
    Diagnostic::error(span, "the file is over the limit of 1,000,000 rules")
        .hint("each operand of a bare conjunction is a rule, and so is each instance of a `forall`")
}

pub fn too_many_subformulas(span: Span) -> Diagnostic {
    Diagnostic::error(span, "the file is over the limit of 4,000,000 distinct subformulas")
        .hint("they are counted with every `def` expanded")
}

pub fn too_many_instances(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this quantifier is over the limit of 4,000,000 instances")
        .hint("give it smaller sets, or tests after `if`")
}

pub fn too_many_imports(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this is over the limit of 256 imported files, or of 64 MiB in all")
        .hint("the files that an imported file imports count too")
}

pub fn too_many_edges(span: Span) -> Diagnostic {
    Diagnostic::error(span, "the graph is over the limit of 10,000,000 edges")
        .hint("a larger graph can be the `int` inputs of a `dp`: see `ltlc example dag`")
}

pub fn too_many_tokens(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this is over the limit of 20,000,000 tokens in one item or statement")
        .hint("split it, for example into one rule a line")
}

pub fn too_many_states(rule: &str, is_alone: bool) -> Diagnostic {
    let limit = "the limit of 100,000 states or 20,000,000 transitions";
    let rule = code(rule);
    if is_alone {
        Diagnostic::unplaced(format!("the automaton of the rule {rule} is over {limit}")).hint(
            "it needs a state for each frame of a window, and more where windows start late or \
             nest; narrow them, or split the rule",
        )
    } else {
        Diagnostic::unplaced(format!("the rule {rule} takes the joint automaton over {limit}"))
            .hint(
                "leave out some rules, or choose `semantics probability`, which scores each alone",
            )
    }
}

pub fn too_many_transitions() -> Diagnostic {
    Diagnostic::unplaced("the rules' automata are over the limit of 20,000,000 transitions in all")
        .hint("narrow their windows, or split the rules between kernels")
}
