//! Random formulas, and their source text.

use std::fmt;

use fastrand::Rng;

pub const ATOMS: [&str; 4] = ["a", "b", "c", "d"];

pub enum Formula {
    Constant(bool),
    Atom(usize),
    Not(Box<Formula>),
    Next {
        strong: bool,
        p: Box<Formula>,
    },
    /// `F` or else `G`, over the frames `first..=last` from the present one.
    Window {
        eventually: bool,
        first: usize,
        last: Option<usize>,
        p: Box<Formula>,
    },
    Infix(&'static str, Box<Formula>, Box<Formula>),
}

/// Where `U`, `R`, `W` and `S` may stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Untils {
    Anywhere,
    /// Outside all other temporal operators, as `compat dtl` demands.
    Outermost,
    Nowhere,
}

impl Formula {
    pub fn random(rng: &mut Rng, depth: usize, untils: Untils) -> Formula {
        let inner = if untils == Untils::Anywhere { untils } else { Untils::Nowhere };
        let operand = |rng: &mut Rng, untils| {
            let depth = if rng.u8(..4) == 0 { rng.usize(..depth) } else { depth - 1 };
            Box::new(Formula::random(rng, depth, untils))
        };
        // Windows end inside short traces, past a block of frames, and past every trace.
        let offset = |rng: &mut Rng| rng.choice([0, 0, 1, 2, 3, 7, 63, 130, 1 << 40]).unwrap();
        match rng.u8(..if untils == Untils::Nowhere { 12 } else { 16 }) {
            _ if depth == 0 && rng.u8(..16) == 0 => Formula::Constant(rng.bool()),
            _ if depth == 0 => Formula::Atom(rng.usize(..ATOMS.len())),
            0..2 => Formula::Not(operand(rng, untils)),
            2 => Formula::Next { strong: rng.bool(), p: operand(rng, inner) },
            choice @ 3..8 => {
                let first = if choice < 6 || rng.bool() { 0 } else { offset(rng) };
                let last = (choice >= 6 && rng.u8(..5) > 0).then(|| first + offset(rng));
                Formula::Window { eventually: rng.bool(), first, last, p: operand(rng, inner) }
            }
            choice @ 8..12 => {
                let operator = ["&", "|", "->", "<->"][usize::from(choice - 8)];
                Formula::Infix(operator, operand(rng, untils), operand(rng, untils))
            }
            choice => {
                let operator = ["U", "R", "W", "S"][usize::from(choice - 12)];
                Formula::Infix(operator, operand(rng, inner), operand(rng, inner))
            }
        }
    }

    pub fn names(&self, atom: &str) -> bool {
        self.to_string().split(|c: char| !c.is_alphabetic()).any(|word| word == atom)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Formula::Constant(truth) => write!(f, "{truth}"),
            Formula::Atom(row) => f.write_str(ATOMS[*row]),
            Formula::Not(p) => write!(f, "!{p}"),
            Formula::Next { strong, p } => write!(f, "X{} {p}", if *strong { "[!]" } else { "" }),
            Formula::Window { eventually, first, last, p } => {
                let letter = if *eventually { 'F' } else { 'G' };
                match (first, last) {
                    (0, None) => write!(f, "{letter} {p}"),
                    (_, None) => write!(f, "{letter}[{first}, inf] {p}"),
                    (_, Some(last)) => write!(f, "{letter}[{first}, {last}] {p}"),
                }
            }
            Formula::Infix(operator, p, q) => write!(f, "({p} {operator} {q})"),
        }
    }
}

/// A file of these settings and rules.
pub fn source(settings: &str, rules: &[Formula]) -> String {
    let rules = rules.iter().enumerate().map(|(index, rule)| format!("rule r{index}: {rule}\n"));
    format!("atoms {}\n{settings}\n{}", ATOMS.join(", "), String::from_iter(rules))
}
