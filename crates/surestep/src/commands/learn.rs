//! The command `learn`.

use std::path::PathBuf;

use surestep_formats::Input;
use surestep_learn::Plan;

use super::job::{Context, Done, Failure, Job};
use super::outputs::Kind;
use crate::options::{CommonOptions, Options, ProblemOptions, options};
use crate::{LearnOptions, Learned};

/// A sweep this small keeps its curves in any case. Otherwise a page would have to repeat most of it.
const FEW_SETTINGS: usize = 256;

options! {
    /// `learn`: runs linear learners over a grid of settings.
    ///
    /// ```
    /// use surestep::{LearnOptions, List, Watch, commands::Learn};
    ///
    /// let options = LearnOptions { step_size: List(vec![0.01, 0.1]), runs: 4, steps: 1_000, ..Default::default() };
    /// let learned = Learn { problem: "boyan".into(), options, ..Default::default() }.run(&Watch::default())?.answer;
    /// assert_eq!(learned.outcomes.len(), 2);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Learn {
        /// A problem file, or the name of a built-in problem
        pub problem: Input = positional().shown_as("PROBLEM");
        /// The grid
        pub options: LearnOptions;
        /// Write the error curves as CSV or Parquet
        pub curves: Option<PathBuf> = shown_as("FILE");
        /// What to replace in the problem
        pub overrides: ProblemOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

impl Learn {
    /// Runs the sweep. If it is stopped, the finished settings are kept.
    ///
    /// # Errors
    /// If an option or the problem is faulty, the problem has no part for these methods, or a file cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Learned>, Failure> {
        self.validate()?;
        let curves = self.curves.as_deref();
        let mut job = Job::new(context.into(), &self.common, &self.overrides.tables, &[(curves, Kind::Curves)], None)?;
        job.keeps_its_work = true;
        let sweep = |job: &Job<'_>| {
            let problem = job.load(&self.problem, &self.overrides)?;
            // A spacing that is asked for serves the page too.
            let mut plan = self.options.on(&problem).plan(curves.is_some() || self.options.every.is_some())?;
            if plan.settings.len() <= FEW_SETTINGS {
                plan.curve_every.get_or_insert(Plan::usual_spacing(plan.steps));
            }
            crate::learn(problem, plan, job.context.watch)
        };
        job.run(sweep, |learned, _| curves.iter().try_for_each(|path| learned.write_curves(path)))
    }
}
