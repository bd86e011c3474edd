//! Seeded random rules, on ragged batches: the interpreter against the definitions and against
//! finite differences, and the JIT against the interpreter.

use fastrand::Rng;
use ltlc::{Kernel, Options, Program, Real};

use super::batch::{Batch, OUTPUTS, Results};
use super::formula::{ATOMS, Forms, Formula, Untils, source};
use super::reference::{Gamma, log_odds, truths};
use crate::support::{error_of, has_cuda_host, has_native, seeds};

/// Either side of the edges of a vector, and of a block of frames.
const LENGTHS: [usize; 12] = [1, 2, 3, 4, 5, 9, 17, 70, 127, 128, 129, 261];

struct Case {
    rules: Vec<Formula>,
    gamma: f64,
    softmax: bool,
    /// The seed and the source, for a failure's message.
    source: String,
    batch: Batch,
}

impl Case {
    /// One file in four has enough shapes of rule to be computed level by level.
    fn new(seed: u64, gammas: &[f64], untils: Untils) -> Case {
        let rng = &mut Rng::with_seed(seed);
        let count = if seed % 4 == 3 { 24 } else { rng.usize(1..=3) };
        let softmax = rng.u8(..5) == 0;
        let forms = Forms::new(untils).comparisons(!softmax && rng.u8(..3) == 0);
        let rule = |_| {
            let depth = rng.usize(1..=4);
            Formula::random(rng, depth, forms)
        };
        let rules = Vec::from_iter((0..count).map(rule));
        let gamma = gammas[rng.usize(..gammas.len())];
        let settings = format!(
            "# seed {seed}\ngamma {gamma}\nscores {}\n{}",
            if softmax { "softmax" } else { "logits" },
            if untils == Untils::Outermost { "compat dtl" } else { "" },
        );
        let items = rng.choice([1, 1, 2, 5]).unwrap();
        let lengths = Vec::from_iter((0..items).map(|_| rng.choice(LENGTHS).unwrap()));
        let batch = Batch::random(ATOMS.len(), &lengths, rng);
        Case { source: source(&settings, &rules), rules, gamma, softmax, batch }
    }

    fn of_any_kind(seed: u64) -> Case {
        let untils = if seed % 5 == 4 { Untils::Outermost } else { Untils::Anywhere };
        Case::new(seed, &[0.3, 1.0, 1.0, 4.0, f64::INFINITY], untils)
    }

    fn program(&self) -> Program {
        Program::from_source(&self.source).unwrap()
    }

    /// Each item's scores of the atoms.
    fn items(&self) -> impl Iterator<Item = Vec<Vec<f64>>> {
        let rows = (0..self.batch.lengths.len()).map(|item| self.batch.rows(item));
        rows.map(|rows| if self.softmax { log_odds(&rows) } else { rows })
    }

    #[track_caller]
    fn assert_near(&self, what: &str, got: &[f64], expected: &[f64], bound: f64) {
        let error = error_of(got, expected, 1.0);
        assert!(error <= bound, "{what} is off by {error:e} in\n{}", self.source);
    }

    fn assert_jit_gives<T: Real>(&self, program: &Program, exact: &Results) {
        self.assert_gives(program.jit::<T>("rules").unwrap(), exact);
    }

    fn assert_team_is_right(&self, kernel: Kernel<f32>, seed: u64) {
        let exact =
            self.batch.run(&self.program().interpret::<f64>("rules").unwrap(), &OUTPUTS, None);
        self.assert_gives(kernel.with_eager_team(2 + seed as usize % 3), &exact);
    }

    fn assert_gives<T: Real>(&self, kernel: Kernel<T>, exact: &Results) {
        let mut got = self.batch.run(&kernel, &OUTPUTS, None);
        let mut errors = got.errors::<T>(exact);
        got.outputs = self.batch.value(&kernel);
        errors.extend(got.errors::<T>(exact));
        errors.retain(|&(_, share)| share > 1.0);
        let (lengths, source) = (&self.batch.lengths, &self.source);
        assert!(
            errors.is_empty(),
            "{errors:?} in {}, at lengths {lengths:?} of\n{source}",
            T::NAME
        );
    }
}

