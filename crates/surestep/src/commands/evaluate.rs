//! The command `evaluate`.

use std::path::PathBuf;

use surestep_base::{Faults, Place};
use surestep_cpo::Actor;
use surestep_formats::{Asked, Asking, Followable, Input, load_plan};
use surestep_model::Plan;
use surestep_numeric::{Number, Rational};
use surestep_solve::evaluation::require_defined;

use super::job::{Answers, Context, Done, Failure, Job, SomeAnswer};
use super::outputs::Kind;
use super::solve::{is_small, settled};
use crate::options::{CommonOptions, Options, ProblemOptions, QuestionOptions, Range, options};
use crate::planning::names::REWARD;
use crate::{Answer, Assessed, Evaluated, Followed, Subject};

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
        /// A policy of the problem, `uniform`, or a table of state, action and probability in any form that solve writes; for a task, a .safetensors file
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
        /// What is asked
        pub question: QuestionOptions;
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
    /// For another question, or a policy of another form or that may never end, in doubles.
    BoundedPlan(Followed<f64>),
    /// The same in fractions.
    ExactPlan(Followed<Rational>),
    /// From episodes of a task.
    Sampled(Assessed),
}

impl Answers for Evaluation {
    fn each(&self) -> Vec<&dyn Answer> {
        match self {
            Self::Bounded(evaluated) => evaluated.each(),
            Self::Exact(evaluated) => evaluated.each(),
            Self::BoundedPlan(followed) => followed.each(),
            Self::ExactPlan(followed) => followed.each(),
            Self::Sampled(assessed) => assessed.each(),
        }
    }

    fn into_any(self) -> Vec<SomeAnswer> {
        match self {
            Self::Bounded(evaluated) => evaluated.into_any(),
            Self::Exact(evaluated) => evaluated.into_any(),
            Self::BoundedPlan(followed) => followed.into_any(),
            Self::ExactPlan(followed) => followed.into_any(),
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
            Evaluation::BoundedPlan(followed) => self.save_plan(followed, job),
            Evaluation::ExactPlan(followed) => self.save_plan(followed, job),
            Evaluation::Sampled(_) => Ok(()),
        };
        Job::new(context.into(), &self.common, &self.overrides.tables, &files, None)?
            .run(|job| self.evaluate(job), save)
    }

    fn evaluate(&self, job: &Job<'_>) -> Result<Evaluation, Faults> {
        if let Some(assessed) = job.with_task(&self.problem, &self.overrides, |subject| self.assess(subject, job))? {
            return Ok(Evaluation::Sampled(assessed));
        }
        let watch = job.context.watch;
        let exactly = || match self.with_policy(self.ask(job)?, job)? {
            (asked, Followable::Stationary(policy)) => {
                crate::evaluate_exactly(asked.problem, policy).map(Evaluation::Exact)
            }
            (asked, Followable::Plan(plan)) => crate::follow_exactly(asked, &plan, watch).map(Evaluation::ExactPlan),
        };
        if self.exact || self.certificate.is_some() {
            return exactly();
        }
        let asked = self.ask(job)?;
        let is_small = is_small(&asked.problem);
        let bounded = self.with_policy(asked, job).and_then(|loaded| match loaded {
            (asked, Followable::Stationary(policy)) => crate::evaluate(asked.problem, policy).map(Evaluation::Bounded),
            (asked, Followable::Plan(plan)) => crate::follow(asked, &plan, watch).map(Evaluation::BoundedPlan),
        });
        settled(bounded, is_small, exactly)
    }

    fn assess(&self, subject: &Subject<'_>, job: &Job<'_>) -> Result<Assessed, Faults> {
        let needing_model =
            [("exact", self.exact), ("values", self.values.is_some()), ("certificate", self.certificate.is_some())];
        let needing_model = needing_model.into_iter().filter_map(|(option, is_given)| is_given.then_some(option));
        if let Some(option) = needing_model.chain(self.question.given()).next() {
            return Err(Place::option(option).fault("a task has no model", "leave it out").into());
        }
        job.reading.note_file(&self.policy);
        let actor = Actor::Neural(subject.saved_network(self.policy.name().as_ref())?);
        let usual =
            if subject.task.interface().is_some() { EPISODES_OF_AN_ENVIRONMENT } else { EPISODES_OF_A_BUILT_IN_TASK };
        crate::assess(subject, &actor, self.episodes.unwrap_or(usual), self.seed, job.context.watch)
    }

    fn ask<N: Number>(&self, job: &Job<'_>) -> Result<Asked<N>, Faults> {
        // A certificate is about the problem as `verify` reads it.
        let counts_visits = self.values.is_some() && self.certificate.is_none();
        let asking = Asking { may_get_horizon: self.policy.exists(), ..self.question.asking() };
        job.ask(&self.problem, &self.overrides, asking, counts_visits)
    }

    /// Reads the policy. It stays stationary only if its return and costs are asked for, and it is sure to end.
    fn with_policy<N: Number>(&self, mut asked: Asked<N>, job: &Job<'_>) -> Result<(Asked<N>, Followable<N>), Faults> {
        let policy = match load_plan(&mut asked, &self.policy, &job.reading)? {
            Followable::Stationary(policy)
                if !asked.is_plain() || require_defined(&asked.problem, &policy).is_err() =>
            {
                Followable::Plan(Plan::of(&asked.problem.mdp, &policy))
            }
            policy => policy,
        };
        job.check_inputs()?;
        let lacks_reward = !asked.problem.has_reward && asked.question.objective == REWARD;
        let notes = [
            (lacks_reward, "The transitions have no reward, so the return is 0."),
            (self.episodes.is_some(), "Ignored among the options: the number of episodes, as the model needs none."),
        ];
        asked.problem.notes.extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()));
        Ok((asked, policy))
    }

    fn save_plan<N: Number>(&self, followed: &Followed<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        self.values.iter().try_for_each(|path| followed.write_values(path, job.context.watch))?;
        job.save_certificate(self.certificate.as_deref(), followed)
    }

    fn save<N: Number>(&self, evaluated: &Evaluated<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        self.values.iter().try_for_each(|path| evaluated.write_values(path))?;
        job.save_certificate(self.certificate.as_deref(), evaluated)
    }
}
