//! `gate` on a cluster that Python drives.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use surestep::Cluster;
use surestep::commands::{Context, Gate};

use crate::commands::{Answer, Watch};
use crate::errors::{as_keyword, refused};
use crate::keywords::options;

/// A `Shares` of `_shares.py`.
struct Shares(Py<PyAny>);

impl Cluster for Shares {
    fn workers(&self) -> usize {
        Python::attach(|py| self.0.bind(py).getattr("workers").and_then(|count| count.extract()).unwrap_or(1))
    }

    fn start(&self, orders: Vec<Vec<u8>>) -> Result<(), String> {
        Python::attach(|py| self.0.call_method1(py, "start", (orders,)).map(drop).map_err(|error| error.to_string()))
    }

    fn result(&self, index: usize) -> Result<Vec<u8>, String> {
        Python::attach(|py| {
            let result = self.0.bind(py).call_method1("result", (index,)).map_err(|error| error.to_string())?;
            result.cast::<PyBytes>().map(|bytes| bytes.as_bytes().to_vec()).map_err(|_| result.to_string())
        })
    }
}

#[pyfunction]
pub fn gate_on(
    py: Python<'_>,
    keywords: Bound<'_, PyDict>,
    watch: &Watch,
    shares: Py<PyAny>,
) -> PyResult<(Answer, Vec<String>)> {
    let (gate, shares): (Gate, _) = (options(&keywords)?, Shares(shares));
    let context = Context { spelling: as_keyword, ..Context::from(&watch.0) };
    let done = py.detach(|| gate.run_on(context, Some(&shares))).map_err(|failure| refused(failure.faults))?;
    Ok((Answer(Box::new(done.answer)), done.remarks))
}

#[pyfunction]
pub fn gate_share(py: Python<'_>, keywords: Bound<'_, PyDict>, order: &[u8]) -> PyResult<Vec<u8>> {
    let gate: Gate = options(&keywords)?;
    py.detach(|| surestep::gate_share(order, &gate.options)).map_err(refused)
}
