//! Random path programs, and the list of all their derivations, which owes nothing to the compiler.
//!
//! Each has the inputs `x: [N]` and `shared y: [3]`, a table of running sums that makes no choice,
//! and a recurrence whose cells may be stored out of order.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;

/// A program with more derivations is passed over.
const MOST: usize = 3000;

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Max,
    Min,
    LogSumExp,
}

/// It may use `i`, from 1 to N. A loop inside it has `i{depth}` take the place of `i`, from 1 to `i`.
enum Expr {
    Constant(f64),
    X,
    Y,
    Product,
    Relu,
    RunningSum,
    /// The cell before, or that at half the position.
    Cell {
        halves: bool,
    },
    /// The `let` of the loop's body.
    Named,
    Add(Box<[Expr; 2]>),
    IfEven(Box<[Expr; 2]>),
    Sum(Candidate),
    Choose(Choice, Vec<Candidate>),
}

struct Candidate {
    expr: Box<Expr>,
    loops: bool,
    only_odd: bool,
}

pub struct Program {
    named: Expr,
    cell: Expr,
    result: Expr,
    is_negated: bool,
    /// Cell i lies at 2·(N − i), from which no counter can be read off.
    is_scattered: bool,
}

struct Generator {
    rng: Rng,
    choices: Vec<Choice>,
    has_name: bool,
    /// Whether derivations only add up inputs.
    is_linear: bool,
}

impl Generator {
    fn expr(&mut self, depth: u32) -> Expr {
        match self.rng.u32(if depth == 0 { 0..10 } else { 7..18 }) {
            0 | 3 if self.is_linear => Expr::Y,
            4 | 5 if self.is_linear => Expr::X,
            0 => Expr::Constant(f64::from(self.rng.i8(-4..4)) / 4.0),
            1 => Expr::X,
            2 => Expr::Y,
            3 => Expr::Product,
            4 => Expr::Relu,
            5 => Expr::RunningSum,
            6 if self.has_name => Expr::Named,
            6..=9 => Expr::Cell { halves: self.rng.bool() },
            10..=12 => Expr::Add(Box::new([self.expr(depth - 1), self.expr(0)])),
            13 => Expr::IfEven(Box::new([self.expr(depth - 1), self.expr(depth - 1)])),
            14 => Expr::Sum(self.candidate(depth - 1)),
            _ => self.choice(depth),
        }
    }

    fn choice(&mut self, depth: u32) -> Expr {
        let choice = self.choices[self.rng.usize(..self.choices.len())];
        Expr::Choose(choice, (0..self.rng.u32(1..=3)).map(|_| self.candidate(depth - 1)).collect())
    }

    fn candidate(&mut self, depth: u32) -> Candidate {
        let expr = Box::new(self.expr(depth));
        Candidate { expr, loops: self.rng.u32(..3) == 0, only_odd: self.rng.u32(..4) == 0 }
    }
}

impl Program {
    pub fn random(seed: u64) -> Program {
        use Choice::*;
        let mut rng = Rng::with_seed(seed);
        let choices = [&[Max][..], &[Max], &[Min], &[LogSumExp], &[Max, LogSumExp], &[Max, Min]];
        let choices = choices[rng.usize(..choices.len())].to_vec();
        let is_negated = rng.bool();
        let is_scattered = rng.bool();
        let mut generator = Generator { rng, choices, has_name: false, is_linear: seed % 4 < 2 };
        let named = generator.expr(1);
        let last = generator.expr(1);
        let result =
            Expr::Add(Box::new([Expr::Add(Box::new([last, Expr::X])), generator.choice(1)]));
        generator.has_name = true;
        let cell = Expr::Add(Box::new([generator.choice(2), generator.expr(0)]));
        Program { named, cell, result, is_negated, is_scattered }
    }

