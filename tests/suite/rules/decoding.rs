//! Decoding against the best of all traces, by each of its methods, and conflicts likewise.

use std::cell::Cell;
use std::time::Duration;

use fastrand::Rng;
use ltlc::{Decoded, Decoding, Labels, Program, Status, View};

use super::batch::Batch;
use super::enumeration::{Case, Trace, log_sum_exp, sequences, trace_of};
use super::formula::ATOMS;
use crate::support::seeds;

/// Room for the whole product, for only a few rules at a time, and for nothing but the beam.
const ROOM: [usize; 3] = [1 << 20, 160, 0];

struct Prices {
    switch: f64,
    transitions: Option<Vec<f64>>,
    rule: f64,
}

impl Prices {
    fn random(rng: &mut Rng, classes: Option<usize>) -> Prices {
        let entry =
            |rng: &mut Rng| if rng.u8(..8) == 0 { f64::NEG_INFINITY } else { rng.f64() - 0.5 };
        let classes = classes.filter(|_| rng.u8(..3) == 0);
        Prices {
            switch: rng.choice([0.0, 0.3, 2.0]).unwrap(),
            transitions: classes.map(|count| (0..count * count).map(|_| entry(rng)).collect()),
            rule: if rng.u8(..4) == 0 { 3.0 * rng.f64() } else { f64::INFINITY },
        }
    }

    fn decoding(&self, room: usize) -> Decoding {
        let how = Decoding::default().switch_penalty(self.switch).rule_cost(self.rule);
        self.transitions.clone().into_iter().fold(how.max_cells(room), Decoding::transitions)
    }

    fn of(&self, trace: &Trace, softmax: bool, broken: usize) -> f64 {
        let step = |&[a, b]: &[usize; 2]| {
            let changes = if softmax { u32::from(a != b) } else { (a ^ b).count_ones() };
            let entry =
                |all: &Vec<f64>| all[a.ilog2() as usize * all.len().isqrt() + b.ilog2() as usize];
            self.transitions.as_ref().map_or(0.0, entry) - self.switch * f64::from(changes)
        };
        trace.array_windows().map(step).sum::<f64>() - (0..broken).map(|_| self.rule).sum::<f64>()
    }
}

/// Each labelling's total before the prices of rules, and the rules that it breaks.
type Judge<'a> = &'a dyn Fn(&Trace) -> (f64, Vec<usize>);

fn assert_best(
    program: &Program,
    batch: &Batch,
    prices: &Prices,
    traces: &[Trace],
    judge: Judge,
    what: &str,
) {
    let judged = Vec::from_iter(traces.iter().map(judge));
    let total = |(plain, broken): &(f64, Vec<usize>)| {
        plain - broken.iter().map(|_| prices.rule).sum::<f64>()
    };
    let best = judged.iter().map(total).fold(f64::NEG_INFINITY, f64::max);
    let allows = |rules: &[usize]| {
        judged
            .iter()
            .any(|(plain, broken)| plain.is_finite() && !rules.iter().any(|it| broken.contains(it)))
    };
    let decoder = program.decoder().unwrap();
    for room in ROOM {
        let logits = View::new(&batch.logits, &batch.shape[1..]).unwrap();
        let got = decoder.decode(logits, &prices.decoding(room)).unwrap();
        let what = format!("{got:?} with room for {room}, where the best is {best}:\n{what}");
        let Some(labels) = &got.labels else {
            assert!(got.status == Status::Impossible && best == f64::NEG_INFINITY, "{what}");
            assert_minimal(&got.conflict, allows, &what);
            continue;
        };
        let own = judge(&trace_of(labels));
        let is_best = |total: f64| (total - best).abs() <= 1e-9 * best.abs().max(1.0);
        assert!(got.status == Status::Optimal && got.bound == got.total, "{what}");
        assert!(is_best(got.total) && is_best(total(&own)) && got.broken == own.1, "{what}");
    }
}

fn assert_minimal(conflict: &[usize], allows: impl Fn(&[usize]) -> bool, what: &str) {
    let without = |place| [&conflict[..place], &conflict[place + 1..]].concat();
    assert!(
        !allows(conflict) && (0..conflict.len()).all(|place| allows(&without(place))),
        "{what}"
    );
}

#[test]
fn the_answer_is_the_best_of_all_traces() {
    for seed in seeds(200) {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::new(seed, "", rng);
        let prices = Prices::random(rng, case.softmax.then_some(ATOMS.len()));
        let judge = |trace: &Trace| {
            (case.log_probability(trace) + prices.of(trace, case.softmax, 0), case.broken(trace))
        };
        assert_best(&case.program(), &case.batch, &prices, &case.traces(), &judge, &case.source);
    }
}

