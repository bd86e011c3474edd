//! A checked call in the ABI's terms: runs or queries an entry point on a range of items, and turns
//! what goes wrong into an error.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};

use crate::abi::{Args, Buffer, Entry, Fault, Memory, Role, Status};
use crate::arguments::Arguments;
use crate::binding::Binding;
use crate::progress::Meter;
use crate::{Backend, Error, ErrorKind, Progress, Team};

const _: () = assert!(size_of::<usize>() == size_of::<i64>(), "lengths cross the ABI as they are");

#[derive(Clone)]
pub(crate) struct AbiCall<'a> {
    backend: &'a dyn Backend,
    binding: &'a Binding<'a>,
    parameter: f64,
    team: Team<'a>,
    /// With the part of the call that one entry point does for one item.
    pub progress: Option<(&'a Progress, f64)>,
    /// Whether the kernel should take as little memory as it can.
    pub is_lean: bool,
    lengths: Vec<*const i64>,
    /// One row of `width` for each role.
    buffers: Vec<Buffer>,
    width: usize,
}

// SAFETY: its pointers are shared borrows, or are written only by `run`, whose caller answers for
// them.
unsafe impl Sync for AbiCall<'_> {}

/// Bytes that a call may use.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub start: *mut u8,
    pub bytes: u64,
}

// SAFETY: it is only an address; `AbiCall::run` states who may use it.
unsafe impl Sync for Region {}

impl Region {
    pub const EMPTY: Region = Region { start: null_mut(), bytes: 0 };

    /// Removes the first `bytes` and returns them.
    pub fn split_off(&mut self, bytes: u64) -> Region {
        let front = self.part(0..bytes);
        *self = self.part(bytes..self.bytes);
        front
    }

    pub fn part(self, range: Range<u64>) -> Region {
        assert!(range.start <= range.end && range.end <= self.bytes);
        Region {
            start: self.start.wrapping_add(range.start as usize),
            bytes: range.end - range.start,
        }
    }
}

pub(crate) struct Failure {
    pub error: Error,
    /// The item, if one of the program's checks failed.
    pub item: Option<usize>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure { error, item: None }
    }
}

impl<'a> AbiCall<'a> {
    /// A call that writes nothing yet.
    pub fn new(backend: &'a dyn Backend, binding: &'a Binding, arguments: &'a Arguments) -> Self {
        let width = binding.signature.inputs.len().max(binding.signature.outputs.len());
        let mut buffers =
            vec![Buffer { data: null_mut(), strides: null() }; Role::ALL.len() * width];
        for (role, port, view) in &binding.reads {
            buffers[*role as usize * width + port] = view.buffer();
        }
        let lengths = arguments.lengths.iter().map(|l| l.map_or(null(), |l| l.as_ptr().cast()));
        let parameter = arguments.parameter;
        let team = Team { stop: arguments.stop, ..Team::NONE };
        let lengths = lengths.collect();
        let is_lean = arguments.is_lean;
        AbiCall {
            backend,
            binding,
            parameter,
            team,
            progress: None,
            is_lean,
            lengths,
            buffers,
            width,
        }
    }

    /// Has each item's work cut up for `size` threads, of which at most `threads` run.
    pub fn set_team(&mut self, size: usize, threads: usize, is_eager: bool) {
        self.team = Team { size, threads: threads.min(size), is_eager, ..self.team };
    }

    /// Sends what the kernel writes for a port to `data`, in C order.
    pub fn write_to(&mut self, role: Role, port: usize, data: *mut c_void) {
        self.buffers[role as usize * self.width + port].data = data;
    }

    pub fn query(&self, entry: Entry, items: Range<usize>) -> Result<Memory, Failure> {
        let (mut fault, mut needs) = (Fault::default(), Memory::default());
        let args = self.args(items, &mut fault);
        // SAFETY: the binding has checked the sizes, the lengths and every input's shape.
        let status = unsafe { self.backend.query(&self.team, entry, &args, &mut needs) }?;
        self.outcome(status, &fault).map(|()| needs)
    }

    /// # Safety
    /// `items` must lie in the batch. The regions, and these items' part of each array given to
    /// `write_to`, must be valid and used by nothing else, though `Backward` only reads its tape.
    /// That tape must come from `Forward` on the same inputs and items.
    pub unsafe fn run(
        &self,
        entry: Entry,
        items: Range<usize>,
        tape: Region,
        scratch: Region,
    ) -> Result<(), Failure> {
        if self.team.is_stopped() {
            return Err(Team::stopped().into());
        }
        let meter = self.progress.map(|(call, each)| Meter::new(call, each * items.len() as f64));
        let team = Team { meter: meter.as_ref(), ..self.team };
        let mut fault = Fault::default();
        let args = Args {
            tape: tape.start.cast(),
            tape_bytes: tape.bytes,
            scratch: scratch.start.cast(),
            scratch_bytes: scratch.bytes,
            ..self.args(items, &mut fault)
        };
        // SAFETY: the binding has checked what is read, and the caller vouches for the rest.
        let status = unsafe { self.backend.run(&team, entry, &args) }?;
        self.outcome(status, &fault).inspect(|()| team.advance(1.0))
    }

    /// Lets `work` stand in for an entry point on the whole batch.
    pub fn lend(&self, work: impl FnOnce(&Args) -> Result<Status, Error>) -> Result<(), Failure> {
        let mut fault = Fault::default();
        let status = work(&self.args(0..self.binding.items(), &mut fault))?;
        self.outcome(status, &fault)
    }

    fn args(&self, items: Range<usize>, fault: *mut Fault) -> Args {
        Args {
            size: size_of::<Args>() as u64,
            max_memory: self.is_lean.into(),
            sizes: self.binding.sizes.as_ptr(),
            lengths: self.lengths.as_ptr(),
            begin: items.start as i64,
            end: items.end as i64,
            parameter: self.parameter,
            buffers: Role::ALL.map(|role| self.buffers[role as usize * self.width..].as_ptr()),
            tape: null_mut(),
            tape_bytes: 0,
            scratch: null_mut(),
            scratch_bytes: 0,
            fault,
        }
    }

    fn outcome(&self, status: Status, fault: &Fault) -> Result<(), Failure> {
        if status == Status::OK {
            return Ok(());
        }
        let signature = self.binding.signature;
        if status == Status::BAD_LENGTH {
            let [given, most, ..] = fault.values.map(i64::cast_unsigned);
            let message = format!(
                "the length of `{}` for item {} is {given}, but must be from {} to the padded extent, {most}",
                signature.sizes[fault.index as usize],
                fault.item,
                signature.least_length()
            );
            return Err(Error::new(ErrorKind::Argument, message).into());
        }
        let check = signature.checks.get(fault.index as usize);
        let Some(check) = check.filter(|_| status == Status::CHECK_FAILED) else {
            let message = format!("`{}` refused the call with status {}", signature.name, status.0);
            return Err(Error::new(ErrorKind::Argument, message).into());
        };
        let mut message = check.describe(&signature.name, &fault.values);
        if self.binding.batch.is_some() {
            message += &format!("\n  = note: in item {} of the batch", fault.item);
        }
        Err(Failure {
            error: Error::new(ErrorKind::Check, message),
            item: Some(fault.item as usize),
        })
    }
}
