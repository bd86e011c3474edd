//! Integers as sums of other integers, so that an address can add its invariant terms first.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Constant, Op, Stmt, Value};

/// A longer sum costs more to add up again than to leave whole.
const MOST_TERMS: usize = 4;

/// `constant + Σ factor · value`, in arithmetic that wraps.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum {
    pub terms: Vec<(Value, i64)>,
    pub constant: i64,
}

impl Sum {
    /// The sum once `step` is added to one of its values.
    pub fn advanced(&self, value: Value, step: i64) -> Sum {
        let factor = self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1);
        self.clone().plus(factor, &Sum { terms: Vec::new(), constant: step })
    }

    /// `self + factor · other`
    fn plus(mut self, factor: i64, other: &Sum) -> Sum {
        self.constant = self.constant.wrapping_add(factor.wrapping_mul(other.constant));
        for &(value, own) in &other.terms {
            let added = factor.wrapping_mul(own);
            match self.terms.iter_mut().find(|term| term.0 == value) {
                Some(term) => term.1 = term.1.wrapping_add(added),
                None => self.terms.push((value, added)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.terms.sort_unstable();
        self
    }
}

#[derive(Default)]
pub struct Sums {
    sums: FxHashMap<Value, Sum>,
    depths: FxHashMap<Value, u32>,
}

impl Sums {
    pub fn of(stage: &[Stmt]) -> Sums {
        let mut sums = Sums::default();
        sums.scan(stage, 0);
        sums
    }

    pub fn get(&self, value: Value) -> Sum {
        let whole = || Sum { terms: vec![(value, 1)], constant: 0 };
        self.sums.get(&value).cloned().unwrap_or_else(whole)
    }

    pub fn all(&self, index: &[Value]) -> Vec<Sum> {
        index.iter().map(|&value| self.get(value)).collect()
    }

    /// How many loops lie around the value's definition.
    pub fn depth(&self, value: Value) -> u32 {
        self.depths[&value]
    }

    fn scan(&mut self, block: &[Stmt], depth: u32) {
        for stmt in block {
            let depth = depth + u32::from(matches!(stmt, Stmt::For(_) | Stmt::Repeat { .. }));
            self.depths.extend(stmt.results().into_iter().map(|value| (value, depth)));
            stmt.blocks().into_iter().for_each(|inner| self.scan(inner, depth));
            if let Stmt::Let(value, op) = stmt
                && let Some(sum) = self.expand(op).filter(|sum| sum.terms.len() <= MOST_TERMS)
            {
                self.sums.insert(*value, sum);
            }
        }
    }

    fn expand(&self, op: &Op) -> Option<Sum> {
        match *op {
            Op::Const(Constant::Int(constant)) => Some(Sum { terms: Vec::new(), constant }),
            Op::Binary(Binary::Add, a, b) => Some(self.get(a).plus(1, &self.get(b))),
            Op::Binary(Binary::Sub, a, b) => Some(self.get(a).plus(-1, &self.get(b))),
            Op::Binary(Binary::Mul, a, b) => [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
                let factor = self.sums.get(&a).filter(|sum| sum.terms.is_empty())?.constant;
                Some(Sum::default().plus(factor, &self.get(b)))
            }),
            _ => None,
        }
    }
}
