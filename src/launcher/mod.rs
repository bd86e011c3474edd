//! The ABI's entry points and size queries: everything between `Args` and a stage's frame.
//!
//! The launcher is one small program in the low-level IR, the same for every kernel. It reads a
//! description of the kernel and of the plan (`records`, `describe`), checks the arguments, lays out
//! tape and scratch, and calls the stages. A library carries it, with no outside symbol, and the
//! engines run the very same code, compiled once a process.

mod arguments;
mod buffers;
mod describe;
mod exports;
mod extents;
mod image;
mod layout;
mod records;
mod routine;
mod run;
mod task;
mod writer;

pub use arguments::Choice;
pub use describe::possible_variation;
pub use describe::{Links, describe_kernel, describe_plan};
pub use exports::{Dispatch, entry_point, size_query};
pub use layout::{FRAME, SPARE_WRITTEN};
pub use routine::{Routine, Routines};
pub use task::Task;

use crate::low::{Definition, Module};

/// Adds the launcher to a module.
pub fn define(module: &mut Module) -> Routines {
    let routines = Routines { first: module.definitions.next_key() };
    for routine in Routine::ALL {
        let name = &format!("{routine:?}");
        let callees = Some(routines);
        module.define(Definition::Function(match routine {
            Routine::Choose => writer::function(name, callees, arguments::choose),
            Routine::Query => writer::function(name, callees, layout::query),
            Routine::Exceeds => writer::function(name, callees, layout::exceeds),
            Routine::Run => writer::function(name, callees, run::run),
            Routine::RunRange => writer::function(name, callees, run::run_range),
            Routine::RunGroup => writer::function(name, callees, run::run_group),
            Routine::MeasureGroup => writer::function(name, callees, layout::measure_group),
            Routine::LayOut => writer::function(name, callees, layout::lay_out),
            Routine::Locate => writer::function(name, callees, buffers::locate),
            Routine::Clear => writer::function(name, callees, buffers::clear),
            Routine::Sweep => writer::function(name, callees, buffers::sweep),
        }));
    }
    routines
}
