//! The verdicts of `verify` on seeded random rules and traces.

use fastrand::Rng;
use ltlc::{Labels, Program, View, Violation};

use super::batch::Batch;
use super::formula::{ATOMS, Forms, Formula, Untils, source};
use super::reference::truths;
use crate::support::{Folder, seeds};

const RULES: usize = 12;

fn random_rules(rng: &mut Rng, forms: Forms) -> Vec<Formula> {
    (0..RULES).map(|index| Formula::random(rng, 1 + index % 4, forms)).collect()
}

fn random_trace(rng: &mut Rng) -> Batch {
    let frames = if rng.bool() { rng.usize(1..8) } else { rng.usize(8..150) };
    Batch::random(ATOMS.len(), &[frames], rng)
}

fn verify(program: &Program, trace: &Batch) -> Vec<Violation> {
    program.verify_logits(View::new(&trace.logits, &trace.shape[1..]).unwrap()).unwrap()
}

fn broken(violations: &[Violation]) -> Vec<usize> {
    violations.iter().map(|violation| violation.rule).collect()
}

#[test]
fn a_verdict_is_that_of_the_boolean_evaluator() {
    for seed in seeds(200) {
        let rng = &mut Rng::with_seed(seed);
        let rules = random_rules(rng, Forms::new(Untils::Anywhere).comparisons(seed % 2 == 0));
        let trace = random_trace(rng);
        let atoms = trace.rows(0);
        let expected = Vec::from_iter((0..RULES).filter(|&rule| !truths(&rules[rule], &atoms)[0]));
        let source = source("", &rules);
        let violations = verify(&Program::from_source(&source).unwrap(), &trace);
        assert_eq!(broken(&violations), expected, "seed {seed}:\n{source}");
        assert!(violations.iter().all(|violation| violation.frame < Some(trace.lengths[0])));
    }
}

#[test]
fn under_compat_dtl_a_verdict_is_the_sign_of_the_score() {
    for seed in seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let source =
            source("gamma inf; compat dtl", &random_rules(rng, Forms::new(Untils::Outermost)));
        let (program, mut trace) = (Program::from_source(&source).unwrap(), random_trace(rng));
        let violations = verify(&program, &trace);
        trace.logits.iter_mut().for_each(|logit| *logit = logit.signum());
        let scores = trace.value(&program.interpret::<f64>("rules").unwrap()).remove(0);
        let expected = Vec::from_iter((0..RULES).filter(|&rule| scores[rule] < 0.0));
        assert_eq!(broken(&violations), expected, "seed {seed}:\n{source}");
    }
}

#[test]
fn under_scores_softmax_the_likeliest_class_is_the_label() {
    for seed in seeds(40) {
        let rng = &mut Rng::with_seed(seed);
        let source = source("scores softmax", &random_rules(rng, Forms::new(Untils::Anywhere)));
        let (program, trace) = (Program::from_source(&source).unwrap(), random_trace(rng));
        let rows = trace.rows(0);
        let likeliest =
            |t: usize| (0..rows.len()).max_by(|&a, &b| rows[a][t].total_cmp(&rows[b][t]));
        let labels = Labels::from_iter((0..trace.lengths[0]).filter_map(likeliest));
        let one_hot = Batch::new(rows.len(), &trace.lengths, |atom, t| {
            if likeliest(t) == Some(atom) { 1.0 } else { -1.0 }
        });
        let by_sign = Program::from_source(&source.replace("softmax", "logits")).unwrap();
        assert_eq!(verify(&program, &trace), verify(&by_sign, &one_hot), "seed {seed}");
        assert_eq!(program.verify_labels(&labels).unwrap(), verify(&by_sign, &one_hot));
    }
}

#[test]
fn the_command_agrees_with_the_sign_of_run_at_gamma_inf() {
    for seed in seeds(4) {
        let (rng, folder) = (&mut Rng::with_seed(seed), Folder::new());
        let forms = Forms::new(Untils::Anywhere).comparisons(seed % 2 == 0);
        folder.write("rules.ltl", source("", &random_rules(rng, forms)));
        let batch = Batch::random(ATOMS.len(), &[90, 1, 7], rng);
        folder.write_npy("x.npy", &batch.shape.map(|extent| extent as u64), &batch.logits);
        let arguments = "rules.ltl x.npy --len L=90,1,7 --json";
        let scores = folder.ltlc(&format!("run {arguments} --gamma inf")).exits(0).json();
        let mut expected = Vec::new();
        for (item, rule) in (0..3).flat_map(|item| (0..RULES).map(move |rule| (item, rule))) {
            if scores["rules"][item][rule].to_string().trim_matches('"').starts_with('-') {
                expected.push(format!(r#""x[{item}]" "r{rule}""#));
            }
        }
        let verdicts = folder.ltlc(&format!("verify {arguments}")).exits(1).json();
        let violations = verdicts["violations"].as_array().unwrap().iter();
        let found = violations.map(|one| format!("{} {}", one["trace"], one["rule"]));
        assert_eq!(Vec::from_iter(found), expected, "seed {seed}:\n{}", folder.read("rules.ltl"));
    }
}
