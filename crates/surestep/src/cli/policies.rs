//! Runs `evaluate` and `solve`, which turn to fractions by themselves when doubles cannot decide a small problem.

use std::path::PathBuf;

use clap::Args;
use surestep_cpo::{Actor, PointTask};
use surestep_formats::{load_policy, write_policy};
use surestep_model::{Faults, Place, Problem, Watch};
use surestep_numeric::Number;

use super::{Output, check_output, save_certificate, with_progress};
use crate::{Answer, Evaluated, ProblemOptions, SolveOptions, Solved, Status, Subject};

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
    values: Option<PathBuf>,
    /// Write the proof to a file that `verify` checks; this implies --exact
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Exit 1 if the policy breaks a limit
    #[arg(long)]
    deny: bool,
    /// For a task: the number of episodes to run
    #[arg(long, value_name = "N", default_value = "10000")]
    episodes: u64,
    /// For a task: the seed of the episodes
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    #[command(flatten)]
    overrides: ProblemOptions,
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
    policy_out: Option<PathBuf>,
    /// Write the proof to a file that `verify` checks; this implies --exact
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Report the time spent solving on standard error
    #[arg(long)]
    timing: bool,
    #[command(flatten)]
    options: SolveOptions,
    #[command(flatten)]
    overrides: ProblemOptions,
}

fn is_worth_fractions(problem: &Problem<f64>, answer: &dyn Answer) -> bool {
    answer.status() == Status::Undecided && problem.mdp.probabilities().len() <= SMALL_ENOUGH_FOR_FRACTIONS
}

impl Evaluate {
    pub fn run(&self, output: &mut Output) -> Result<(), Faults> {
        output.deny = self.deny;
        if let Some(task) = PointTask::find(&self.problem) {
            if self.exact || self.values.is_some() || self.certificate.is_some() {
                return Err(Place::of(task.name())
                    .fault("a task has no model", "leave out --exact, --values and --certificate")
                    .into());
            }
            let (subject, watch) = (Subject::point(task, &self.overrides)?, &Watch::default());
            let actor = Actor::Neural(subject.saved_network(self.policy.as_ref())?);
            return output.show(&with_progress("Running", watch, || {
                crate::assess(&subject, &actor, self.episodes, self.seed, watch)
            })?);
        }
        [&self.values, &self.certificate]
            .into_iter()
            .try_for_each(|path| check_output(path.as_deref(), &[&self.problem, &self.policy]))?;
        let exactly = || {
            let mut problem = self.overrides.load(&self.problem)?;
            let policy = load_policy(&mut problem, &self.policy)?;
            crate::evaluate_exactly(problem, policy)
        };
        if self.exact || self.certificate.is_some() {
            return self.finish(&exactly()?, output);
        }
        let mut problem = self.overrides.load(&self.problem)?;
        let policy = load_policy(&mut problem, &self.policy)?;
        let bounded = crate::evaluate(problem, policy)?;
        match is_worth_fractions(&bounded.problem, &bounded).then(exactly) {
            Some(Ok(exact)) if exact.certificate.is_some() => self.finish(&exact, output),
            _ => self.finish(&bounded, output),
        }
    }

    fn finish<N: Number>(&self, evaluated: &Evaluated<N>, output: &mut Output) -> Result<(), Faults> {
        output.show(evaluated)?;
        self.values.iter().try_for_each(|path| evaluated.write_values(path))?;
        save_certificate(self.certificate.as_deref(), evaluated.certificate.as_ref())
    }
}

impl Solve {
    pub fn run(&self, output: &mut Output) -> Result<(), Faults> {
        [&self.policy_out, &self.certificate]
            .into_iter()
            .try_for_each(|path| check_output(path.as_deref(), &[&self.problem]))?;
        let exactly = || crate::solve_exactly(self.overrides.load(&self.problem)?, &self.options);
        if self.exact || self.certificate.is_some() {
            return self.finish(&exactly()?, output);
        }
        let bounded = crate::solve(self.overrides.load(&self.problem)?, &self.options)?;
        match is_worth_fractions(&bounded.problem, &bounded).then(exactly) {
            Some(Ok(exact)) if exact.certificate.is_some() => self.finish(&exact, output),
            _ => self.finish(&bounded, output),
        }
    }

    fn finish<N: Number>(&self, solved: &Solved<N>, output: &mut Output) -> Result<(), Faults> {
        output.show(solved)?;
        if self.timing {
            super::remark(&format!("Solved in {:.4} s.", solved.seconds));
        }
        match (&self.policy_out, solved.solution.feasible()) {
            (Some(path), Some(feasible)) => write_policy(path, &solved.problem.mdp, &feasible.policy)?,
            (Some(path), None) => {
                super::remark(&format!("{} was not written, because no feasible policy was found.", path.display()))
            }
            (None, _) => {}
        }
        save_certificate(self.certificate.as_deref(), solved.certificate.as_ref())
    }
}
