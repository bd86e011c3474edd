//! One kernel in one precision, scheduled for one machine, before any code is made.

use std::sync::Arc;

use ltlc_runtime::{Error, Signature};

use super::{ItemGroups, Plan, Variant};
use crate::ir::Float;
use crate::low::Machine;

pub struct Planner {
    pub signature: Signature,
    pub float: Float,
    pub machine: Machine,
    /// How items run with one in each lane, if they ever do.
    pub groups: Option<ItemGroups>,
    /// Whether its fast variants have tables that the program has not, and that lean ones do without.
    pub is_factored: bool,
    /// Called from any thread.
    pub plan: Box<MakePlan>,
}

type MakePlan = dyn Fn(Variant) -> Result<Arc<Plan>, Error> + Send + Sync;
