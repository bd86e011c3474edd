//! Copying statements under fresh names.

use rustc_hash::FxHashMap;

use super::{Builder, Function, Op, Stmt, Value, Var};

/// Maps the names in some statements to those in their copy. Names from outside stay as they are.
#[derive(Clone, Default)]
pub struct Renamer {
    values: FxHashMap<Value, Value>,
    vars: FxHashMap<Var, Var>,
}

impl Renamer {
    pub fn binding(old: Value, new: Value) -> Renamer {
        Renamer { values: FxHashMap::from_iter([(old, new)]), vars: FxHashMap::default() }
    }

    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    pub fn all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn bind(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    /// A copy in which every value and variable that `stmt` defines is new.
    pub fn copy(&mut self, function: &mut Function, stmt: &Stmt) -> Stmt {
        let mut copy = stmt.clone();
        self.refresh(function, &mut copy);
        copy
    }

    /// Writes a copy of each statement.
    pub fn paste(&mut self, b: &mut Builder, block: &[Stmt]) {
        for stmt in block {
            let copy = self.copy(b.function, stmt);
            b.push(copy);
        }
    }

    fn refresh(&mut self, function: &mut Function, stmt: &mut Stmt) {
        for result in stmt.results_mut() {
            let new = function.new_value(function[*result]);
            self.values.insert(std::mem::replace(result, new), new);
        }
        for inner in stmt.blocks_mut().into_iter().flatten() {
            self.refresh(function, inner);
        }
        stmt.map_operands(|operand| self.get(operand));
        match stmt {
            Stmt::Declare(var, _) => {
                let new = function.new_var(function[*var]);
                self.vars.insert(std::mem::replace(var, new), new);
            }
            Stmt::Update(var, _) | Stmt::Let(_, Op::Read(var)) => {
                *var = self.vars.get(var).copied().unwrap_or(*var);
            }
            _ => {}
        }
    }
}
