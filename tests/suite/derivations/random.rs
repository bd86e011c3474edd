//! Entropy, the k best and samples of random path programs, against the list of their derivations.

use fastrand::Rng;
use ltlc::{Call, Derivations, Derived, Error, Kernel, Program, View};

use super::programs::{self, Derivation, Listing};
use crate::support::{has_cuda_host, has_native, seeds};

const TAU: f64 = 0.8;
const OTHER_TAU: f64 = 1.3;
const PADDED: usize = 4;
/// Enough items to fill lanes, of lengths that differ.
const LENGTHS: [usize; 5] = [4, 1, 3, 4, 2];
const BEST: usize = 12;
const SAMPLES: usize = 2000;

type Engine = fn(&Program) -> Result<Kernel<f64>, Error>;

struct Case {
    source: String,
    program: Program,
    /// Those of two distributions.
    x: [Vec<f64>; 2],
    y: [Vec<f64>; 2],
    /// For each item, under both.
    listings: Vec<[Listing; 2]>,
}

fn is_near(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 1e-9 * b.abs().max(1.0)
}

impl Case {
    fn new(seed: u64) -> Option<Case> {
        let random = programs::Program::random(seed);
        let mut rng = Rng::with_seed(seed);
        let mut draw =
            |count| [(); 2].map(|()| Vec::from_iter((0..count).map(|_| rng.f64() * 2.0 - 1.0)));
        let x = draw(LENGTHS.len() * PADDED);
        let y = draw(3);
        let list = |(item, &length): (usize, &usize)| {
            let under =
                |n: usize, tau| random.enumerate(&x[n][item * PADDED..][..length], &y[n], tau);
            Some([under(0, TAU)?, under(1, OTHER_TAU)?])
        };
        let listings = LENGTHS.iter().enumerate().map(list).collect::<Option<_>>()?;
        let source = format!("# seed {seed}\n{random}");
        let program =
            Program::from_source(&source).unwrap_or_else(|error| panic!("{source}{error}"));
        Some(Case { source, program, x, y, listings })
    }

