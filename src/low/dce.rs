//! Dead-code elimination.
//!
//! Lowering writes a value in every form that a use might want, and leaves the rest to this pass.
//! A value is defined before its uses, so one sweep from the end finds all that are dead.

use std::mem;

use cranelift_entity::EntitySet;

use super::{Block, Function, Stmt, Value};

pub fn remove_dead_code(mut function: Function) -> Function {
    let mut body = mem::take(&mut function.body);
    sweep(&function, &mut body, &mut EntitySet::with_capacity(function.values.len()));
    Function { body, ..function }
}

fn sweep(function: &Function, block: &mut Block, used: &mut EntitySet<Value>) {
    block.reverse();
    block.retain_mut(|stmt| {
        if let Stmt::Let(value) | Stmt::Read(value, _) | Stmt::Load(value, _) = *stmt
            && !used.contains(value)
        {
            return false;
        }
        for operand in stmt.operands(function) {
            used.insert(operand);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| sweep(function, inner, used));
        true
    });
    block.reverse();
}
