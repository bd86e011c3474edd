//! One entry point as work on a stream.
//!
//! Every item runs in the fast plan and leaves a status. Then the safe plan runs on those whose guard
//! failed, while the other blocks return at once, so the host need not know which they are. Backward
//! finds the statuses in the tape. Each item adds to its own part of a shared input's derivative.

use ltlc_runtime::Error;
use ltlc_runtime::abi::{Fault, Memory, Role, Status};

use super::arguments::{Arguments, Array, dense_strides};
use super::frame::Header;
use super::layout::{ALIGNMENT, Layout, Region, take};
use super::{OnDevice, Planned, Waiting};
use crate::backend::cuda::source::{self, EVERY_ITEM, REPORT_WORDS, WRITTEN_WORDS};
use crate::backend::cuda::{Address, Grid, Stream};
use crate::launcher::Task;
use crate::lower::frame::GUARD_FAILED;
use crate::schedule::Order;

const WORD: u64 = 8;

pub struct Launch<'a> {
    kernel: &'a OnDevice,
    arguments: &'a Arguments<'a>,
    task: Task,
    /// The fast plan, and the safe one if there is one, with the layout of each of their stages.
    plans: Vec<(&'a Planned, Vec<Layout>)>,
    /// Offsets in the scratch, which starts with the header. The tape starts with its statuses.
    statuses: u64,
    reports: u64,
    parts: Vec<(Role, usize, u64)>,
    /// In the tape and the scratch: where item 0's tables start, those of each item, and the end.
    tables: [u64; 2],
    item_bytes: [u64; 2],
    bytes: [u64; 2],
}

impl<'a> Launch<'a> {
    pub fn new(kernel: &'a OnDevice, task: Task, arguments: &'a Arguments) -> Result<Self, Error> {
        let plain = Launch::with(kernel, task, arguments, kernel.plans(task.order, false)?);
        let Memory { tape_bytes, scratch_bytes, .. } = plain.needs();
        if !(1..tape_bytes.saturating_add(scratch_bytes)).contains(&arguments.args.max_memory) {
            return Ok(plain);
        }
        Ok(Launch::with(kernel, task, arguments, kernel.plans(task.order, true)?))
    }

    fn with(
        kernel: &'a OnDevice,
        task: Task,
        arguments: &'a Arguments,
        planned: Vec<&'a Planned>,
    ) -> Self {
        let items = arguments.items as u64;
        let mut bytes = [0; 2];
        let [tape, scratch] = &mut bytes;
        take(tape, if task.order == Order::Gradient { items * WORD } else { 0 });
        take(scratch, Header::words(arguments, kernel.signature.sizes.len(), &planned) * WORD);
        let statuses = take(scratch, items * WORD);
        let reports = take(scratch, items * REPORT_WORDS as u64 * WORD);
        // The same in both stages, and whichever derivatives are wanted.
        let mut parts = Vec::new();
        for &role in &DERIVATIVES[..task.order as usize] {
            for (index, _) in
                arguments.ports(role).iter().enumerate().filter(|it| it.1.shared && !it.1.int)
            {
                let bytes = arguments.array(role, index).bytes().saturating_mul(items);
                parts.push((role, index, take(scratch, bytes)));
            }
        }
        let plans = Vec::from_iter(planned.into_iter().map(|planned| {
            let plan = &planned.block.plan;
            let stages = 0..plan.function.stages.len();
            (planned, Vec::from_iter(stages.map(|stage| Layout::new(plan, stage, arguments))))
        }));
        let layouts = plans.iter().flat_map(|(_, layouts)| layouts);
        let item_bytes = [Region::Tape, Region::Scratch]
            .map(|region| layouts.clone().map(|it| it.bytes(region)).fold(0, u64::max));
        let tables = [0, 1].map(|it| take(&mut bytes[it], item_bytes[it].saturating_mul(items)));
        Launch {
            kernel,
            arguments,
            task,
            plans,
            statuses,
            reports,
            parts,
            tables,
            item_bytes,
            bytes,
        }
    }