    fn write(&self, expr: &Expr, i: &str, depth: usize) -> String {
        let candidate = |candidate: &Candidate| {
            let own = if candidate.loops { format!("i{depth}") } else { i.to_owned() };
            let mut text = self.write(&candidate.expr, &own, depth + 1);
            text.extend(candidate.loops.then(|| format!(" for {own} in 1..={i}")));
            text.extend(candidate.only_odd.then(|| format!(" if {own} % 2 == 1")));
            text
        };
        let both = |pair: &[Expr; 2]| pair.each_ref().map(|it| self.write(it, i, depth));
        match expr {
            Expr::Constant(x) => format!("({x:?})"),
            Expr::X => format!("x[{i} - 1]"),
            Expr::Y => format!("y[{i} % 3]"),
            Expr::Product => format!("x[{i} - 1] * y[0]"),
            Expr::Relu => format!("hardmax(0, x[{i} - 1])"),
            Expr::RunningSum => format!("run[{i}]"),
            Expr::Cell { halves: true } => self.cell_at(&format!("{i} // 2")),
            Expr::Cell { halves: false } => self.cell_at(&format!("{i} - 1")),
            Expr::Named => "named".to_owned(),
            Expr::Add(pair) => format!("({})", both(pair).join(" + ")),
            Expr::IfEven(pair) => format!("(if {i} % 2 == 0 then {})", both(pair).join(" else ")),
            Expr::Sum(term) => format!("sum({})", candidate(term)),
            Expr::Choose(choice, all) => {
                let name = ["max", "min", "logsumexp"][*choice as usize];
                format!("{name}({})", Vec::from_iter(all.iter().map(candidate)).join(", "))
            }
        }
    }

    fn cell_at(&self, i: &str) -> String {
        if self.is_scattered { format!("v[2 * (N - ({i}))]") } else { format!("v[{i}]") }
    }

    /// `None` if there are too many, or if infinities of both signs meet.
    pub fn enumerate(&self, x: &[f64], y: &[f64], tau: f64) -> Option<Listing> {
        let mut lister = Lister { x, y, tau, cells: Vec::new(), named: None };
        lister.cells.push(lister.leaf(0.0, &[]));
        for i in 1..=x.len() {
            lister.named = Some(lister.list(&self.named, i)?);
            lister.cells.push(lister.list(&self.cell, i)?);
        }
        let mut all = add(&lister.cells[x.len()], &lister.list(&self.result, x.len())?)?;
        if self.is_negated {
            all.value = -all.value;
            for each in &mut all.derivations {
                each.value = -each.value;
                each.indicator.iter_mut().for_each(|slope| *slope = -*slope);
            }
        }
        Some(all)
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let sign = if self.is_negated { "-" } else { "" };
        writeln!(
            f,
            "dp f(x: [N], shared y: [3]) {{\n  table run[N + 1] = 0\n  table v[2 * N + 1] = 0"
        )?;
        writeln!(f, "  for i in 1..=N {{ run[i] = run[i - 1] + x[i - 1] ^ 2 }}")?;
        writeln!(
            f,
            "  for i in 1..=N {{\n    let named = 0.0 + {}",
            self.write(&self.named, "i", 0)
        )?;
        writeln!(f, "    {} = {}\n  }}", self.cell_at("i"), self.write(&self.cell, "i", 0))?;
        writeln!(
            f,
            "  return {sign}({} + {})\n}}",
            self.cell_at("N"),
            self.write(&self.result, "N", 0)
        )
    }
}

#[derive(Clone, Debug)]
pub struct Derivation {
    pub value: f64,
    pub log_probability: f64,
    /// For `x`, then for `y`.
    pub indicator: Vec<f64>,
}

/// A real under soft smoothing, and its derivations, in an order that the inputs do not change.
#[derive(Clone)]
pub struct Listing {
    pub value: f64,
    pub derivations: Vec<Derivation>,
}

