//! Decides which values keep a register across the start of a loop. The others wait on the stack,
//! and are fetched at each use.
//!
//! An innermost loop keeps the invariants that it uses most, in the registers that its own values
//! leave free. No other value is kept.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{
    Block, Function, Inst, InstBuilder, InstructionData, Opcode, StackSlot, StackSlotData,
    StackSlotKind, Value, ValueDef, types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::loop_analysis::Loop;
use rustc_hash::{FxHashMap, FxHashSet};
use target_lexicon::Architecture;

/// Uses this close share a fetch. Cranelift finds a maximum only in a comparison, a cast and a
/// selection of the very same values.
const SHARING_DISTANCE: usize = 2;

/// The integer and the vector registers that a loop can count on, less a few for temporaries.
fn capacity(isa: &dyn TargetIsa) -> [usize; 2] {
    if isa.triple().architecture == Architecture::X86_64 { [13, 14] } else { [24, 30] }
}

pub fn spill(context: &mut Context, isa: &dyn TargetIsa) {
    let Context { func: function, loop_analysis: loops, domtree, .. } = context;
    let blocks = Vec::from_iter(function.layout.blocks());
    let outer = FxHashSet::from_iter(loops.loops().filter_map(|inner| loops.loop_parent(inner)));
    let mut bodies = FxHashMap::<Loop, Vec<Block>>::default();
    let mut epochs = SecondaryMap::new();
    let mut epoch = 0;
    for &block in &blocks {
        epoch += usize::from(loops.is_loop_header(block).is_some());
        epochs[block] = epoch;
        if let Some(innermost) = loops.innermost_loop(block).filter(|of| !outer.contains(of)) {
            bodies.entry(innermost).or_default().push(block);
        }
    }

    let mut spiller = Spiller { function, epochs, slots: FxHashMap::default() };
    let mut kept = FxHashMap::default();
    let none = FxHashMap::default();
    for block in blocks {
        let body = loops.innermost_loop(block).and_then(|of| bodies.get(&of));
        if let (Some(body), Some(_)) = (body, loops.is_loop_header(block)) {
            let entrance = domtree.idom(block).expect("a loop is entered from a block before it");
            kept = spiller.keep(body, entrance, capacity(isa));
        }
        spiller.rewrite(block, if body.is_some() { &kept } else { &none });
    }
}

struct Spiller<'f> {
    function: &'f mut Function,
    /// How many loops start at or before each block.
    epochs: SecondaryMap<Block, usize>,
    slots: FxHashMap<Value, StackSlot>,
}

