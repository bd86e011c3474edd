//! The interpreter behind the ABI: it copies each item in, runs it, and copies the results out.

use std::iter::repeat;
use std::sync::OnceLock;

use ltlc_runtime::abi::{self, Args, Entry, Fault, Status};
use ltlc_runtime::{Backend, Error, ErrorKind, Signature, Team};
use rustc_hash::FxHashMap;

use super::call::{Call, shape};
use super::memory::{CELL_BYTES, Layout, Memory};
use super::{Outcome, Stop, machine};
use crate::ir::{Float, Function, Role, Table, TableKind};

/// Enough for the deepest nesting that a source may have, on whichever thread calls.
const STACK_BYTES: usize = 256 << 20;
const ALIGNMENT: usize = align_of::<u64>();

/// How to make the functions that a first call for derivatives needs.
pub struct Derivatives {
    pub gradient: Transform,
    pub second_order: Transform,
}

type Transform = Box<dyn Fn(&mut Function) + Send + Sync>;

/// Keeps its tables in the caller's scratch. It has no tape: `Backward` runs both stages.
pub struct Interpreter {
    signature: Signature,
    float: Float,
    derivatives: Derivatives,
    value: Prepared,
    gradient: OnceLock<Prepared>,
    second_order: OnceLock<Prepared>,
}

struct Prepared {
    function: Function,
    used: Vec<Table>,
}

impl Interpreter {
    /// `float` is the format of the caller's buffers.
    pub fn new(
        signature: Signature,
        float: Float,
        value: Function,
        derivatives: Derivatives,
    ) -> Self {
        let gradient = OnceLock::new();
        let second_order = OnceLock::new();
        Interpreter {
            signature,
            float,
            derivatives,
            value: Prepared::new(value),
            gradient,
            second_order,
        }
    }

    fn prepared(&self, entry: Entry) -> &Prepared {
        let (slot, derive) = match entry {
            Entry::Value | Entry::Forward => return &self.value,
            Entry::Backward => (&self.gradient, &self.derivatives.gradient),
            Entry::SecondOrder => (&self.second_order, &self.derivatives.second_order),
        };
        slot.get_or_init(|| {
            stacker::grow(STACK_BYTES, || {
                let mut function = self.value.function.clone();
                derive(&mut function);
                Prepared::new(function)
            })
        })
    }
}

impl Backend for Interpreter {
    unsafe fn query(
        &self,
        _: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut abi::Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the query follows only the pointers that its caller vouches for.
        let call = unsafe { Call::new(&self.signature, self.float, args) };
        let cells = |entry| self.prepared(entry).most_cells(&call);
        let scratch_bytes = scratch_bytes(match entry {
            // The two give one answer, and either may need more.
            Entry::Forward | Entry::Backward => cells(Entry::Forward).max(cells(Entry::Backward)),
            _ => cells(entry),
        });
        *needs = abi::Memory { tape_bytes: 0, scratch_bytes, lanes: 1 };
        Ok(Status::OK)
    }

    unsafe fn run(&self, _: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        let prepared = self.prepared(entry);
        // SAFETY: the caller vouches for every pointer.
        let call = unsafe { Call::new(&self.signature, self.float, args) };
        let tau = call.temperature();
        // SAFETY: as above.
        let (cells, marks) = match unsafe { split_scratch(args, prepared.most_cells(&call)) } {
            Ok(scratch) => scratch,
            Err(status) => return Ok(status),
        };
        let written: &[Role] = match entry {
            Entry::Value | Entry::Forward => &[Role::Output],
            Entry::Backward => &[Role::Gradient],
            Entry::SecondOrder => &[Role::Output, Role::Gradient, Role::Tangent, Role::Hvp],
        };
        let mut run =
            Run { prepared, call, tau, written, cells, marks, shared: FxHashMap::default() };
        stacker::grow(STACK_BYTES, || run.all_items())
    }
}

impl Prepared {
    fn new(function: Function) -> Prepared {
        Prepared { used: function.used_tables(), function }
    }

    fn layout(&self, call: &Call, item: i64, sizes: &[i64]) -> Layout {
        Layout::new(&self.function, &self.used, sizes, |table| {
            let TableKind::Port { role, index, .. } = self.function[table].kind else { return 0 };
            let scalar = call.array(role, index, item, sizes);
            scalar.and_then(|scalar| scalar.read().next()).unwrap_or(0) as i64
        })
    }

    fn most_cells(&self, call: &Call) -> u64 {
        let cells = |item| self.layout(call, item, &call.sizes_of(item)).cells;
        call.items().map(cells).max().unwrap_or(0)
    }
}

fn scratch_bytes(cells: u64) -> u64 {
    cells.saturating_mul(CELL_BYTES).saturating_add(ALIGNMENT as u64)
}

