//! Conditions on symbols: linear inequalities joined by "and" and "or".

use super::{Interval, Linear, Symbol};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    NonNegative(Linear),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

impl Formula {
    pub const TRUE: Formula = Formula::All(Vec::new());
    pub const FALSE: Formula = Formula::Any(Vec::new());

    pub fn truth(holds: bool) -> Formula {
        if holds { Formula::TRUE } else { Formula::FALSE }
    }

    pub fn non_negative(form: Linear) -> Formula {
        form.as_constant().map_or(Formula::NonNegative(form), |n| Formula::truth(n >= 0))
    }

    pub fn at_most(a: &Linear, b: &Linear) -> Formula {
        Formula::non_negative(b - a)
    }

    pub fn below(a: &Linear, b: &Linear) -> Formula {
        Formula::non_negative(b - a + -1)
    }

    pub fn equal(a: &Linear, b: &Linear) -> Formula {
        Formula::at_most(a, b).and(Formula::at_most(b, a))
    }

    pub fn within(form: &Linear, range: Interval) -> Formula {
        Formula::at_most(&range.low.into(), form).and(Formula::at_most(form, &range.high.into()))
    }

    pub fn and(self, other: Formula) -> Formula {
        Formula::all([self, other])
    }

    pub fn or(self, other: Formula) -> Formula {
        Formula::any([self, other])
    }

    pub fn all(parts: impl IntoIterator<Item = Formula>) -> Formula {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Formula::All(inner) => flat.extend(inner),
                _ if part == Formula::FALSE => return part,
                _ => flat.push(part),
            }
        }
        <[_; 1]>::try_from(flat).map_or_else(Formula::All, |[only]| only)
    }

    pub fn any(parts: impl IntoIterator<Item = Formula>) -> Formula {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Formula::Any(inner) => flat.extend(inner),
                _ if part == Formula::TRUE => return part,
                _ => flat.push(part),
            }
        }
        <[_; 1]>::try_from(flat).map_or_else(Formula::Any, |[only]| only)
    }

    /// `if self then a else b`.
    pub fn choose(&self, a: Formula, b: Formula) -> Formula {
        match (a, b) {
            (a, b) if a == Formula::TRUE => self.clone().or(b),
            (a, b) if b == Formula::TRUE => self.negated().or(a),
            (a, b) => self.clone().and(a).or(self.negated().and(b)),
        }
    }

    pub fn negated(&self) -> Formula {
        match self {
            Formula::NonNegative(form) => Formula::NonNegative(-form + -1),
            Formula::All(parts) => Formula::Any(parts.iter().map(Formula::negated).collect()),
            Formula::Any(parts) => Formula::All(parts.iter().map(Formula::negated).collect()),
        }
    }

    /// The formula with each inequality, given as the form that is not negative, replaced.
    pub fn map(&self, replace: &impl Fn(&Linear) -> Formula) -> Formula {
        match self {
            Formula::NonNegative(form) => replace(form),
            Formula::All(parts) => Formula::all(parts.iter().map(|part| part.map(replace))),
            Formula::Any(parts) => Formula::any(parts.iter().map(|part| part.map(replace))),
        }
    }

    pub fn renamed(&self, rename: &impl Fn(Symbol) -> Symbol) -> Formula {
        self.map(&|form| Formula::NonNegative(form.renamed(rename)))
    }

    /// The form of each inequality.
    pub fn atoms(&self) -> Vec<&Linear> {
        match self {
            Formula::NonNegative(form) => vec![form],
            Formula::All(parts) | Formula::Any(parts) => {
                parts.iter().flat_map(Formula::atoms).collect()
            }
        }
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + '_ {
        self.atoms().into_iter().flat_map(Linear::symbols)
    }
}
