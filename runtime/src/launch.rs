//! Runs one call from end to end: plans it, leases its memory, and hands back the results.

use std::sync::Arc;

use crate::abi::{Entry, MAX_LANES, Role};
use crate::abi_call::{AbiCall, Failure, Region};
use crate::arguments::Arguments;
use crate::binding::Binding;
use crate::buffers::Lease;
use crate::plan::{ALIGNMENT, Demand, Job, TaskPlan, aligned};
use crate::tasks::{Sum, Tasks};
use crate::{Array, Arrays, Error, Kernel, Real, threads, with_default_float_modes};

pub(crate) struct Launch<'a, T> {
    kernel: &'a Kernel<T>,
    arguments: &'a Arguments<'a>,
    job: Job,
    pub binding: Binding<'a>,
}

/// Those that the job does not compute are empty.
pub(crate) struct Results<T> {
    pub outputs: Arrays<T>,
    pub gradients: Arrays<T>,
    pub tangents: Arrays<T>,
    pub hvps: Arrays<T>,
}

/// A tape, and what it was recorded for.
pub(crate) struct SavedTape<T> {
    kernel: Kernel<T>,
    sizes: Vec<i64>,
    batch: Option<usize>,
    parameter: f64,
    plan: TaskPlan,
    memory: Lease<T>,
}

impl<'a, T: Real> Launch<'a, T> {
    pub fn new(kernel: &'a Kernel<T>, arguments: &'a Arguments, job: Job) -> Result<Self, Error> {
        let binding = Binding::new(kernel.signature(), arguments)?;
        binding.check_output_tables(size_of::<T>(), arguments.max_memory)?;
        Ok(Launch { kernel, arguments, job, binding })
    }

    pub fn matches(&self, saved: &SavedTape<T>) -> bool {
        Arc::ptr_eq(&self.kernel.0, &saved.kernel.0)
            && (&self.binding.sizes, self.binding.batch) == (&saved.sizes, saved.batch)
            && self.arguments.parameter == saved.parameter
    }

    /// Runs any job but `Forward`. `Backward` needs the tape that these arguments recorded.
    pub fn run(&self, saved: Option<&SavedTape<T>>) -> Result<Results<T>, Error> {
        let (call, demand) = (self.abi_call(), self.demand());
        let Some(saved) = saved else {
            let plan = TaskPlan::new(&call, &demand).map_err(|failure| self.lowest(failure))?;
            return self.execute(call, &plan, &demand, Region::EMPTY);
        };
        saved.plan.check_memory(&demand)?;
        let tape = region(saved.memory.data.as_ptr().cast_mut(), saved.plan.tape_bytes());
        self.execute(call, &saved.plan, &demand, tape)
    }

    /// Runs `Forward`.
    pub fn record(self) -> Result<(Arrays<T>, SavedTape<T>), Error> {
        let (call, demand) = (self.abi_call(), self.demand());
        let plan = TaskPlan::new(&call, &demand).map_err(|failure| self.lowest(failure))?;
        let (memory, tape) = self.lease(plan.tape_bytes())?;
        let outputs = self.execute(call, &plan, &demand, tape)?.outputs;
        let Binding { sizes, batch, .. } = self.binding;
        let (kernel, parameter) = (self.kernel.clone(), self.arguments.parameter);
        Ok((outputs, SavedTape { kernel, sizes, batch, parameter, plan, memory }))
    }

