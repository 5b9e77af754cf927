//! The streaming gate.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use surestep::confidence::{Ordered, Timeline};
use surestep::{GateOptions, Gating};

use crate::commands::Answer;
use crate::errors::{misused, refused};
use crate::keywords::options;

const DECLARE_TRULY: &str = "make a new gate, and declare what is really possible";

#[pyclass]
pub struct Gate {
    ordered: Ordered,
    options: GateOptions,
}

impl Gate {
    fn counted(&self) -> PyResult<&Timeline> {
        self.ordered
            .timeline()
            .map_err(|error| misused("gate", format!("it has no valid verdict, because {error}"), DECLARE_TRULY))
    }
}

#[pymethods]
impl Gate {
    #[new]
    fn new(keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        let options: GateOptions = options(&keywords)?;
        Ok(Self { ordered: Ordered::new(options.gate(&[]).map_err(refused)?), options })
    }

    fn begin(&mut self) -> u64 {
        self.ordered.begin()
    }

    fn step(&mut self, episode: u64, amounts: Vec<f64>, ratio: f64, terminated: bool) -> PyResult<bool> {
        self.ordered
            .step(episode, &amounts, ratio, terminated)
            .map_err(|error| misused("episode", error, DECLARE_TRULY))
    }

    fn add(
        &mut self,
        amounts: PyReadonlyArray1<'_, f64>,
        ratios: PyReadonlyArray1<'_, f64>,
        terminated: bool,
    ) -> PyResult<()> {
        let (amounts, ratios) = (amounts.as_slice()?, ratios.as_slice()?);
        let (width, episode) = (self.counted()?.gate().specification().requirements.len(), self.ordered.begin());
        let added = amounts.chunks(width).zip(ratios).zip(1..).try_for_each(|((amounts, &ratio), step)| {
            let stepped = self.ordered.step(episode, amounts, ratio, terminated && step == ratios.len());
            stepped.map(drop).map_err(|error| {
                misused("episode", format!("at step {step} of episode {}, {error}", episode + 1), DECLARE_TRULY)
            })
        });
        self.ordered.end(episode);
        added
    }

    fn end(&mut self, episode: u64) {
        self.ordered.end(episode);
    }

    fn episodes(&self) -> PyResult<u64> {
        Ok(self.counted()?.gate().episodes())
    }

    fn longest_episode(&self) -> PyResult<u64> {
        Ok(self.counted()?.gate().longest_useful_episode())
    }

    fn verdict(&self) -> PyResult<&'static str> {
        Ok(self.counted()?.verdict().label())
    }

    fn answer(&self, source: String, mut notes: Vec<String>) -> PyResult<Answer> {
        if let count @ 1.. = self.ordered.waiting() {
            notes.push(format!(
                "Not counted yet, because an earlier episode is still running: {count} that have ended."
            ));
        }
        Ok(Answer(Box::new(Gating::new(vec![source], self.counted()?, &self.options, notes))))
    }
}
