//! From the labels in a file to the atoms' indices.

use crate::Labels;
use crate::check::Atoms;
use crate::diag::{closest, code, list};

/// The labels that files may use.
pub struct Vocabulary<'a> {
    pub(super) names: &'a [String],
    atoms: Atoms,
}

impl<'a> Vocabulary<'a> {
    /// The names are distinct.
    pub fn new(names: &'a [String]) -> Self {
        let mut atoms = Atoms::default();
        names.iter().for_each(|name| _ = atoms.add(name));
        Vocabulary { names, atoms }
    }

    pub(super) fn has(&self, label: &str) -> bool {
        self.atoms.find(label).is_some()
    }

    pub(super) fn index(&self, label: &str, line: usize) -> Result<usize, String> {
        self.atoms.find(label).map(|row| row as usize).ok_or_else(|| {
            let hint = match closest(label, self.names.iter().map(String::as_str)) {
                Some(guess) => format!("did you mean {}?", code(guess)),
                None if label.parse::<usize>().is_ok() => "write names, not indices".to_owned(),
                None => self.sample(),
            };
            format!("line {line} has the unknown label {}\n  = hint: {hint}", code(label))
        })
    }

    /// The first atoms, which show it where the atoms file was read otherwise than it was meant.
    fn sample(&self) -> String {
        const SHOWN: usize = 3;
        let shown = Vec::from_iter(self.names.iter().take(SHOWN).map(|name| code(name)));
        format!("a label is just the name of an atom, such as {}", list(&shown, "or"))
    }

    /// One frame for each label, given with its line.
    pub(super) fn frames<'t>(
        &self,
        labels: impl Iterator<Item = (usize, &'t str)>,
    ) -> Result<Labels, String> {
        let mut frames = Labels::default();
        let mut previous = ("", 0);
        for (line, label) in labels.filter(|(_, label)| !label.is_empty()) {
            if label != previous.0 {
                previous = (label, self.index(label, line)?);
            }
            frames.push(previous.1, 1);
        }
        if frames.frames() == 0 { Err("it has no labels".to_owned()) } else { Ok(frames) }
    }
}
