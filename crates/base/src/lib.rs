//! Bad input and progress, for every other crate. It has no dependency.

mod fault;
mod mention;
mod place;
mod watch;

pub use fault::{Fault, FaultKind, Faults};
pub use mention::{Mention, Spelling, as_flag, respelled};
pub use place::{KeyPaths, Place};
pub use watch::Watch;
