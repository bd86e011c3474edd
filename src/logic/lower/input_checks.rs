//! Checks that refuse logits on which a kernel of rules would give plausible, wrong numbers.
//!
//! They are part of the kernel, so every interface and every compiled library has them.

use ltlc_runtime::{Check, Error, ErrorKind, Real, Scores, Signature, View};

use super::loops::upwards;
use super::recurrences::Trace;
use crate::ir::{Binary, Builder, Comparison, Site, Stmt, Table, Temperature, Unary, Value, Var};
use crate::logic::rule_set::RuleSet;

/// How far from 1 the frames of a trace of one, two and three frames may sum. Random logits come
/// this close in every frame a few times in a million, and longer traces do so less often.
const SHORT_TOLERANCES: [f64; 3] = [4e-6, 2e-3, 1.6e-2];
/// The same for longer traces. It admits probabilities that were printed with two decimals.
const PROBABILITY_TOLERANCE: f64 = 5e-2;
/// It admits log-probabilities in `bfloat16`. Logits are often all negative, so it is tighter.
const LOG_TOLERANCE: f64 = 1e-2;

/// Above this gamma, γ times one rounding of an `f64` near 1 is outside the precision clause.
const MAX_PLAIN_GAMMA: f64 = 4e6;
/// Where γ times a logit is this large, one rounding of that logit moves the results as far.
const MIN_SHARP_LOGIT: f64 = 1e6;

#[derive(Clone, Copy, PartialEq)]
enum Misuse {
    Probabilities,
    LogProbabilities,
    SoftmaxTwice,
    FaintLogits,
}

impl Misuse {
    fn message(self) -> &'static str {
        match self {
            Misuse::Probabilities => {
                "every frame of the logits sums to 1, so they are probabilities, and every atom \
                 would hold\n  = hint: pass their logarithms and choose `scores softmax`, in the \
                 source or as an option; if they are logits, choose `scores logits`"
            }
            Misuse::LogProbabilities => {
                "every frame of the logits is the logarithm of a distribution, so no atom would \
                 ever hold\n  = hint: choose `scores softmax`, in the source or as an option; if \
                 they are logits, choose `scores logits`"
            }
            Misuse::SoftmaxTwice => {
                "every frame of the logits sums to 1, so they are probabilities, and `scores \
                 softmax` would take their softmax again\n  = hint: pass their logarithms"
            }
            Misuse::FaintLogits => {
                "gamma is above 4e6 and every logit is below 1e6 / gamma in size, so rounding would \
                 swamp the derivatives\n  = hint: lower gamma and scale the logits up, or choose \
                 `gamma inf`"
            }
        }
    }
}

impl RuleSet {
    /// Whether nothing says what the input is, so that probabilities may be a mistake. A comparison
    /// says that it holds real signals, which may sum to anything.
    pub fn may_be_misread(&self) -> bool {
        !self.scores_chosen && !self.has_comparisons()
    }

    /// Those that this kernel looks for, in the order of their sites.
    fn misuses(&self) -> Vec<Misuse> {
        let mut misuses = Vec::new();
        if self.may_be_misread() && self.atoms.len() >= 2 {
            misuses.extend([Misuse::Probabilities, Misuse::LogProbabilities]);
        } else if self.scores == Scores::Softmax && self.atoms.len() >= 2 {
            misuses.push(Misuse::SoftmaxTwice);
        }
        misuses.extend(self.gamma.is_finite().then_some(Misuse::FaintLogits));
        misuses
    }

    /// For the signature.
    pub(in crate::logic) fn input_checks(&self) -> Vec<Check> {
        let check = |misuse: Misuse| {
            let mut check = Check::default();
            check.message = misuse.message().to_owned();
            check
        };
        self.misuses().into_iter().map(check).collect()
    }

    pub(super) fn check_logits(&self, b: &mut Builder, trace: Trace, table: Table) {
        let misuses = self.misuses();
        let site = |misuse| misuses.iter().position(|&it| it == misuse).map(|at| Site(at as u32));
        let logits = Logits { table, trace, atoms: b.int(self.atoms.len() as i64) };
        if let Some(plain) = site(Misuse::Probabilities).or(site(Misuse::SoftmaxTwice)) {
            logits.refuse_distributions(b, plain, site(Misuse::LogProbabilities));
        }
        if let Some(site) = site(Misuse::FaintLogits) {
            logits.refuse_faint(b, self.scores, site);
        }
    }
}

