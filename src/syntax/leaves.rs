//! What the trees of rules, `dp` blocks and graphs have in common.

use crate::diag::Span;

/// A name, a number that names a node, or what stands between double quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'s> {
    pub text: &'s str,
    /// With the quotes, if it has any.
    pub span: Span,
}

/// A setting, in a place where it may not belong: the grammar takes each one anywhere.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub span: Span,
    pub value: SettingValue,
}

/// The numbers are as written: they may be zero, negative or infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingValue {
    Gamma(f64),
    Scores(ltlc_runtime::Scores),
    Compat(ltlc_runtime::Compat),
    Smoothing(ltlc_runtime::Smoothing),
    Temperature(f64),
}
