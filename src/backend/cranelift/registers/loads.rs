//! Brings loads and their uses together.

use cranelift_codegen::ir::function::FunctionStencil;
use cranelift_codegen::ir::{Function, Inst, Opcode, Value};

/// Keeps the work linear in the length of a block.
const MAX_WAITING: usize = 256;

/// Puts each loaded scalar into its vector at once, so that a gather holds one register.
pub fn gather_early(function: &mut Function) {
    let FunctionStencil { dfg, layout, .. } = &mut function.stencil;
    for inst in Vec::from_iter(layout.blocks().flat_map(|block| layout.block_insts(block))) {
        let (Opcode::Splat | Opcode::Insertlane, [vector @ .., scalar]) =
            (dfg.insts[inst].opcode(), dfg.inst_args(inst))
        else {
            continue;
        };
        let source = |value: &Value| dfg.value_def(*value).inst();
        let Some(load) = source(scalar).filter(|&load| dfg.insts[load].opcode() == Opcode::Load)
        else {
            continue;
        };
        let precedes = |other: Inst| {
            layout.inst_block(other) == layout.inst_block(load)
                && layout.pp_cmp(other, load).is_lt()
        };
        if vector.iter().all(|vector| source(vector).is_some_and(precedes)) {
            layout.remove_inst(inst);
            layout.insert_inst(inst, layout.next_inst(load).expect("a branch ends the block"));
        }
    }
}

/// Moves each load down to its first use, but past no store and no branch.
pub fn sink(function: &mut Function) {
    let FunctionStencil { dfg, layout, .. } = &mut function.stencil;
    let mut waiting: Vec<(Value, Inst)> = Vec::new();
    for inst in Vec::from_iter(layout.blocks().flat_map(|block| layout.block_insts(block))) {
        let opcode = dfg.insts[inst].opcode();
        let is_barrier = opcode.is_terminator() || opcode.can_store();
        let is_due =
            |load: &mut (Value, Inst)| is_barrier || dfg.inst_values(inst).any(|v| v == load.0);
        for (_, load) in waiting.extract_if(.., is_due) {
            layout.remove_inst(load);
            layout.insert_inst(load, inst);
        }
        if opcode == Opcode::Load && waiting.len() < MAX_WAITING {
            waiting.push((dfg.first_result(inst), inst));
        }
    }
}
