//! The command `solve`.

use std::path::PathBuf;

use surestep_base::{FaultKind, Faults};
use surestep_formats::{Asked, Input, write_policy, write_table};
use surestep_model::{Problem, Question};
use surestep_numeric::{Number, Rational};

use super::job::{Answers, Context, Done, Failure, Job, SomeAnswer};
use super::outputs::Kind;
use crate::options::{CommonOptions, Options, ProblemOptions, QuestionOptions, options};
use crate::{Answer, Planning, SolveOptions, Solved, Status};

/// Up to this many outcomes, fractions settle what doubles leave undecided.
const SMALL_ENOUGH_FOR_FRACTIONS: usize = 20_000;

pub(super) fn is_small(problem: &Problem<f64>) -> bool {
    problem.mdp.probabilities().len() <= SMALL_ENOUGH_FOR_FRACTIONS
}

/// The `bounded` answer, unless it is open and the problem `is_small` enough to be settled `exactly`.
///
/// A refusal for size is open too, as amounts such as 1/3 have a common unit only in fractions.
pub(super) fn settled<A: Answers>(
    bounded: Result<A, Faults>,
    is_small: bool,
    exactly: impl FnOnce() -> Result<A, Faults>,
) -> Result<A, Faults> {
    let is_open = match &bounded {
        Ok(answers) => answers.each().iter().any(|answer| answer.status() == Status::Undecided),
        Err(faults) => faults.listed().iter().any(|fault| fault.kind == FaultKind::TooLarge),
    };
    match (is_open && is_small).then(exactly) {
        Some(Ok(exact)) if exact.each().iter().all(|answer| answer.certificate().is_some()) => Ok(exact),
        _ => bounded,
    }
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
        /// Write the policy's values, advantages and occupancy as CSV or Parquet
        pub values: Option<PathBuf> = shown_as("FILE");
        /// Write the proof to a file that `verify` checks; this implies --exact
        pub certificate: Option<PathBuf> = shown_as("FILE");
        /// Remark on the time spent solving
        pub timing: bool;
        /// The tolerance and the frontier
        pub options: SolveOptions;
        /// What is asked
        pub question: QuestionOptions;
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
    /// For any other question than the best return from a start where every episode ends, in doubles.
    BoundedPlan(Planning<f64>),
    /// The same in fractions.
    ExactPlan(Planning<Rational>),
}

impl Answers for Solution {
    fn each(&self) -> Vec<&dyn Answer> {
        match self {
            Self::Bounded(solved) => solved.each(),
            Self::Exact(solved) => solved.each(),
            Self::BoundedPlan(planning) => planning.each(),
            Self::ExactPlan(planning) => planning.each(),
        }
    }

    fn into_any(self) -> Vec<SomeAnswer> {
        match self {
            Self::Bounded(solved) => solved.into_any(),
            Self::Exact(solved) => solved.into_any(),
            Self::BoundedPlan(planning) => planning.into_any(),
            Self::ExactPlan(planning) => planning.into_any(),
        }
    }
}

impl Solve {
    /// Solves the problem, and turns to fractions by itself when doubles cannot decide a small one.
    ///
    /// # Errors
    /// As [`plan`](crate::plan()), or if the problem is faulty or a file cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Solution>, Failure> {
        self.validate()?;
        let files = [
            (self.policy_out.as_deref(), Kind::Policy),
            (self.values.as_deref(), Kind::Values),
            (self.certificate.as_deref(), Kind::Certificate),
        ];
        let save = |solution: &Solution, job: &mut Job<'_>| match solution {
            Solution::Bounded(solved) => self.save(solved, job),
            Solution::Exact(solved) => self.save(solved, job),
            Solution::BoundedPlan(planning) => self.save_plan(planning, job),
            Solution::ExactPlan(planning) => self.save_plan(planning, job),
        };
        Job::new(context.into(), &self.common, &self.overrides.tables, &files, None)?.run(|job| self.solve(job), save)
    }

    fn load<N: Number>(&self, job: &Job<'_>) -> Result<Asked<N>, Faults> {
        // A certificate is about the problem as `verify` reads it.
        let counts_visits = self.values.is_some() && self.certificate.is_none();
        let asked = job.ask(&self.problem, &self.overrides, self.question.asking(), counts_visits)?;
        job.check_inputs().map(|()| asked)
    }

    /// Whether the solver of stationary policies answers it: the greatest return from a start, where every episode ends.
    fn is_stationary<N: Number>(&self, Asked { problem, question, .. }: &Asked<N>) -> bool {
        // At discount 1 that solver leaves out the states that cannot be visited, whose optimal values may be wanted.
        let wants_all = self.values.is_some() && problem.limits.is_empty();
        let suffices = |solved: Vec<bool>| !wants_all || problem.mdp.acting_states().all(|state| solved[state]);
        *question == Question::of(problem) && problem.states_to_optimize().is_ok_and(suffices)
    }

    fn solve(&self, job: &Job<'_>) -> Result<Solution, Faults> {
        let (options, watch) = (&self.options, job.context.watch);
        let exactly = || match self.load(job)? {
            asked if self.is_stationary(&asked) => {
                crate::solve_exactly(asked.problem, options, watch).map(Solution::Exact)
            }
            asked => crate::plan_exactly(asked, options, watch).map(Solution::ExactPlan),
        };
        if self.exact || self.certificate.is_some() {
            return exactly();
        }
        let asked = self.load(job)?;
        let is_small = is_small(&asked.problem);
        // At discount 1 its bounds go by the longest episodes of any policy, which in a large problem can take ages.
        let bounded = match self.is_stationary(&asked) && (is_small || !asked.problem.discount.is_one()) {
            true => crate::solve(asked.problem, options, watch).map(Solution::Bounded),
            false => crate::plan(asked, options, watch).map(Solution::BoundedPlan),
        };
        settled(bounded, is_small, exactly)
    }

    fn remark(&self, seconds: f64, has_policy: bool, job: &mut Job<'_>) {
        job.remarks.extend(self.timing.then(|| format!("Solved in {seconds:.4} s.")));
        for path in self.policy_out.iter().chain(&self.values).filter(|_| !has_policy) {
            job.remarks.push(format!("{} was not written, because no feasible policy was found.", path.display()));
        }
    }

    fn save<N: Number>(&self, solved: &Solved<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        let (problem, feasible) = (&solved.problem, solved.solution.feasible());
        self.remark(solved.seconds, feasible.is_some(), job);
        if let Some(feasible) = feasible {
            self.policy_out.iter().try_for_each(|path| write_policy(path, &problem.mdp, &feasible.policy))?;
            self.values.iter().try_for_each(|path| crate::evaluate::write_values(problem, &feasible.policy, path))?;
        }
        job.save_certificate(self.certificate.as_deref(), solved)
    }

    fn save_plan<N: Number>(&self, planning: &Planning<N>, job: &mut Job<'_>) -> Result<(), Faults> {
        self.remark(planning.seconds, planning.feasible().is_some(), job);
        if let Some(path) = &self.policy_out
            && let Some(table) = planning.policy_table()
        {
            write_table(path, &table.headers, table.rows)?;
        }
        self.values.iter().try_for_each(|path| planning.write_values(path, job.context.watch))?;
        job.save_certificate(self.certificate.as_deref(), planning)
    }
}
