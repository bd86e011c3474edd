//! What a kernel takes and gives: its entry in a library's manifest.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::abi::Role;
use crate::error::refuse;
use crate::{Error, SizeFormula};

/// A kernel's inputs, outputs and compile-time choices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// `rules`, or the name of the `dp` or `graph`.
    pub name: String,
    /// What declared the kernel.
    pub kind: KernelKind,
    /// The names of the sizes. Rules have one, `L`.
    pub sizes: Vec<String>,
    /// Which of the sizes are sums of others, as in `x: [N + M]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sums: Vec<SizeSum>,
    /// Which of the sizes are the lengths of an output table's axes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formulas: Vec<SizeFormula>,
    /// In the order of the source.
    pub inputs: Vec<Port>,
    /// `rules`, `score`, `loss` and `mean_loss` for rules, and else `value`, then those that
    /// `output` names.
    pub outputs: Vec<Port>,
    /// The name of each row of `logits`.
    pub atoms: Vec<String>,
    /// The name of each entry of the output `rules`.
    pub rules: Vec<String>,
    /// For rules, `Hard` under `gamma inf` and else `Soft`.
    pub smoothing: Smoothing,
    /// How rules read their logits.
    pub scores: Scores,
    /// Whose `W` and `S` the rules use.
    pub compat: Compat,
    /// What a rule's score is.
    #[serde(default, skip_serializing_if = "Semantics::is_smooth")]
    pub semantics: Semantics,
    /// The default gamma of rules, or else the default temperature. It is finite: under
    /// `gamma inf` it is 1 and unused.
    pub parameter: f64,
    /// The checks that can fail as the kernel runs.
    pub checks: Vec<Check>,
}

impl Signature {
    /// A kernel with no ports and every choice at its default.
    #[doc(hidden)]
    pub fn new(name: &str, kind: KernelKind) -> Signature {
        Signature {
            name: name.to_owned(),
            kind,
            sizes: Vec::new(),
            sums: Vec::new(),
            formulas: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            atoms: Vec::new(),
            rules: Vec::new(),
            smoothing: Smoothing::default(),
            scores: Scores::default(),
            compat: Compat::default(),
            semantics: Semantics::default(),
            parameter: 1.0,
            checks: Vec::new(),
        }
    }

    /// The least length of an item along any size: a trace has a frame.
    #[doc(hidden)]
    pub fn least_length(&self) -> i64 {
        i64::from(self.kind == KernelKind::Rules)
    }

    /// Whether the size cannot differ between items: a `shared` input uses it, or a formula gives it.
    #[doc(hidden)]
    pub fn is_shared_size(&self, size: usize) -> bool {
        let has_it = |input: &&Port| input.shape.iter().any(|axis| axis.size == Some(size));
        let mut users = self.inputs.iter().filter(has_it);
        let is_formula = self.formulas.iter().any(|formula| formula.size == size);
        is_formula || users.any(|input| input.shared)
    }

    /// An axis as the source writes it: `N + 1`.
    #[doc(hidden)]
    pub fn axis_text(&self, axis: &Axis) -> String {
        match (axis.size.and_then(|size| self.sizes.get(size)), axis.offset) {
            (None, extent) => extent.to_string(),
            (Some(size), 0) => size.clone(),
            (Some(size), more @ 1..) => format!("{size} + {more}"),
            (Some(size), less) => format!("{size} - {}", less.unsigned_abs()),
        }
    }

    pub(crate) fn ports(&self, role: Role) -> &[Port] {
        if role.follows_outputs() { &self.outputs } else { &self.inputs }
    }

    pub(crate) fn port(&self, role: Role, name: &str) -> Result<usize, Error> {
        let noun = if role.follows_outputs() { "output" } else { "input" };
        self.position(noun, self.ports(role).iter().map(|port| &port.name), name)
    }

    /// A port that has derivatives.
    pub(crate) fn real_port(&self, role: Role, name: &str) -> Result<usize, Error> {
        let port = self.port(role, name)?;
        if self.ports(role)[port].int {
            refuse!("input `{name}` holds integers, which have no derivative");
        }
        Ok(port)
    }

