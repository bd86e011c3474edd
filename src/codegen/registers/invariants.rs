//! Decides which of a loop's invariants get a register. The others are fetched at each use.
//!
//! An innermost loop keeps those that it uses most, in the registers that its own values leave
//! free. The loops around it keep none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, Function, Inst, InstBuilder, InstructionData, Opcode, StackSlot, StackSlotData,
    StackSlotKind, Value, ValueDef, types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use rustc_hash::{FxHashMap, FxHashSet};
use target_lexicon::Architecture;

/// Uses this close share a fetch. Cranelift finds a maximum only in a comparison, a cast and a
/// selection of the very same values.
const SHARING_DISTANCE: usize = 2;

/// The integer and the vector registers that a loop can count on, less a few for temporaries.
fn capacity(isa: &dyn TargetIsa) -> [usize; 2] {
    if isa.triple().architecture == Architecture::X86_64 { [13, 14] } else { [24, 30] }
}

fn class(function: &Function, value: Value) -> usize {
    usize::from(!function.dfg.value_type(value).is_int())
}

pub fn park(context: &mut Context, isa: &dyn TargetIsa) {
    let Context { func: function, loop_analysis: loops, domtree, .. } = context;
    let mut bodies = FxHashMap::<Loop, Vec<Block>>::default();
    for block in function.layout.blocks() {
        loops
            .innermost_loop(block)
            .into_iter()
            .for_each(|l| bodies.entry(l).or_default().push(block));
    }
    let outer = FxHashSet::from_iter(loops.loops().filter_map(|l| loops.loop_parent(l)));
    let mut lot = Lot::default();
    for (&of, blocks) in &bodies {
        let insts = blocks.iter().flat_map(|&block| function.layout.block_insts(block)).collect();
        let body = Body { of, loops, insts };
        let free = if outer.contains(&of) { [0; 2] } else { body.free(function, capacity(isa)) };
        let entrance =
            domtree.idom(loops.loop_header(of)).and_then(|b| function.layout.last_inst(b));
        let entrance = entrance.expect("a loop is entered from a block before it");

        let mut kept = FxHashMap::default();
        for value in body.favourites(function, free) {
            // A value from further out would otherwise hold its register through the outer loop.
            let is_far =
                loops.loop_parent(of).is_some_and(|l| !is_defined_in(function, loops, value, l));
            kept.insert(value, if is_far { lot.fetch(function, value, entrance) } else { value });
        }
        body.rewrite(function, &kept, &mut lot);
    }
}

fn is_defined_in(function: &Function, loops: &LoopAnalysis, value: Value, of: Loop) -> bool {
    let block = match function.dfg.value_def(value) {
        ValueDef::Param(block, _) => Some(block),
        definition => definition.inst().and_then(|inst| function.layout.inst_block(inst)),
    };
    block.is_some_and(|block| loops.is_in_loop(block, of))
}

/// The instructions of a loop that lie in no inner one.
struct Body<'a> {
    of: Loop,
    loops: &'a LoopAnalysis,
    insts: Vec<Inst>,
}

impl Body<'_> {
    fn is_invariant(&self, function: &Function, value: Value) -> bool {
        !is_immediate(function, value) && !is_defined_in(function, self.loops, value, self.of)
    }

    /// How many registers of each class the loop's own values never need.
    fn free(&self, function: &Function, capacity: [usize; 2]) -> [usize; 2] {
        let (mut live, mut most) = ([(); 2].map(|()| FxHashSet::default()), [0; 2]);
        for &inst in self.insts.iter().rev() {
            let block = function.layout.inst_block(inst).expect("the instruction is placed");
            for result in function.dfg.inst_results(inst) {
                live[class(function, *result)].remove(result);
            }
            for value in function.dfg.inst_values(inst) {
                if !is_immediate(function, value) && !self.is_invariant(function, value) {
                    live[class(function, value)].insert(value);
                }
            }
            most = [0, 1].map(|class| live[class].len().max(most[class]));
            if function.layout.first_inst(block) == Some(inst) {
                for parameter in function.dfg.block_params(block) {
                    live[class(function, *parameter)].remove(parameter);
                }
            }
        }
        [0, 1].map(|class| capacity[class].saturating_sub(most[class]))
    }

    fn favourites(&self, function: &Function, mut free: [usize; 2]) -> Vec<Value> {
        let mut uses = BTreeMap::<Value, usize>::new();
        let operands = self.insts.iter().flat_map(|&inst| function.dfg.inst_values(inst));
        for value in operands.filter(|&value| self.is_invariant(function, value)) {
            *uses.entry(value).or_default() += 1;
        }
        let mut values = Vec::from_iter(uses.keys().copied());
        values.sort_by_key(|value| Reverse(uses[value]));
        values.retain(|&value| {
            let left = &mut free[class(function, value)];
            left.checked_sub(1).map(|fewer| *left = fewer).is_some()
        });
        values
    }

    fn rewrite(&self, function: &mut Function, kept: &FxHashMap<Value, Value>, lot: &mut Lot) {
        let mut fetched = FxHashMap::<Value, (usize, Value)>::default();
        for (position, &inst) in self.insts.iter().enumerate() {
            let mut operands = Vec::from_iter(function.dfg.inst_values(inst));
            for operand in &mut operands {
                if let Some(&own) = kept.get(operand) {
                    *operand = own;
                } else if self.is_invariant(function, *operand) {
                    let near =
                        fetched.get(operand).filter(|(at, _)| position - at <= SHARING_DISTANCE);
                    let copy =
                        near.map_or_else(|| lot.fetch(function, *operand, inst), |near| near.1);
                    fetched.insert(std::mem::replace(operand, copy), (position, copy));
                }
            }
            function.dfg.overwrite_inst_values(inst, operands.into_iter());
            if function.dfg.insts[inst].opcode().is_terminator() {
                fetched.clear();
            }
        }
    }
}

/// Whether the value becomes part of the instructions that use it.
fn is_immediate(function: &Function, value: Value) -> bool {
    let opcode = function.dfg.value_def(value).inst().map(|inst| function.dfg.insts[inst].opcode());
    opcode == Some(Opcode::Iconst)
}

/// The places on the stack of the values that are fetched.
#[derive(Default)]
struct Lot(FxHashMap<Value, StackSlot>);

impl Lot {
    /// A copy of the value, made just before an instruction.
    fn fetch(&mut self, function: &mut Function, value: Value, before: Inst) -> Value {
        let ty = function.dfg.value_type(value);
        let definition = function.dfg.value_def(value).inst().map(|inst| function.dfg.insts[inst]);
        if let Some(InstructionData::UnaryConst { constant_handle, .. }) = definition {
            return FuncCursor::new(function).at_inst(before).ins().vconst(ty, constant_handle);
        }
        let slot = *self.0.entry(value).or_insert_with(|| Lot::store(function, value));
        FuncCursor::new(function).at_inst(before).ins().stack_load(types::I64, ty, slot, 0)
    }

    fn store(function: &mut Function, value: Value) -> StackSlot {
        let bytes = function.dfg.value_type(value).bytes();
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, bytes.ilog2() as u8);
        let (slot, definition) =
            (function.create_sized_stack_slot(data), function.dfg.value_def(value));
        let mut cursor = match definition {
            ValueDef::Param(block, _) => FuncCursor::new(function).at_first_insertion_point(block),
            _ => FuncCursor::new(function).after_inst(definition.unwrap_inst()),
        };
        cursor.ins().stack_store(types::I64, value, slot, 0);
        slot
    }
}