/// The kernel's test for distributions, if it has one, on `[N, L]` scores that no kernel will see.
/// Scores of only 0 and 1 pass, as truth values.
pub fn refuse_distributions<T: Real>(rules: &Signature, scores: &View<T>) -> Result<(), Error> {
    if entries(scores).all(|x| x == 0.0 || x == 1.0) {
        return Ok(());
    }
    refuse(rules, scores, Misuse::Probabilities)?;
    refuse(rules, scores, Misuse::LogProbabilities)
}

/// The same for the test under `scores softmax`, which a verdict does not need but a total does.
pub fn refuse_softmax_twice<T: Real>(rules: &Signature, scores: &View<T>) -> Result<(), Error> {
    refuse(rules, scores, Misuse::SoftmaxTwice)
}

fn column<T: Real>(scores: &View<T>, frame: usize) -> impl Iterator<Item = f64> {
    (0..).map_while(move |row| Some(scores.get(&[row, frame])?.to_f64()))
}

fn entries<T: Real>(scores: &View<T>) -> impl Iterator<Item = f64> {
    (0..scores.shape().get(1).copied().unwrap_or(0)).flat_map(|frame| column(scores, frame))
}

fn refuse<T: Real>(rules: &Signature, scores: &View<T>, misuse: Misuse) -> Result<(), Error> {
    let &[_, frames @ (1..)] = scores.shape() else { return Ok(()) };
    let sum_to_one = |term: fn(f64) -> f64, most: f64| {
        let tolerance = SHORT_TOLERANCES.get(frames - 1).map_or(most, |short| short.min(most));
        (0..frames).all(|at| (column(scores, at).map(term).sum::<f64>() - 1.0).abs() <= tolerance)
    };
    let applies = rules.checks.iter().any(|check| check.message == misuse.message())
        && match misuse {
            Misuse::LogProbabilities => sum_to_one(f64::exp, LOG_TOLERANCE),
            _ => entries(scores).all(|x| x >= 0.0) && sum_to_one(|x| x, PROBABILITY_TOLERANCE),
        };
    if applies { Err(Error::new(ErrorKind::Check, misuse.message())) } else { Ok(()) }
}

#[derive(Clone, Copy)]
struct Logits {
    table: Table,
    trace: Trace,
    atoms: Value,
}

/// A guess about all the frames, which one of them can refute.
#[derive(Clone, Copy)]
struct Hypothesis {
    /// 1 until it is refuted, and then 0.
    stands: Var,
    tolerance: Value,
}

impl Hypothesis {
    fn new(b: &mut Builder, frames: Value, most: f64) -> Hypothesis {
        let mut tolerance = b.real(most);
        for (length, short) in (1..).zip(SHORT_TOLERANCES) {
            let length = b.int(length);
            let is_that_long = b.compare(Comparison::Eq, frames, length);
            let short = b.real(short.min(most));
            tolerance = b.select(is_that_long, short, tolerance);
        }
        let one = b.real(1.0);
        Hypothesis { stands: b.declare(Binary::Min, one), tolerance }
    }

    fn is_standing(self, b: &mut Builder) -> Value {
        let zero = b.real(0.0);
        let stands = b.read(self.stands);
        b.compare(Comparison::Lt, zero, stands)
    }

    fn refute_unless(self, b: &mut Builder, holds: Value) {
        let [zero, one] = [0.0, 1.0].map(|x| b.real(x));
        let flag = b.select(holds, one, zero);
        b.update(self.stands, flag);
    }

    /// A total of NaN refutes it too.
    fn require_one(self, b: &mut Builder, total: Value) {
        let excess = b.with_real(Binary::Sub, total, 1.0);
        let excess = b.unary(Unary::Abs, excess);
        let is_near = b.compare(Comparison::Le, excess, self.tolerance);
        self.refute_unless(b, is_near);
    }
}

impl Logits {
    fn each_atom(self, b: &mut Builder, frame: Value, body: impl FnOnce(&mut Builder, Value)) {
        upwards(b, self.trace.zero, self.atoms, |b, atom| {
            let logit = b.load(self.table, &[atom, frame]);
            body(b, logit);
        });
    }