    /// A call on the first few items.
    fn call(&self, engine: Engine, derived: Derived, items: usize) -> Call<'_, f64> {
        let program = self.program.derive("f", derived);
        let kernel =
            program.and_then(|it| engine(&it)).unwrap_or_else(|why| panic!("{}{why}", self.source));
        let x = |n: usize| View::new(&self.x[n][..items * PADDED], &[items, PADDED]).unwrap();
        let call = kernel.call().temperature(TAU).lengths("N", &LENGTHS[..items]);
        let call = call.input("x", x(0)).input("y", &self.y[0]);
        if !matches!(derived, Derived::CrossEntropy | Derived::Kl) {
            return call;
        }
        call.input("x'", x(1))
            .input("y'", &self.y[1])
            .input("temperature'", View::scalar(&OTHER_TAU))
    }

    fn check_measures(&self, engine: Engine, items: usize) {
        let measures = [
            (Derived::Entropy, "entropy", [-1.0, 0.0]),
            (Derived::CrossEntropy, "cross_entropy", [0.0, -1.0]),
            (Derived::Kl, "kl", [1.0, -1.0]),
        ];
        for (derived, name, factors) in measures {
            let outputs = self.call(engine, derived, items).value().unwrap();
            for (item, [own, other]) in self.listings[..items].iter().enumerate() {
                let terms = own.derivations.iter().zip(&other.derivations).map(|(p, q)| {
                    let cost = factors[0] * p.log_probability + factors[1] * q.log_probability;
                    p.log_probability.exp() * cost
                });
                for (output, expected) in [(name, terms.sum()), ("value", own.value)] {
                    let got = outputs.get(output).unwrap()[item];
                    assert!(
                        is_near(got, expected),
                        "{}{output}[{item}]: {got}, not {expected}",
                        self.source
                    );
                }
            }
        }
    }

    /// The indicator of one derivation, laid out as the list has it.
    fn indicator(found: &Derivations<f64>, item: usize, k: usize) -> Vec<f64> {
        let row = item * found.scores.shape()[1] + k;
        let x = &found.indicators.get("x").unwrap()[row * PADDED..][..PADDED];
        assert!(x[LENGTHS[item]..].iter().all(|&padding| padding == 0.0));
        [&x[..LENGTHS[item]], &found.indicators.get("y").unwrap()[row * 3..][..3]].concat()
    }

    fn check_best(&self, engine: Engine, items: usize) {
        let call = self.call(engine, Derived::Best, items);
        // So few run with an item in each lane.
        [2, BEST].into_iter().for_each(|count| self.check_ranking(&call.best(count).unwrap()));
    }

    fn check_ranking(&self, best: &Derivations<f64>) {
        let &[items, count] = best.scores.shape() else { panic!("{best:?}") };
        for (item, [listing, _]) in self.listings[..items].iter().enumerate() {
            let mut left = listing.derivations.clone();
            left.sort_by(|a, b| b.log_probability.total_cmp(&a.log_probability));
            assert_eq!(best.found[item], left.len().min(count), "{}item {item}", self.source);
            for k in 0..count {
                let value = best.scores[item * count + k];
                let indicator = Case::indicator(best, item, k);
                if k >= best.found[item] {
                    assert!(value.is_nan() && indicator.iter().all(|&it| it == 0.0));
                    continue;
                }
                // Any of the likeliest that are left will do, and each will do once.
                let tied = left
                    .iter()
                    .take_while(|it| is_near(it.log_probability, left[0].log_probability));
                let position =
                    { tied }.position(|it| is_near(value, it.value) && has(it, &indicator));
                let Some(position) = position else {
                    panic!(
                        "{}item {item}, {k}: {value} {indicator:?}, not {:?}",
                        self.source, left[0]
                    )
                };
                left.remove(position);
            }
        }
    }

    fn samples(
        &self,
        engine: Engine,
        items: usize,
        count: usize,
        threads: usize,
    ) -> Derivations<f64> {
        self.call(engine, Derived::Samples, items).threads(threads).samples(count, 7).unwrap()
    }

    /// Pearson's statistic and its degrees of freedom, over all the items.
    fn misfit(&self, samples: &Derivations<f64>) -> (f64, f64) {
        let mut misfit = (0.0, 0.0);
        for (item, [listing, _]) in self.listings.iter().enumerate() {
            let scores = &samples.scores[item * SAMPLES..][..SAMPLES];
            if listing.derivations.is_empty() {
                assert!(scores.iter().all(|&it| it == f64::NEG_INFINITY), "{}", self.source);
                continue;
            }
            // Derivations that a sample cannot tell apart count as the first of them.
            let first_like = |log_probability: f64, indicator: &[f64]| {
                let is_like = |it: &Derivation| {
                    is_near(log_probability, it.log_probability) && has(it, indicator)
                };
                let first = listing.derivations.iter().position(is_like);
                first.unwrap_or_else(|| panic!("{}no derivation is {indicator:?}", self.source))
            };
            let mut bins = vec![(0.0, 0.0); listing.derivations.len()];
            for it in &listing.derivations {
                bins[first_like(it.log_probability, &it.indicator)].0 +=
                    SAMPLES as f64 * it.log_probability.exp();
            }
            for (k, &score) in scores.iter().enumerate() {
                bins[first_like(score, &Case::indicator(samples, item, k))].1 += 1.0;
            }
            // Neighbours are pooled until ten are expected.
            let mut pooled = vec![(0.0, 0.0)];
            let mut left = SAMPLES as f64;
            for (expected, seen) in bins {
                if pooled.last().unwrap().0 >= 10.0 && left >= 10.0 {
                    pooled.push((0.0, 0.0));
                }
                let last = pooled.last_mut().unwrap();
                *last = (last.0 + expected, last.1 + seen);
                left -= expected;
            }
            misfit.0 += pooled
                .iter()
                .map(|(expected, seen)| (seen - expected).powi(2) / expected)
                .sum::<f64>();
            misfit.1 += (pooled.len() - 1) as f64;
        }
        misfit
    }
}

