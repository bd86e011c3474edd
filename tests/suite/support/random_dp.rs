//! Dice in; a random `dp` program and a ragged batch for it out.
//!
//! It needs only `ltlc`, `fastrand` and the module `numbers` beside it, so the fuzz targets can
//! take both in by `#[path]`.

#[path = "random_dp/batch.rs"]
mod batch;
#[path = "random_dp/generator/mod.rs"]
mod generator;
#[path = "random_dp/reference.rs"]
mod reference;

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use ltlc::{Error, Kernel, Options, Program, Real, Smoothing};

pub use self::batch::{Batch, JOBS, Job, integers};
pub use self::generator::tree::{Dp, Holds};
pub use self::generator::{Dice, Fault};
use super::numbers::{SMOOTHINGS, error_bounds, error_of};

const FAULTS: [Fault; 3] = [Fault::OutOfRange, Fault::AssignedTwice, Fault::AssignedAfterRead];

/// The arrays that a call gave, by name.
pub type Numbers = BTreeMap<String, Vec<f64>>;
pub type Verdict = Result<(), Box<dyn std::error::Error>>;

/// The dice make the program. The seed makes the batch, and chooses how the program is compiled.
pub struct Case {
    pub seed: u64,
    pub dp: Dp,
    pub batch: Batch,
}

impl Case {
    /// A program that keeps the three checks, with inputs on which it is well behaved.
    pub fn valid(dice: Dice, seed: u64) -> Option<Case> {
        Case::new(generator::program(dice, None), seed)
    }

    /// A program with inputs on which it breaks one of the three.
    pub fn broken(dice: Dice, seed: u64) -> Option<Case> {
        let fault = FAULTS[(seed % 3) as usize];
        let case = Case::new(generator::program(dice, Some(fault)), seed)?;
        case.faults().first().is_some_and(|first| first.0 == fault).then_some(case)
    }

    /// The same, as if under a tight limit on memory.
    pub fn lean(self) -> Case {
        Case { batch: Batch { is_lean: true, ..self.batch }, ..self }
    }

    fn new(dp: Dp, seed: u64) -> Option<Case> {
        let batch = Batch::tame(&dp, &mut Rng::with_seed(seed))?;
        Some(Case { seed, dp, batch })
    }

    /// Any 36 consecutive seeds go through every pairing of smoothing, optimisation and fault.
    pub fn smoothing(&self) -> Smoothing {
        SMOOTHINGS[(self.seed / 3 % 3) as usize]
    }

    fn is_optimised(&self) -> bool {
        self.seed % 4 != 3
    }

    /// Its one kernel is named `f`.
    pub fn program(&self) -> Result<Program, Error> {
        let options = Options::default().smoothing(self.smoothing());
        let options = if self.is_optimised() { options } else { options.without_passes() };
        options.parse(&self.dp.to_string())
    }

    /// Each check that the batch breaks, with its cell.
    pub fn faults(&self) -> Vec<(Fault, String)> {
        let of_item = |item| self.batch.outcome(&self.dp, item, self.smoothing()).faults;
        (0..self.batch.count()).flat_map(of_item).collect()
    }

    /// Holds every kind of call to the JIT against the interpreter.
    pub fn engines_agree<T: Real>(&self) -> Verdict {
        self.agrees_with_interpreter(|program| program.jit::<T>("f"))
    }

    pub fn agrees_with_interpreter<T: Real>(
        &self,
        compile: impl Fn(&Program) -> Result<Kernel<T>, Error>,
    ) -> Verdict {
        let Case { dp, batch, .. } = self;
        let program = self.program()?;
        let expected = batch.run(dp, &program.interpret::<f64>("f")?, Job::SecondOrder)?;
        let (of_values, of_derivatives) = error_bounds::<T>(self.smoothing());
        let kernel = compile(&program)?;
        for job in JOBS {
            for (name, got) in batch.run(dp, &kernel, job)? {
                let bound = if name == "value" { of_values } else { of_derivatives };
                compare(
                    &format!("{name} of {job:?} in {}", T::NAME),
                    &got,
                    &expected[&name],
                    bound,
                )?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Case { seed, dp, batch } = self;
        let passes = if self.is_optimised() { "optimised" } else { "not optimised" };
        writeln!(
            f,
            "# seed {seed}: {:?} at temperature {}, {passes}, {} items",
            self.smoothing(),
            batch.temperature,
            batch.count()
        )?;
        batch.sizes.iter().try_for_each(|size| writeln!(f, "# {size:?}"))?;
        write!(f, "{dp}")
    }
}

/// Compares in the language's measure of error.
pub fn compare(what: &str, got: &[f64], expected: &[f64], bound: f64) -> Verdict {
    let error = error_of(got, expected, if what.contains("grad_") { 1e-3 } else { 1.0 });
    if error <= bound {
        return Ok(());
    }
    Err(format!("{what} is off by {error:e}\n     got {got:.7?}\nexpected {expected:.7?}").into())
}
