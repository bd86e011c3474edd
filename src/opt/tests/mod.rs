//! Each pass is shown at work in a snapshot, and held to the interpreter's results.

mod identities;
mod nests;
mod programs;
mod snapshots;
