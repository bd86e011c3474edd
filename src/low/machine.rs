//! What a back end says of its target, so that a schedule can be chosen for it.

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The lanes of its widest vector: a power of two.
    pub width: usize,
    /// It also has every power of two from this on, for groups of fewer items.
    pub least_width: usize,
    /// Whether a masked load or store of lanes side by side costs about what a plain one does.
    pub has_masked_memory: bool,
    /// What a round of a vector loop costs under a mask, in unmasked rounds.
    pub masked_round: f64,
}
