//! The command `verify`.

use surestep_base::{Fault, Place};
use surestep_formats::Input;

use super::job::{Context, Done, Failure, Job};
use crate::Verification;
use crate::options::{CommonOptions, Options, ProblemOptions, QuestionOptions, options};
use crate::planning::question_difference;

options! {
    /// `verify`: checks a certificate.
    ///
    /// ```
    /// use surestep::commands::{Analyze, Verify};
    /// use surestep::{Watch, formats::Input};
    ///
    /// let watch = Watch::default();
    /// let analyses = Analyze { problems: vec!["baird".into()], ..Default::default() }.run(&watch)?.answer;
    /// let proof = Input::text("proof", analyses[0].certificate.as_ref().unwrap().to_json());
    /// let request = Verify { certificate: proof, problem: Some("baird".into()), ..Default::default() };
    /// assert!(request.run(&watch)?.answer.is_valid());
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Verify {
        /// The file that --certificate wrote
        pub certificate: Input = positional().shown_as("CERTIFICATE");
        /// Also check that it is about this problem
        pub problem: Option<Input> = shown_as("PROBLEM");
        /// The seed of the problem's random features
        pub seed: u64 = shown_as("N").by_default("0");
        /// What is asked of that problem
        pub question: QuestionOptions;
        /// What to replace in that problem
        pub overrides: ProblemOptions;
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options", rules check_overrides
}

impl Verify {
    fn check_overrides(&self) -> Result<(), Fault> {
        match self.overrides.given().chain(self.question.given()).next().filter(|_| self.problem.is_none()) {
            Some(option) => Err(Place::option(option)
                .fault("this does not apply to a certificate alone", "give --problem too, or leave it out")),
            None => Ok(()),
        }
    }

    /// Checks the certificate. One whose proof is wrong is a result, and no error.
    ///
    /// # Errors
    /// If an option or the problem is faulty, the input is no certificate, or the page cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Verification>, Failure> {
        self.validate()?;
        let check = |job: &Job<'_>| {
            let certificate = crate::verify::read_certificate_in(&job.reading, &self.certificate)?;
            let Some(source) = &self.problem else { return Ok(crate::verify(&certificate, None)) };
            let mut asked = job.ask(source, &self.overrides, self.question.asking(), false)?;
            job.check_inputs()?;
            asked.problem.draw_features(self.seed);
            let mut verification = crate::verify(&certificate, Some(&asked.problem));
            let other_question = question_difference(&certificate, &asked).map(|part| {
                format!("it answers another question than the one asked here, which differs in its {part}")
            });
            verification.objection = verification.objection.or(other_question);
            Ok(verification)
        };
        Job::new(context.into(), &self.common, &self.overrides.tables, &[], None)?.run(check, |_, _| Ok(()))
    }
}