    pub fn abi_call(&self) -> AbiCall<'_> {
        AbiCall::new(&*self.kernel.0.backend, &self.binding, self.arguments)
    }

    fn demand(&self) -> Demand {
        let inputs = self.binding.signature.inputs.iter().zip(&self.binding.shapes);
        let (mut elements, mut sum_bytes) = (0u64, 0u64);
        for ((port, shape), &wanted) in inputs.zip(&self.arguments.wrt) {
            let count = shape.count() as u64;
            elements = elements.saturating_add(count);
            if port.shared && wanted {
                let bytes = aligned(count.saturating_mul(size_of::<T>() as u64));
                sum_bytes = sum_bytes.saturating_add(bytes);
            }
        }
        let sets = match self.job {
            Job::Value => 0,
            Job::Forward | Job::Backward | Job::Gradient => 1,
            Job::SecondOrder => 2,
        };
        Demand {
            job: self.job,
            items: self.binding.items(),
            elements,
            sum_bytes: sum_bytes.saturating_mul(sets),
            threads: threads::allowed(self.kernel.0.eager_team.unwrap_or(self.arguments.threads)),
            is_eager: self.kernel.0.eager_team.is_some(),
            runs_apart: self.arguments.runs_apart,
            max_memory: self.arguments.max_memory,
        }
    }

    /// A kernel sets the float modes itself, but the sums of its results are made here.
    fn execute<'f>(
        &'f self,
        call: AbiCall<'f>,
        plan: &TaskPlan,
        demand: &Demand,
        tape: Region,
    ) -> Result<Results<T>, Error> {
        with_default_float_modes(|| self.compute(call, plan, demand, tape))
    }

    fn compute<'f>(
        &'f self,
        mut call: AbiCall<'f>,
        plan: &TaskPlan,
        demand: &Demand,
        tape: Region,
    ) -> Result<Results<T>, Error> {
        let compiled = &*self.kernel.0;
        call.set_team(plan.team, demand.threads, demand.is_eager);
        call.is_lean = plan.is_lean;
        let entries = (demand.items * self.job.entries().len()) as f64;
        call.progress = self.arguments.progress.map(|progress| (progress, entries.recip()));
        let (_memory, workspace) = self.lease(plan.workspace_bytes(demand))?;
        let mut leased = (workspace.bytes + tape.bytes) as usize;
        let mut sums = Vec::new();
        let mut allocate = |role: Role, wanted: bool| -> Result<Arrays<T>, Error> {
            let mut arrays = Arrays::new(compiled.signature.clone(), role);
            let ports = if wanted { compiled.signature.ports(role) } else { &[] };
            for (index, port) in ports.iter().enumerate() {
                if !role.follows_outputs() && !self.arguments.wrt[index] {
                    arrays.slots.push(None);
                    continue;
                }
                let shape = self.binding.full_shape(port)?;
                let mut memory = compiled.pool.lease(shape.count())?;
                leased += size_of_val(memory.data.as_slice());
                if plan.tasks == 0 {
                    memory.data.fill(T::default());
                }
                let data = memory.data.as_mut_ptr();
                call.write_to(role, index, data.cast());
                if port.shared {
                    sums.push(Sum::new(role, index, data, shape.count()));
                }
                arrays.slots.push(Some(Array::new(memory, shape)));
            }
            Ok(arrays)
        };
        let mut results = Results {
            outputs: allocate(Role::Output, self.job != Job::Backward)?,
            gradients: allocate(Role::Gradient, !matches!(self.job, Job::Value | Job::Forward))?,
            tangents: allocate(Role::Tangent, self.job == Job::SecondOrder)?,
            hvps: allocate(Role::Hvp, self.job == Job::SecondOrder)?,
        };
        compiled.pool.expect(leased);

        let tasks = Tasks { call, plan, demand, tape, workspace, sums: &sums };
        // SAFETY: the results and the workspace were just leased, at the sizes that the binding and
        // the plan give. The tape is fresh too, or was recorded under this plan for these inputs.
        let outcome = unsafe { tasks.run::<T>(&compiled.paces[self.job as usize]) };
        outcome.map_err(|failure| self.lowest(failure))?;

        // A scalar that served every item got a derivative from each.
        for arrays in [&mut results.gradients, &mut results.hvps] {
            for (array, given) in arrays.slots.iter_mut().zip(&self.binding.shapes) {
                if let Some(array) = array.as_mut().filter(|array| array.shape() != &**given) {
                    array.sum_to_scalar();
                }
            }
        }
        Ok(results)
    }

    fn lease(&self, bytes: u64) -> Result<(Lease<T>, Region), Error> {
        let len = bytes.saturating_add(ALIGNMENT) as usize / size_of::<T>();
        let mut memory = self.kernel.0.pool.lease(len)?;
        let region = region(memory.data.as_mut_ptr(), bytes);
        Ok((memory, region))
    }

    /// Items that run side by side stop at the first check that any of them fails, so the ones
    /// before it run again, until the error is that of the lowest item that has one.
    fn lowest(&self, mut failure: Failure) -> Error {
        let call = self.abi_call();
        let rerun = |items: std::ops::Range<usize>| {
            let needs = call.query(Entry::Value, items.clone())?;
            if needs.scratch_bytes > self.arguments.max_memory {
                return Ok(());
            }
            let (_memory, scratch) = self.lease(needs.scratch_bytes)?;
            // SAFETY: the scratch was just leased, and this call writes no results.
            unsafe { call.run(Entry::Value, items, Region::EMPTY, scratch) }
        };
        while let Some(item) = failure.item.filter(|&item| item % MAX_LANES > 0) {
            match rerun(item - item % MAX_LANES..item) {
                Err(earlier) if earlier.item.is_some_and(|lower| lower < item) => failure = earlier,
                _ => break,
            }
        }
        failure.error
    }
}

/// The first aligned `bytes` of a lease that has `ALIGNMENT` bytes to spare.
fn region<T>(data: *mut T, bytes: u64) -> Region {
    let start = data.cast::<u8>().map_addr(|address| address.next_multiple_of(ALIGNMENT as usize));
    Region { start, bytes }
}
