//! `surestep._native`. It only carries values across: `surestep/_native.pyi` describes each name.

mod arrow;
mod cluster;
mod commands;
mod costs;
mod errors;
mod gate;
mod inputs;
mod keywords;
mod learner;
mod monitor;
mod pickling;
mod policy;
mod task;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        arrow::ArrowFrame,
        cluster::{gate_on, gate_share},
        commands::{Answer, Watch, examples, main, run},
        costs::{is_one_slip_apart, looks_like_cost},
        errors::with_keywords,
        gate::Gate,
        keywords::keywords,
        learner::Learner,
        monitor::Monitor,
        policy::{Network, is_uncertified_table, read_policy_table},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
