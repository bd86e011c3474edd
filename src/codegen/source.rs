//! What the code generator is given.

use std::sync::Arc;

use ltlc_runtime::{Error, Signature};

use crate::ir::Float;
use crate::loops::{Plan, Variant};

/// One kernel in one precision, before any code is made.
pub struct Source {
    pub signature: Signature,
    pub float: Float,
    /// Whether a range of several items is best run with one in each lane.
    pub prefers_items: bool,
    /// Called from any thread, at most once for each variant.
    pub plan: Box<Planner>,
}

type Planner = dyn Fn(Variant) -> Result<Arc<Plan>, Error> + Send + Sync;
