//! Branches and loops on scalars.

use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder};

use super::{Emitter, Reg};

impl Emitter<'_> {
    /// Goes on in a block, all of whose predecessors are written.
    pub fn enter(&mut self, block: Block) {
        self.builder.switch_to_block(block);
        self.builder.seal_block(block);
    }

    pub fn block_with(&mut self, types: impl IntoIterator<Item = ir::Type>) -> (Block, Vec<Reg>) {
        let block = self.builder.create_block();
        (block, types.into_iter().map(|ty| self.builder.append_block_param(block, ty)).collect())
    }

    pub fn jump(&mut self, to: Block, arguments: &[Reg]) {
        self.ins().jump(to, &block_arguments(arguments));
    }

    /// Goes on where the condition holds. Returns the block, still to be written, where it does not.
    pub fn fork(&mut self, condition: Reg) -> Block {
        let [then, otherwise] = [(); 2].map(|()| self.builder.create_block());
        self.ins().brif(condition, then, &[], otherwise, &[]);
        self.enter(then);
        otherwise
    }

    /// Starts a loop that runs at least once, and gives the values that go round it.
    pub fn open_loop<const N: usize>(&mut self, initial: [Reg; N]) -> (Block, [Reg; N]) {
        let (header, carried) = self.block_with(initial.map(|reg| self.type_of(reg)));
        self.jump(header, &initial);
        self.builder.switch_to_block(header);
        (header, std::array::from_fn(|i| carried[i]))
    }

    pub fn close_loop(&mut self, header: Block, again: Reg, carried: &[Reg]) {
        let exit = self.builder.create_block();
        self.ins().brif(again, header, &block_arguments(carried), exit, &[]);
        self.builder.seal_block(header);
        self.enter(exit);
    }
}

fn block_arguments(regs: &[Reg]) -> Vec<BlockArg> {
    regs.iter().map(|&reg| reg.into()).collect()
}
