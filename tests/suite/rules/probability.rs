//! `semantics probability` and `joint`: against the sum over all traces, and on every engine.

use fastrand::Rng;
use ltlc::{Kernel, Options, Program, Real, Semantics};

use super::batch::{Batch, OUTPUTS, Results};
use super::enumeration::{Case, log_sum_exp};
use crate::support::{Folder, error_of, has_cuda_host, has_native, seeds, shared};

const MIXED: &str = "atoms a, b, c, d, e
    BD(a, b); FC(c, a); BD(e, c); Ex(a, d); Ex(d, a); Ip(b, e); F a | G !a
    G(a -> F[0, 40] (b | c)); MinDuration(d, 3); G(e -> previously[2, 4] a)";

fn scores(source: &str, batch: &Batch) -> Vec<f64> {
    let kernel = Program::from_source(source).unwrap().interpret::<f64>("rules").unwrap();
    batch.value(&kernel).remove(0)
}

fn states(source: &str) -> usize {
    let core = Program::from_source(source).unwrap().emit::<f64>("rules", "core").unwrap();
    let (_, shape) = core.split_once("table forward: f64[L + 1, ").unwrap();
    shape.split_once(']').unwrap().0.parse().unwrap()
}

#[test]
fn a_score_is_the_log_odds_over_all_traces() {
    for seed in seeds(150) {
        let is_joint = seed % 2 == 0;
        let semantics = if is_joint { "semantics joint" } else { "semantics probability" };
        let case = Case::new(seed, semantics, &mut Rng::with_seed(seed));
        let outcome = |trace| (case.log_probability(trace), case.broken(trace));
        let traces = case.traces();
        let outcomes = Vec::from_iter(traces.iter().map(outcome));
        let log_odds = |rule: usize| {
            let holds = |broken: &Vec<usize>| broken.iter().all(|&it| !is_joint && it != rule);
            let mass = |verdict| {
                log_sum_exp(outcomes.iter().filter(|it| holds(&it.1) == verdict).map(|it| it.0))
            };
            mass(true) - mass(false)
        };
        let expected =
            Vec::from_iter((0..if is_joint { 1 } else { case.rules.len() }).map(log_odds));
        let got = scores(&case.source, &case.batch);
        assert!(
            error_of(&got, &expected, 1.0) < 1e-9,
            "{got:?}, not {expected:?}:\n{}",
            case.source
        );
    }
}

fn assert_precise<T: Real>(kernel: &Kernel<T>, batch: &Batch, exact: &Results, what: &str) {
    let mut errors = batch.run(kernel, &OUTPUTS, None).errors::<T>(exact);
    errors.retain(|&(_, share)| share > 1.0);
    assert!(errors.is_empty(), "{errors:?} in {} on {what}", T::NAME);
}

#[test]
fn every_engine_agrees_with_the_interpreter() {
    let rng = &mut Rng::with_seed(0);
    let batch = Batch::random(5, &[37, 1, 130, 64, 9], rng);
    for settings in ["probability; scores softmax", "probability", "joint; scores softmax"] {
        let rules =
            if settings.contains("joint") { MIXED.replace("40", "4") } else { MIXED.into() };
        let program = Program::from_source(&format!("semantics {settings}\n{rules}")).unwrap();
        let exact = batch.run(&program.interpret::<f64>("rules").unwrap(), &OUTPUTS, None);
        assert_precise(&program.jit::<f32>("rules").unwrap(), &batch, &exact, settings);
        if settings.contains("joint") && has_native() && has_cuda_host() {
            assert_precise(&program.native::<f64>("rules").unwrap(), &batch, &exact, "native");
            assert_precise(
                &program.cuda_host::<f32>("rules").unwrap(),
                &batch,
                &exact,
                "cuda-host",
            );
        }
    }
}

#[test]
fn a_long_trace_keeps_the_precision_of_f32() {
    let source = "atoms a, b, c; semantics probability; scores softmax; F a; Ex(a, b); G(b -> F c)";
    let program = Program::from_source(source).unwrap();
    let rng = &mut Rng::with_seed(1);
    // `a` is so rare that it is about as likely as not ever to be drawn.
    let batch = Batch::new(3, &[20_000], |atom, _| rng.f64() - if atom == 0 { 9.5 } else { 0.0 });
    let exact = batch.run(&program.jit::<f64>("rules").unwrap(), &OUTPUTS, None);
    assert!(exact.outputs[0][0].abs() < 1.0);
    assert_precise(&program.jit::<f32>("rules").unwrap(), &batch, &exact, "one item");
}

