//! The readers' rules for the names of costs, so that an environment is held to the same ones as a log.

use pyo3::prelude::*;
use surestep::formats;

#[pyfunction]
pub fn is_one_slip_apart(one: &str, other: &str) -> bool {
    formats::is_one_slip_apart(one, other)
}

#[pyfunction]
pub fn looks_like_cost(name: &str) -> bool {
    formats::looks_like_cost(name)
}
