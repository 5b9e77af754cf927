//! Runs the library's commands, and holds their results.

use std::ffi::OsString;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use surestep::commands::{self, Context};
use surestep::report::{document, fragment};

use crate::errors::{as_keyword, misused, refused};
use crate::keywords::given;
use crate::policy::{Chance, Columns, chance, columns};
use crate::task::Simulated;

#[pyclass(frozen)]
#[derive(Default)]
pub struct Watch(pub surestep::model::Watch);

#[pymethods]
impl Watch {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn progress(&self) -> (u64, u64) {
        self.0.progress()
    }

    fn stop(&self) {
        self.0.stop();
    }
}

#[pyclass(frozen)]
pub struct Answer(pub Box<dyn surestep::Answer + Send + Sync>);

#[pymethods]
impl Answer {
    fn json(&self) -> String {
        self.0.respelled_json(as_keyword).to_string()
    }

    fn text(&self) -> String {
        self.0.summary().respelled(as_keyword).to_string()
    }

    fn page(&self, py: Python<'_>, is_whole: bool) -> String {
        py.detach(|| {
            let page = self.0.page().respelled(as_keyword);
            if is_whole { document([page].into_iter()) } else { fragment(&page) }
        })
    }

    fn certificate(&self) -> Option<String> {
        self.0.certificate().map(|certificate| certificate.to_json())
    }

    fn policy(&self) -> Option<Vec<(&str, &str, Chance)>> {
        Some(self.0.policy()?.into_iter().map(|(state, action, cell)| (state, action, chance(cell))).collect())
    }

    /// The columns of a policy that is not stationary.
    fn plan(&self) -> Option<Columns> {
        self.0.policy_table().filter(|table| table.headers.len() > 3).map(columns)
    }
}

#[pyfunction]
pub fn run(
    py: Python<'_>,
    name: &str,
    keywords: Bound<'_, PyDict>,
    watch: &Watch,
    task: Option<Simulated<'_>>,
    on_progress: Option<Py<PyAny>>,
) -> PyResult<(Vec<Answer>, Vec<String>)> {
    let command = commands::all().iter().find(|command| command.name == name);
    let command =
        command.ok_or_else(|| misused(name, "there is no such command", "call one of the package's functions"))?;
    let given = given(&keywords)?;
    let subject = task.map(Simulated::into_subject).transpose()?;
    let report = |seed: u64, row: &[(String, f64)]| {
        if Python::attach(|py| on_progress.as_ref().is_some_and(|tell| tell.call1(py, (seed, row)).is_err())) {
            watch.stop();
        }
    };
    let on_progress = on_progress.is_some().then_some(&report as surestep::OnProgress<'_>);
    let context = Context { watch: &watch.0, spelling: as_keyword, task: subject.as_ref(), on_progress };
    let done = py.detach(|| (command.run)(&given, context)).map_err(|failure| refused(failure.faults))?;
    Ok((done.answer.into_iter().map(Answer).collect(), done.remarks))
}

#[pyfunction]
pub fn examples(name: Option<&str>) -> PyResult<Vec<(&'static str, String, &'static str)>> {
    Ok(surestep::examples(name).map_err(refused)?.into_iter().map(|it| (it.name, it.title, it.text)).collect())
}

#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| surestep::cli::run(arguments))
}