impl Spiller<'_> {
    /// 0 for the integer registers, and 1 for the vector registers.
    fn class(&self, value: Value) -> usize {
        usize::from(!self.function.dfg.value_type(value).is_int())
    }

    fn definition(&self, value: Value) -> Option<InstructionData> {
        self.function.dfg.value_def(value).inst().map(|inst| self.function.dfg.insts[inst])
    }

    /// An integer constant takes no register: it becomes part of the instruction.
    fn operands(&self, inst: Inst) -> impl Iterator<Item = Value> {
        let is_immediate =
            |value| self.definition(value).is_some_and(|d| d.opcode() == Opcode::Iconst);
        self.function.dfg.inst_values(inst).filter(move |&value| !is_immediate(value))
    }

    /// Whether a loop starts between the value's definition and the block.
    fn is_far(&self, value: Value, block: Block) -> bool {
        let home = match self.function.dfg.value_def(value) {
            ValueDef::Param(home, _) => Some(home),
            definition => self.function.layout.inst_block(definition.unwrap_inst()),
        };
        home.is_some_and(|home| self.epochs[home] != self.epochs[block])
    }

    /// The most registers of each class that a loop's own values take at once.
    fn pressure(&self, body: &[Block]) -> [usize; 2] {
        let mut live = [(); 2].map(|()| FxHashSet::default());
        let mut most = [0; 2];
        for &block in body.iter().rev() {
            for inst in self.function.layout.block_insts(block).rev() {
                for result in self.function.dfg.inst_results(inst) {
                    live[self.class(*result)].remove(result);
                }
                for value in self.operands(inst).filter(|&value| !self.is_far(value, block)) {
                    live[self.class(value)].insert(value);
                }
                most = [0, 1].map(|class| live[class].len().max(most[class]));
            }
            for parameter in self.function.dfg.block_params(block) {
                live[self.class(*parameter)].remove(parameter);
            }
        }
        most
    }

    /// Chooses an innermost loop's invariants, and gives what stands for each of them in it.
    fn keep(
        &mut self,
        body: &[Block],
        entrance: Block,
        capacity: [usize; 2],
    ) -> FxHashMap<Value, Value> {
        let mut uses = BTreeMap::<Value, usize>::new();
        let insts = body.iter().flat_map(|&block| self.function.layout.block_insts(block));
        for value in insts.flat_map(|inst| self.operands(inst)) {
            if self.is_far(value, body[0]) {
                *uses.entry(value).or_default() += 1;
            }
        }
        let mut values = Vec::from_iter(uses.keys().copied());
        let mut taken = self.pressure(body);
        values.sort_by_key(|value| Reverse(uses[value]));
        values.retain(|&value| {
            taken[self.class(value)] += 1;
            taken[self.class(value)] <= capacity[self.class(value)]
        });
        let jump = self.function.layout.last_inst(entrance).expect("a branch ends the block");
        let near = |value| {
            (value, if self.is_far(value, entrance) { self.fetch(value, jump) } else { value })
        };
        values.into_iter().map(near).collect()
    }

    fn rewrite(&mut self, block: Block, kept: &FxHashMap<Value, Value>) {
        let mut fetched = FxHashMap::<Value, (usize, Value)>::default();
        let insts = Vec::from_iter(self.function.layout.block_insts(block));
        for (position, inst) in insts.into_iter().enumerate() {
            let far =
                Vec::from_iter(self.operands(inst).filter(|&value| self.is_far(value, block)));
            for value in far {
                let recent =
                    fetched.get(&value).filter(|(at, _)| position - at <= SHARING_DISTANCE);
                let copy = kept.get(&value).copied().or(recent.map(|&(_, copy)| copy));
                let copy = copy.unwrap_or_else(|| self.fetch(value, inst));
                fetched.insert(value, (position, copy));
            }
            // Only far values are ever fetched, and this instruction's have just been.
            let near = |value| fetched.get(&value).map_or(value, |&(_, copy)| copy);
            self.function.dfg.map_inst_values(inst, near);
        }
    }

    /// A copy of the value, made just before an instruction.
    fn fetch(&mut self, value: Value, before: Inst) -> Value {
        let ty = self.function.dfg.value_type(value);
        if let Some(InstructionData::UnaryConst { constant_handle, .. }) = self.definition(value) {
            return FuncCursor::new(self.function)
                .at_inst(before)
                .ins()
                .vconst(ty, constant_handle);
        }
        let slot = *self.slots.entry(value).or_insert_with(|| store(self.function, value));
        FuncCursor::new(self.function).at_inst(before).ins().stack_load(types::I64, ty, slot, 0)
    }
}

/// Puts a value on the stack as soon as it is made.
fn store(function: &mut Function, value: Value) -> StackSlot {
    let bytes = function.dfg.value_type(value).bytes();
    let definition = function.dfg.value_def(value);
    let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, bytes.ilog2() as u8);
    let slot = function.create_sized_stack_slot(data);
    let mut cursor = match definition {
        ValueDef::Param(block, _) => FuncCursor::new(function).at_first_insertion_point(block),
        _ => FuncCursor::new(function).after_inst(definition.unwrap_inst()),
    };
    cursor.ins().stack_store(types::I64, value, slot, 0);
    slot
}
