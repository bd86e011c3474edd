//! The meaning of a generated program, straight from the language's definition. It shares no code
//! with the compiler. Integers are small, so they and conditions are held as floats too.

use std::collections::HashMap;

use ltlc::Smoothing;

use super::generator::Fault;
use super::generator::tree::{Bound, CONSTANTS, Dp, Expr, Loop, Statement};

/// One item: its sizes and scalars, and the cells of its arrays.
#[derive(Clone, Default)]
pub struct Item {
    pub scalars: Vec<(&'static str, f64)>,
    pub arrays: Vec<(&'static str, Vec<f64>)>,
}

pub struct Outcome {
    pub value: f64,
    /// How near any real came to a point where the program is not smooth.
    pub margin: f64,
    /// The largest finite number on the way.
    pub largest: f64,
    /// Each broken check, with its cell as a message would show it.
    pub faults: Vec<(Fault, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Untouched,
    Read,
    Assigned,
}

struct Array {
    shape: Vec<i64>,
    cells: Vec<(f64, State)>,
}

struct Machine<'p> {
    smoothing: Smoothing,
    temperature: f64,
    names: Vec<(&'p str, f64)>,
    arrays: HashMap<&'p str, Array>,
    outcome: Outcome,
}

pub fn evaluate(dp: &Dp, item: &Item, smoothing: Smoothing, temperature: f64) -> Outcome {
    let outcome = Outcome { value: 0.0, margin: f64::INFINITY, largest: 0.0, faults: Vec::new() };
    let mut machine = Machine {
        smoothing,
        temperature,
        names: [&CONSTANTS.map(|(name, _, value)| (name, value)), &item.scalars[..]].concat(),
        arrays: HashMap::new(),
        outcome,
    };
    for (name, cells) in &item.arrays {
        let input = dp.inputs.iter().find(|input| input.name == *name).unwrap();
        let cells = cells.iter().map(|&x| (x, State::Assigned)).collect();
        machine.arrays.insert(name, Array { shape: machine.shape(&input.shape), cells });
    }
    machine.run(&dp.statements);
    Outcome { value: machine.expr(&dp.result), ..machine.outcome }
}

impl<'p> Machine<'p> {
    fn name(&self, name: &str) -> f64 {
        self.names.iter().rfind(|(other, _)| *other == name).map_or(0.0, |&(_, value)| value)
    }

    fn shape(&self, shape: &[Bound]) -> Vec<i64> {
        let size = |axis: &Bound| axis.name.split(" + ").map(|name| self.name(name)).sum::<f64>();
        shape.iter().map(|axis| axis.scale * size(axis) as i64 + axis.offset).collect()
    }

    fn run(&mut self, statements: &'p [Statement]) {
        for statement in statements {
            match statement {
                Statement::Table(name, shape, fill) => {
                    let shape = self.shape(shape);
                    let cells = vec![
                        (self.expr(fill), State::Untouched);
                        shape.iter().product::<i64>() as usize
                    ];
                    self.arrays.insert(name, Array { shape, cells });
                }
                Statement::Let(name, value) => {
                    let value = self.expr(value);
                    self.names.push((name, value));
                }
                Statement::For(each, body) => {
                    self.nest(std::slice::from_ref(each), &mut |this| this.run(body))
                }
                Statement::Assign(name, index, value) => {
                    let (index, value) = (self.index(index), self.expr(value));
                    let cell = self.cell(name, &index);
                    let fault = match cell
                        .map(|cell| std::mem::replace(cell, (value, State::Assigned)).1)
                    {
                        Some(State::Read) => Fault::AssignedAfterRead,
                        Some(State::Assigned) => Fault::AssignedTwice,
                        _ => continue,
                    };
                    self.outcome.faults.push((fault, format!("{name}{index:?}")));
                }
            }
        }
    }

    fn nest(&mut self, loops: &'p [Loop], body: &mut dyn FnMut(&mut Self)) {
        let Some((each, inner)) = loops.split_first() else { return body(self) };
        let start = self.expr(&each.start) as i64;
        let end = self.expr(&each.end) as i64 + i64::from(each.inclusive);
        let names = self.names.len();
        for step in start..end {
            let at = if each.reversed { start + end - 1 - step } else { step };
            self.names.push((&each.name, at as f64));
            self.nest(inner, body);
            self.names.truncate(names);
        }
    }

    fn index(&mut self, index: &'p [Expr]) -> Vec<i64> {
        index.iter().map(|at| self.expr(at) as i64).collect()
    }

    fn cell(&mut self, name: &str, index: &[i64]) -> Option<&mut (f64, State)> {
        let array = self.arrays.get_mut(name).unwrap();
        let mut axes = index.iter().zip(&array.shape);
        let offset = axes.try_fold(0, |offset, (&at, &length)| {
            (0..length).contains(&at).then(|| offset * length + at)
        });
        if offset.is_none() {
            self.outcome.faults.push((Fault::OutOfRange, format!("{name}{index:?}")));
        }
        Some(&mut array.cells[offset? as usize])
    }

    /// Notes a gap that must not change its sign. With random inputs, one that is all but zero is
    /// between two spellings of one function, where either side gives the same derivatives.
    fn kink(&mut self, gap: f64) {
        if gap.abs() > 1e-11 {
            self.outcome.margin = self.outcome.margin.min(gap.abs());
        }
    }

    fn expr(&mut self, expr: &'p Expr) -> f64 {
        let value = match expr {
            Expr::Int(n) => *n as f64,
            Expr::Real(x) => *x,
            Expr::Name(name) => self.name(name),
            Expr::Cell(name, index) => {
                let index = self.index(index);
                self.cell(name, &index).map_or(0.0, |(value, state)| {
                    *state = if *state == State::Assigned { *state } else { State::Read };
                    *value
                })
            }
            Expr::Unary(function, operand) => {
                let x = self.expr(operand);
                self.unary(function, x)
            }
            Expr::Call(_, body) => self.expr(body),
            Expr::Binary(a, operator, b) => self.binary(a, operator, b),
            Expr::If(parts) => {
                let branch = if self.expr(&parts[0]) != 0.0 { 1 } else { 2 };
                self.expr(&parts[branch])
            }
            Expr::Reduce { name, int, candidates } => {
                let mut values = Vec::new();
                for candidate in candidates {
                    self.nest(&candidate.loops, &mut |this| {
                        if candidate.guard.as_ref().is_none_or(|guard| this.expr(guard) != 0.0) {
                            values.push(this.expr(&candidate.value));
                        }
                    });
                }
                self.reduce(name, *int, values)
            }
        };
        if value.is_finite() {
            self.outcome.largest = self.outcome.largest.max(value.abs());
        }
        value
    }

    fn unary(&mut self, function: &str, x: f64) -> f64 {
        match function {
            "-" => -x,
            "not" => 1.0 - x,
            "exp" => x.exp(),
            "log" => x.ln(),
            "sqrt" => x.sqrt(),
            "tanh" => x.tanh(),
            "sigmoid" => 1.0 / (1.0 + (-x).exp()),
            "sin" => x.sin(),
            "cos" => x.cos(),
            _ => {
                self.kink(x);
                x.abs()
            }
        }
    }

    fn binary(&mut self, left: &'p Expr, operator: &str, right: &'p Expr) -> f64 {
        let a = self.expr(left);
        if (operator, a) == ("and", 0.0) || (operator, a) == ("or", 1.0) {
            return a;
        }
        let b = self.expr(right);
        let holds = match operator {
            "and" | "or" => return b,
            "+" => return a + b,
            "-" => return a - b,
            "*" => return a * b,
            "/" => return a / b,
            "//" => return (a / b).floor(),
            "%" => return a - b * (a / b).floor(),
            "^" if matches!(right, Expr::Int(_)) => return a.powi(b as i32),
            "^" if a.is_nan() || b.is_nan() => return f64::NAN,
            "^" => return a.powf(b),
            "==" => a == b,
            "!=" => a != b,
            "<" => a < b,
            "<=" => a <= b,
            ">" => a > b,
            _ => a >= b,
        };
        if matches!(right, Expr::Real(_)) {
            self.outcome.margin = self.outcome.margin.min((a - b).abs());
        }
        f64::from(holds)
    }

    fn reduce(&mut self, name: &str, int: bool, mut values: Vec<f64>) -> f64 {
        let (smoothing, temperature) = match name {
            "sum" => return values.iter().sum(),
            "logsumexp" => (Smoothing::Soft, 1.0),
            "max" | "min" if !int => (self.smoothing, self.temperature),
            _ => (Smoothing::Hard, 1.0),
        };
        if values.iter().any(|x| x.is_nan()) {
            return f64::NAN;
        }
        let sign = if name.ends_with("min") { -1.0 } else { 1.0 };
        values.iter_mut().for_each(|x| *x *= sign);
        values.retain(|&x| x > -f64::INFINITY);
        values.sort_by(|a, b| b.total_cmp(a));
        sign * match values.first() {
            None => -f64::INFINITY,
            Some(&f64::INFINITY) => f64::INFINITY,
            Some(_) => self.max(&values, smoothing, temperature),
        }
    }

    /// Of finite candidates, the largest first.
    fn max(&mut self, values: &[f64], smoothing: Smoothing, temperature: f64) -> f64 {
        let top = values[0];
        match smoothing {
            Smoothing::Soft => {
                top + temperature
                    * values.iter().map(|x| ((x - top) / temperature).exp()).sum::<f64>().ln()
            }
            Smoothing::Sparse => {
                let cut_of = |count: usize| {
                    (values[..count].iter().sum::<f64>() - temperature) / count as f64
                };
                let cut = (1..=values.len()).map(cut_of).fold(-f64::INFINITY, f64::max);
                values.iter().for_each(|x| self.kink(x - cut));
                let weighted = values.iter().map(|x| (x, (x - cut).max(0.0) / temperature));
                weighted.map(|(x, p)| p * (x - temperature * p / 2.0)).sum()
            }
            _ => {
                values.iter().for_each(|x| self.kink(top - x));
                top
            }
        }
    }
}