    pub(crate) fn size(&self, name: &str) -> Result<usize, Error> {
        let given = self.formulas.first().map_or(self.sizes.len(), |first| first.size);
        self.position("size", self.sizes[..given].iter(), name)
    }

    fn position<'a>(
        &self,
        noun: &str,
        names: impl Iterator<Item = &'a String> + Clone,
        name: &str,
    ) -> Result<usize, Error> {
        match names.clone().position(|other| other == name) {
            Some(position) => Ok(position),
            None => refuse!("`{}` has no {noun} `{name}`; it has {}", self.name, listed(names)),
        }
    }
}

/// Names for a message.
pub(crate) fn listed(names: impl Iterator<Item = impl Display>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// What declared a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum KernelKind {
    /// The rules of a file.
    Rules,
    /// A `dp` block.
    Dp,
    /// A `graph`.
    Graph,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Port {
    /// Its name in the source.
    pub name: String,
    /// Whether it holds integers, and so has no gradient.
    pub int: bool,
    /// Whether one array serves every item.
    pub shared: bool,
    /// Its axes, without the batch.
    pub shape: Vec<Axis>,
}

impl Port {
    /// A port of reals that has a batch axis.
    #[doc(hidden)]
    pub fn new(name: &str, shape: Vec<Axis>) -> Port {
        Port { name: name.to_owned(), int: false, shared: false, shape }
    }
}

/// The length of an axis: a size, if there is one, plus an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// An index into [`Signature::sizes`].
    pub size: Option<usize>,
    /// The number added to it.
    pub offset: i64,
}

impl Axis {
    #[doc(hidden)]
    pub fn new(size: Option<usize>, offset: i64) -> Axis {
        Axis { size, offset }
    }
}

/// A size that is the sum of others. It is named like `N + M`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SizeSum {
    /// An index into [`Signature::sizes`].
    pub size: usize,
    /// The sizes that it adds up, none of which is a sum.
    pub terms: Vec<usize>,
}

impl SizeSum {
    #[doc(hidden)]
    pub fn new(size: usize, terms: Vec<usize>) -> SizeSum {
        SizeSum { size, terms }
    }
}

/// A place in the source where a call can fail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// From 1, or 0 for a check that belongs to no line.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// The expression's text.
    pub code: String,
    /// What went wrong. `{0}`, `{1}` and so on stand for the fault's values, and `{{` for `{`.
    pub message: String,
}

impl Check {
    /// The message with the fault's values, and where in the kernel's source the check stands.
    pub(crate) fn describe(&self, kernel: &str, values: &[i64]) -> String {
        let fill = |part: &str| {
            values.iter().enumerate().fold(part.to_owned(), |text, (position, value)| {
                text.replace(&format!("{{{position}}}"), &value.to_string())
            })
        };
        let mut text = Vec::from_iter(self.message.split("{{").map(fill)).join("{");
        if self.line > 0 {
            text += &format!("\n  --> `{kernel}`, line {}, column {}", self.line, self.column);
        }
        if !self.code.is_empty() {
            text += &format!(": {}", self.code);
        }
        text
    }
}

/// How `max` and `min` of reals are smoothed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Smoothing {
    /// Log-sum-exp: every candidate has some weight.
    #[default]
    Soft,
    /// A projection on the simplex: weights hold exact zeros.
    Sparse,
    /// The plain maximum: the first largest candidate has all the weight.
    Hard,
}

/// What the entries of `logits` stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scores {
    /// An atom holds where its entry is above 0.
    #[default]
    Logits,
    /// Each frame chooses one class, and an entry counts as its log-odds against the rest.
    Softmax,
}

/// Whose definitions of `W`, `S`, `U` and `R` the rules follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compat {
    /// The language's own.
    #[default]
    None,
    /// Those of the evaluator published with the DTL paper.
    Dtl,
}

/// What a rule's score is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Semantics {
    /// The formula on the logits, with smooth minima and maxima.
    #[default]
    Smooth,
    /// The exact log-odds that a trace satisfies the rule, if its frames are independent draws.
    Probability,
    /// The same, with the conjunction of all the rules as the one rule.
    Joint,
}

impl Semantics {
    fn is_smooth(&self) -> bool {
        *self == Semantics::Smooth
    }
}
