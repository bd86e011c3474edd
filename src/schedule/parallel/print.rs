//! The text of `--emit parallel`: each stage's steps.

use std::fmt::{self, Display, Formatter};

use super::{Doacross, Doall, Parallel, Step};

impl Display for Parallel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (stage, name) in self.stages.iter().zip(["forward", "backward"]) {
            writeln!(f, "{name}")?;
            print(f, &stage.steps, 1)?;
        }
        Ok(())
    }
}

fn print(f: &mut Formatter, steps: &[Step], depth: usize) -> fmt::Result {
    let sums = |has_slots: bool| if has_slots { ", with partial sums" } else { "" };
    for step in steps {
        let line = |f: &mut Formatter, text: String| writeln!(f, "{:1$}{text}", "", 2 * depth);
        match *step {
            Step::Serial(piece, _) => line(f, format!("piece {} on one thread", piece.0))?,
            Step::Fill(piece, ..) => line(f, format!("piece {} as a shared fill", piece.0))?,
            Step::Doall(Doall { piece, reach, has_slots, .. }) => {
                let turns = if reach > 0 { ", with neighbours in turn" } else { "" };
                line(f, format!("piece {} as a doall{turns}{}", piece.0, sums(has_slots)))?;
            }
            Step::Doacross(Doacross { tile, lag, has_slots, .. }) => {
                line(
                    f,
                    format!("piece {} as a doacross with lag {lag}{}", tile.0, sums(has_slots)),
                )?;
            }
            Step::Loop(ref each) => {
                line(f, format!("piece {} on one thread, or front by front", each.whole.0))?;
                print(f, &each.body, depth + 1)?;
            }
            Step::Branch(_, ref sides) => {
                for (side, word) in sides.iter().zip(["if", "else"]).filter(|it| !it.0.is_empty()) {
                    line(f, word.into())?;
                    print(f, side, depth + 1)?;
                }
            }
        }
    }
    Ok(())
}