fn add(a: &Listing, b: &Listing) -> Option<Listing> {
    let value = a.value + b.value;
    (a.derivations.len() * b.derivations.len() <= MOST && !value.is_nan()).then_some(())?;
    let with_each = |a: &Derivation| {
        Vec::from_iter(b.derivations.iter().map(|b| Derivation {
            value: a.value + b.value,
            log_probability: a.log_probability + b.log_probability,
            indicator: a.indicator.iter().zip(&b.indicator).map(|(a, b)| a + b).collect(),
        }))
    };
    Some(Listing { value, derivations: a.derivations.iter().flat_map(with_each).collect() })
}

struct Lister<'a> {
    x: &'a [f64],
    y: &'a [f64],
    tau: f64,
    cells: Vec<Listing>,
    named: Option<Listing>,
}

impl Lister<'_> {
    fn leaf(&self, value: f64, slopes: &[(usize, f64)]) -> Listing {
        let mut indicator = vec![0.0; self.x.len() + self.y.len()];
        slopes.iter().for_each(|&(at, slope)| indicator[at] += slope);
        Listing { value, derivations: vec![Derivation { value, log_probability: 0.0, indicator }] }
    }

    fn instances(&self, candidates: &[Candidate], i: usize) -> Option<Vec<Listing>> {
        let each = candidates.iter().flat_map(|candidate| {
            let positions = if candidate.loops { 1..=i } else { i..=i };
            let positions = positions.filter(|at| !candidate.only_odd || at % 2 == 1);
            positions.map(|at| self.list(&candidate.expr, at))
        });
        each.collect()
    }

    fn list(&self, expr: &Expr, i: usize) -> Option<Listing> {
        let Lister { x, y, .. } = *self;
        let own = x[i - 1];
        Some(match expr {
            Expr::Constant(constant) => self.leaf(*constant, &[]),
            Expr::X => self.leaf(own, &[(i - 1, 1.0)]),
            Expr::Y => self.leaf(y[i % 3], &[(x.len() + i % 3, 1.0)]),
            Expr::Product => self.leaf(own * y[0], &[(i - 1, y[0]), (x.len(), own)]),
            Expr::Relu => self.leaf(own.max(0.0), &[(i - 1, f64::from(own > 0.0))]),
            Expr::RunningSum => {
                let slopes = Vec::from_iter((0..i).map(|at| (at, 2.0 * x[at])));
                self.leaf(x[..i].iter().map(|x| x * x).sum(), &slopes)
            }
            Expr::Cell { halves } => self.cells[if *halves { i / 2 } else { i - 1 }].clone(),
            Expr::Named => self.named.clone()?,
            Expr::Add(pair) => add(&self.list(&pair[0], i)?, &self.list(&pair[1], i)?)?,
            Expr::IfEven(pair) => self.list(&pair[i % 2], i)?,
            Expr::Sum(term) => {
                let terms = self.instances(std::slice::from_ref(term), i)?;
                terms.iter().try_fold(self.leaf(0.0, &[]), |sum, term| add(&sum, term))?
            }
            Expr::Choose(choice, all) => self.choose(*choice, self.instances(all, i)?)?,
        })
    }

    fn choose(&self, choice: Choice, candidates: Vec<Listing>) -> Option<Listing> {
        let tau = [self.tau, -self.tau, 1.0][choice as usize];
        let sum: f64 = candidates.iter().map(|it| (it.value / tau).exp()).sum();
        let mut derivations = Vec::new();
        for candidate in candidates.into_iter().filter(|it| it.value.is_finite() && sum.is_finite())
        {
            let log_weight = candidate.value / tau - sum.ln();
            let weigh = |it: Derivation| Derivation {
                log_probability: it.log_probability + log_weight,
                ..it
            };
            derivations.extend(candidate.derivations.into_iter().map(weigh));
        }
        (derivations.len() <= MOST).then(|| Listing { value: tau * sum.ln(), derivations })
    }
}