    pub fn needs(&self) -> Memory {
        let at_any_alignment =
            |bytes: u64| if bytes == 0 { 0 } else { bytes.saturating_add(ALIGNMENT) };
        let [tape_bytes, scratch_bytes] = self.bytes.map(at_any_alignment);
        Memory { tape_bytes, scratch_bytes, lanes: 1 }
    }

    /// # Safety
    /// As for [`OnDevice::run`].
    pub unsafe fn run(&self, stream: Stream, waiting: Waiting) -> Result<Status, Error> {
        if let Some(status) = self.refusal() {
            return Ok(status);
        }
        let args = self.arguments.args;
        let [tape, scratch] = [args.tape, args.scratch]
            .map(|start| (start.expose_provenance() as Address).next_multiple_of(ALIGNMENT));
        // SAFETY: the memory is as long as the call needs, and the caller vouches for the rest.
        unsafe {
            self.clear_derivatives(scratch, stream)?;
            if self.arguments.items == 0 {
                return Ok(Status::OK);
            }
            let status = self.run_plans(tape, scratch, stream, waiting)?;
            if status == Status::OK {
                self.add_up_parts(scratch, stream)?;
            }
            Ok(status)
        }
    }

    fn refusal(&self) -> Option<Status> {
        let args = self.arguments.args;
        let is_missing = |index| {
            let array = self.arguments.array(Role::Input, index);
            array.address == 0 && array.cells() > 0 && self.arguments.items > 0
        };
        let is_short = |is_null: bool, bytes: u64, needed: u64| {
            needed == u64::MAX || needed > if is_null { 0 } else { bytes }
        };
        let needs = self.needs();
        if (0..self.kernel.signature.inputs.len()).any(is_missing) {
            Some(Status::NULL_POINTER)
        } else if is_short(args.tape.is_null(), args.tape_bytes, needs.tape_bytes) {
            Some(Status::SHORT_TAPE)
        } else {
            is_short(args.scratch.is_null(), args.scratch_bytes, needs.scratch_bytes)
                .then_some(Status::SHORT_SCRATCH)
        }
    }

