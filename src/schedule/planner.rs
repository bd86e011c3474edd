//! One kernel in one precision, scheduled for one machine, before any code is made.

use std::sync::Arc;

use ltlc_runtime::{Error, Signature};

use super::{Plan, Variant};
use crate::ir::Float;

pub struct Planner {
    pub signature: Signature,
    pub float: Float,
    /// From how many items on a range runs with one in each lane, if it ever does.
    pub least_items: Option<usize>,
    /// Called from any thread.
    pub plan: Box<MakePlan>,
}

type MakePlan = dyn Fn(Variant) -> Result<Arc<Plan>, Error> + Send + Sync;
