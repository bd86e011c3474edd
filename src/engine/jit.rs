//! A kernel compiled into this process, one variant at a time, as calls need them.
//!
//! A size query costs a variant's plans, and only running a stage costs a back end's time. Warm
//! calls take no lock.

use std::ptr;
use std::sync::Arc;

use ltlc_runtime::abi::{Args, Entry, Memory, Status};
use ltlc_runtime::{Backend, Error, Team};

use super::host::{Description, Host};
use super::stages::{NO_CODE, Stages};
use super::team::{self, STOPPED, TeamArgs};
use crate::backend::Loader;
use crate::launcher::{Choice, Links, Task, describe_kernel, describe_plan};
use crate::low::Word;
use crate::once::Once;
use crate::schedule::{Lanes, Order, Planner, PrecisionMode, Variant, Varying};

pub struct Jit {
    pub(super) host: &'static Host,
    pub planner: Planner,
    pub(super) kernel: Description,
    loader: Arc<dyn Loader>,
    /// A list that only grows, so that it can be searched while another thread adds to it.
    variants: Once<Node>,
}

struct Node {
    variant: Variant,
    planned: Once<Result<Planned, Error>>,
    next: Once<Node>,
}

struct Planned {
    description: Description,
    /// The description points to it.
    stages: Arc<Stages>,
}

impl Jit {
    /// The loader must take the width that the planner plans for.
    pub fn new(planner: Planner, loader: Arc<dyn Loader>) -> Result<Jit, Error> {
        let host = Host::get()?;
        let kernel = host.place(|module| {
            describe_kernel(module, &planner.signature, planner.float, planner.groups)
        })?;
        Ok(Jit { host, planner, kernel, loader, variants: Once::new() })
    }

    fn planned(&self, variant: Variant) -> Result<&Planned, Error> {
        let new = || Node { variant, planned: Once::new(), next: Once::new() };
        let mut node = self.variants.get_or_init(new);
        while node.variant != variant {
            node = node.next.get_or_init(new);
        }
        node.planned.get_or_init(|| self.plan(variant)).as_ref().map_err(Error::clone)
    }

    fn plan(&self, variant: Variant) -> Result<Planned, Error> {
        let plan = (self.planner.plan)(variant)?;
        // It would be its own fallback, and wait for itself.
        assert!(!plan.is_guarded || variant.mode != PrecisionMode::Safe, "a safe plan has a guard");
        let safe = plan.is_guarded.then(|| self.planned(variant.safe())).transpose()?;
        let wide = plan.has_wider().then(|| self.planned(variant.wide())).transpose()?;
        let address = |planned: &Planned| Word::Int(planned.description.address as i64);
        let name = self.planner.signature.name.clone();
        let stages = Arc::new(Stages::new(name, plan, self.loader.clone()));
        let links = Links {
            stages: &Stages::thunks(),
            context: Some(Word::Int(Arc::as_ptr(&stages).expose_provenance() as i64)),
            zero: variant.is_parallel.then_some(Word::Int(team::zero as *const () as i64)),
            wide: wide.map(address),
            safe: safe.map(address),
        };
        let description =
            self.host.place(|module| describe_plan(module, &self.planner, &stages.plan, links))?;
        Ok(Planned { description, stages })
    }

    /// Whether the variant's code can be had, from plans of at most this many statements.
    pub(super) fn builds(&self, variant: Variant, statements: usize) -> bool {
        let is_short = |planned: &Planned| planned.stages.plan.function.size() <= statements;
        self.planned(variant).is_ok_and(|fast| {
            is_short(fast)
                && (!fast.stages.plan.is_guarded
                    || self.planned(variant.safe()).is_ok_and(is_short))
                && fast.stages.code().is_ok()
        })
    }

    /// The variant for these arguments, and what varies within their range.
    ///
    /// # Safety
    /// As for [`Backend::query`].
    pub(super) unsafe fn choose(
        &self,
        team: &Team,
        order: Order,
        args: &Args,
    ) -> Result<(Variant, u64), Status> {
        // SAFETY: the description is this kernel's, and the caller vouches for the arguments.
        let Choice { items, varying } = unsafe { self.host.choose(&self.kernel, args) }?;
        let lanes = if items == 0 { Lanes::Loops } else { Lanes::Items(Varying(varying)) };
        let variant = Variant::fast(order, lanes, items as usize);
        let exceeds = |planned: &Planned| {
            // SAFETY: as above, and the plan is the one for their range.
            unsafe { (self.host.exceeds)(planned.description.address, args, varying) != 0 }
        };
        let is_lean = args.max_memory > 0 && self.planned(variant).is_ok_and(exceeds);
        let variant = if is_lean { Variant::lean(order) } else { variant };
        let repays = |planned: &Planned| {
            // SAFETY: the launcher has accepted the arguments, of one item.
            unsafe { team::repays(&planned.stages.plan, args, team) }
        };
        let has_team = team.size > 1 && args.end - args.begin == 1 && lanes == Lanes::Loops;
        let is_parallel = has_team && self.planned(variant.parallel()).is_ok_and(repays);
        Ok((Variant { is_parallel, ..variant }, varying))
    }
}

impl Backend for Jit {
    unsafe fn query(
        &self,
        team: &Team,
        entry: Entry,
        args: &Args,
        needs: &mut Memory,
    ) -> Result<Status, Error> {
        // SAFETY: the caller vouches for the arguments, and the plan is the one for their range.
        Ok(unsafe {
            match self.choose(team, Task::of(entry).order, args) {
                Ok((variant, varying)) => {
                    let plan = self.planned(variant)?.description.address;
                    Status((self.host.query)(plan, args, varying, needs) as i32)
                }
                Err(status) => status,
            }
        })
    }

    unsafe fn run(&self, team: &Team, entry: Entry, args: &Args) -> Result<Status, Error> {
        let Task { order, stage, derivatives } = Task::of(entry);
        // SAFETY: the caller vouches for the arguments.
        let (variant, varying) = match unsafe { self.choose(team, order, args) } {
            Ok(chosen) => chosen,
            Err(status) => return Ok(status),
        };
        let planned = self.planned(variant)?;
        let plan = planned.description.address;
        let call = TeamArgs { args: *args, team };
        // SAFETY: as above, and the plan is the one for their range. All that its description
        // points to lives as long as `self`.
        let status = unsafe {
            let args = ptr::from_ref(&call).cast();
            (self.host.run)(self.kernel.address, plan, args, varying, stage, derivatives)
        };
        if status == STOPPED {
            return Err(Team::stopped());
        }
        if status == NO_CODE {
            planned.stages.code()?;
            if planned.stages.plan.has_wider() {
                self.planned(variant.wide())?.stages.code()?;
            }
            self.planned(variant.safe())?.stages.code()?;
        }
        Ok(Status(status as i32))
    }
}
