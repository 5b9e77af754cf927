//! The command `train`.

use std::path::PathBuf;

use surestep_formats::{Input, load_policy, load_problem};

use super::job::{Context, Done, Failure, Job};
use crate::options::{CommonOptions, Options, ProblemOptions, options};
use crate::{Subject, TrainOptions, Trained};

options! {
    /// `train`: constrained policy optimisation that releases only a policy that passes.
    ///
    /// ```
    /// use surestep::{TrainOptions, Watch, commands::Train};
    ///
    /// let folder = tempfile::tempdir().unwrap();
    /// let options = TrainOptions { updates: Some(20), ..Default::default() };
    /// let request = Train { task: "surrogate-gap".into(), out: folder.path().into(), options, ..Default::default() };
    /// assert!(request.run(&Watch::default())?.answer.released().is_some());
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Train {
        /// A finite problem, or the task point-circle or point-gather
        pub task: Input = positional().shown_as("PROBLEM_OR_TASK");
        /// The folder for the run, which must be new or empty
        pub out: PathBuf = required().shown_as("DIR");
        /// The budget, the check and the networks
        pub options: TrainOptions;
        /// What to replace in the problem
        pub overrides: ProblemOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

impl Train {
    /// Trains, and keeps the run in its folder. A run that releases nothing is a result, and no error.
    ///
    /// # Errors
    /// As [`train`](crate::train()), or if the problem is faulty or the page cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Trained>, Failure> {
        self.validate()?;
        let mut job = Job::new(context.into(), &self.common, &self.overrides.tables, &[], Some(&self.out))?;
        job.keeps_its_work = true;
        let train = |job: &Job<'_>| {
            let Context { watch, on_progress, .. } = job.context;
            let initial_policy = self.options.initial_policy.as_ref().map(crate::train::policy_of_run).transpose()?;
            let options = TrainOptions { initial_policy, ..self.options.clone() };
            let train_on =
                |subject: &Subject<'_>| crate::train_reporting(subject, &self.out, &options, watch, on_progress);
            if let Some(trained) = job.with_task(&self.task, &self.overrides, train_on)? {
                options.initial_policy.iter().for_each(|policy| job.reading.note_file(policy));
                return Ok(trained);
            }
            let mut problem = load_problem(&self.task, &self.overrides.overrides(&job.reading))?;
            if let Some(source) = &options.initial_policy {
                let policy = load_policy(&mut problem, source, &job.reading)?;
                problem.policies.insert(source.name(), policy);
            }
            job.check_inputs()?;
            train_on(&Subject::finite(&problem)?)
        };
        job.run(train, |_, _| Ok(()))
    }
}