/// The scratch, as the bits and the marks of `count` cells.
///
/// # Safety
/// The scratch must be valid as [`Args`] describes, and be used by nothing else during `'a`.
unsafe fn split_scratch<'a>(
    args: &Args,
    count: u64,
) -> Result<(&'a mut [u64], &'a mut [u8]), Status> {
    if args.scratch.is_null() || args.scratch_bytes < scratch_bytes(count) {
        return Err(Status::SHORT_SCRATCH);
    }
    let scratch = args.scratch.cast::<u8>();
    let count = count as usize;
    // SAFETY: the scratch holds both slices after aligning. They are disjoint, and zeroed first.
    unsafe {
        let cells = scratch.add(scratch.align_offset(ALIGNMENT)).cast::<u64>();
        let marks = cells.add(count).cast::<u8>();
        cells.write_bytes(0, count);
        marks.write_bytes(0, count);
        Ok((
            std::slice::from_raw_parts_mut(cells, count),
            std::slice::from_raw_parts_mut(marks, count),
        ))
    }
}

/// One call of an entry point.
struct Run<'a> {
    prepared: &'a Prepared,
    call: Call<'a>,
    tau: f64,
    written: &'a [Role],
    cells: &'a mut [u64],
    marks: &'a mut [u8],
    /// The derivatives of `shared` inputs, summed over the items so far.
    shared: FxHashMap<(Role, usize), Vec<f64>>,
}

impl Run<'_> {
    fn all_items(&mut self) -> Result<Status, Error> {
        self.clear_results();
        for item in self.call.items() {
            match self.item(item).map_err(|stop| *stop) {
                Ok(()) => {}
                Err(Stop::Check(site, shown)) => {
                    let check = &self.call.signature.checks[site.0 as usize];
                    let index = site.0.into();
                    let line = check.line.into();
                    let column = check.column.into();
                    let mut fault = Fault { item, index, line, column, ..Fault::default() };
                    fault.values.iter_mut().zip(shown).for_each(|(slot, n)| *slot = n);
                    return Ok(self.call.report(Status::CHECK_FAILED, fault));
                }
                Err(Stop::Violation(problem)) => {
                    let name = &self.call.signature.name;
                    let message = format!("internal error in `{name}`, item {item}: {problem}");
                    return Err(Error::new(ErrorKind::Compile, message));
                }
            }
        }
        for ((role, index), sum) in self.shared.drain() {
            if let Some(array) = self.call.array(role, index, 0, &self.call.padded) {
                array.write(sum);
            }
        }
        Ok(Status::OK)
    }

    /// Zeros remain in the padding, and in ports that the function never touches.
    fn clear_results(&self) {
        let call = &self.call;
        for &role in self.written {
            for (index, port) in call.ports(role).iter().enumerate() {
                let items = if port.shared { 0..1 } else { call.items() };
                let arrays = items.filter_map(|item| call.array(role, index, item, &call.padded));
                arrays.for_each(|array| array.write(repeat(0.0)));
            }
        }
    }

    fn item(&mut self, item: i64) -> Outcome {
        let (Prepared { function, used }, call) = (self.prepared, &self.call);
        let sizes = call.sizes_of(item);
        let layout = self.prepared.layout(call, item, &sizes);
        let mut memory = Memory::new(function, layout, self.cells, self.marks);
        for &table in used {
            match function[table].kind {
                TableKind::Constant(ref numbers) => {
                    copy(numbers.iter().map(|&n| n as u64), memory.fill(table))
                }
                TableKind::Port { role, index, .. }
                    if memory.shape(table) != shape(&call.ports(role)[index], &sizes) =>
                {
                    let problem =
                        format!("`{}` is not shaped as its port is", function[table].name);
                    return Err(Stop::Violation(problem).into());
                }
                TableKind::Port { role: Role::Output | Role::Tangent, .. } => {}
                TableKind::Port { role, index, .. } => {
                    match call.array(role, index, item, &sizes) {
                        Some(array) if !role.is_written() => copy(array.read(), memory.fill(table)),
                        _ => memory.fill(table).fill(0),
                    }
                }
                _ => {}
            }
        }
        machine::run(function, &sizes, self.tau, &mut memory)?;
        for &table in used {
            let TableKind::Port { role, index, shared } = function[table].kind else { continue };
            if !self.written.contains(&role) {
                continue;
            }
            let results = memory.contents(table)?.iter().map(|&bits| f64::from_bits(bits));
            if shared {
                let sum =
                    self.shared.entry((role, index)).or_insert_with(|| vec![0.0; results.len()]);
                sum.iter_mut().zip(results).for_each(|(sum, x)| *sum += x);
            } else if let Some(array) = call.array(role, index, item, &sizes) {
                array.write(results);
            }
        }
        Ok(())
    }
}

fn copy(from: impl Iterator<Item = u64>, to: &mut [u64]) {
    to.iter_mut().zip(from).for_each(|(cell, bits)| *cell = bits);
}
