//! The frame of each thread of a team, through which it runs a piece.
//!
//! The caller keeps the launcher's frame. Each helper gets a copy, in which the private tables and
//! the spare cell of the results that nobody wants are its own.

use std::ops::Range;
use std::{iter, ptr, slice};

use ltlc_runtime::Team;

use super::STOPPED;
use crate::backend::Executable;
use crate::ir::Table;
use crate::launcher::{FRAME, SPARE_WRITTEN};
use crate::low::Element;
use crate::lower::element;
use crate::lower::frame::{self, Frame};
use crate::schedule::parallel::{Cell, Field, Parallel, Piece, Stage};
use crate::schedule::{Plan, StorageClass};

const REPORT_BYTES: usize = (frame::SIZES - frame::FAULT_LANE) as usize;

pub struct Task {
    pub piece: Piece,
    pub iterations: Range<i64>,
    pub positions: Range<i64>,
    pub slot: usize,
}

impl Task {
    pub fn of(piece: Piece) -> Task {
        Task { piece, iterations: 0..0, positions: 0..0, slot: 0 }
    }
}

pub enum Exit {
    /// A piece's status, and what its frame then said of the fault.
    Failed(i64, Box<[u8; REPORT_BYTES]>),
    /// An earlier task has failed.
    Abandoned,
}

/// Two cache lines, which a processor fetches together.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct Lines(#[expect(dead_code, reason = "only generated code reads it")] [u8; 128]);

pub struct Frames<'a> {
    plan: &'a Plan,
    stage: &'a Stage,
    code: &'a dyn Executable,
    team: &'a Team<'a>,
    slots: Frame,
    /// For each thread.
    frames: Vec<*mut u8>,
    _copies: Vec<Vec<Lines>>,
}

// SAFETY: a thread writes only through its own frame, and the schedule keeps the tasks that run at
// once from writing what another touches.
unsafe impl Sync for Frames<'_> {}

