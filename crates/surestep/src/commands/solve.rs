//! The command `solve`.

use std::path::PathBuf;

use surestep_base::Faults;
use surestep_formats::{Input, write_policy};
use surestep_model::Problem;
use surestep_numeric::{Number, Rational};

use super::job::{Answers, Context, Done, Failure, Job, SomeAnswer};
use super::outputs::Kind;
use crate::options::{CommonOptions, Options, ProblemOptions, options};
use crate::{Answer, SolveOptions, Solved, Status};

/// Up to this many outcomes, fractions settle what doubles leave undecided.
const SMALL_ENOUGH_FOR_FRACTIONS: usize = 20_000;

pub(super) fn is_worth_fractions(problem: &Problem<f64>, answer: &dyn Answer) -> bool {
    answer.status() == Status::Undecided && problem.mdp.probabilities().len() <= SMALL_ENOUGH_FOR_FRACTIONS
}

options! {
    /// `solve`: finds the best policy within the limits.
    ///
    /// ```
    /// use surestep::Watch;
    /// use surestep::commands::{Solution, Solve};
    ///
    /// let request = Solve { problem: "surrogate-gap".into(), exact: true, ..Default::default() };
    /// let Solution::Exact(solved) = request.run(&Watch::default())?.answer else { unreachable!() };
    /// assert_eq!(solved.solution.verdict(), "optimal");
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Solve {
        /// A problem file, a built-in name, or a table, .npz or .drn file of transitions
        pub problem: Input = positional().shown_as("PROBLEM");
        /// Work in fractions
        pub exact: bool;
        /// Write the policy as CSV or Parquet
        pub policy_out: Option<PathBuf> = shown_as("FILE");
        /// Write the proof to a file that `verify` checks; this implies --exact
        pub certificate: Option<PathBuf> = shown_as("FILE");
        /// Remark on the time spent solving
        pub timing: bool;
        /// The tolerance and the frontier
        pub options: SolveOptions;
        /// What to replace in the problem
        pub overrides: ProblemOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

/// The result of [`Solve`], in the numbers that gave it.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // There is one in a run.
pub enum Solution {
    /// In doubles, with bounds that include rounding.
    Bounded(Solved<f64>),
    /// In fractions.
    Exact(Solved<Rational>),
}

impl Answers for Solution {
    fn each(&self) -> Vec<&dyn Answer> {
        match self {
            Self::Bounded(solved) => solved.each(),
            Self::Exact(solved) => solved.each(),
        }
    }

    fn into_any(self) -> Vec<SomeAnswer> {
        match self {
            Self::Bounded(solved) => solved.into_any(),
            Self::Exact(solved) => solved.into_any(),
        }
    }
}

impl Solve {
    /// Solves the problem, and turns to fractions by itself when doubles cannot decide a small one.
    ///
    /// # Errors
    /// As [`solve`](crate::solve()), or if the problem is faulty or a file cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Solution>, Failure> {
        self.validate()?;
        let files = [(self.policy_out.as_deref(), Kind::Policy), (self.certificate.as_deref(), Kind::Certificate)];
        let save = |solution: &Solution, job: &mut Job<'_>| match solution {
            Solution::Bounded(solved) => self.save(solved, job),
            Solution::Exact(solved) => self.save(solved, job),
        };
        Job::new(context.into(), &self.common, &self.overrides.tables, &files, None)?.run(|job| self.solve(job), save)
    }

    fn solve(&self, job: &Job<'_>) -> Result<Solution, Faults> {
        let watch = job.context.watch;
        let exactly = || crate::solve_exactly(job.load(&self.problem, &self.overrides)?, &self.options, watch);
        if self.exact || self.certificate.is_some() {
            return exactly().map(Solution::Exact);
        }
        let bounded = crate::solve(job.load(&self.problem, &self.overrides)?, &self.options, watch)?;
        Ok(match is_worth_fractions(&bounded.problem, &bounded).then(exactly) {
            Some(Ok(exact)) if exact.certificate.is_some() => Solution::Exact(exact),
            _ => Solution::Bounded(bounded),
        })
    }

    fn save<N: Number>(&self, solved: &Solved<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        job.remarks.extend(self.timing.then(|| format!("Solved in {:.4} s.", solved.seconds)));
        match (&self.policy_out, solved.solution.feasible()) {
            (Some(path), Some(feasible)) => write_policy(path, &solved.problem.mdp, &feasible.policy)?,
            (Some(path), None) => {
                job.remarks.push(format!("{} was not written, because no feasible policy was found.", path.display()))
            }
            (None, _) => {}
        }
        job.save_certificate(self.certificate.as_deref(), solved)
    }
}
