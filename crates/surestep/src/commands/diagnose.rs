//! The command `diagnose`.

use surestep_formats::Input;

use super::job::{Context, Done, Failure, Job};
use crate::options::{CommonOptions, Options, options};
use crate::{DiagnoseOptions, Diagnosed};

options! {
    /// `diagnose`: tells from a linear critic's logged features whether TD diverges, and what would cure it.
    ///
    /// ```
    /// use surestep::numeric::Rational;
    /// use surestep::{DiagnoseOptions, Watch, commands::Diagnose, formats::Input, stability::Verdict};
    ///
    /// let log = Input::text("log", "phi_0,next_phi_0\n1,2\n");
    /// let options = DiagnoseOptions { discount: Some(Rational::ONE), ..Default::default() };
    /// let diagnosed = Diagnose { log, options, ..Default::default() }.run(&Watch::default())?.answer;
    /// assert_eq!(diagnosed.diagnosis.stability.verdict, Verdict::Diverges);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Diagnose {
        /// A table or .npz file of features and next features
        pub log: Input = positional().shown_as("LOG");
        /// The discount, and how to read the log
        pub options: DiagnoseOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

impl Diagnose {
    /// Reads the log, and diagnoses it.
    ///
    /// # Errors
    /// As [`diagnose`](crate::diagnose()), or if the page cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Diagnosed>, Failure> {
        self.validate()?;
        let diagnose =
            |job: &Job<'_>| crate::diagnose::diagnose_in(&job.reading, &self.log, &self.options, job.context.watch);
        Job::new(context.into(), &self.common, &self.options.tables, &[], None)?.run(diagnose, |_, _| Ok(()))
    }
}
