//! Temporal logic: a set of rules goes in, and a Core function of `logits` comes out.
//!
//! `meaning` turns each `formula` into `step`s, `group` gathers the steps of one shape, and `lower`
//! writes a loop for each group. For the exact probability, it writes loops over each `automaton`.
//! Nothing after this module knows a temporal operator.

mod arithmetic;
pub mod automaton;
mod comparison;
mod expression;
mod formula;
mod group;
mod kind;
mod lower;
mod meaning;
mod operator;
mod plan;
mod print;
mod rule_set;
mod step;

pub use arithmetic::{Arithmetic, Function, Number, Operator, Quantity};
pub use formula::{Formula, Formulas, Node};
pub use lower::{refuse_distributions, refuse_softmax_twice};
pub use operator::{Infix, Prefix, Relation, Search, Tense, Window};
pub use rule_set::{Rule, RuleSet};