fn has(derivation: &Derivation, indicator: &[f64]) -> bool {
    indicator.iter().zip(&derivation.indicator).all(|(&a, &b)| is_near(a, b))
}

const JIT: Engine = |program| program.jit("f");
const INTERPRETER: Engine = |program| program.interpret("f");

/// The interpreter runs every case, and the JIT every third, alone or as a batch.
fn engines(seed: u64) -> impl Iterator<Item = (Engine, usize)> {
    let items = if seed.is_multiple_of(2) { LENGTHS.len() } else { 1 };
    [(INTERPRETER, LENGTHS.len())].into_iter().chain(seed.is_multiple_of(3).then_some((JIT, items)))
}

fn cases(count: u64) -> impl Iterator<Item = (u64, Case)> {
    seeds(count).filter_map(|seed| Some((seed, Case::new(seed)?)))
}

#[test]
fn entropy_cross_entropy_and_kl_agree_with_enumeration() {
    for (seed, case) in cases(24) {
        engines(seed).for_each(|(engine, items)| case.check_measures(engine, items));
    }
}

#[test]
fn the_k_best_agree_with_enumeration() {
    for (seed, case) in cases(36) {
        engines(seed).for_each(|(engine, items)| case.check_best(engine, items));
    }
}

/// Each program's statistic, and their sum, is within five standard deviations of its mean.
#[test]
fn samples_fit_the_distribution() {
    let is_likely = |(statistic, freedom): (f64, f64)| {
        (statistic - freedom).abs() <= 5.0 * (2.0 * freedom).sqrt() + 10.0
    };
    let mut total = (0.0, 0.0);
    for (_, case) in cases(12) {
        let misfit = case.misfit(&case.samples(JIT, LENGTHS.len(), SAMPLES, 0));
        assert!(is_likely(misfit), "{}{misfit:?}", case.source);
        total = (total.0 + misfit.0, total.1 + misfit.1);
    }
    assert!(is_likely(total), "{total:?}");
}

#[test]
fn results_depend_on_no_thread_lane_or_engine() {
    const COUNT: usize = 20;
    let wide: Engine = |program| program.interpret_low("f", 16);
    let team: Engine = |program| Ok(program.jit("f")?.with_eager_team(2));
    let native: Engine = |program| program.native("f");
    let on_host: Engine = |program| program.cuda_host("f");
    let has_compilers = has_native() && has_cuda_host();
    let is_rich = |case: &Case| case.listings[0][0].derivations.len() > BEST;
    for (position, (_, case)) in cases(8).filter(|(_, case)| is_rich(case)).enumerate() {
        let reference = case.samples(INTERPRETER, LENGTHS.len(), COUNT, 1);
        case.check_best(team, LENGTHS.len());
        let mut runs = vec![
            (team, LENGTHS.len(), 2),
            (JIT, 1, 1),
            (JIT, LENGTHS.len(), 2),
            (wide, LENGTHS.len(), 1),
        ];
        if has_compilers && position.is_multiple_of(8) {
            for engine in [native, on_host] {
                case.check_measures(engine, LENGTHS.len());
                case.check_best(engine, LENGTHS.len());
                runs.push((engine, LENGTHS.len(), 1));
            }
        }
        for (engine, items, threads) in runs {
            let samples = case.samples(engine, items, COUNT - threads, threads);
            for (item, k) in
                (0..items).flat_map(|item| (0..COUNT - threads).map(move |k| (item, k)))
            {
                let [got, expected] = [&samples, &reference].map(|it| Case::indicator(it, item, k));
                let agree = got.iter().zip(&expected).all(|(&a, &b)| is_near(a, b));
                assert!(agree, "{}item {item}, sample {k}", case.source);
            }
        }
    }
}