    fn derivatives(&self) -> &'static [Role] {
        &DERIVATIVES[..self.task.derivatives as usize]
    }

    /// What the kernels read or write for a port.
    fn array(&self, role: Role, index: usize, scratch: Address) -> Array {
        let mut array = self.arguments.array(role, index);
        let part = self.parts.iter().find(|part| (part.0, part.1) == (role, index));
        if let Some(&(.., offset)) = part.filter(|_| !array.is_absent() && self.arguments.items > 0)
        {
            array.shape.insert(0, self.arguments.items as u64);
            array.strides = dense_strides(&array.shape, array.element_bytes);
            array.address = scratch + offset;
        }
        array
    }

    unsafe fn clear_derivatives(&self, scratch: Address, stream: Stream) -> Result<(), Error> {
        for &role in self.derivatives() {
            for (index, port) in self.arguments.ports(role).iter().enumerate() {
                let array = self.array(role, index, scratch);
                if !port.int && !array.is_absent() {
                    // SAFETY: a result is in C order.
                    unsafe { self.kernel.device.zero(array.address, array.bytes(), stream) }?;
                }
            }
        }
        Ok(())
    }

    unsafe fn run_plans(
        &self,
        tape: Address,
        scratch: Address,
        stream: Stream,
        waiting: Waiting,
    ) -> Result<Status, Error> {
        let stage = self.task.stage as usize;
        let spreads =
            [(tape, 0), (scratch, 1)].map(|(at, it)| (at + self.tables[it], self.item_bytes[it]));
        let mut header = Header::new(scratch, self.arguments, self.kernel.signature.sizes.len());
        let mut frames = Vec::new();
        for &(planned, ref layouts) in &self.plans {
            let tables = (planned, &layouts[stage], self.kernel.constants(planned, stream)?);
            let array = |role, index| self.array(role, index, scratch);
            frames.push(header.frame(tables, self.arguments, spreads, array));
        }
        // SAFETY: the scratch starts with room for the header.
        unsafe { self.write(scratch, &header.words, stream) }?;

        let statuses =
            if self.task.order == Order::Gradient { tape } else { scratch + self.statuses };
        let reports = scratch + self.reports;
        let may_fail = |planned: &Planned| {
            planned.checks[stage].may_fail(&planned.block.plan.function, self.arguments)
        };
        let waits = waiting == Waiting::Allowed || self.plans.iter().any(|plan| may_fail(plan.0));
        let mut known = Vec::new();
        let choices = [if stage == 0 { EVERY_ITEM } else { 0 }, GUARD_FAILED];
        for (((planned, layouts), frame), only) in self.plans.iter().zip(frames).zip(choices) {
            if only == GUARD_FAILED && waits && !known.contains(&GUARD_FAILED) {
                break;
            }
            let shared_bytes = layouts[stage].bytes(Region::Shared) as u32;
            let grid = Grid { blocks: self.arguments.items as u32, shared_bytes };
            let words = [frame, statuses as i64, reports as i64, only];
            // SAFETY: the frame is this plan's, and there is a status and a report for each item.
            unsafe {
                self.kernel.code(planned, stage)?.launch(grid, &words, stream)?;
                if waits {
                    known = self.read(statuses, self.arguments.items, stream)?;
                }
            }
        }
        let Some(item) = known.iter().position(|&it| it == i64::from(Status::CHECK_FAILED.0))
        else {
            return Ok(Status::OK);
        };
        // SAFETY: that item has written its report, and the fault is null or valid.
        unsafe {
            let report = reports + (item * REPORT_WORDS) as u64 * WORD;
            let report = self.read(report, REPORT_WORDS, stream)?;
            let check = &self.kernel.signature.checks[report[0] as usize];
            if let Some(fault) = self.arguments.args.fault.as_mut() {
                let [line, column] = [check.line, check.column].map(i64::from);
                let values = std::array::from_fn(|at| report[1 + at]);
                *fault = Fault { item: item as i64, index: report[0], line, column, values };
            }
        }
        Ok(Status::CHECK_FAILED)
    }

    unsafe fn add_up_parts(&self, scratch: Address, stream: Stream) -> Result<(), Error> {
        let device = &self.kernel.device;
        for &(role, index, offset) in &self.parts {
            let total = self.arguments.array(role, index);
            if self.derivatives().contains(&role) && !total.is_absent() {
                let blocks = total.cells().div_ceil(device.threads().into()) as u32;
                let items = self.arguments.items as u64;
                let words =
                    [total.address, scratch + offset, total.cells(), items, total.element_bytes];
                let sum = self.kernel.sum.get_or_try_init(|| device.load(&source::sum()))?;
                let grid = Grid { blocks, shared_bytes: 0 };
                // SAFETY: the total is in C order, and the scratch has a part for each item.
                unsafe { sum.launch(grid, &words.map(u64::cast_signed), stream) }?;
            }
        }
        Ok(())
    }

    unsafe fn write(&self, to: Address, words: &[i64], stream: Stream) -> Result<(), Error> {
        let write =
            self.kernel.write.get_or_try_init(|| self.kernel.device.load(&source::write()))?;
        let addresses = (to..).step_by(WRITTEN_WORDS * WORD as usize);
        for (chunk, to) in words.chunks(WRITTEN_WORDS).zip(addresses) {
            let mut launch = [&[to as i64, chunk.len() as i64], chunk].concat();
            launch.resize(2 + WRITTEN_WORDS, 0);
            // SAFETY: the caller vouches for the place.
            unsafe { write.launch(Grid { blocks: 1, shared_bytes: 0 }, &launch, stream) }?;
        }
        Ok(())
    }

    unsafe fn read(&self, from: Address, count: usize, stream: Stream) -> Result<Vec<i64>, Error> {
        let mut words = vec![[0; WORD as usize]; count];
        // SAFETY: the caller vouches for the place.
        unsafe { self.kernel.device.download(words.as_flattened_mut(), from, stream) }?;
        Ok(words.into_iter().map(i64::from_ne_bytes).collect())
    }
}

/// The roles that a kernel adds to. An order has as many of them as its number.
const DERIVATIVES: [Role; 2] = [Role::Gradient, Role::Hvp];
