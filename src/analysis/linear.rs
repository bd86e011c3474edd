//! Affine expressions in exact arithmetic, over any kind of variable.

use std::ops::{Add, Mul, Neg, Sub};

/// An unknown integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    /// A symbol is defined in terms of those with a smaller id only.
    pub id: u32,
    /// Tells apart the values that it has in several executions of one statement.
    pub copy: u32,
}

/// An affine expression of the analyses' symbols.
pub type Linear = Affine<Symbol>;

/// Σ coefficient · symbol + constant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine<S> {
    /// Sorted by symbol, with no coefficient of zero.
    terms: Vec<(S, i128)>,
    pub constant: i128,
}

impl<S: Copy + Ord> Affine<S> {
    pub fn symbol(symbol: S) -> Affine<S> {
        Affine { terms: vec![(symbol, 1)], constant: 0 }
    }

    /// The symbol, if it is that one plus a constant.
    pub fn base(&self) -> Option<S> {
        if let [(symbol, 1)] = self.terms[..] { Some(symbol) } else { None }
    }

    /// The constant, if it is `symbol` plus one of 64 bits.
    pub fn offset_from(&self, symbol: S) -> Option<i64> {
        self.constant.try_into().ok().filter(|_| self.base() == Some(symbol))
    }

    pub fn terms(&self) -> &[(S, i128)] {
        &self.terms
    }

    pub fn symbols(&self) -> impl DoubleEndedIterator<Item = S> + '_ {
        self.terms.iter().map(|&(symbol, _)| symbol)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, symbol: S) -> i128 {
        self.terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    pub fn without(&self, symbol: S) -> Affine<S> {
        let terms = self.terms.iter().copied().filter(|term| term.0 != symbol).collect();
        Affine { terms, constant: self.constant }
    }

    /// The form in other symbols. No two may get the same name.
    pub fn renamed(&self, rename: &impl Fn(S) -> S) -> Affine<S> {
        let mut terms: Vec<_> = self.terms.iter().map(|&(symbol, c)| (rename(symbol), c)).collect();
        terms.sort_unstable();
        Affine { terms, constant: self.constant }
    }

    /// The form with the smallest coefficients that is negative at the same integers.
    pub fn rounded(mut self) -> Affine<S> {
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

impl<S> Default for Affine<S> {
    fn default() -> Affine<S> {
        Affine { terms: Vec::new(), constant: 0 }
    }
}

impl From<Symbol> for Linear {
    fn from(symbol: Symbol) -> Linear {
        Affine::symbol(symbol)
    }
}

impl<S: Copy + Ord> From<i128> for Affine<S> {
    fn from(constant: i128) -> Affine<S> {
        Affine { terms: Vec::new(), constant }
    }
}

impl<S: Copy + Ord> Add<&Affine<S>> for Affine<S> {
    type Output = Affine<S>;
    fn add(mut self, other: &Affine<S>) -> Affine<S> {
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

impl<S: Copy + Ord> Add<i128> for Affine<S> {
    type Output = Affine<S>;
    fn add(self, offset: i128) -> Affine<S> {
        Affine { constant: self.constant + offset, ..self }
    }
}

impl<S: Copy + Ord> Sub<&Affine<S>> for Affine<S> {
    type Output = Affine<S>;
    fn sub(self, other: &Affine<S>) -> Affine<S> {
        self + &-other
    }
}

impl<S: Copy + Ord> Sub for &Affine<S> {
    type Output = Affine<S>;
    fn sub(self, other: &Affine<S>) -> Affine<S> {
        -other + self
    }
}

impl<S: Copy + Ord> Mul<i128> for &Affine<S> {
    type Output = Affine<S>;
    fn mul(self, factor: i128) -> Affine<S> {
        let terms = self.terms.iter().filter(|_| factor != 0);
        let terms = terms.map(|&(symbol, coefficient)| (symbol, coefficient * factor)).collect();
        Affine { terms, constant: self.constant * factor }
    }
}

impl<S: Copy + Ord> Neg for &Affine<S> {
    type Output = Affine<S>;
    fn neg(self) -> Affine<S> {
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
    /// Sums and small multiples of numbers in this range cannot overflow.
    pub const NARROW: Interval = Interval { low: -1 << 40, high: 1 << 40 };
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
        let a = self.narrowed();
        let b = other.narrowed();
        let mut corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
        corners.sort_unstable();
        Interval { low: corners[0], high: corners[3] }
    }
}
