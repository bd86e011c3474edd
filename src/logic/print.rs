//! Formulas as source text.
