//! The command `evaluate`.

use std::path::PathBuf;

use surestep_base::{Faults, Place};
use surestep_cpo::Actor;
use surestep_formats::{Input, Overrides, load_policy, load_problem};
use surestep_model::{Policy, Problem};
use surestep_numeric::{Number, Rational};

use super::job::{Answers, Context, Done, Failure, Job, SomeAnswer};
use super::outputs::Kind;
use super::solve::is_worth_fractions;
use crate::options::{CommonOptions, Options, ProblemOptions, Range, options};
use crate::{Answer, Assessed, Evaluated, Subject};

const EPISODES_OF_A_BUILT_IN_TASK: u64 = 10_000;
/// A user's simulator is slow.
const EPISODES_OF_AN_ENVIRONMENT: u64 = 200;

options! {
    /// `evaluate`: gives a policy's return and costs.
    ///
    /// ```
    /// use surestep::Watch;
    /// use surestep::commands::{Evaluate, Evaluation};
    ///
    /// let request = Evaluate { problem: "surrogate-gap".into(), policy: "proposed".into(), ..Default::default() };
    /// let Evaluation::Bounded(evaluated) = request.run(&Watch::default())?.answer else { unreachable!() };
    /// assert!((evaluated.evaluation.reward.figure.value - 145.0 / 49.0).abs() < 1e-9);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Evaluate {
        /// A problem file, a built-in name, or a table, .npz or .drn file of transitions; or a task
        pub problem: Input = positional().shown_as("PROBLEM");
        /// A policy of the problem, `uniform`, or a table of state, action and probability; for a task, a .safetensors file
        pub policy: Input = required().shown_as("NAME_OR_FILE");
        /// Work in fractions
        pub exact: bool;
        /// Write the values, advantages and occupancy as CSV or Parquet
        pub values: Option<PathBuf> = shown_as("FILE");
        /// Write the proof to a file that `verify` checks; this implies --exact
        pub certificate: Option<PathBuf> = shown_as("FILE");
        /// For a task: the number of episodes to run (default: 10000, or 200 of an environment)
        pub episodes: Option<u64> = shown_as("N").within(Range::AtLeast(2));
        /// For a task: the seed of the episodes
        pub seed: u64 = shown_as("N").by_default("0");
        /// What to replace in the problem
        pub overrides: ProblemOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

/// The result of [`Evaluate`], by how it was found.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // There is one in a run.
pub enum Evaluation {
    /// From the model in doubles, with bounds that include rounding.
    Bounded(Evaluated<f64>),
    /// From the model in fractions.
    Exact(Evaluated<Rational>),
    /// From episodes of a task.
    Sampled(Assessed),
}

impl Answers for Evaluation {
    fn each(&self) -> Vec<&dyn Answer> {
        match self {
            Self::Bounded(evaluated) => evaluated.each(),
            Self::Exact(evaluated) => evaluated.each(),
            Self::Sampled(assessed) => assessed.each(),
        }
    }

    fn into_any(self) -> Vec<SomeAnswer> {
        match self {
            Self::Bounded(evaluated) => evaluated.into_any(),
            Self::Exact(evaluated) => evaluated.into_any(),
            Self::Sampled(assessed) => assessed.into_any(),
        }
    }
}

impl Evaluate {
    /// Evaluates the policy, and turns to fractions by itself when doubles cannot decide a small problem.
    ///
    /// # Errors
    /// If an option, the problem or the policy is faulty, the policy's figures are not defined, or a file cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Evaluation>, Failure> {
        self.validate()?;
        let files = [(self.values.as_deref(), Kind::Values), (self.certificate.as_deref(), Kind::Certificate)];
        let save = |evaluation: &Evaluation, job: &mut Job<'_>| match evaluation {
            Evaluation::Bounded(evaluated) => self.save(evaluated, job),
            Evaluation::Exact(evaluated) => self.save(evaluated, job),
            Evaluation::Sampled(_) => Ok(()),
        };
        Job::new(context.into(), &self.common, &self.overrides.tables, &files, None)?
            .run(|job| self.evaluate(job), save)
    }

    fn evaluate(&self, job: &Job<'_>) -> Result<Evaluation, Faults> {
        if let Some(assessed) = job.with_task(&self.problem, &self.overrides, |subject| self.assess(subject, job))? {
            return Ok(Evaluation::Sampled(assessed));
        }
        let exactly = || {
            let (problem, policy) = self.load(job)?;
            crate::evaluate_exactly(problem, policy)
        };
        if self.exact || self.certificate.is_some() {
            return exactly().map(Evaluation::Exact);
        }
        let (problem, policy) = self.load(job)?;
        let bounded = crate::evaluate(problem, policy)?;
        Ok(match is_worth_fractions(&bounded.problem, &bounded).then(exactly) {
            Some(Ok(exact)) if exact.certificate.is_some() => Evaluation::Exact(exact),
            _ => Evaluation::Bounded(bounded),
        })
    }

    fn assess(&self, subject: &Subject<'_>, job: &Job<'_>) -> Result<Assessed, Faults> {
        let needing_model =
            [("exact", self.exact), ("values", self.values.is_some()), ("certificate", self.certificate.is_some())];
        if let Some((option, _)) = needing_model.into_iter().find(|(_, is_given)| *is_given) {
            return Err(Place::option(option).fault("a task has no model", "leave it out").into());
        }
        job.reading.note_file(&self.policy);
        let actor = Actor::Neural(subject.saved_network(self.policy.name().as_ref())?);
        let usual =
            if subject.task.interface().is_some() { EPISODES_OF_AN_ENVIRONMENT } else { EPISODES_OF_A_BUILT_IN_TASK };
        crate::assess(subject, &actor, self.episodes.unwrap_or(usual), self.seed, job.context.watch)
    }

    fn load<N: Number>(&self, job: &Job<'_>) -> Result<(Problem<N>, Policy<N>), Faults> {
        // A certificate is about the problem as `verify` reads it.
        let counts_visits = self.values.is_some() && self.certificate.is_none();
        let overrides = Overrides { counts_visits, ..self.overrides.overrides(&job.reading) };
        let mut problem = load_problem(&self.problem, &overrides)?;
        let policy = load_policy(&mut problem, &self.policy, &job.reading)?;
        job.check_inputs()?;
        let notes = [
            (!problem.has_reward, "The transitions have no reward, so the return is 0."),
            (self.episodes.is_some(), "Ignored among the options: the number of episodes, as the model needs none."),
        ];
        problem.notes.extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()));
        Ok((problem, policy))
    }

    fn save<N: Number>(&self, evaluated: &Evaluated<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        self.values.iter().try_for_each(|path| evaluated.write_values(path))?;
        job.save_certificate(self.certificate.as_deref(), evaluated)
    }
}
