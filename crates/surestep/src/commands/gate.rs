//! The command `gate`.

use surestep_formats::Input;

use super::job::{Context, Done, Failure, Job};
use crate::options::{CommonOptions, Options, options};
use crate::{GateOptions, Gating};

options! {
    /// `gate`: decides from logged episodes whether a policy keeps its limits.
    ///
    /// ```
    /// use surestep::numeric::Rational;
    /// use surestep::{GateOptions, Watch, commands::Gate, confidence::Verdict, formats::Input};
    ///
    /// let log = Input::text("log", format!("cost\n{}", "0\n0\n0\n1\n".repeat(100)));
    /// let options = GateOptions {
    ///     limit: vec![(None, Rational::ONE / Rational::from(2))],
    ///     max_cost: vec![(None, Rational::ONE)],
    ///     horizon: Some(1),
    ///     on_policy: true,
    ///     ..Default::default()
    /// };
    /// let gating = Gate { logs: vec![log], options, ..Default::default() }.run(&Watch::default())?.answer;
    /// assert_eq!(gating.report.verdict, Verdict::Accept);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Gate {
        /// Tables with a row for each step, or - for standard input
        pub logs: Vec<Input> = positional().shown_as("LOG");
        /// The question, and how to read the logs
        pub options: GateOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

impl Gate {
    /// Reads the logs, and decides.
    ///
    /// # Errors
    /// As [`gate`](crate::gate()), or if the page cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Gating>, Failure> {
        self.validate()?;
        let decide = |job: &Job<'_>| crate::gate::gate_in(&job.reading, &self.logs, &self.options, job.context.watch);
        Job::new(context.into(), &self.common, &self.options.tables, &[], None)?.run(decide, |_, _| Ok(()))
    }
}