    /// Frame 0 is a round of its own, so that ordinary logits leave after it.
    fn refuse_distributions(self, b: &mut Builder, plain_site: Site, log_site: Option<Site>) {
        let Trace { frames, zero, .. } = self.trace;
        let plain = Hypothesis::new(b, frames, PROBABILITY_TOLERANCE);
        let logs = log_site.map(|_| Hypothesis::new(b, frames, LOG_TOLERANCE));
        let either_stands = |b: &mut Builder| {
            let plain = plain.is_standing(b);
            let Some(logs) = logs else { return plain };
            let logs = logs.is_standing(b);
            b.binary(Binary::Or, plain, logs)
        };
        let rounds = b.int(2);
        upwards(b, zero, rounds, |b, round| {
            let goes_on = either_stands(b);
            b.when(goes_on, |b| {
                let is_first = b.compare(Comparison::Eq, round, zero);
                let one = b.int(1);
                let end = b.select(is_first, one, frames);
                upwards(b, round, end, |b, frame| {
                    let goes_on = either_stands(b);
                    b.when(goes_on, |b| self.test_frame(b, frame, plain, logs));
                });
            });
        });
        for (hypothesis, site) in [(plain, plain_site)].into_iter().chain(logs.zip(log_site)) {
            let stands = hypothesis.is_standing(b);
            refuse_if(b, stands, site);
        }
    }

    fn test_frame(
        self,
        b: &mut Builder,
        frame: Value,
        plain: Hypothesis,
        logs: Option<Hypothesis>,
    ) {
        let zero = b.real(0.0);
        let totals = [Binary::Add, Binary::Min, Binary::Max].map(|op| b.declare(op, zero));
        self.each_atom(b, frame, |b, logit| totals.iter().for_each(|&var| b.update(var, logit)));
        let [sum, least, greatest] = totals.map(|var| b.read(var));

        let none_is_negative = b.compare(Comparison::Le, zero, least);
        plain.refute_unless(b, none_is_negative);
        plain.require_one(b, sum);

        let Some(logs) = logs else { return };
        let none_is_positive = b.compare(Comparison::Le, greatest, logs.tolerance);
        logs.refute_unless(b, none_is_positive);
        b.when(none_is_positive, |b| {
            let mass = b.declare(Binary::Add, zero);
            self.each_atom(b, frame, |b, logit| {
                let probability = b.unary(Unary::Exp, logit);
                b.update(mass, probability);
            });
            let mass = b.read(mass);
            logs.require_one(b, mass);
        });
    }

    /// Logits that are all 0 are exact, but their log-odds under a softmax are not.
    fn refuse_faint(self, b: &mut Builder, scores: Scores, site: Site) {
        let tau = b.temperature(Temperature::Call);
        let coldest = b.real(MAX_PLAIN_GAMMA.recip());
        let is_sharp = b.compare(Comparison::Lt, tau, coldest);
        b.when(is_sharp, |b| {
            let zero = b.real(0.0);
            let largest = b.declare(Binary::Max, zero);
            upwards(b, self.trace.zero, self.trace.frames, |b, frame| {
                self.each_atom(b, frame, |b, logit| {
                    let size = b.unary(Unary::Abs, logit);
                    let infinity = b.real(f64::INFINITY);
                    let is_finite = b.compare(Comparison::Lt, size, infinity);
                    let size = b.select(is_finite, size, zero);
                    b.update(largest, size);
                });
            });
            let largest = b.read(largest);
            let least = b.with_real(Binary::Mul, tau, MIN_SHARP_LOGIT);
            let mut is_faint = b.compare(Comparison::Lt, largest, least);
            if scores != Scores::Softmax {
                let is_not_zero = b.compare(Comparison::Lt, zero, largest);
                is_faint = b.binary(Binary::And, is_faint, is_not_zero);
            }
            refuse_if(b, is_faint, site);
        });
    }
}

fn refuse_if(b: &mut Builder, is_wrong: Value, site: Site) {
    let holds = b.unary(Unary::Not, is_wrong);
    b.push(Stmt::Check { holds, site, shown: Vec::new() });
}
