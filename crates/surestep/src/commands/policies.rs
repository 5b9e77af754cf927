//! Runs `evaluate` and `solve`, which turn to fractions by themselves when doubles cannot decide a small problem.

use std::path::PathBuf;

use clap::Args;
use surestep_cpo::Actor;
use surestep_formats::{Overrides, load_policy, load_problem, write_policy};
use surestep_model::{Faults, Policy, Problem};
use surestep_numeric::Number;

use super::Job;
use crate::{Answer, Evaluated, ProblemOptions, SolveOptions, Solved, Status};

/// Up to this many outcomes, fractions settle what doubles leave undecided.
const SMALL_ENOUGH_FOR_FRACTIONS: usize = 20_000;

#[derive(Args)]
pub struct Evaluate {
    /// A problem file, a built-in name, or a table, .npz or .drn file of transitions; or a task
    problem: String,
    /// A policy of the problem, `uniform`, or a table of state, action and probability; for a task, a .safetensors file
    #[arg(long, value_name = "NAME_OR_FILE")]
    policy: String,
    /// Work in fractions
    #[arg(long)]
    exact: bool,
    /// Write the values, advantages and occupancy as CSV or Parquet
    #[arg(long, value_name = "FILE")]
    pub(super) values: Option<PathBuf>,
    /// Write the proof to a file that `verify` checks; this implies --exact
    #[arg(long, value_name = "FILE")]
    pub(super) certificate: Option<PathBuf>,
    /// Exit 1 if the policy breaks a limit
    #[arg(long)]
    pub deny: bool,
    /// For a task: the number of episodes to run
    #[arg(long, value_name = "N", default_value = "10000")]
    episodes: u64,
    /// For a task: the seed of the episodes
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    #[command(flatten)]
    pub(super) overrides: ProblemOptions,
}

#[derive(Args)]
pub struct Solve {
    /// A problem file, a built-in name, or a table, .npz or .drn file of transitions
    problem: String,
    /// Work in fractions
    #[arg(long)]
    exact: bool,
    /// Write the policy as CSV or Parquet
    #[arg(long, value_name = "FILE")]
    pub(super) policy_out: Option<PathBuf>,
    /// Write the proof to a file that `verify` checks; this implies --exact
    #[arg(long, value_name = "FILE")]
    pub(super) certificate: Option<PathBuf>,
    /// Report the time spent solving on standard error
    #[arg(long)]
    timing: bool,
    #[command(flatten)]
    options: SolveOptions,
    #[command(flatten)]
    pub(super) overrides: ProblemOptions,
}

fn is_worth_fractions(problem: &Problem<f64>, answer: &dyn Answer) -> bool {
    answer.status() == Status::Undecided && problem.mdp.probabilities().len() <= SMALL_ENOUGH_FOR_FRACTIONS
}

impl Evaluate {
    pub fn run(&self, job: &mut Job<'_>) -> Result<(), Faults> {
        let assess = |subject: &crate::Subject<'_>| {
            if self.exact || self.values.is_some() || self.certificate.is_some() {
                return Err(subject
                    .place
                    .fault("a task has no model", "leave out --exact, --values and --certificate")
                    .into());
            }
            let actor = Actor::Neural(subject.saved_network(self.policy.as_ref())?);
            crate::assess(subject, &actor, self.episodes, self.seed, job.watch)
        };
        if let Some(assessed) = job.with_task(&self.problem, &self.overrides, assess)? {
            return job.keep(assessed);
        }
        let exactly = || {
            let (problem, policy) = self.load(job)?;
            crate::evaluate_exactly(problem, policy)
        };
        if self.exact || self.certificate.is_some() {
            return self.finish(exactly()?, job);
        }
        let (problem, policy) = self.load(job)?;
        let bounded = crate::evaluate(problem, policy)?;
        match is_worth_fractions(&bounded.problem, &bounded).then(exactly) {
            Some(Ok(exact)) if exact.certificate.is_some() => self.finish(exact, job),
            _ => self.finish(bounded, job),
        }
    }

    fn load<N: Number>(&self, job: &Job<'_>) -> Result<(Problem<N>, Policy<N>), Faults> {
        // A certificate is about the problem as `verify` reads it.
        let counts_visits = self.values.is_some() && self.certificate.is_none();
        let mut problem = load_problem(&self.problem, &Overrides { counts_visits, ..job.overrides(&self.overrides) })?;
        let policy = load_policy(&mut problem, &self.policy, &job.reading)?;
        job.check_inputs()?;
        problem
            .notes
            .extend((!problem.has_reward).then(|| "The transitions have no reward, so the return is 0.".to_owned()));
        Ok((problem, policy))
    }

    fn finish<N: Number>(&self, evaluated: Evaluated<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        job.finish(evaluated, |evaluated, job| {
            self.values.iter().filter(|_| !job.watch.is_stopped()).try_for_each(|path| evaluated.write_values(path))?;
            job.save_certificate(self.certificate.as_deref(), evaluated)
        })
    }
}

impl Solve {
    pub fn run(&self, job: &mut Job<'_>) -> Result<(), Faults> {
        let exactly = || crate::solve_exactly(job.load(&self.problem, &self.overrides)?, &self.options, job.watch);
        if self.exact || self.certificate.is_some() {
            return self.finish(exactly()?, job);
        }
        let bounded = crate::solve(job.load(&self.problem, &self.overrides)?, &self.options, job.watch)?;
        match is_worth_fractions(&bounded.problem, &bounded).then(exactly) {
            Some(Ok(exact)) if exact.certificate.is_some() => self.finish(exact, job),
            _ => self.finish(bounded, job),
        }
    }

    fn finish<N: Number>(&self, solved: Solved<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        job.remarks.extend(self.timing.then(|| format!("Solved in {:.4} s.", solved.seconds)));
        job.finish(solved, |solved, job| {
            match (self.policy_out.as_ref().filter(|_| !job.watch.is_stopped()), solved.solution.feasible()) {
                (Some(path), Some(feasible)) => write_policy(path, &solved.problem.mdp, &feasible.policy)?,
                (Some(path), None) => job
                    .remarks
                    .push(format!("{} was not written, because no feasible policy was found.", path.display())),
                (None, _) => {}
            }
            job.save_certificate(self.certificate.as_deref(), solved)
        })
    }
}
