//! What a back end says of its target, so that a schedule can be chosen for it.

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The lanes of a vector: a power of two.
    pub width: usize,
    /// What a round of a vector loop costs under a mask, in unmasked rounds.
    pub masked_round: f64,
}
