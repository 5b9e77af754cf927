//! The command `gate`.

use surestep_formats::Input;

use super::job::{Context, Done, Failure, Job};
use super::{require_outside_folders, resolved};
use crate::gate::gate_in;
use crate::options::{CommonOptions, Options, options, require};
use crate::{Cluster, GateOptions, Gating};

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
        /// Tables with a row for each step, folders of them, or - for standard input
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
        self.run_on(context, None)
    }

    /// The same, with the files read on a `cluster` if there is one.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if a cluster is given a log that is no file.
    pub fn run_on<'a>(
        &self,
        context: impl Into<Context<'a>>,
        cluster: Option<&dyn Cluster>,
    ) -> Result<Done<Gating>, Failure> {
        self.validate()?;
        if let Some(page) = &self.common.report {
            require_outside_folders(page, &self.logs)?;
            let is_apart = self.options.nightly.state.as_deref().is_none_or(|state| resolved(state) != resolved(page));
            require(is_apart, "state", "the page would be written to the same file", "give each a name of its own")?;
        }
        let decide = |job: &Job<'_>| gate_in(&job.reading, &self.logs, &self.options, cluster, job.context.watch);
        let remark = |gating: &Gating, job: &mut Job<'_>| {
            job.remarks.extend_from_slice(&gating.remarks);
            Ok(())
        };
        Job::new(context.into(), &self.common, &self.options.tables, &[], None)?.run(decide, remark)
    }
}
