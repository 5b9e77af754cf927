//! Bounds from logs of states and actions, against values that are known exactly.

mod beds;
mod error_rates;
mod improvements;
mod objections;
