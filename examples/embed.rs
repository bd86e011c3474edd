//! Embeds the JIT: compiles two rules, then repairs a trace by descending their loss.

use ltlc::{Error, Program, View};

const RULES: &str = "
    atoms take_cup, pour_coffee
    gamma 4
    rule cup_first: BD(pour_coffee, take_cup)
    rule poured: F pour_coffee
";

/// Public, so that a test can run it.
pub fn main() -> Result<(), Error> {
    let program = Program::from_source(RULES)?;
    let kernel = program.jit::<f32>("rules")?;

    // A row for each atom and a column for each frame. Coffee is poured before there is a cup.
    let mut logits = vec![-2.0, -2.0, 2.0, -2.0, 1.0, -2.0, -2.0, -0.5];
    for step in 0..=20 {
        let result =
            kernel.call().input("logits", View::new(&logits, &[2, 4])?).gradient_of("loss")?;
        if step % 10 == 0 {
            println!("step {step}: loss {:.3}", result.outputs.get("loss")?[0]);
            let scores = result.outputs.get("rules")?.iter();
            for (rule, score) in kernel.signature().rules.iter().zip(scores) {
                println!("  {rule}: {score:+.2}");
            }
        }
        for (logit, slope) in logits.iter_mut().zip(result.gradients.get("logits")?.iter()) {
            *logit -= slope;
        }
    }

    // A smooth score is no verdict, but this is.
    assert_eq!(program.verify_logits(View::new(&logits, &[2, 4])?)?, []);
    Ok(())
}
