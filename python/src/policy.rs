//! Saved policies.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use surestep::SavedPolicy;
use surestep::cpo::{self, Neural};
use surestep::formats::{Cell, PolicyTable};
use surestep::model::stream;

use crate::errors::{misused, refused};
use crate::task::Shapes;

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

#[pyfunction]
pub fn is_uncertified_table(path: PathBuf) -> bool {
    surestep::formats::is_uncertified_policy(&path)
}

/// A network's numbers. A layer is its weights, with a row for each output, and its biases.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Weights {
    clip: Vec<[f32; 2]>,
    centre: Vec<f32>,
    scale: Vec<f32>,
    layers: Vec<(Vec<f32>, Vec<f32>)>,
    log_deviations: Vec<f32>,
}

/// How its outputs become the environment's action.
#[derive(IntoPyObject)]
struct Head {
    counts: Vec<usize>,
    offsets: Vec<i64>,
    /// The centre and the radius, and the least and the greatest value, of each continuous entry.
    scaling: Vec<(f32, f32)>,
    low: Vec<f32>,
    high: Vec<f32>,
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

    /// A network from elsewhere, whose means and deviations are in the environment's own units.
    #[staticmethod]
    fn converted(shapes: Shapes, weights: Weights) -> PyResult<Self> {
        let (spaces, interface) = shapes.into_parts();
        let Weights { clip, centre, scale, mut layers, mut log_deviations } = weights;
        if let Some((weights, biases)) = layers.last_mut() {
            let inputs = (weights.len() / biases.len().max(1)).max(1);
            let rows = weights.chunks_mut(inputs).zip(biases).zip(&mut log_deviations);
            for (((row, bias), log_deviation), (centre, radius)) in rows.zip(interface.scaling()) {
                let radius = if radius > 0.0 { radius } else { 1.0 };
                row.iter_mut().for_each(|weight| *weight /= radius);
                *bias = (*bias - centre) / radius;
                *log_deviation -= radius.ln();
            }
        }
        let sizes = [centre.len()].into_iter().chain(layers.iter().map(|(_, biases)| biases.len())).collect();
        let parameters = layers.into_iter().flat_map(|(weights, biases)| [weights, biases].concat()).collect();
        let network = cpo::Network { sizes, parameters, centre, scale, clip };
        let policy = Neural { network, log_deviations, ..Neural::new(&spaces, &[], &mut stream(0, 0)) };
        let saved = SavedPolicy { policy, interface: Some(interface), is_released: false };
        if saved.is_whole() && saved.policy.fits(&spaces) {
            Ok(Self(saved))
        } else {
            Err(misused("initial_policy", "its weights do not fit its spaces, or are not finite", "give a whole model"))
        }
    }

    fn weights(&self) -> Weights {
        let Neural { network, log_deviations, .. } = self.0.policy.clone();
        let layer = |it: cpo::Layer| {
            let parameters = &network.parameters;
            (parameters[it.weights..it.biases].to_vec(), parameters[it.biases..][..it.outputs].to_vec())
        };
        let layers = network.layers().into_iter().map(layer).collect();
        Weights { clip: network.clip, centre: network.centre, scale: network.scale, layers, log_deviations }
    }

    fn head(&self) -> Head {
        let SavedPolicy { policy, interface, .. } = &self.0;
        let counts = policy.counts().to_vec();
        let continuous = policy.log_deviations.len();
        match interface.clone() {
            Some(it) => Head {
                counts,
                offsets: it.offsets().to_vec(),
                scaling: it.scaling().collect(),
                low: it.low,
                high: it.high,
            },
            None => Head {
                offsets: vec![0; counts.len()],
                counts,
                scaling: vec![(0.0, 1.0); continuous],
                low: vec![f32::NEG_INFINITY; continuous],
                high: vec![f32::INFINITY; continuous],
            },
        }
    }

    fn is_released(&self) -> bool {
        self.0.is_released
    }

    fn is_deterministic(&self) -> bool {
        self.0.policy.is_deterministic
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

    /// The draw in the network's own units, and the flat action: singles, or doubles if it has whole numbers.
    fn act<'py>(
        &self,
        py: Python<'py>,
        observation: PyReadonlyArray1<'py, f32>,
        seed: u64,
    ) -> PyResult<(Vec<f32>, Bound<'py, PyAny>)> {
        let SavedPolicy { policy, interface, .. } = &self.0;
        let drawn = policy.act(self.checked(&observation)?, &mut stream(seed, 0));
        let (continuous, indices) = drawn.split_at(policy.log_deviations.len());
        let continuous = interface.as_ref().map_or_else(|| continuous.to_vec(), |it| it.bounded(continuous));
        if indices.is_empty() {
            return Ok((drawn, PyArray1::from_vec(py, continuous).into_any()));
        }
        let offset = |at: usize| interface.as_ref().map_or(0.0, |it| it.offsets()[at] as f64);
        let whole = indices.iter().enumerate().map(|(at, &index)| f64::from(index) + offset(at));
        let action = PyArray1::from_iter(py, continuous.into_iter().map(f64::from).chain(whole)).into_any();
        Ok((drawn, action))
    }
}
