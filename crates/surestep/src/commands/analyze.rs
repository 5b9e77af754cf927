//! The command `analyze`.

use std::path::PathBuf;

use surestep_base::{Fault, Faults};
use surestep_formats::{Input, load_problem};

use super::job::{Context, Done, Failure, Job};
use super::outputs::Kind;
use crate::options::{CommonOptions, Options, ProblemOptions, options, require};
use crate::{Analysis, AnalyzeOptions};

options! {
    /// `analyze`: proves whether a value update diverges, and whether a proposed policy keeps its cost limits.
    ///
    /// ```
    /// use surestep::{Watch, commands::Analyze, stability::Verdict};
    ///
    /// let request = Analyze { problems: vec!["baird".into()], ..Default::default() };
    /// let analyses = request.run(&Watch::default())?.answer;
    /// assert_eq!(analyses[0].stability.as_ref().unwrap().decision.verdict, Verdict::Diverges);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Analyze {
        /// Problem files, or names of built-in problems
        pub problems: Vec<Input> = positional().shown_as("PROBLEM");
        /// The learner, and what else to ask
        pub options: AnalyzeOptions;
        /// Write the proofs to a file that `verify` checks
        pub certificate: Option<PathBuf> = shown_as("FILE");
        /// What to replace in each problem
        pub overrides: ProblemOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options", rules check_certificate
}

impl Analyze {
    fn check_certificate(&self) -> Result<(), Fault> {
        let holds = self.certificate.is_none() || self.problems.len() == 1;
        require(holds, "certificate", "a certificate holds one problem", "analyze each problem on its own")
    }

    /// Analyzes each problem.
    ///
    /// # Errors
    /// If an option or a problem is faulty, a problem has nothing to analyze, or a file cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Vec<Analysis>>, Failure> {
        self.validate()?;
        let certificate = self.certificate.as_deref();
        let job =
            Job::new(context.into(), &self.common, &self.overrides.tables, &[(certificate, Kind::Certificate)], None)?;
        let analyze_all = |job: &Job<'_>| {
            let overrides = self.overrides.overrides(&job.reading);
            let mut faults = Faults::default();
            let problems: Vec<_> =
                self.problems.iter().filter_map(|source| faults.keep(load_problem(source, &overrides))).collect();
            faults.or(())?;
            job.check_inputs()?;
            problems.into_iter().map(|problem| crate::analyze(problem, &self.options)).collect()
        };
        job.run(analyze_all, |analyses: &Vec<Analysis>, job| job.save_certificate(certificate, &analyses[0]))
    }
}