#[test]
fn so_it_is_with_durations_beside_other_rules() {
    let forms = [
        "MinDuration($, #)",
        "MaxDuration($, #)",
        "MinDuration($, 2) & MaxDuration($, #)",
        "G(($ & !prev $) -> G[0, #] $)",
        "NotNext($, @)",
        "BD($, @)",
        "F $",
        "G($ -> F[0, #] @)",
    ];
    for seed in seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let mut rule = |_| {
            let form = rng.choice(forms).unwrap().replace('#', &rng.usize(1..4).to_string());
            let form = form.replace('$', ATOMS[rng.usize(..3)]).replace('@', ATOMS[rng.usize(..3)]);
            format!("rule {form}\n")
        };
        let source =
            format!("atoms a, b, c; scores softmax\n{}", String::from_iter((0..4).map(&mut rule)));
        let program = Program::from_source(&source).unwrap();
        let frames = rng.usize(4..=6);
        let mask = rng.choice([f64::NEG_INFINITY, -1e9]).unwrap();
        let batch = Batch::new(3, &[frames], |atom, _| {
            if atom > 0 && rng.u8(..12) == 0 { mask } else { 4.0 * rng.f64() }
        });
        let prices = Prices::random(rng, Some(3));
        let rows = batch.rows(0);
        let judge = |trace: &Trace| {
            let classes = || trace.iter().map(|bits| bits.ilog2() as usize);
            let score = |(t, class): (usize, usize)| {
                rows[class][t] - log_sum_exp(rows.iter().map(|it| it[t]))
            };
            let broken = program.verify_labels(&classes().collect()).unwrap();
            let plain = classes().enumerate().map(score).sum::<f64>() + prices.of(trace, true, 0);
            (plain, broken.iter().map(|violation| violation.rule).collect())
        };
        let what = format!("# seed {seed}\n{source}");
        assert_best(&program, &batch, &prices, &sequences(&[1, 2, 4], frames), &judge, &what);
    }
}

#[test]
fn a_conflict_is_found_exactly_where_no_trace_obeys() {
    let mut conflicts = 0;
    for seed in seeds(150) {
        let case = Case::new(seed, "", &mut Rng::with_seed(seed));
        let conflict = case.program().conflict(Duration::MAX);
        let broken = Vec::from_iter(case.traces().iter().map(|trace| case.broken(trace)));
        let Some(conflict) = conflict else { continue };
        conflicts += 1;
        assert!(
            broken.iter().all(|it| conflict.iter().any(|rule| it.contains(rule))),
            "{}",
            case.source
        );
        // Some length of trace obeys what is left without any one rule.
        for left_out in conflict.iter().filter(|_| conflict.len() > 1) {
            let others = conflict.iter().filter(|&rule| rule != left_out);
            let options =
                others.fold(ltlc::Options::default(), |it, rule| it.rule(format!("r{rule}")));
            let decoder = options.parse(&case.source).unwrap().decoder().unwrap();
            let allows = |frames| {
                let logits = vec![-1.0; ATOMS.len() * frames];
                let logits = View::new(&logits, &[ATOMS.len(), frames]).unwrap();
                decoder.decode(logits, &Decoding::default()).unwrap().labels.is_some()
            };
            assert!((1..20).any(allows), "{}", case.source);
        }
    }
    assert!(conflicts > 10 || seeds(150) != (0..150));
}

fn decode(source: &str, batch: &Batch, how: &Decoding) -> Vec<Decoded> {
    let decoder = Program::from_source(source).unwrap().decoder().unwrap();
    let logits = View::new(&batch.logits, &batch.shape).unwrap();
    decoder.decode_batch(logits, Some(&batch.lengths), how).unwrap()
}

#[test]
fn each_item_has_its_own_length_and_status() {
    let mut batch = Batch::new(2, &[3, 1, 2], |atom, _| 2.0 * atom as f64);
    batch.logits[12] = f64::NAN;
    let got = decode(
        "atoms a, b; scores softmax; F a; G true; X[!] true; a",
        &batch,
        &Decoding::default(),
    );
    assert_eq!(got[0].labels, Some(Labels::from_iter([0, 1, 1])));
    assert_eq!((got[1].status, &got[1].conflict[..]), (Status::Impossible, &[2][..]));
    assert!(got[2].status == Status::Unknown && got[2].total.is_nan());
}

#[test]
fn a_rule_that_is_never_broken_needs_no_automaton() {
    let source = "atoms a, b; rule late: G(a -> F[40, 40] b)";
    let got = decode(source, &Batch::new(2, &[50], |_, _| -2.0), &Decoding::default());
    assert_eq!(got[0].status, Status::Optimal);
}

#[test]
fn a_search_that_is_cut_short_says_so_and_still_obeys() {
    let names = Vec::from_iter((0..12).map(|atom| format!("a{atom}"))).join(", ");
    let source = format!("atoms {names}; scores softmax; forall x in atoms: Once(x)");
    let program = Program::from_source(&source).unwrap();
    let rng = &mut Rng::with_seed(0);
    let batch = Batch::new(12, &[40], |_, _| 6.0 * rng.f64());
    let logits = View::new(&batch.logits, &batch.shape).unwrap();
    let how = Decoding::default().time_limit(Duration::from_secs(3600)).max_cells(1 << 14);
    let decoder = program.decoder().unwrap();
    let cut_at = |rules| {
        decoder.decode_watched(logits, None, &how, &|at| at.rules < rules).unwrap().remove(0)
    };

    let cut = cut_at(5);
    assert_eq!(cut.status, Status::Feasible);
    assert_eq!(program.verify_labels(cut.labels.as_ref().unwrap()).unwrap(), []);
    assert!(cut.total < cut.bound && cut.bound < 0.0);
}