#[test]
fn the_interpreter_follows_the_definitions() {
    for seed in seeds(120) {
        let case = Case::new(seed, &[0.3, 1.0, 4.0, f64::INFINITY], Untils::Anywhere);
        let (gamma, loss) = (Gamma(case.gamma), |score: f64| Gamma(1.0).max([0.0, -score]));
        let mut expected = vec![Vec::new(); OUTPUTS.len()];
        for atoms in case.items() {
            let rules = Vec::from_iter(case.rules.iter().map(|rule| gamma.scores(rule, &atoms)[0]));
            let score = gamma.min(rules.clone());
            expected[0].extend(&rules);
            expected[1].push(score);
            expected[2].push(loss(score));
            expected[3].push(rules.iter().copied().map(loss).sum::<f64>() / rules.len() as f64);
        }
        let got = case.batch.value(&case.program().interpret::<f64>("rules").unwrap());
        for (index, name) in OUTPUTS.into_iter().enumerate() {
            case.assert_near(name, &got[index], &expected[index], 1e-9);
        }
    }
}

#[test]
fn at_gamma_inf_a_score_is_positive_where_its_rule_holds() {
    let mut verdicts = [0, 0];
    for seed in seeds(24) {
        let case = Case::new(seed, &[f64::INFINITY], Untils::Anywhere);
        let mut expected = Vec::new();
        for atoms in case.items() {
            expected.extend(case.rules.iter().map(|rule| truths(rule, &atoms)[0]));
        }
        let scores = case.batch.value(&case.program().jit::<f32>("rules").unwrap()).remove(0);
        let signs = Vec::from_iter(scores.iter().map(|&score| score > 0.0));
        assert_eq!(signs, expected, "{}", case.source);
        signs.iter().for_each(|&holds| verdicts[usize::from(holds)] += 1);
    }
    assert!(verdicts.iter().all(|&count| count > 0), "{verdicts:?}");
}

/// What the derivatives of `mean_loss` are those of.
fn finite_part_of_mean_loss(rules: &[f64]) -> f64 {
    let losses = rules.iter().map(|score| Gamma(1.0).max([0.0, -score]));
    losses.filter(|loss| loss.is_finite()).sum::<f64>() / rules.len() as f64
}

#[test]
fn derivatives_agree_with_finite_differences() {
    const STEP: f64 = 1e-6;
    let slopes = |ahead: &[f64], behind: &[f64]| {
        // An infinite output has no slope.
        let slope = |(a, b): (&f64, &f64)| if a == b { 0.0 } else { (a - b) / (2.0 * STEP) };
        Vec::from_iter(ahead.iter().zip(behind).map(slope))
    };
    for seed in seeds(30) {
        let case = Case::of_any_kind(seed);
        let kernel = case.program().interpret::<f64>("rules").unwrap();
        let [here, ahead, behind] = [0.0, STEP, -STEP].map(|step| {
            let mut results = case.batch.moved(step).run(&kernel, &OUTPUTS, None);
            let items = results.outputs[0].chunks(case.rules.len());
            results.outputs[3] = items.map(finite_part_of_mean_loss).collect();
            results
        });
        let of_outputs = slopes(&ahead.outputs.concat(), &behind.outputs.concat());
        let along = here.gradient.iter().zip(case.batch.direction()).map(|(slope, x)| slope * x);
        case.assert_near("the gradient", &[along.sum()], &[of_outputs.iter().sum()], 1e-6);
        case.assert_near("a tangent", &here.tangents.concat(), &of_outputs, 1e-6);
        case.assert_near("the hvp", &here.hvp, &slopes(&ahead.gradient, &behind.gradient), 1e-6);
    }
}

#[test]
fn the_jit_agrees_with_the_interpreter() {
    for seed in seeds(20) {
        let case = Case::of_any_kind(seed);
        let program = case.program();
        let exact = case.batch.run(&program.interpret::<f64>("rules").unwrap(), &OUTPUTS, None);
        case.assert_jit_gives::<f32>(&program, &exact);
        case.assert_jit_gives::<f64>(&program, &exact);
        if seed % 3 == 0 {
            let unoptimised = Options::default().without_passes();
            case.assert_jit_gives::<f32>(&unoptimised.parse(&case.source).unwrap(), &exact);
        }
    }
}

#[test]
fn the_low_level_ir_agrees_with_the_interpreter_at_every_width() {
    for seed in seeds(6) {
        let case = Case::of_any_kind(seed);
        let program = case.program();
        let exact = case.batch.run(&program.interpret::<f64>("rules").unwrap(), &OUTPUTS, None);
        for width in [1, 4, 8, 16] {
            case.assert_gives(program.interpret_low::<f32>("rules", width).unwrap(), &exact);
        }
    }
}

