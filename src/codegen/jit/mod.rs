//! A kernel compiled into this process, one variant at a time, as calls need them.
//!
//! A size query costs a variant's plans, and only running a stage costs Cranelift's time. Whatever
//! is made stays in a `OnceLock`, so warm calls take no lock.

mod host;
mod stages;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use ltlc_runtime::abi::{Args, Entry, Memory, Status};
use ltlc_runtime::{Backend, Error};

use super::entry::{Image, Schedule, Task};
use super::source::Source;
use crate::loops::{Lanes, Order, Tier, Variant, Varying};
use host::{Host, Records};
use stages::{NO_CODE, Stages};

pub struct Jit {
    host: &'static Host,
    source: Source,
    kernel: Records,
    variants: Link,
}

/// A list that only grows, so that it can be searched while another thread adds to it.
type Link = OnceLock<Box<Node>>;

struct Node {
    variant: Variant,
    planned: OnceLock<Result<Planned, Error>>,
    next: Link,
}

struct Planned {
    records: Records,
    /// The records point to it, and into its plan.
    stages: Arc<Stages>,
}

impl Jit {
    pub fn new(source: Source) -> Result<Jit, Error> {
        let kernel = Records::new(Image::of_kernel(&source));
        Ok(Jit { host: Host::get()?, source, kernel, variants: Link::new() })
    }

    fn planned(&self, variant: Variant) -> Result<&Planned, Error> {
        let new = || Box::new(Node { variant, planned: OnceLock::new(), next: Link::new() });
        let mut node = self.variants.get_or_init(new);
        while node.variant != variant {
            node = node.next.get_or_init(new);
        }
        node.planned.get_or_init(|| self.plan(variant)).as_ref().map_err(Error::clone)
    }

    fn plan(&self, variant: Variant) -> Result<Planned, Error> {
        let plan = (self.source.plan)(variant)?;
        // It would be its own fallback, and wait for itself.
        assert!(!plan.guarded || variant.tier == Tier::Fast, "a safe plan has a guard");
        let safe = plan.guarded.then(|| self.planned(variant.safe())).transpose()?;
        let stages = Arc::new(Stages::new(self.host, plan));
        let image = Image::of_plan(
            &self.source,
            &stages.plan,
            &Stages::thunks(),
            Some(Arc::as_ptr(&stages).expose_provenance()),
            safe.map(|safe| safe.records.address()),
        );
        Ok(Planned { records: Records::new(image), stages })
    }

    /// The variant for these arguments, and what varies within their range.
    ///
    /// # Safety
    /// As for [`Backend::query`].
    unsafe fn choose(&self, order: Order, args: &Args) -> Result<(Variant, u64), Status> {
        let mut schedule = Schedule::default();
        // SAFETY: the records are this kernel's, and the caller vouches for the arguments.
        let status = unsafe { (self.host.schedule)(self.kernel.address(), args, &mut schedule) };
        if status != 0 {
            return Err(Status(status as i32));
        }
        let Schedule { items, varying } = schedule;
        let lanes = if items == 0 { Lanes::Loops } else { Lanes::Items(Varying(varying)) };
        Ok((Variant { order, tier: Tier::Fast, lanes }, varying))
    }
}

impl Backend for Jit {
    unsafe fn query(&self, entry: Entry, args: &Args, needs: &mut Memory) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments, and the plan is the one for their range.
        Ok(unsafe {
            match self.choose(Task::of(entry).order, args) {
                Ok((variant, varying)) => {
                    let plan = self.planned(variant)?.records.address();
                    Status((self.host.query)(plan, args, varying, needs) as i32)
                }
                Err(status) => status,
            }
        })
    }

    unsafe fn run(&self, entry: Entry, args: &Args) -> Result<Status, Error> {
        let Task { order, stage, derivatives } = Task::of(entry);
        // SAFETY: the caller vouches for the arguments.
        let (variant, varying) = match unsafe { self.choose(order, args) } {
            Ok(chosen) => chosen,
            Err(status) => return Ok(status),
        };
        let planned = self.planned(variant)?;
        let (kernel, plan) = (self.kernel.address(), planned.records.address());
        // SAFETY: as above, and the plan is the one for their range. All that its records point to
        // lives as long as `self`.
        let status = unsafe { (self.host.run)(kernel, plan, args, varying, stage, derivatives) };
        if status == i64::from(NO_CODE) {
            planned.stages.code()?;
            self.planned(variant.safe())?.stages.code()?;
        }
        Ok(Status(status as i32))
    }
}
