//! The pickled state of a gate or a learner: a version, and CBOR, which names its fields and keeps every double exactly.

use std::fmt::Display;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::errors::misused;

/// A change to any stored field needs a new version, a migration here, and a sample in `tests/stored`.
const VERSION: u32 = 1;

pub type State<'py> = (u32, Bound<'py, PyBytes>);

pub fn saved<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<State<'py>> {
    let mut content = Vec::new();
    ciborium::into_writer(value, &mut content).map_err(|error| misused("pickle", error, "free some memory"))?;
    Ok((VERSION, PyBytes::new(py, &content)))
}

pub fn restored<T: DeserializeOwned>(class: &str, (version, content): &State<'_>) -> PyResult<T> {
    if *version != VERSION {
        let cause = format!("its pickle has version {version}, and this surestep reads up to version {VERSION}");
        return Err(misused(class, cause, "upgrade surestep"));
    }
    ciborium::from_reader(content.as_bytes()).map_err(|error| damaged(class, error))
}

pub fn damaged(class: &str, cause: impl Display) -> PyErr {
    misused(class, format!("its pickle is damaged: {cause}"), "load another copy of it")
}
