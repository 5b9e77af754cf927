//! The streaming gate.

use std::collections::BTreeSet;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use surestep::confidence::{Ordered, Timeline};
use surestep::formats::ignored_note;
use surestep::{GateOptions, Gating};

use crate::commands::Answer;
use crate::errors::{misused, refused};
use crate::keywords::options;
use crate::pickling::{self, State};

const DECLARE_TRULY: &str = "make a new gate, and declare what is really possible";

#[pyclass(module = "surestep._native")]
pub struct Gate {
    ordered: Ordered,
    options: GateOptions,
    keywords: Py<PyDict>,
    /// In a copy that has not been used yet: the running episodes whose Python objects were not copied with it.
    orphans: BTreeSet<u64>,
}

impl Gate {
    /// Nobody can end an orphan, and it would hold up every later episode, so it counts as cut off.
    fn ordered(&mut self) -> &mut Ordered {
        while let Some(episode) = self.orphans.pop_first() {
            self.ordered.end(episode);
        }
        &mut self.ordered
    }

    fn counted(&mut self) -> PyResult<&Timeline> {
        self.ordered()
            .timeline()
            .map_err(|error| misused("gate", format!("it has no valid verdict, because {error}"), DECLARE_TRULY))
    }
}

#[pymethods]
impl Gate {
    #[new]
    fn new(keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        let options: GateOptions = options(&keywords)?;
        if options.on_policy && !options.improve.is_empty() {
            let help = "give gate a frame with baseline_reward or baseline_cost beside each step's own";
            return Err(misused("improve", "a candidate's own episodes need a baseline to be compared with", help));
        }
        let ordered = Ordered::new(options.gate(&[]).map_err(refused)?);
        Ok(Self { ordered, options, keywords: keywords.unbind(), orphans: BTreeSet::new() })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Py<PyDict>,), State<'py>)> {
        Ok((py.get_type::<Self>(), (self.keywords.clone_ref(py),), pickling::saved(py, &self.ordered)?))
    }

    fn __setstate__(&mut self, state: State<'_>) -> PyResult<()> {
        self.ordered = pickling::restored("Gate", &state)?;
        self.orphans = self.ordered.unfinished().collect();
        Ok(())
    }

    /// Keeps a running episode open in a copy, because its object was copied too.
    fn adopt(&mut self, episode: u64) {
        self.orphans.remove(&episode);
    }

    /// The number of amounts in a step.
    fn width(&mut self) -> PyResult<usize> {
        Ok(self.counted()?.gate().specification().requirements.len())
    }

    fn has_test(&self) -> bool {
        self.options.has_test()
    }

    fn begin(&mut self) -> u64 {
        self.ordered().begin()
    }

    fn step(&mut self, episode: u64, amounts: Vec<f64>, ratio: f64, terminated: bool) -> PyResult<bool> {
        self.ordered()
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

    fn episodes(&mut self) -> PyResult<u64> {
        Ok(self.counted()?.gate().episodes())
    }

    fn longest_episode(&mut self) -> PyResult<u64> {
        Ok(self.counted()?.gate().longest_useful_episode())
    }

    fn verdict(&mut self) -> PyResult<&'static str> {
        Ok(self.counted()?.verdict().label())
    }

    fn answer(&mut self, source: String, mut notes: Vec<String>, ignored: Vec<String>) -> PyResult<Answer> {
        if let count @ 1.. = self.ordered().waiting() {
            notes.push(format!(
                "Not counted yet, because an earlier episode is still running: {count} that have ended."
            ));
        }
        notes.extend(ignored_note(&ignored));
        let options = self.options.clone();
        let mut gating = Gating::new(vec![source], self.counted()?, &options, notes);
        gating.ignored = ignored;
        Ok(Answer(Box::new(gating)))
    }
}
