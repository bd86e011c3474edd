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
    Previous(Box<Formula>),
    /// `F`, `G`, `previously` or `historically`.
    Within(&'static str, Window, Box<Formula>),
    /// The window is that of `U`, `R` and `since`.
    Infix(&'static str, Window, Box<Formula>, Box<Formula>),
    Comparison(&'static str, Term, Term),
    /// The body, with each of the members in the place of the atom `bound`.
    Quantified {
        all: bool,
        bound: usize,
        members: Vec<usize>,
        body: Box<Formula>,
    },
}

/// The frames from `first` to `last` away from the present one.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Window {
    pub first: usize,
    pub last: Option<usize>,
}

/// Arithmetic that is defined everywhere, and neither grows nor bends sharply.
pub enum Term {
    Number(f64),
    Atom(usize),
    /// An index into `UNARY`.
    Unary(usize, Box<Term>),
    /// An index into `BINARY`.
    Binary(usize, Box<Term>, Box<Term>),
}

/// Source text with `$` for the operand, and its meaning.
pub type Unary = (&'static str, fn(f64) -> f64);
pub const UNARY: [Unary; 12] = [
    ("(-$)", |x| -x),
    ("abs($ + 0.013)", |x| (x + 0.013).abs()),
    ("($ ^ 2 / 8)", |x| x * x / 8.0),
    ("(($ / 4) ^ 3)", |x| (x / 4.0).powi(3)),
    ("((1 + $ ^ 2) ^ -1)", |x| 1.0 / (1.0 + x * x)),
    ("((1 + $ ^ 2) ^ 0.4)", |x| (1.0 + x * x).powf(0.4)),
    ("sqrt(1 + $ ^ 2)", |x| (1.0 + x * x).sqrt()),
    ("log(1 + exp($))", |x| x.exp().ln_1p()),
    ("tanh($)", f64::tanh),
    ("sigmoid($)", |x| 1.0 / (1.0 + (-x).exp())),
    ("sin($)", f64::sin),
    ("cos($)", f64::cos),
];

/// With `$` for the first operand and `@` for the second.
pub type Binary = (&'static str, fn(f64, f64) -> f64);
pub const BINARY: [Binary; 4] = [
    ("($ + @)", |x, y| x + y),
    ("($ - @)", |x, y| x - y),
    ("($ * @ / 4)", |x, y| x * y / 4.0),
    ("($ / (1 + @ ^ 2))", |x, y| x / (1.0 + y * y)),
];

/// Where `U`, `R`, `W` and `S` may stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Untils {
    Anywhere,
    /// Outside all other temporal operators and with no window, as `compat dtl` demands.
    Outermost,
    Nowhere,
}

/// What a formula may hold.
#[derive(Clone, Copy)]
pub struct Forms {
    pub untils: Untils,
    pub comparisons: bool,
    quantifiers: bool,
    /// What the bounds of windows are made of.
    offsets: &'static [usize],
}

impl Forms {
    /// All but comparisons, which `scores softmax` has not.
    pub fn new(untils: Untils) -> Forms {
        // Windows end inside short traces, past a block of frames, and past every trace.
        let offsets = &[0, 0, 1, 2, 3, 7, 63, 130, 1 << 40];
        Forms { untils, comparisons: false, quantifiers: true, offsets }
    }

    /// With windows that keep an automaton small.
    pub fn narrow(self) -> Forms {
        Forms { offsets: &[0, 0, 1, 1, 1, 2, 2, 3, 1 << 40], ..self }
    }

    pub fn comparisons(self, comparisons: bool) -> Forms {
        Forms { comparisons, ..self }
    }
}

impl Formula {
    pub fn random(rng: &mut Rng, depth: usize, forms: Forms) -> Formula {
        let is_free = forms.untils == Untils::Anywhere;
        let inner = if is_free { forms } else { Forms { untils: Untils::Nowhere, ..forms } };
        let operand = |rng: &mut Rng, forms| {
            let depth = if rng.u8(..4) == 0 { rng.usize(..depth) } else { depth - 1 };
            Box::new(Formula::random(rng, depth, forms))
        };
        let infix = |rng: &mut Rng, operator, window, forms| {
            Formula::Infix(operator, window, operand(rng, forms), operand(rng, forms))
        };
        let pick = |rng: &mut Rng, words: &[&'static str]| words[rng.usize(..words.len())];
        match rng.u8(..if forms.untils == Untils::Nowhere { 18 } else { 23 }) {
            _ if depth == 0 => Formula::leaf(rng, forms),
            0..2 => Formula::Not(operand(rng, forms)),
            2 => Formula::Next { strong: rng.bool(), p: operand(rng, inner) },
            3 => Formula::Previous(operand(rng, inner)),
            4..11 => {
                let word = pick(rng, &["F", "G", "F", "G", "previously", "historically"]);
                Formula::Within(word, Window::random(rng, forms), operand(rng, inner))
            }
            11 if forms.quantifiers => Formula::Quantified {
                all: rng.bool(),
                bound: rng.usize(..ATOMS.len()),
                members: (0..ATOMS.len()).filter(|_| rng.u8(..3) > 0).collect(),
                body: operand(rng, Forms { quantifiers: false, ..forms }),
            },
            11..16 => {
                let operator = pick(rng, &["&", "|", "->", "<->", "xor"]);
                infix(rng, operator, Window::default(), forms)
            }
            16..18 => {
                let window = Window::random(rng, forms);
                infix(rng, "since", window, inner)
            }
            18..21 => {
                let operator = pick(rng, &["U", "R"]);
                let window = if is_free { Window::random(rng, forms) } else { Window::default() };
                infix(rng, operator, window, inner)
            }
            choice => infix(rng, if choice == 21 { "W" } else { "S" }, Window::default(), inner),
        }
    }

    fn leaf(rng: &mut Rng, forms: Forms) -> Formula {
        match rng.u8(..16) {
            0 => Formula::Constant(rng.bool()),
            1..8 if forms.comparisons => {
                // No other number comes near it, so the two sides are never equal.
                let offset = Box::new(Term::Number(rng.choice([0.1171, -1.3719]).unwrap()));
                let right = Term::Binary(0, Box::new(Term::random(rng, 1)), offset);
                let relation = rng.choice(["<", "<=", ">", ">="]).unwrap();
                Formula::Comparison(relation, Term::random(rng, 2), right)
            }
            _ => Formula::Atom(rng.usize(..ATOMS.len())),
        }
    }

    /// Whether it has the atom, once its quantifiers are expanded.
    pub fn names(&self, atom: usize) -> bool {
        match self {
            Formula::Constant(_) => false,
            Formula::Atom(row) => *row == atom,
            Formula::Not(p) | Formula::Next { p, .. } => p.names(atom),
            Formula::Previous(p) | Formula::Within(.., p) => p.names(atom),
            Formula::Infix(.., p, q) => p.names(atom) || q.names(atom),
            Formula::Comparison(..) => words(&self.to_string()).any(|word| word == ATOMS[atom]),
            Formula::Quantified { bound, members, body, .. } => members.iter().any(|&member| {
                (member == atom && body.names(*bound)) || (atom != *bound && body.names(atom))
            }),
        }
    }
}

impl Window {
    fn random(rng: &mut Rng, forms: Forms) -> Window {
        let offset = |rng: &mut Rng| *rng.choice(forms.offsets).unwrap();
        if rng.bool() {
            return Window::default();
        }
        let first = if rng.bool() { 0 } else { offset(rng) };
        Window { first, last: (rng.u8(..5) > 0).then(|| first + offset(rng)) }
    }
}

impl Term {
    fn random(rng: &mut Rng, depth: usize) -> Term {
        let operand = |rng: &mut Rng| Box::new(Term::random(rng, depth - 1));
        match rng.u8(..if depth == 0 { 4 } else { 10 }) {
            0 => Term::Number(rng.choice([-1.7, 0.3, 0.75, 2.0]).unwrap()),
            1..4 => Term::Atom(rng.usize(..ATOMS.len())),
            4..8 => Term::Unary(rng.usize(..UNARY.len()), operand(rng)),
            _ => Term::Binary(rng.usize(..BINARY.len()), operand(rng), operand(rng)),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Formula::Constant(truth) => write!(f, "{truth}"),
            Formula::Atom(row) => f.write_str(ATOMS[*row]),
            Formula::Not(p) => write!(f, "!{p}"),
            Formula::Next { strong, p } => write!(f, "X{} {p}", if *strong { "[!]" } else { "" }),
            Formula::Previous(p) => write!(f, "prev {p}"),
            Formula::Within(word, window, p) => write!(f, "{word}{window} {p}"),
            Formula::Infix(operator, window, p, q) => write!(f, "({p} {operator}{window} {q})"),
            Formula::Comparison(relation, x, y) => write!(f, "{x} {relation} {y}"),
            Formula::Quantified { all, bound, members, body } => {
                let text = body.to_string();
                let renamed =
                    words(&text).map(|word| if word == ATOMS[*bound] { "v" } else { word });
                let left_out = (0..ATOMS.len()).filter(|atom| !members.contains(atom));
                let tests = Vec::from_iter(left_out.map(|atom| format!("v != {}", ATOMS[atom])));
                let filter =
                    if tests.is_empty() { "" } else { " if " }.to_owned() + &tests.join(" & ");
                // `true &` keeps a `forall` from making several rules.
                let word = if *all { "true & forall" } else { "exists" };
                write!(f, "({word} v in atoms{filter}: {})", String::from_iter(renamed))
            }
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Window { first: 0, last: None } => Ok(()),
            Window { first, last: None } => write!(f, "[{first}, inf]"),
            Window { first, last: Some(last) } => write!(f, "[{first}, {last}]"),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Term::Number(x) if *x < 0.0 => write!(f, "({x})"),
            Term::Number(x) => write!(f, "{x}"),
            Term::Atom(row) => f.write_str(ATOMS[*row]),
            Term::Unary(index, x) => f.write_str(&UNARY[*index].0.replace('$', &x.to_string())),
            Term::Binary(index, x, y) => {
                let text = BINARY[*index].0.replace('$', &x.to_string());
                f.write_str(&text.replace('@', &y.to_string()))
            }
        }
    }
}

/// The text in pieces, each of letters alone or of none.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphabetic() == b.is_ascii_alphabetic());
    runs.map(|run| str::from_utf8(run).unwrap())
}

/// A file of these settings and rules.
pub fn source(settings: &str, rules: &[Formula]) -> String {
    let rules = rules.iter().enumerate().map(|(index, rule)| format!("rule r{index}: {rule}\n"));
    format!("atoms {}\n{settings}\n{}", ATOMS.join(", "), String::from_iter(rules))
}
