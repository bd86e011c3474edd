//! Recurrences whose candidates are random sums of factors, over random nests of loops.

use fastrand::Rng;
use ltlc::{Options, Smoothing};

use super::{compare, has_new_table};
use crate::support::seeds;

/// Loops that may each have a condition, as one comprehension.
fn clauses(loops: &[String]) -> String {
    let parts = loops.iter().map(|it| it.split_once(" if ").unwrap_or((it, "")));
    let (loops, mut conditions): (Vec<_>, Vec<_>) = parts.unzip();
    conditions.retain(|it| !it.is_empty());
    let test = if conditions.is_empty() { "" } else { " if " };
    loops.join(" ") + test + &conditions.join(" and ")
}

fn source(rng: &mut Rng) -> String {
    let (steps, towards, rows, end) = match rng.u8(..4) {
        0 => ("rev(0..T)", "+", "(T - t)", "0"),
        1 => ("2..=T", "-", "t", "T"),
        _ => ("1..=T", "-", "t", "T"),
    };
    let mut loops = Vec::new();
    let mut add = |rng: &mut Rng, counter: &'static str, otherwise, ranges: &[&str]| {
        let is_looped = rng.u8(..4) > 0;
        let range = rng.choice(ranges).unwrap();
        loops.extend(is_looped.then(|| format!("for {counter} in {range}")));
        if is_looped { counter } else { otherwise }
    };
    let p = add(
        rng,
        "p",
        "a",
        &["0..S", "0..S", "0..S", "1..S", "0..a", "0..S if p != a", "0..S if p > a"],
    );
    let q = add(rng, "q", "b", &["0..R", "0..R", "rev(0..R)", "0..R if q != 1", "b..R"]);
    let windows =
        [format!("1..=min(S, {rows})"), format!("1..=S if d <= {rows}"), format!("2..={rows}")];
    let d = add(rng, "d", "1", &windows.each_ref().map(String::as_str));
    rng.shuffle(&mut loops);

    let mut terms = vec![format!("v[t {towards} {d}, {p}, {q}]")];
    for _ in 0..rng.u8(1..4) {
        let [i, j] = [(); 2].map(|()| rng.choice(["a", p]).unwrap());
        let [k, l] = [(); 2].map(|()| rng.choice(["b", q]).unwrap());
        let step = rng.choice(["t % T".into(), format!("(t {towards} {d}) % T")]).unwrap();
        terms.push(match rng.u8(..7) {
            0 | 1 => format!("m[{p}, {i}]"),
            2 => format!("n[{k}, {l}]"),
            3 => format!("x[{step}, {i}, {k}]"),
            4 => format!("-y[{j}, {k}]"),
            5 => format!("0.25 * abs({p} - a) - 0.5 * {d}"),
            _ => format!("(if {i} == a then 0 else m[{j}, a])"),
        });
    }
    let max = rng.choice(["max", "max", "min"]).unwrap();
    let other = if loops.is_empty() || rng.u8(..5) == 0 { "y[a, b], " } else { "" };
    let inner = loops.split_off(if rng.u8(..3) == 0 { loops.len() / 2 } else { 0 });
    let mut best = format!("{max}({other}{} {})", terms.join(" + "), clauses(&inner));
    if !loops.is_empty() {
        best = format!("{max}({best} + x[0, a, b] {})", clauses(&loops));
    }
    let columns =
        rng.choice(["a in 0..S, b in 0..R", "b in 0..R, a in 0..S", "a in 1..S, b in 0..R"]);
    let columns = columns.unwrap();
    format!(
        "dp f(x: [T, S, R], shared m: [S, S], n: [R, R], y: [S, R]) {{
           table v[T + 1, S, R] = 0
           for t in {steps}, {columns} {{ v[t, a, b] = {best} }}
           return {max}(v[{end}, a, b] for a in 0..S for b in 0..R)
         }}"
    )
}

#[test]
fn random_sums_of_factors_keep_their_results() {
    let mut factored = 0;
    for seed in seeds(16) {
        let source = source(&mut Rng::with_seed(seed));
        println!("{seed}: {source}");
        let smoothing = if seed % 4 == 3 { Smoothing::Hard } else { Smoothing::Soft };
        let program = Options::default().smoothing(smoothing).parse(&source).unwrap();
        if has_new_table(&program, "f") {
            factored += 1;
            compare(&program, "f", &program.jit::<f32>("f").unwrap());
        }
    }
    assert!(factored > 0);
}
