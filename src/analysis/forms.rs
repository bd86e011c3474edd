//! A function goes in; a linear form for each integer and a constraint for each condition come out.
//!
//! Forms are exact and Core's integers wrap, so an operation has a form only where it fits in 64
//! bits. See [`AffineForms::of`] and [`AffineForms::wary_of`] for the two ways of knowing that.

use ltlc_runtime::abi::MAX_SIZE;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Constraint, Interval, Linear, Meaning, Symbol, Symbols};
use crate::ir::{
    Binary, Comparison, Constant, Function, Op, Role, Stmt, Table, TableKind, Type, Unary, Value,
    Var,
};

/// A condition with more inequalities than this is taken as unknown.
const MAX_ATOMS: usize = 24;
const TRUTH_VALUES: Interval = Interval { low: 0, high: 1 };

#[derive(Default)]
pub struct AffineForms {
    pub symbols: Symbols,
    integers: FxHashMap<Value, Linear>,
    conditions: FxHashMap<Value, Constraint>,
}

impl AffineForms {
    /// Relies on what every lowering sees to and every pass keeps: the call fails before an integer
    /// that has wrapped is used as an index, a loop's bound or in the condition of a branch.
    pub fn of(function: &Function) -> AffineForms {
        FormReader::read(function, true)
    }

    /// Relies on nothing: an operation that neither its operands' ranges nor an earlier `Fits`
    /// check keep from wrapping is unknown. This is the ground for removing checks.
    pub fn wary_of(function: &Function) -> AffineForms {
        FormReader::read(function, false)
    }

    pub fn integer(&self, value: Value) -> &Linear {
        &self.integers[&value]
    }

    /// `None` unless the value is an integer of this function.
    pub fn range_of(&self, value: Value) -> Option<Interval> {
        self.integers.get(&value).map(|form| self.symbols.range(form))
    }

    pub fn index(&self, index: &[Value]) -> Vec<Linear> {
        index.iter().map(|&value| self.integer(value).clone()).collect()
    }

    pub fn condition(&self, value: Value) -> &Constraint {
        &self.conditions[&value]
    }

    /// The symbol of a loop's counter.
    pub fn counter(&self, value: Value) -> Option<Symbol> {
        let symbol = self.integers.get(&value)?.symbols().next()?;
        matches!(self.symbols[symbol].meaning, Meaning::Counter { value: own, .. } if own == value)
            .then_some(symbol)
    }
}

type Operation = (Binary, Linear, Linear);

struct FormReader<'f> {
    function: &'f Function,
    forms: AffineForms,
    trusting: bool,
    depth: usize,
    initial: FxHashMap<Var, Value>,
    contents: FxHashMap<Table, Interval>,
    /// The operation that each `Fits` asks about.
    asked: FxHashMap<Value, Operation>,
    /// The operations that a check on the way here has passed.
    checked: FxHashSet<Operation>,
}

