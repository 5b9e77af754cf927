//! `solve` and `evaluate` for any planning question, and for policies in every form.

mod evaluate;
mod frontier;
pub(crate) mod names;
mod notes;
mod same;
mod show;
mod solve;
mod values;

pub(crate) use evaluate::keeps;
pub use evaluate::{Followed, follow, follow_exactly};
pub(crate) use frontier::frontier;
pub(crate) use same::question_difference;
pub use solve::{Planning, plan, plan_exactly};
