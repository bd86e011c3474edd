//! Memory grows no faster than the frames, and code does not grow with the rules.

use fastrand::Rng;
use ltlc::{ErrorKind, Kernel, Program, View};

use super::batch::Batch;
use super::formula::{ATOMS, Forms, Formula, Untils, source};
use crate::support::error_of;

/// Whether a value and its gradient can be had in so many bytes of tape and scratch.
fn fits(kernel: &Kernel<f32>, items: usize, frames: usize, bytes: u64) -> bool {
    let shape = [items, ATOMS.len(), frames];
    let logits = vec![-1.0; shape.iter().product()];
    let call = kernel.call().input("logits", View::new(&logits, &shape).unwrap());
    let outcome = call.threads(1).max_memory(bytes).gradient_of("loss");
    outcome.map_err(|error| assert_eq!(error.kind(), ErrorKind::Memory, "{error}")).is_ok()
}

/// The least that fits, or up to an eighth less.
fn bytes_needed(kernel: &Kernel<f32>, items: usize, frames: usize) -> u64 {
    let amounts = std::iter::successors(Some(8), |bytes| Some(bytes + bytes / 8));
    amounts.take_while(|&bytes| !fits(kernel, items, frames, bytes)).last().unwrap()
}

#[test]
fn ten_times_the_frames_take_at_most_fifteen_times_the_memory() {
    for rules in [
        "BD(a, b); FC(c, d); Ip(a, c); Ex(b, d)",
        "G(a -> F(b & X(c U G(d | a W (b S c)))))",
        "G(a -> F[0, 15000] G[100, 9000] (b | F[1000, inf] c))",
        "G(a > 2 * b -> (c since[100, 9000] historically[0, 15000] d) U[5, 12000] prev a)",
        "scores softmax; compat dtl; !a S a; b U c",
    ] {
        let program = Program::from_source(&format!("atoms a, b, c, d; {rules}")).unwrap();
        let kernel = program.jit("rules").unwrap();
        for items in [1, 4] {
            let bytes = bytes_needed(&kernel, items, 2_000);
            assert!(fits(&kernel, items, 20_000, 15 * bytes), "{rules}: {bytes} bytes at first");
        }
    }
}

/// The size of the kernel when it reaches the code generator.
fn statements(source: &str) -> usize {
    let program = Program::from_source(source).unwrap();
    program.emit::<f32>("rules", "loops").unwrap().lines().count()
}

#[test]
fn ten_times_the_mined_rules_take_no_more_code() {
    let mined = |atoms: usize, rules: usize| {
        let (rng, names) = (&mut Rng::with_seed(0), (0..atoms).map(|atom| format!("x{atom}")));
        let rule = |index: usize| {
            let (a, kind) = (rng.usize(..atoms), ["BD", "FC", "Ip", "Ex"][index % 4]);
            format!("rule r{index}: {kind}(x{a}, x{})\n", (a + rng.usize(1..atoms)) % atoms)
        };
        let rules = String::from_iter((0..rules).map(rule));
        statements(&format!("atoms {}\n{rules}", Vec::from_iter(names).join(", ")))
    };
    let (few, many) = (mined(48, 2_000), mined(150, 20_000));
    assert!(many <= few + few / 4, "{few} statements, and then {many}");
}

#[test]
fn comparisons_of_one_shape_share_a_loop() {
    let bands = |count: usize| {
        let rule = |index: usize| {
            let atom = ATOMS[index * index % 3];
            let relation = ["<", ">=", "<="][index % 3];
            format!("rule G(sqrt(({atom} - {index}.5) ^ 2 + d ^ 2) {relation} {})\n", index + 1)
        };
        statements(&format!("atoms a, b, c, d\n{}", String::from_iter((0..count).map(rule))))
    };
    let few = bands(20);
    let many = bands(2_000);
    assert!(many <= few + few / 20, "{few} statements, and then {many}");
}

/// So it compiles and runs as fast.
#[test]
fn a_quantifier_gives_the_kernel_of_its_rules_written_out() {
    let atoms = Vec::from_iter((0..48).map(|atom| format!("a{atom}")));
    let kernel = |rules: &str| {
        let program = Program::from_source(&format!("atoms {}\n{rules}", atoms.join(", ")));
        program.unwrap().emit::<f32>("rules", "loops").unwrap()
    };
    let with_each = |x| atoms.iter().map(move |y| format!("rule BD({x}, {y})\n"));
    let written = String::from_iter(atoms.iter().flat_map(with_each));
    assert_eq!(kernel("rule forall x in atoms, y in atoms: BD(x, y)"), kernel(&written));
}

#[test]
fn arithmetic_that_doubles_sixty_times_costs_sixty_steps() {
    let half = |level: usize| format!("def h{}(x) = h{level}((x + x) / 2)\n", level + 1);
    let defs = String::from_iter((0..60).map(half));
    let source = format!("atoms a; gamma inf\ndef h0(x) = x > 1\n{defs}rule F h60(a)");
    let program = Program::from_source(&source).unwrap();
    let batch = Batch::new(1, &[3], |_, t| [0.5, 3.0, -2.0][t]);
    assert_eq!(batch.value(&program.jit::<f32>("rules").unwrap())[0], [2.0]);
}

fn irregular(count: usize) -> String {
    let rng = &mut Rng::with_seed(0);
    let forms = Forms::new(Untils::Anywhere).comparisons(true);
    source("", &Vec::from_iter((0..count).map(|_| Formula::random(rng, 6, forms))))
}

#[test]
fn ten_times_the_irregular_rules_take_little_more_code() {
    let (few, many) = (statements(&irregular(200)), statements(&irregular(2_000)));
    assert!(many <= few + few / 2, "{few} statements, and then {many}");
}

#[test]
fn a_thousand_irregular_rules_run() {
    let program = Program::from_source(&irregular(1_000)).unwrap();
    let batch = Batch::random(ATOMS.len(), &[9], &mut Rng::with_seed(0));
    let exact = batch.value(&program.interpret::<f64>("rules").unwrap()).concat();
    let got = batch.value(&program.jit::<f64>("rules").unwrap()).concat();
    assert!(error_of(&got, &exact, 1.0) <= 1e-9);
}

/// A copy would read every frame, where the checks on ordinary logits read only the first.
#[test]
fn the_checks_on_logits_add_no_table() {
    let tables = |setting: &str| {
        let program =
            Program::from_source(&format!("atoms a, b, c, d, e; BD(a, b); F c; {setting}"));
        let text = program.unwrap().emit::<f32>("rules", "opt").unwrap();
        Vec::from_iter(text.lines().filter(|line| line.starts_with("table ")).map(str::to_owned))
    };
    assert_eq!(tables(""), tables("scores logits"));
    assert_eq!(tables(""), tables("scores logits; gamma inf"));
}
