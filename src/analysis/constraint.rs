//! Conditions on symbols: linear inequalities joined by "and" and "or".

use super::{Interval, Linear, Symbol};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    NonNegative(Linear),
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
}

impl Constraint {
    pub const TRUE: Constraint = Constraint::All(Vec::new());
    pub const FALSE: Constraint = Constraint::Any(Vec::new());

    pub fn truth(holds: bool) -> Constraint {
        if holds { Constraint::TRUE } else { Constraint::FALSE }
    }

    pub fn non_negative(form: Linear) -> Constraint {
        form.as_constant().map_or(Constraint::NonNegative(form), |n| Constraint::truth(n >= 0))
    }

    pub fn at_most(a: &Linear, b: &Linear) -> Constraint {
        Constraint::non_negative(b - a)
    }

    pub fn below(a: &Linear, b: &Linear) -> Constraint {
        Constraint::non_negative(b - a + -1)
    }

    pub fn equal(a: &Linear, b: &Linear) -> Constraint {
        Constraint::at_most(a, b).and(Constraint::at_most(b, a))
    }

    pub fn within(form: &Linear, range: Interval) -> Constraint {
        Constraint::at_most(&range.low.into(), form)
            .and(Constraint::at_most(form, &range.high.into()))
    }

    pub fn and(self, other: Constraint) -> Constraint {
        Constraint::all([self, other])
    }

    pub fn or(self, other: Constraint) -> Constraint {
        Constraint::any([self, other])
    }

    pub fn all(parts: impl IntoIterator<Item = Constraint>) -> Constraint {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Constraint::All(inner) => flat.extend(inner),
                _ if part == Constraint::FALSE => return part,
                _ => flat.push(part),
            }
        }
        <[_; 1]>::try_from(flat).map_or_else(Constraint::All, |[only]| only)
    }

    pub fn any(parts: impl IntoIterator<Item = Constraint>) -> Constraint {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Constraint::Any(inner) => flat.extend(inner),
                _ if part == Constraint::TRUE => return part,
                _ => flat.push(part),
            }
        }
        <[_; 1]>::try_from(flat).map_or_else(Constraint::Any, |[only]| only)
    }

    /// `if self then a else b`.
    pub fn choose(&self, a: Constraint, b: Constraint) -> Constraint {
        match (a, b) {
            (a, b) if a == Constraint::TRUE => self.clone().or(b),
            (a, b) if b == Constraint::TRUE => self.negated().or(a),
            (a, b) => self.clone().and(a).or(self.negated().and(b)),
        }
    }

    pub fn negated(&self) -> Constraint {
        match self {
            Constraint::NonNegative(form) => Constraint::NonNegative(-form + -1),
            Constraint::All(parts) => {
                Constraint::Any(parts.iter().map(Constraint::negated).collect())
            }
            Constraint::Any(parts) => {
                Constraint::All(parts.iter().map(Constraint::negated).collect())
            }
        }
    }

    /// The constraint with each inequality, given as the form that is not negative, replaced.
    pub fn map(&self, replace: &impl Fn(&Linear) -> Constraint) -> Constraint {
        match self {
            Constraint::NonNegative(form) => replace(form),
            Constraint::All(parts) => Constraint::all(parts.iter().map(|part| part.map(replace))),
            Constraint::Any(parts) => Constraint::any(parts.iter().map(|part| part.map(replace))),
        }
    }

    pub fn renamed(&self, rename: &impl Fn(Symbol) -> Symbol) -> Constraint {
        self.map(&|form| Constraint::NonNegative(form.renamed(rename)))
    }

    /// The form of each inequality.
    pub fn atoms(&self) -> Vec<&Linear> {
        match self {
            Constraint::NonNegative(form) => vec![form],
            Constraint::All(parts) | Constraint::Any(parts) => {
                parts.iter().flat_map(Constraint::atoms).collect()
            }
        }
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + '_ {
        self.atoms().into_iter().flat_map(Linear::symbols)
    }
}
