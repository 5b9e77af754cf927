//! `surestep._native`. It only carries values across: `surestep/_native.pyi` describes each name.

mod commands;
mod gate;
mod inputs;
mod learner;
mod policy;
mod task;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::create_exception!(
    surestep,
    InputError,
    PyValueError,
    "Bad input. The message names the place, the cause and the mend."
);

fn refused(error: impl std::fmt::Display) -> PyErr {
    InputError::new_err(error.to_string())
}

/// The parser's complaint, without its advice on using the command line.
fn misused(error: clap::Error) -> PyErr {
    refused(error.to_string().split("\n\n").next().unwrap_or_default())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        InputError,
        commands::{Answer, Watch, examples, main, run},
        gate::Gate,
        learner::Learner,
        policy::{Network, read_policy_table},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