impl FormReader<'_> {
    fn read(function: &Function, trusting: bool) -> AffineForms {
        let mut reader = FormReader {
            function,
            forms: AffineForms::default(),
            trusting,
            depth: 0,
            initial: FxHashMap::default(),
            contents: FxHashMap::default(),
            asked: FxHashMap::default(),
            checked: FxHashSet::default(),
        };
        function.stages.iter().for_each(|stage| reader.block(stage));
        reader.forms
    }

    fn block(&mut self, block: &[Stmt]) {
        let mut checked_here = Vec::new();
        for stmt in block {
            if let Stmt::Check { holds, .. } = stmt
                && let Some(operation) = self.asked.get(holds)
                && self.checked.insert(operation.clone())
            {
                checked_here.push(operation.clone());
            }
            self.stmt(stmt);
        }
        for operation in &checked_here {
            self.checked.remove(operation);
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Let(value, op) => self.define(*value, op),
            Stmt::Declare(var, initial) => _ = self.initial.insert(*var, *initial),
            Stmt::For(range) => {
                let start = self.form(range.start);
                let end = self.form(range.end);
                let low = self.range(&start).narrowed().low;
                let high = (self.range(&end).narrowed().high - 1).max(low);
                self.depth += 1;
                let meaning = Meaning::Counter { value: range.counter, start, end };
                let counter = self.symbol(meaning, Interval { low, high });
                self.forms.integers.insert(range.counter, counter);
                self.block(&range.body);
                self.depth -= 1;
            }
            Stmt::Repeat { body, .. } => {
                self.depth += 1;
                self.block(body);
                self.depth -= 1;
            }
            Stmt::If(branch) => {
                self.block(&branch.then);
                self.block(&branch.otherwise);
                for merge in &branch.merges {
                    let choice = Op::Select(branch.condition, merge.then, merge.otherwise);
                    self.define(merge.result, &choice);
                }
            }
            Stmt::Reduce(reduce) => self.block(&reduce.body),
            _ => {}
        }
    }

    fn define(&mut self, value: Value, op: &Op) {
        match self.function[value] {
            Type::Int => {
                let form = self.integer(value, op).filter(Linear::is_modest);
                let form =
                    form.unwrap_or_else(|| self.symbol(Meaning::Unknown(value), Interval::I64));
                self.forms.integers.insert(value, form);
            }
            Type::Bool => {
                let constraint = self.condition(value, op).filter(|f| f.atoms().len() <= MAX_ATOMS);
                let constraint = constraint.unwrap_or_else(|| self.flag(Meaning::Unknown(value)));
                self.forms.conditions.insert(value, constraint);
            }
            Type::Real(_) | Type::Exp(_) => {}
        }
    }

    fn form(&self, value: Value) -> Linear {
        self.forms.integer(value).clone()
    }

    fn constraint(&self, value: Value) -> Constraint {
        self.forms.condition(value).clone()
    }

    fn range(&self, form: &Linear) -> Interval {
        self.forms.symbols.range(form)
    }

    fn symbol(&mut self, meaning: Meaning, range: Interval) -> Linear {
        self.forms.symbols.intern(meaning, range, self.depth).into()
    }

    /// A symbol that a definition ties to others. Its range is not cut to 64 bits: that would say
    /// something of those others, even where the symbol is never computed.
    fn derived(&mut self, meaning: Meaning, low: i128, high: i128) -> Option<Linear> {
        (low >= -1 << 68 && high <= 1 << 68).then(|| self.symbol(meaning, Interval { low, high }))
    }

    fn flag(&mut self, meaning: Meaning) -> Constraint {
        Constraint::NonNegative(self.symbol(meaning, TRUTH_VALUES) + -1)
    }

    fn integer(&mut self, value: Value, op: &Op) -> Option<Linear> {
        match *op {
            Op::Const(Constant::Int(n)) => Some(i128::from(n).into()),
            Op::Size(size) => {
                Some(self.symbol(Meaning::Size(size), Interval { low: 0, high: MAX_SIZE.into() }))
            }
            Op::Load(table, ref index) => self.cell(table, index),
            Op::Binary(op, a, b) => self.binary(op, self.form(a), self.form(b)),
            Op::Select(condition, a, b) => {
                let condition = self.constraint(condition);
                let a = self.form(a);
                let b = self.form(b);
                let x = self.range(&a);
                let y = self.range(&b);
                self.derived(Meaning::Choice(condition, a, b), x.low.min(y.low), x.high.max(y.high))
            }
            Op::Read(var) => {
                let initial = self.form(*self.initial.get(&var)?);
                let Interval { low, high } = self.range(&initial);
                let any = Interval::I64;
                match self.function[var].combine {
                    Binary::Min => {
                        self.derived(Meaning::AtMost(value, initial), low.min(any.low), high)
                    }
                    Binary::Max => {
                        self.derived(Meaning::AtLeast(value, initial), low, high.max(any.high))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn cell(&mut self, table: Table, index: &[Value]) -> Option<Linear> {
        let range = match &self.function[table].kind {
            TableKind::Port { role: Role::Input, .. } if index.is_empty() => {
                return Some(self.symbol(Meaning::Scalar(table), Interval::I64));
            }
            TableKind::Constant(cells) => *self.contents.entry(table).or_insert_with(|| {
                Interval::around(cells.iter().map(|&n| n.into())).unwrap_or(Interval::I64)
            }),
            kind if kind.is_stable() => Interval::I64,
            _ => return None,
        };
        Some(self.symbol(Meaning::Cell(table, self.forms.index(index)), range))
    }

    fn binary(&mut self, op: Binary, a: Linear, b: Linear) -> Option<Linear> {
        if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant()) {
            return Some(i128::from(op.wrapping(a as i64, b as i64)).into());
        }
        let x = self.range(&a);
        let y = self.range(&b);
        let is_exact = || {
            self.trusting
                || never_wraps(op, x, y)
                || self.checked.contains(&(op, a.clone(), b.clone()))
        };
        match (op, b.as_constant()) {
            (Binary::Add | Binary::Sub | Binary::Mul, _) if !is_exact() => None,
            (Binary::Add | Binary::Sub | Binary::Mul, _) => linear(op, &a, &b)
                .or_else(|| Some(self.symbol(Meaning::Product(a, b), x.times(y).narrowed()))),
            (Binary::Min, _) => {
                self.derived(Meaning::Min(a, b), x.low.min(y.low), x.high.min(y.high))
            }
            (Binary::Max, _) => {
                self.derived(Meaning::Max(a, b), x.low.max(y.low), x.high.max(y.high))
            }
            (Binary::FloorDiv, Some(divisor @ 1..)) => self.quotient(a, divisor),
            (Binary::Mod, Some(divisor @ 1..)) => {
                let quotient = self.quotient(a.clone(), divisor)?;
                Some(a - &(&quotient * divisor))
            }
            (Binary::Mod, None) => {
                self.derived(Meaning::Remainder(a, b), y.low.min(0), y.high.max(0))
            }
            _ => None,
        }
    }

    fn quotient(&mut self, a: Linear, divisor: i128) -> Option<Linear> {
        let Interval { low, high } = self.range(&a);
        match divisor {
            1 => Some(a),
            _ if divisor > 1 << 48 => None,
            _ => {
                let low = low.div_euclid(divisor);
                let high = high.div_euclid(divisor);
                self.derived(Meaning::Quotient(a, divisor), low, high)
            }
        }
    }

    fn condition(&mut self, value: Value, op: &Op) -> Option<Constraint> {
        Some(match *op {
            Op::Const(Constant::Bool(truth)) => Constraint::truth(truth),
            Op::Unary(Unary::Not, a) => self.constraint(a).negated(),
            Op::Binary(Binary::And, a, b) => self.constraint(a).and(self.constraint(b)),
            Op::Binary(Binary::Or, a, b) => self.constraint(a).or(self.constraint(b)),
            Op::Select(c, a, b) => {
                self.constraint(c).choose(self.constraint(a), self.constraint(b))
            }
            Op::Compare(comparison, a, b) if self.function[a] == Type::Int => {
                let a = self.forms.integer(a);
                let b = self.forms.integer(b);
                match comparison {
                    Comparison::Eq => Constraint::equal(a, b),
                    Comparison::Ne => Constraint::equal(a, b).negated(),
                    Comparison::Lt => Constraint::below(a, b),
                    Comparison::Le => Constraint::at_most(a, b),
                }
            }
            Op::Fits(op, a, b) => {
                let a = self.form(a);
                let b = self.form(b);
                let fits = self.fits(op, &a, &b);
                self.asked.insert(value, (op, a, b));
                fits?
            }
            Op::Load(table, ref index) if self.function[table].kind.is_stable() => {
                self.flag(Meaning::Cell(table, self.forms.index(index)))
            }
            _ => return None,
        })
    }

    fn fits(&self, op: Binary, a: &Linear, b: &Linear) -> Option<Constraint> {
        let is = |form: &Linear, n: i128| Constraint::equal(form, &n.into());
        match op {
            _ if never_wraps(op, self.range(a), self.range(b)) => Some(Constraint::TRUE),
            Binary::Mod => Some(is(b, 0).negated()),
            Binary::FloorDiv => Some(is(b, 0).or(is(a, i64::MIN.into()).and(is(b, -1))).negated()),
            _ => linear(op, a, b)
                .filter(|exact| exact.as_constant().is_some() || exact.is_modest())
                .map(|exact| Constraint::within(&exact, Interval::I64)),
        }
    }
}

fn linear(op: Binary, a: &Linear, b: &Linear) -> Option<Linear> {
    match op {
        Binary::Add => Some(a.clone() + b),
        Binary::Sub => Some(a - b),
        Binary::Mul => b.as_constant().map(|n| a * n).or_else(|| a.as_constant().map(|n| b * n)),
        _ => None,
    }
}

fn never_wraps(op: Binary, a: Interval, b: Interval) -> bool {
    let a = a.narrowed();
    let b = b.narrowed();
    let result = match op {
        Binary::Add => Interval { low: a.low + b.low, high: a.high + b.high },
        Binary::Sub => Interval { low: a.low - b.high, high: a.high - b.low },
        Binary::Mul => a.times(b),
        _ => return false,
    };
    result.is_within(Interval::I64)
}