#[test]
fn a_nan_spoils_only_its_item_and_only_through_a_named_atom() {
    let mut batch = Batch::new(2, &[3, 3, 3], |_, t| t as f64);
    batch.logits[2] = f64::NAN;
    batch.logits[6 + 3] = f64::NAN;
    let got = scores("atoms a, b; semantics probability; a", &batch);
    assert!(got[0].is_nan() && got[1].abs() < 1e-12 && got[2].abs() < 1e-12, "{got:?}");
}

#[test]
fn rules_of_one_shape_are_one_loop_and_rules_of_one_meaning_one_row() {
    let core = |atoms: usize| {
        let names = Vec::from_iter((0..atoms).map(|atom| format!("a{atom}"))).join(", ");
        let rules = "forall x in atoms, y in atoms if x != y: Ex(x, y)";
        let source = format!("atoms {names}; semantics probability; scores softmax; {rules}");
        Program::from_source(&source).unwrap().emit::<f32>("rules", "core").unwrap()
    };
    let loops = |core: String| core.matches(" for %").count();
    assert!(core(30).contains("table state: f64[435, L + 1]"));
    assert_eq!(loops(core(30)), loops(core(7)));
}

#[test]
fn rules_of_one_automaton_may_name_different_numbers_of_atoms() {
    let source = "atoms a, b; scores softmax; semantics probability; NotNext(a, b); G(b -> G b)";
    // Each forbids one of the four traces: a b, and b a.
    let got = scores(source, &Batch::new(2, &[2], |atom, t| f64::from(atom + t == 0)));
    let odds = 1f64.exp();
    let expected = [(1.0 + 2.0 / odds).ln(), (1.0 + 2.0 * odds).ln()];
    assert!(error_of(&got, &expected, 1.0) < 1e-12, "{got:?}");
}

#[test]
fn a_window_is_a_counter() {
    for (rule, expected) in [
        ("G(a -> F[0, 300] b)", 302),
        ("G(a -> previously[0, 300] b)", 302),
        ("MaxDuration(a, 3000)", 3002),
        ("MinDuration(a, 200)", 202),
    ] {
        let source = format!("atoms a, b, c; semantics joint; scores softmax; {rule}");
        assert_eq!(states(&source), expected, "{rule}");
    }
}

#[test]
fn many_atoms_in_one_condition_are_two_letters() {
    let names = Vec::from_iter((0..200).map(|atom| format!("a{atom}"))).join(", ");
    let source = format!("atoms {names}; semantics probability; rule G(exists x in atoms: x)");
    let got = scores(&source, &Batch::new(200, &[2], |_, _| 0.0));
    assert!((got[0] - 199.0 * 2f64.ln()).abs() < 1e-9, "{got:?}");
}

#[test]
fn real_rules_have_small_automata() {
    let Some(folder) = shared("conformance/programs") else { return };
    for (file, expected) in [("breakfast.ltl", 331), ("salads18.ltl", 1419)] {
        let rules = std::fs::read_to_string(folder.join(file)).unwrap();
        assert_eq!(
            states(&format!("semantics joint; scores softmax\n{rules}")),
            expected,
            "{file}"
        );
    }
}

#[test]
fn an_automaton_over_the_limit_is_refused_by_the_name_of_its_rule() {
    let folder = Folder::new();
    folder.write("a.ltl", "atoms a, b; F a; rule late: G(a -> F[40, 40] b)");
    let error = folder.ltlc("check a.ltl --semantics probability").error();
    assert!(error.contains("rule `late` is over the limit of 100,000 states"), "{error}");
    folder.write("b.ltl", "atoms a, b, c; G(a -> F[0, 400] c); rule second: G(b -> F[0, 400] !c)\nG(c -> F[0, 400] a)");
    let error = folder.ltlc("check b.ltl --semantics joint").error();
    assert!(error.contains("takes the joint automaton over the limit"), "{error}");
}

#[test]
fn the_word_is_a_setting_only_where_it_could_be_no_atom() {
    let source = "atoms semantics, joint\nsemantics joint\nsemantics U joint\nsemantics\njoint";
    let program = Program::from_source(source).unwrap();
    assert_eq!(program.signatures()[0].semantics, Semantics::Joint);
    assert_eq!(program.signatures()[0].rules, ["joint"]);
    assert_eq!(program.rule_names(), ["semantics U joint", "semantics", "joint"]);
    let overridden = Options::default().semantics(Semantics::Smooth).parse(source).unwrap();
    assert_eq!(overridden.signatures()[0].rules.len(), 3);

    for (source, expected) in [
        ("atoms a; semantics exact; a", "`smooth`, `probability` or `joint`"),
        ("atoms a; semantics joint; semantics joint; a", "`semantics` is set twice"),
        ("atoms a; semantics probability; a > 1", "cannot be used under `semantics probability`"),
        ("dp f(x: real) { semantics joint; return x }", "this setting is for rules"),
    ] {
        let error = Program::from_source(source).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
