//! What each of the ABI's entry points asks of the launcher.

use ltlc_runtime::abi::Entry;

use crate::schedule::Order;

#[derive(Clone, Copy)]
pub struct Task {
    pub order: Order,
    pub stage: i64,
    /// How many of the roles `Gradient` and `Hvp` it writes.
    pub derivatives: i64,
}

impl Task {
    pub fn of(entry: Entry) -> Task {
        let (order, stage, derivatives) = match entry {
            Entry::Value => (Order::Value, 0, 0),
            Entry::Forward => (Order::Gradient, 0, 0),
            Entry::Backward => (Order::Gradient, 1, 1),
            Entry::SecondOrder => (Order::Second, 0, 2),
        };
        Task { order, stage, derivatives }
    }
}
