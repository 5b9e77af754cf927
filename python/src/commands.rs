//! Runs commands with the program's own parser, so that options, results and messages are the same.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;
use pyo3::prelude::*;
use surestep::commands::{Command, Everywhere, Job};
use surestep::formats::Memory;
use surestep::report::{document, fragment};

use crate::inputs::Input;
use crate::policy::{Chance, chance};
use crate::task::Simulated;
use crate::{misused, refused};

#[derive(Parser)]
#[command(name = "surestep", no_binary_name = true)]
struct Call {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    everywhere: Everywhere,
}

#[pyclass(frozen)]
#[derive(Default)]
pub struct Watch(surestep::model::Watch);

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
        self.0.json().to_string()
    }

    fn text(&self) -> String {
        self.0.summary().to_string()
    }

    fn page(&self, py: Python<'_>, is_whole: bool) -> String {
        py.detach(|| if is_whole { document([self.0.page()].into_iter()) } else { fragment(&self.0.page()) })
    }

    fn certificate(&self) -> Option<String> {
        self.0.certificate().map(|certificate| certificate.to_json())
    }

    fn policy(&self) -> Option<Vec<(&str, &str, Chance)>> {
        Some(self.0.policy()?.into_iter().map(|(state, action, cell)| (state, action, chance(cell))).collect())
    }
}

#[pyfunction]
pub fn run(
    py: Python<'_>,
    arguments: Vec<OsString>,
    inputs: HashMap<PathBuf, Input>,
    watch: &Watch,
    task: Option<Simulated>,
) -> PyResult<(Vec<Answer>, Vec<String>)> {
    let Call { command, everywhere } = Call::try_parse_from(arguments).map_err(misused)?;
    let memory = Memory(inputs.into_iter().map(|(name, input)| (name, input.hold())).collect());
    let subject = task.map(Simulated::into_subject).transpose()?;
    let mut job = Job::holding(memory, subject.as_ref(), &watch.0);
    py.detach(|| command.run(&mut job, &everywhere)).map_err(refused)?;
    Ok((job.answers.into_iter().map(Answer).collect(), job.remarks))
}

#[pyfunction]
pub fn examples(name: Option<&str>) -> PyResult<Vec<(&'static str, String, &'static str)>> {
    Ok(surestep::examples(name).map_err(refused)?.into_iter().map(|it| (it.name, it.title, it.text)).collect())
}

#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| surestep::cli::run(arguments))
}
