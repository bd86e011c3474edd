//! The atoms of a file: which row of the logits each name stands for.

use rustc_hash::FxHashMap;

use crate::diag::{Diagnostic, Span, closest, code, list};
use crate::syntax::{habits, spell_atom};

/// Distinct names, in the order of their rows.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Atoms {
    names: Vec<String>,
    rows: FxHashMap<String, u32>,
    rows_by_lowercase: FxHashMap<String, Vec<u32>>,
}

impl Atoms {
    /// Gives `name` the next row. The error is the row that it already has.
    pub fn add(&mut self, name: &str) -> Result<u32, u32> {
        if let Some(&row) = self.rows.get(name) {
            return Err(row);
        }
        let row = self.names.len() as u32;
        self.names.push(name.to_owned());
        self.rows.insert(name.to_owned(), row);
        self.rows_by_lowercase.entry(name.to_lowercase()).or_default().push(row);
        Ok(row)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn into_names(self) -> Vec<String> {
        self.names
    }

    /// The row of the atom that `name` matches exactly, or else in the one way that ignores case.
    pub fn find(&self, name: &str) -> Option<u32> {
        self.rows.get(name).copied().or_else(|| match self.but_for_case(name) {
            &[row] => Some(row),
            _ => None,
        })
    }

    fn but_for_case(&self, name: &str) -> &[u32] {
        self.rows_by_lowercase.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// The error for a name that `find` does not find. `others` are the names in reach beside atoms.
    pub fn unknown(&self, name: &str, span: Span, others: &[&str]) -> Diagnostic {
        let spelled = |name: &str| code(&spell_atom(name));
        if let rows @ [_, _, ..] = self.but_for_case(name) {
            let names = rows.iter().take(4).map(|&row| spelled(&self.names[row as usize]));
            let message = format!("{} could be {}", code(name), list(&Vec::from_iter(names), "or"));
            return Diagnostic::error(span, message)
                .hint("these atoms differ only in letter case, so spell one exactly");
        }
        let is_known = |rest: &str| others.contains(&rest) || self.find(rest).is_some();
        let known = self.names.iter().map(String::as_str).chain(others.iter().copied());
        let guess = unglue(name, is_known).as_deref().map(code);
        let hint = match guess.or_else(|| closest(name, known).map(spelled)) {
            Some(guess) => format!("did you mean {guess}?"),
            None if let Some(ours) = habits::in_rules(name) => habits::advice(name, ours),
            None => {
                let mut names: Vec<_> =
                    self.names.iter().take(8).map(|name| spelled(name)).collect();
                let more = self.names.len() - names.len();
                names.extend((more > 0).then(|| format!("{more} more")));
                format!("the atoms are {}", list(&names, "and"))
            }
        };
        Diagnostic::error(span, format!("unknown atom {}", code(name))).hint(hint)
    }
}

/// `G F a` for `GFa`, if what follows the operators `is_operand`.
pub fn unglue(name: &str, is_operand: impl Fn(&str) -> bool) -> Option<String> {
    let operators = name.bytes().take(8).take_while(|byte| b"FGX".contains(byte)).count();
    let (operators, rest) =
        (1..=operators).map(|at| name.split_at(at)).find(|(_, rest)| is_operand(rest))?;
    Some(operators.chars().flat_map(|operator| [operator, ' ']).chain(rest.chars()).collect())
}