impl<'a> Frames<'a> {
    /// # Safety
    /// The launcher must have filled the frame for this plan, and `code` must be that of the stage.
    /// Only its steps may be run, in their order, and no two threads may share a number.
    pub unsafe fn new(
        plan: &'a Plan,
        parallel: &'a Parallel,
        stage: usize,
        code: &'a dyn Executable,
        frame: *mut u8,
        team: &'a Team<'a>,
    ) -> Frames<'a> {
        let is_here = |&table: &Table| matches!(plan.class(table), StorageClass::Scratch { stage: own, .. } if own == stage);
        let private = Vec::from_iter(parallel.private.iter().copied().filter(is_here));
        let stage = &parallel.stages[stage];
        let slots = Frame::of(plan);
        let mut frames =
            Frames { plan, stage, code, team, slots, frames: vec![frame], _copies: Vec::new() };
        (1..team.size).for_each(|_| frames.add_helper(&private));
        frames
    }

    fn add_helper(&mut self, private: &[Table]) {
        let room = |bytes: usize| {
            (bytes + frame::padding(self.plan.machine.width) as usize)
                .next_multiple_of(size_of::<Lines>())
        };
        let head = FRAME as usize + self.slots.bytes as usize;
        let bytes = iter::once(head).chain(private.iter().map(|&table| self.span(table))).map(room);
        let mut copy = vec![Lines([0; 128]); bytes.sum::<usize>() / size_of::<Lines>()];
        let start = copy.as_mut_ptr().cast::<u8>();
        // SAFETY: the launcher's scratch starts with `head` bytes, and the copy has room for those
        // and for each table.
        unsafe {
            let scratch = self.frames[0].sub(FRAME as usize);
            ptr::copy_nonoverlapping(scratch, start, head);
            let frame = start.add(FRAME as usize);
            let base = |table| frame.add(self.slots.base(table) as usize).cast::<*mut u8>();
            let mut next = room(head);
            for &table in private {
                *base(table) = start.add(next);
                next += room(self.span(table));
            }
            for table in self.plan.function.all_tables() {
                let is_parameter = self.plan.class(table) == StorageClass::Parameter;
                if is_parameter && *base(table) == scratch.add(SPARE_WRITTEN as usize) {
                    *base(table) = start.add(SPARE_WRITTEN as usize);
                }
            }
            self.frames.push(frame);
        }
        self._copies.push(copy);
    }

    /// The address of a table's first cell, for a thread.
    fn base<T>(&self, thread: usize, table: Table) -> *mut T {
        // SAFETY: the frame has this slot.
        unsafe { *self.frames[thread].add(self.slots.base(table) as usize).cast() }
    }

    /// The bytes of a table of the tape or the scratch.
    pub fn span(&self, table: Table) -> usize {
        // SAFETY: the frame has this slot.
        unsafe { *self.frames[0].add(self.slots.span(table) as usize).cast() }
    }

    pub fn get(&self, cell: Cell) -> i64 {
        // SAFETY: the table has this cell, and no task is running.
        unsafe { *self.base::<i64>(0, self.stage.integers).add(cell.0) }
    }

    pub fn set(&self, cell: Cell, value: i64) {
        // SAFETY: as in `get`.
        unsafe { *self.base::<i64>(0, self.stage.integers).add(cell.0) = value }
    }

    fn field(&self, thread: usize, field: Field) -> *mut i64 {
        self.base::<i64>(thread, self.stage.task).wrapping_add(field as usize)
    }

    pub fn run(&self, thread: usize, task: Task) -> Result<(), Exit> {
        let fields = [
            (Field::Piece, task.piece.0),
            (Field::Start, task.iterations.start),
            (Field::End, task.iterations.end),
            (Field::From, task.positions.start),
            (Field::To, task.positions.end),
            (Field::Slot, task.slot as i64),
        ];
        let frame = self.frames[thread];
        // SAFETY: the frame and the task's table are this thread's alone.
        unsafe {
            fields.into_iter().for_each(|(field, value)| *self.field(thread, field) = value);
            match if self.team.is_stopped() { STOPPED } else { self.code.call(frame) } {
                0 => Ok(()),
                status => Err(Exit::Failed(status, Box::new(*report(frame)))),
            }
        }
    }

    /// The positions that a doacross's piece finds for some rows.
    pub fn measure(&self, piece: Piece, iterations: Range<i64>) -> Result<Range<i64>, Exit> {
        self.run(0, Task { iterations, ..Task::of(piece) })?;
        // SAFETY: no task is running.
        Ok(unsafe { *self.field(0, Field::From)..*self.field(0, Field::To) })
    }

    /// Sets the cells in some whole lines of a table.
    pub fn fill(&self, table: Table, x: f64, bytes: Range<usize>) {
        let element = element(self.plan.function[table].ty);
        let bits = element.bits_of(x);
        let word = match element {
            Element::Bool => 0u64.wrapping_sub(bits),
            Element::F32 => bits << 32 | bits,
            Element::Int | Element::F64 => bits,
        };
        // SAFETY: the table has these lines, which are this task's alone.
        let words = unsafe {
            let start = self.base::<u64>(0, table).byte_add(bytes.start);
            slice::from_raw_parts_mut(start, bytes.len() / size_of::<u64>())
        };
        // Copying is as fast in a debug build.
        let page = [word; 512];
        words.chunks_mut(page.len()).for_each(|words| words.copy_from_slice(&page[..words.len()]));
    }

    /// The stage's status. The launcher finds a failed check's report in its own frame.
    pub fn status(&self, outcome: Result<(), Exit>) -> i64 {
        match outcome {
            Ok(()) => 0,
            Err(Exit::Failed(status, words)) => {
                // SAFETY: no task is running.
                unsafe { *report(self.frames[0]) = *words };
                status
            }
            Err(Exit::Abandoned) => unreachable!("the earlier task's failure counts"),
        }
    }
}

fn report(frame: *mut u8) -> *mut [u8; REPORT_BYTES] {
    frame.wrapping_add(frame::FAULT_LANE as usize).cast()
}
