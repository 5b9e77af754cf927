//! Saved policies.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use surestep::SavedPolicy;
use surestep::formats::{Cell, PolicyTable};
use surestep::model::stream;

use crate::errors::{misused, refused};

#[derive(IntoPyObject)]
pub enum Chance {
    Double(Option<f64>),
    Fraction(Option<String>),
}

pub fn chance(cell: Cell) -> Chance {
    match cell {
        Cell::Number(number) => Chance::Double(number),
        Cell::Whole(number) => Chance::Double(Some(number as f64)),
        Cell::Exact(text) => Chance::Fraction(text),
        Cell::Text(text) => Chance::Fraction(Some(text)),
    }
}

#[derive(IntoPyObject)]
pub enum Entry {
    Whole(i64),
    Other(Chance),
}

/// Each header with its cells.
pub type Columns = Vec<(String, Vec<Entry>)>;

pub fn columns(table: PolicyTable<'_>) -> Columns {
    let mut columns: Columns = table.headers.into_iter().map(|header| (header, Vec::new())).collect();
    for row in table.rows {
        for ((_, column), cell) in columns.iter_mut().zip(row) {
            column.push(if let Cell::Whole(number) = cell { Entry::Whole(number) } else { Entry::Other(chance(cell)) });
        }
    }
    columns
}

#[pyfunction]
pub fn read_policy_table(path: PathBuf) -> PyResult<Columns> {
    surestep::formats::read_policy_table(&path).map(columns).map_err(refused)
}

#[pyclass(frozen)]
pub struct Network(SavedPolicy);

impl Network {
    fn checked<'a>(&self, observation: &'a PyReadonlyArray1<'_, f32>) -> PyResult<&'a [f32]> {
        let entries = observation.as_slice()?;
        if entries.len() != self.width() || !entries.iter().all(|entry| entry.is_finite()) {
            return Err(misused(
                "observation",
                format!("the policy needs an observation of {} finite numbers, and got {entries:.3?}", self.width()),
                "give an observation of the policy's environment",
            ));
        }
        Ok(entries)
    }
}

#[pymethods]
impl Network {
    #[new]
    fn new(content: &[u8]) -> PyResult<Self> {
        SavedPolicy::from_bytes(content)
            .map(Self)
            .map_err(|cause| misused("policy", cause, "give a policy that train released"))
    }

    #[staticmethod]
    fn read(path: PathBuf) -> PyResult<Self> {
        SavedPolicy::read(&path).map(Self).map_err(refused)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn width(&self) -> usize {
        self.0.policy.network.sizes[0]
    }

    fn layout(&self) -> Option<&str> {
        self.0.interface.as_ref().map(|interface| &*interface.layout)
    }

    fn act<'py>(
        &self,
        py: Python<'py>,
        observation: PyReadonlyArray1<'py, f32>,
        seed: u64,
    ) -> PyResult<(Vec<f32>, Bound<'py, PyAny>)> {
        let SavedPolicy { policy, interface } = &self.0;
        let drawn = policy.act(self.checked(&observation)?, &mut stream(seed, 0));
        let action = if policy.log_deviations.is_empty() {
            (drawn[0] as i64)
                .saturating_add(interface.as_ref().map_or(0, |it| it.first_action))
                .into_bound_py_any(py)?
        } else {
            PyArray1::from_vec(py, interface.as_ref().map_or_else(|| drawn.clone(), |it| it.bounded(&drawn))).into_any()
        };
        Ok((drawn, action))
    }
}
