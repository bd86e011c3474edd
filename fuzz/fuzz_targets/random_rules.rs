//! Any bytes as the seeds of a few rules, on which the JIT must match the interpreter.

#![no_main]

use fastrand::Rng;
use ltlc_fuzz::formula::{Forms, Formula, Untils, source};
use ltlc_fuzz::{check, engines_agree};

const MOST_RULES: usize = 24;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&seed, rules @ [_, ..])) = bytes.as_chunks().0.split_first() else { return };
    let rng = &mut Rng::with_seed(u16::from_le_bytes(seed).into());
    let gamma = rng.choice([0.01, 0.3, 1.0, 1.0, 4.0, 100.0, f64::INFINITY]).unwrap();
    let scores = rng.choice(["logits", "logits", "logits", "softmax"]).unwrap();
    let (compat, untils) =
        if rng.u8(..5) == 0 { ("compat dtl", Untils::Outermost) } else { ("", Untils::Anywhere) };
    let forms = Forms::new(untils).comparisons(scores == "logits" && rng.bool());
    let rule = |&seed: &[u8; 2]| {
        let depth = usize::from(seed[0] % 5);
        Formula::random(&mut Rng::with_seed(u16::from_le_bytes(seed).into()), depth, forms)
    };
    let rules = Vec::from_iter(rules.iter().take(MOST_RULES).map(rule));
    let source = source(&format!("gamma {gamma}\nscores {scores}\n{compat}"), &rules);
    engines_agree(&check(&source, &[]).unwrap(), rng.u64(..));
});