/// Random rules seldom have two comparisons of one shape, whose numbers then lie in a table.
#[test]
fn comparisons_that_differ_in_their_numbers_score_as_each_does_alone() {
    let rules =
        ["F abs(a - 1) < 0.5", "G(abs(c - 0.3) > 2 -> b)", "a since abs(d - -2) <= 1.1 | F b"];
    let source = |rules: &[&str]| format!("atoms a, b, c, d; {}", rules.join("; "));
    let batch = Batch::random(ATOMS.len(), &[17, 1, 70, 9, 17], &mut Rng::with_seed(0));
    let case =
        Case { rules: Vec::new(), gamma: 1.0, softmax: false, source: source(&rules), batch };
    let program = case.program();
    let exact = |program: &Program, of: &[&str]| {
        case.batch.run(&program.interpret::<f64>("rules").unwrap(), of, None)
    };
    let alone =
        rules.map(|rule| exact(&Program::from_source(&source(&[rule])).unwrap(), &["rules"]));
    let together = exact(&program, &["rules"]);
    let total = |at: usize| alone.iter().map(|one| one.hvp[at]).sum::<f64>();
    case.assert_near(
        "the hvp",
        &together.hvp,
        &Vec::from_iter((0..together.hvp.len()).map(total)),
        1e-9,
    );

    let exact = exact(&program, &OUTPUTS);
    case.assert_jit_gives::<f32>(&program, &exact);
    case.assert_gives(program.interpret_low::<f64>("rules", 8).unwrap(), &exact);
}

#[test]
fn native_code_agrees_with_the_interpreter() {
    for seed in seeds(if has_native() { 1 } else { 0 }) {
        let case = Case::of_any_kind(seed);
        let program = case.program();
        let exact = case.batch.run(&program.interpret::<f64>("rules").unwrap(), &OUTPUTS, None);
        match seed / 4 % 2 {
            0 => case.assert_gives(program.native::<f32>("rules").unwrap(), &exact),
            _ => case.assert_gives(program.native::<f64>("rules").unwrap(), &exact),
        }
    }
}

#[test]
fn a_team_of_threads_agrees_with_the_interpreter() {
    for seed in seeds(6) {
        let case = Case::of_any_kind(seed);
        case.assert_team_is_right(case.program().jit::<f32>("rules").unwrap(), seed);
    }
}

/// `teams` runs it under ThreadSanitizer too.
#[test]
fn a_team_of_threads_agrees_with_the_interpreter_in_native_code() {
    for seed in seeds(if has_native() { 1 } else { 0 }) {
        let case = Case::of_any_kind(seed);
        case.assert_team_is_right(case.program().auto::<f32>("rules").unwrap(), seed);
    }
}

#[test]
fn cuda_code_agrees_with_the_interpreter() {
    for seed in seeds(if has_cuda_host() { 2 } else { 0 }) {
        let case = Case::of_any_kind(seed);
        let program = case.program();
        let exact = case.batch.run(&program.interpret::<f64>("rules").unwrap(), &OUTPUTS, None);
        case.assert_gives(program.cuda_host::<f32>("rules").unwrap(), &exact);
    }
}

#[test]
fn a_nan_in_a_named_row_spoils_every_output_of_its_item_alone() {
    for seed in seeds(100) {
        let mut case = Case::of_any_kind(seed);
        let (rng, program) = (&mut Rng::with_seed(seed), case.program());
        let kernel =
            if seed % 10 == 0 { program.jit::<f32>("rules") } else { program.interpret("rules") };
        let kernel = kernel.unwrap();
        let mut expected = case.batch.value(&kernel);
        let ([items, _, padded], row) = (case.batch.shape, rng.usize(..ATOMS.len()));
        case.batch.logits[row * padded + rng.usize(..case.batch.lengths[0])] = f64::NAN;
        let names = |atom| case.rules.iter().any(|rule| rule.names(atom));
        if names(row) || case.softmax && (0..ATOMS.len()).any(names) {
            for output in &mut expected {
                let width = output.len() / items;
                output[..width].fill(f64::NAN);
            }
        }
        case.assert_near(
            "an output",
            &case.batch.value(&kernel).concat(),
            &expected.concat(),
            1e-5,
        );
    }
}
