//! What every command does around its own work: threads, the guard on its outputs, its page, and the record of its files.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use surestep_base::{Faults, Place, Spelling, Watch, as_flag};
use surestep_cpo::PointTask;
use surestep_formats::{Asked, Asking, Input, Overrides, Reading, load_asked, load_problem, write_atomically};
use surestep_model::Problem;
use surestep_numeric::Number;

use super::outputs::{Kind, Outputs, write_report};
use crate::options::{CommonOptions, ProblemOptions, TableOptions};
use crate::{Answer, OnProgress, Subject};

const MOST_THREADS: usize = 1_024;

/// What a command is given besides its options. A `&Watch` alone converts into one.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Progress out, and a request to stop in.
    pub watch: &'a Watch,
    /// How its page writes options.
    pub spelling: Spelling,
    /// For `train` and `evaluate`: a task that stands in place of the one named.
    pub task: Option<&'a Subject<'a>>,
    /// For `train`: who is told of each iterate.
    pub on_progress: Option<OnProgress<'a>>,
}

impl<'a> From<&'a Watch> for Context<'a> {
    fn from(watch: &'a Watch) -> Self {
        Self { watch, spelling: as_flag, task: None, on_progress: None }
    }
}

/// The result of any command.
pub type SomeAnswer = Box<dyn Answer + Send + Sync>;

/// One result or several.
pub trait Answers: Send {
    /// Each of them.
    fn each(&self) -> Vec<&dyn Answer>;
    /// Each of them, whatever its type.
    fn into_any(self) -> Vec<SomeAnswer>;
}

impl<A: Answer + Send + Sync + 'static> Answers for A {
    fn each(&self) -> Vec<&dyn Answer> {
        vec![self]
    }

    fn into_any(self) -> Vec<SomeAnswer> {
        vec![Box::new(self)]
    }
}

impl<A: Answers> Answers for Vec<A> {
    fn each(&self) -> Vec<&dyn Answer> {
        self.iter().flat_map(A::each).collect()
    }

    fn into_any(self) -> Vec<SomeAnswer> {
        self.into_iter().flat_map(A::into_any).collect()
    }
}

/// A command that ran to its end.
#[derive(Clone, Debug)]
pub struct Done<A> {
    /// Its result.
    pub answer: A,
    /// The files that it read, also through a problem file.
    pub files_read: Vec<PathBuf>,
    /// What the user should hear beside the result, such as that a file was not written.
    pub remarks: Vec<String>,
}

impl<A: Answers> Done<A> {
    pub(super) fn into_any(self) -> Done<Vec<SomeAnswer>> {
        Done { answer: self.answer.into_any(), files_read: self.files_read, remarks: self.remarks }
    }
}

/// A command that failed.
pub struct Failure {
    /// Why.
    pub faults: Faults,
    /// Its results, if it was only a file that could not be written.
    pub answers: Vec<SomeAnswer>,
}

impl<F: Into<Faults>> From<F> for Failure {
    fn from(faults: F) -> Self {
        Self { faults: faults.into(), answers: Vec::new() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.faults.fmt(out)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Failure").field("faults", &self.faults).finish_non_exhaustive()
    }
}

impl std::error::Error for Failure {}

/// One run of a command.
pub(super) struct Job<'a> {
    pub context: Context<'a>,
    pub reading: Reading,
    pub remarks: Vec<String>,
    /// Whether its files are written even after a request to stop.
    pub keeps_its_work: bool,
    common: &'a CommonOptions,
    outputs: Outputs,
}

impl<'a> Job<'a> {
    /// Refuses at once what could not be written: its `files`, its page, or a clash with the folder of a training `run`.
    pub fn new<'c: 'a>(
        context: Context<'c>,
        common: &'a CommonOptions,
        tables: &TableOptions,
        files: &[(Option<&Path>, Kind)],
        run: Option<&Path>,
    ) -> Result<Self, Faults> {
        let outputs = Outputs::plan(&[files, &[(common.report.as_deref(), Kind::Page)]].concat(), run)?;
        Ok(Self { context, reading: tables.reading(), remarks: Vec::new(), keeps_its_work: false, common, outputs })
    }

    /// Does the `work`, and then lets `save` write the files of its result.
    pub fn run<A: Answers>(
        mut self,
        work: impl FnOnce(&Self) -> Result<A, Faults> + Send,
        save: impl FnOnce(&A, &mut Self) -> Result<(), Faults> + Send,
    ) -> Result<Done<A>, Failure> {
        let threads = self.common.threads.map_or(0, |count| count.min(MOST_THREADS));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| Place::option("threads").fault(error, "ask for fewer threads"))?.install(|| {
            let answer = work(&self)?;
            let mut faults = Faults::default();
            if self.keeps_its_work || !self.context.watch.is_stopped() {
                faults.keep(save(&answer, &mut self));
                let pages = answer.each().into_iter().map(|answer| answer.page().respelled(self.context.spelling));
                faults.keep(write_report(self.common.report.as_deref(), pages));
            }
            if faults.is_empty() {
                Ok(Done { answer, files_read: self.reading.files(), remarks: self.remarks })
            } else {
                Err(Failure { faults, answers: answer.into_any() })
            }
        })
    }

    /// Once every input is read, requires that the options about them were used, and that no output would replace one.
    pub fn check_inputs(&self) -> Result<(), Faults> {
        self.reading.require_all_used()?;
        Ok(self.outputs.require_apart_from(&self.reading)?)
    }

    /// Reads a problem that is the last input.
    pub fn load<N: Number>(&self, source: &Input, options: &ProblemOptions) -> Result<Problem<N>, Faults> {
        let problem = load_problem(source, &options.overrides(&self.reading))?;
        self.check_inputs().map(|()| problem)
    }

    /// Reads a problem with its planning question. It `counts_visits` if those to idle states are wanted.
    pub fn ask<N: Number>(
        &self,
        source: &Input,
        options: &ProblemOptions,
        asking: Asking,
        counts_visits: bool,
    ) -> Result<Asked<N>, Faults> {
        load_asked(source, &Overrides { asking: Some(asking), counts_visits, ..options.overrides(&self.reading) })
    }

    /// Hands `work` the task that `source` stands for, unless it is a finite problem.
    pub fn with_task<T>(
        &self,
        source: &Input,
        options: &ProblemOptions,
        work: impl FnOnce(&Subject<'_>) -> Result<T, Faults>,
    ) -> Result<Option<T>, Faults> {
        let built_in;
        let subject = match (self.context.task, PointTask::find(&source.name())) {
            (Some(subject), _) => subject,
            (None, Some(task)) => {
                built_in = Subject::point(task, options)?;
                &built_in
            }
            (None, None) => return Ok(None),
        };
        if let Some(option) = options.given().find(|option| !matches!(*option, "limit" | "discount")) {
            return Err(Place::option(option).fault("this does not apply to a task", "leave it out").into());
        }
        work(subject).map(Some)
    }

    pub fn save_certificate(&mut self, path: Option<&Path>, answer: &dyn Answer) -> Result<(), Faults> {
        match (path, answer.certificate()) {
            (Some(path), Some(certificate)) => {
                write_atomically(path, |file| Write::write_all(file, certificate.to_json().as_bytes()))?
            }
            (Some(path), None) => {
                self.remarks.push(format!("{} was not written, because nothing was proved.", path.display()))
            }
            (None, _) => {}
        }
        Ok(())
    }
}
