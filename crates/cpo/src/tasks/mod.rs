//! The built-in tasks.

mod finite;
mod point;

pub use finite::FiniteTask;
pub use point::PointTask;
