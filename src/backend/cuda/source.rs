//! The text of each kernel, and the numbers on which it and its launcher agree.

use ltlc_runtime::abi::MAX_RANK;

use crate::backend::c::print::{self, Dialect};
use crate::low::Function;
use crate::schedule::threads::MAX_THREADS;

/// In place of a slot's step: its value is an offset into the block's shared memory.
pub const IN_SHARED_MEMORY: i64 = i64::MAX;
/// In place of a slot's step: its value is the address of a word for each item.
pub const IN_ARRAY: i64 = i64::MAX - 1;
/// In place of the status that an item must have to run.
pub const EVERY_ITEM: i64 = i64::MAX;
/// A failed check's site, and the values that it shows.
pub const REPORT_WORDS: usize = 1 + 2 * MAX_RANK;
/// The most that one launch of [`write`] takes. A kernel's parameters may have 4 KiB.
pub const WRITTEN_WORDS: usize = 510;
/// What a block may have on every GPU without asking for more.
pub const SHARED_BYTES: u64 = 48 << 10;
/// The start of the shared memory, which the collectives use: a word for each warp.
pub const EXCHANGE_BYTES: u64 = MAX_THREADS as u64 / 32 * 8;

pub fn definitions() -> String {
    let all = [
        ("IN_SHARED_MEMORY", IN_SHARED_MEMORY),
        ("IN_ARRAY", IN_ARRAY),
        ("EVERY_ITEM", EVERY_ITEM),
        ("REPORT_BYTES", 8 * REPORT_WORDS as i64),
        ("WRITTEN_WORDS", WRITTEN_WORDS as i64),
        ("SHARED_BYTES", SHARED_BYTES as i64),
        ("MAX_THREADS", MAX_THREADS),
    ];
    all.map(|(name, value)| format!("#define {name} {value}\n")).concat()
}

/// It takes the frame, the statuses, the reports, and the status of the items that are to run.
pub fn stage(function: &Function) -> String {
    let body = print::function(function, Dialect::Cuda);
    let prelude = concat!(include_str!("../conditions.h"), include_str!("source/prelude.cuh"));
    definitions() + prelude + &body + include_str!("source/stage.cuh")
}

/// It takes an address, a count, and [`WRITTEN_WORDS`] words.
pub fn write() -> String {
    definitions() + include_str!("source/write.cu")
}

/// It takes the addresses of the total and the parts, the cells, the items and a cell's bytes.
pub fn sum() -> String {
    include_str!("source/sum.cu").to_owned()
}
