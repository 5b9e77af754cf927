//! Policies of a finite problem against its cost limits: evaluating one, judging a proposal, and finding the best.

pub mod evaluation;
mod float;
pub mod optimum;
pub mod plan;
pub mod proposal;