const HOUR: Duration = Duration::from_secs(3600);

/// Rules 0 to 23 ask for each class, and their product has 2²⁴ states.
fn each_class_and(more: &str) -> Program {
    let names = Vec::from_iter((0..24).map(|atom| format!("c{atom}"))).join(", ");
    let source = format!("atoms {names}; scores softmax; forall x in atoms: F x\n{more}");
    Program::from_source(&source).unwrap()
}

/// Decodes items whose own labels are the 24 classes in turn.
fn in_turn(program: &Program, items: usize, goes_on: &dyn Fn(usize, usize) -> bool) -> Decoded {
    let batch = Batch::new(24, &vec![48; items], |atom, t| if t / 2 == atom { 9.0 } else { 0.0 });
    let logits = View::new(&batch.logits, &batch.shape).unwrap();
    let how = Decoding::default().time_limit(HOUR);
    let decoder = program.decoder().unwrap();
    decoder.decode_watched(logits, None, &how, &|at| goes_on(at.item, at.rules)).unwrap().remove(0)
}

#[test]
fn a_time_limit_adds_no_work_before_an_easy_answer() {
    let got = in_turn(&each_class_and(""), 1, &|_, rules| {
        assert_eq!(rules, 0);
        true
    });
    assert_eq!(got.status, Status::Optimal);
}

#[test]
fn a_batch_gives_up_only_once_on_the_automaton_of_all_rules() {
    let got = in_turn(&each_class_and(""), 3, &|item, _| {
        assert_eq!(item, 0);
        false
    });
    assert_eq!(got.status, Status::Optimal);
}

#[test]
fn a_rule_too_large_for_the_fallback_is_no_error() {
    let batch = Batch::new(2, &[2], |atom, t| [[3.0, -1.0], [-2.0, 2.0]][atom][t]);
    let source = "atoms a, b; F[0, 200000] a";
    let how = Decoding::default().time_limit(HOUR);
    assert_eq!(decode(source, &batch, &how)[0].status, Status::Optimal);

    // Only the first search is cut short, so the fallback meets the rule.
    let decoder = Program::from_source(source).unwrap().decoder().unwrap();
    let logits = View::new(&batch.logits, &batch.shape).unwrap();
    let was_cut = Cell::new(false);
    let got = decoder.decode_watched(logits, None, &how, &|_| was_cut.replace(true)).unwrap();
    assert_eq!(got[0].status, Status::Unknown);
}

#[test]
fn a_conflict_of_two_rules_is_found_without_the_others() {
    for class in [0, 23] {
        let program = each_class_and(&format!("G !c{class}"));
        let got = in_turn(&program, 1, &|_, rules| {
            assert!(rules < 5);
            true
        });
        assert_eq!((got.status, got.conflict), (Status::Impossible, vec![class, 24]));
        assert_eq!(program.conflict(HOUR), Some(vec![class, 24]));
    }
}

#[test]
fn a_total_that_overflows_is_no_conflict_and_no_answer() {
    let source = "atoms a, b; scores softmax; G b; F b; F(a | b)";
    let decoder = Program::from_source(source).unwrap().decoder().unwrap();
    let logits = View::new(&[0.0, 0.0, -1.7e308, -1.7e308], &[2, 2]).unwrap();
    let got = decoder.decode(logits, &Decoding::default()).unwrap();
    assert_eq!((got.status, got.conflict), (Status::Impossible, vec![]));

    let logits = View::new(&[-1.0; 8], &[2, 4]).unwrap();
    let error = decoder.decode(logits, &Decoding::default().transitions([1e308; 4])).unwrap_err();
    assert!(error.to_string().contains("could overflow"), "{error}");
}

#[test]
fn a_huge_mask_hides_no_smaller_one_from_durations() {
    let rows = [[-1e30, -1e9, -1e9, 1.0, -1e9, -1e9], [-1.0, -3.0, 5.0, -1e9, 5.0, -6.0]];
    let source = "atoms a, b; scores softmax; MinDuration(a, 3); MinDuration(b, 3)";
    let got = decode(source, &Batch::new(2, &[6], |atom, t| rows[atom][t]), &Decoding::default());
    assert_eq!((got[0].status, got[0].total), (Status::Optimal, -1_000_000_001.0));
}

#[test]
fn settings_are_checked_for_an_empty_batch() {
    let decoder = Program::from_source("atoms a, b; F a").unwrap().decoder().unwrap();
    let logits = View::<f64>::new(&[], &[0, 2, 3]).unwrap();
    let how = Decoding::default().rule_cost(f64::NAN);
    let error = decoder.decode_batch(logits, None, &how).unwrap_err();
    assert!(error.to_string().contains("must be a number, but is NaN"), "{error}");
}
