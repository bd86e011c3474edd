//! Linear forms over integer symbols, in exact arithmetic.

use std::ops::{Add, Mul, Neg, Sub};

/// An unknown integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    /// A symbol is defined in terms of those with a smaller id only.
    pub id: u32,
    /// Tells apart the values that it has in several executions of one statement.
    pub copy: u32,
}

/// Σ coefficient · symbol + constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Linear {
    /// Sorted by symbol, with no coefficient of zero.
    terms: Vec<(Symbol, i128)>,
    pub constant: i128,
}

impl Linear {
    pub fn terms(&self) -> &[(Symbol, i128)] {
        &self.terms
    }

    pub fn symbols(&self) -> impl DoubleEndedIterator<Item = Symbol> + '_ {
        self.terms.iter().map(|&(symbol, _)| symbol)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, symbol: Symbol) -> i128 {
        self.terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    pub fn without(&self, symbol: Symbol) -> Linear {
        let terms = self.terms.iter().copied().filter(|term| term.0 != symbol).collect();
        Linear { terms, constant: self.constant }
    }

    /// The form in other symbols. No two may get the same name.
    pub fn renamed(&self, rename: &impl Fn(Symbol) -> Symbol) -> Linear {
        let mut terms: Vec<_> = self.terms.iter().map(|&(symbol, c)| (rename(symbol), c)).collect();
        terms.sort_unstable();
        Linear { terms, constant: self.constant }
    }

    /// The form with the smallest coefficients that is negative at the same integers.
    pub fn rounded(mut self) -> Linear {
        let divisor = self.terms.iter().fold(0, |so_far, term| gcd(so_far, term.1.abs()));
        if divisor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    /// Whether it is small enough that its range, and its product with any 64-bit number or any
    /// coefficient of another such form, are far inside 128 bits.
    pub fn is_modest(&self) -> bool {
        self.terms.len() <= 16
            && self.constant.abs() <= 1 << 63
            && self.terms.iter().all(|term| term.1.abs() <= 1 << 48)
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl From<Symbol> for Linear {
    fn from(symbol: Symbol) -> Linear {
        Linear { terms: vec![(symbol, 1)], constant: 0 }
    }
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Linear {
        Linear { terms: Vec::new(), constant }
    }
}

impl Add<&Linear> for Linear {
    type Output = Linear;
    fn add(mut self, other: &Linear) -> Linear {
        for &(symbol, coefficient) in &other.terms {
            match self.terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(at) => self.terms[at].1 += coefficient,
                Err(at) => self.terms.insert(at, (symbol, coefficient)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self + other.constant
    }
}

impl Add<i128> for Linear {
    type Output = Linear;
    fn add(self, offset: i128) -> Linear {
        Linear { constant: self.constant + offset, ..self }
    }
}

impl Sub<&Linear> for Linear {
    type Output = Linear;
    fn sub(self, other: &Linear) -> Linear {
        self + &-other
    }
}

impl Sub for &Linear {
    type Output = Linear;
    fn sub(self, other: &Linear) -> Linear {
        -other + self
    }
}

impl Mul<i128> for &Linear {
    type Output = Linear;
    fn mul(self, factor: i128) -> Linear {
        let terms = self.terms.iter().filter(|_| factor != 0);
        let terms = terms.map(|&(symbol, coefficient)| (symbol, coefficient * factor)).collect();
        Linear { terms, constant: self.constant * factor }
    }
}

impl Neg for &Linear {
    type Output = Linear;
    fn neg(self) -> Linear {
        self * -1
    }
}

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const I64: Interval = Interval { low: i64::MIN as i128, high: i64::MAX as i128 };
    /// A number in this range is far from overflowing.
    pub const ROOMY: Interval = Interval { low: -1 << 62, high: 1 << 62 };

    pub fn is_within(self, other: Interval) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// What is left of it for a number that is known to have 64 bits.
    pub fn narrowed(self) -> Interval {
        let narrow = |n: i128| n.clamp(Interval::I64.low, Interval::I64.high);
        Interval { low: narrow(self.low), high: narrow(self.high) }
    }

    /// The least interval that holds all the numbers, if there are any.
    pub fn around(numbers: impl Iterator<Item = i128> + Clone) -> Option<Interval> {
        Some(Interval { low: numbers.clone().min()?, high: numbers.max()? })
    }

    /// The products of two 64-bit numbers.
    pub fn times(self, other: Interval) -> Interval {
        let (a, b) = (self.narrowed(), other.narrowed());
        let mut corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
        corners.sort_unstable();
        Interval { low: corners[0], high: corners[3] }
    }
}
