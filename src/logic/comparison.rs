//! Comparisons go in, and steps come out that score each by its margin.
//!
//! A margin is usually one step, whose operands are the atoms and numbers as they are written.
//! Arithmetic that is too long for that takes a step for each operation until its parts fit, so
//! that `def`s which double a quantity sixty times cost sixty steps.

use rustc_hash::FxHashMap;

use super::arithmetic::{Arithmetic, Operator, Quantity};
use super::expression::Operation;
use super::formula::Formulas;
use super::operator::Relation;
use super::step::{Aim, Edge, Steps};

/// The most operations and operands in one step.
const MAX_EXPRESSION: usize = 100;

pub struct Margins<'a> {
    formulas: &'a Formulas,
    known: FxHashMap<Arithmetic, Edge>,
}

/// An expression that is being written.
#[derive(Default)]
struct Draft {
    operations: Vec<Operation>,
    operands: Vec<Arithmetic>,
}

impl<'a> Margins<'a> {
    pub fn new(formulas: &'a Formulas) -> Self {
        Margins { formulas, known: FxHashMap::default() }
    }

    /// By how much the comparison holds, at every frame. Negation is free, so `<` and `>` share
    /// one subtraction.
    pub fn of(&mut self, steps: &mut Steps, relation: Relation, x: Quantity, y: Quantity) -> Edge {
        let excess = self.value(steps, Arithmetic::Binary(Operator::Subtract, x, y));
        match relation {
            Relation::Greater | Relation::GreaterOrEqual => excess,
            Relation::Less | Relation::LessOrEqual => !excess,
        }
    }

    fn value(&mut self, steps: &mut Steps, arithmetic: Arithmetic) -> Edge {
        if let Some(&edge) = self.known.get(&arithmetic) {
            return edge;
        }
        let edge = match arithmetic {
            Arithmetic::Number(number) => steps.number(number),
            Arithmetic::Atom(row) => steps.atom(row),
            _ => stacker::maybe_grow(64 << 10, 1 << 20, || self.step(steps, arithmetic)),
        };
        self.known.insert(arithmetic, edge);
        edge
    }

    fn step(&mut self, steps: &mut Steps, root: Arithmetic) -> Edge {
        let mut draft = Draft::default();
        let mut room = MAX_EXPRESSION;
        if steps.aim == Aim::FewShapes || self.write(root, &mut draft, &mut room).is_none() {
            draft = self.shallow(root);
        }
        let operands = Vec::from_iter(draft.operands.iter().map(|&part| self.value(steps, part)));
        steps.arithmetic(draft.operations.into(), &operands)
    }

    /// Writes the whole tree, unless that takes more than `room` operations.
    fn write(&self, arithmetic: Arithmetic, draft: &mut Draft, room: &mut usize) -> Option<()> {
        *room = room.checked_sub(1)?;
        let (operation, parts) = self.split(arithmetic);
        parts.into_iter().try_for_each(|part| self.write(part, draft, room))?;
        draft.operands.extend((operation == Operation::Operand).then_some(arithmetic));
        draft.operations.push(operation);
        Some(())
    }

    /// The outermost operation alone.
    fn shallow(&self, root: Arithmetic) -> Draft {
        let (operation, operands) = self.split(root);
        let mut operations = vec![Operation::Operand; operands.len()];
        operations.push(operation);
        Draft { operations, operands }
    }

    /// The outermost operation, and what it works on.
    fn split(&self, arithmetic: Arithmetic) -> (Operation, Vec<Arithmetic>) {
        let mut parts = Vec::from_iter(arithmetic.operands().map(|part| self.formulas[part]));
        let operation = match arithmetic {
            Arithmetic::Number(_) | Arithmetic::Atom(_) => Operation::Operand,
            Arithmetic::Negate(_) => Operation::Negate,
            Arithmetic::Call(function, _) => Operation::Call(function),
            Arithmetic::Binary(Operator::Power, _, exponent)
                if let Some(whole) = self.formulas.number(exponent).and_then(whole) =>
            {
                parts.pop();
                Operation::WholePower(whole)
            }
            Arithmetic::Binary(operator, ..) => Operation::Binary(operator),
        };
        (operation, parts)
    }
}

fn whole(x: f64) -> Option<i64> {
    Some(x as i64).filter(|&n| n as f64 == x)
}
