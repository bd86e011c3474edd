//! From the labels in a file to the atoms' indices.

use ltlc::Labels;
use ltlc::internals::{Atoms, closest, code, is_header_of_names, list};

use super::cell::{is_number, number};

/// The labels that files may use: the atoms' names, or their indices.
pub struct Vocabulary<'a> {
    pub names: &'a [String],
    atoms: Atoms,
    /// Whether some atom is named by a number, so that no number is an index.
    has_numbers: bool,
}

impl<'a> Vocabulary<'a> {
    /// The names are distinct.
    pub fn new(names: &'a [String]) -> Self {
        let mut atoms = Atoms::default();
        names.iter().for_each(|name| _ = atoms.add(name));
        Vocabulary { names, atoms, has_numbers: names.iter().any(|name| whole(name).is_some()) }
    }

    pub(super) fn has(&self, label: &str) -> bool {
        self.atoms.find(label).is_some()
    }

    /// Whether a file whose last label is this one has class numbers. It then has no names.
    pub(super) fn is_numbered(&self, last: &str) -> bool {
        !self.has_numbers && !self.has(last) && is_number(last)
    }

    pub(super) fn index(&self, label: &str, line: usize, numbered: bool) -> Result<usize, String> {
        let class = || whole(label).filter(|&class| class < self.names.len());
        let found = if numbered { class() } else { self.atoms.find(label).map(|row| row as usize) };
        found.ok_or_else(|| {
            let hint = match closest(label, self.names.iter().map(String::as_str)) {
                _ if numbered => self.classes(),
                Some(guess) => format!("did you mean {}?", code(guess)),
                None => self.sample(),
            };
            format!("line {line} has the unknown label {}\n  = hint: {hint}", code(label))
        })
    }

    pub(super) fn classes(&self) -> String {
        format!("class numbers go from 0 to {}, in the order of the atoms", self.names.len() - 1)
    }

    /// The first atoms, which show it where the atoms file was read otherwise than it was meant.
    fn sample(&self) -> String {
        const SHOWN: usize = 3;
        let shown = Vec::from_iter(self.names.iter().take(SHOWN).map(|name| code(name)));
        format!("a label is just the name of an atom, such as {}", list(&shown, "or"))
    }

    /// One frame for each label, given with its line. A header such as `label` may come first.
    pub(super) fn frames<'t>(
        &self,
        labels: impl Iterator<Item = (usize, &'t str)>,
        last: &str,
    ) -> Result<Labels, String> {
        let numbered = self.is_numbered(last);
        let mut labels = labels.peekable();
        labels.next_if(|(_, first)| is_header_of_names(first) && !self.has(first));
        let mut frames = Labels::default();
        let mut previous = None;
        for (line, label) in labels {
            let index = match previous {
                Some((same, index)) if same == label => index,
                _ => self.index(label, line, numbered)?,
            };
            previous = Some((label, index));
            frames.push(index, 1);
        }
        if frames.frames() == 0 { Err("it has no labels".to_owned()) } else { Ok(frames) }
    }
}

/// `numpy.savetxt` writes 2 as `2.000e+00`.
fn whole(label: &str) -> Option<usize> {
    let value = number(label).filter(|value| *value >= 0.0 && value.fract() == 0.0);
    value.filter(|_| !label.contains(',')).map(|value| value as usize)
}
