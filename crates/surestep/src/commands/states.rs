//! The commands `gate --policy` and `improve`.

use std::path::PathBuf;

use surestep_base::Place;
use surestep_formats::{Input, Value};

use super::job::{Context, Done, Failure, Job};
use super::outputs::Kind;
use super::{Gate, Outcome, require_outside_folders};
use crate::options::{CommonOptions, Options, options};
use crate::states::{improve_in, judge_in, refuse_what_does_not_apply};
use crate::{ImproveOptions, Improved, Judged};

options! {
    /// `gate --policy`: decides from logged states and actions whether a policy keeps its limits.
    ///
    /// ```
    /// use surestep::commands::{Gate, GatePolicy};
    /// use surestep::{GateOptions, Watch, confidence::Verdict, formats::Input, numeric::Rational};
    ///
    /// let rows = "road,slow,,0,true\nroad,fast,,1,true\n".repeat(100);
    /// let log = Input::text("log", format!("state,action,next_state,cost,terminated\n{rows}"));
    /// let options = GateOptions {
    ///     limit: vec![(None, Rational::ONE / Rational::from(2))],
    ///     max_cost: vec![(None, Rational::ONE)],
    ///     horizon: Some(1),
    ///     ..Default::default()
    /// };
    /// let gate = Gate { logs: vec![log], options, ..Default::default() };
    /// let policy = Some(Input::text("policy", "state,action\nroad,slow\n"));
    /// let judged = GatePolicy { gate, policy, start: None }.run(&Watch::default())?.answer;
    /// assert_eq!(judged.findings.judgement.verdict, Verdict::Accept);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct GatePolicy {
        /// The logs and the question
        pub gate: Gate;
        /// Judge this table of state, action and probability from logged states and actions, with no probabilities
        pub policy: Option<Input> = shown_as("FILE");
        /// With --policy: the first state, or a table of state and probability (default: as in the log)
        pub start: Option<Input> = shown_as("STATE_OR_FILE");
    }
    heading "States and actions"
}

impl GatePolicy {
    /// Reads the logs and the policy, and decides.
    ///
    /// # Errors
    /// If an option is faulty or does not apply, an input is faulty or breaks a declaration, the policy has no action
    /// for a state that it reaches, or the page cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Judged>, Failure> {
        let Gate { logs, options, common } = &self.gate;
        let Some(policy) = &self.policy else {
            let fault = match self.start {
                Some(_) => Place::option("start").fault("a start needs --policy", "give the policy, or leave this out"),
                None => Place::option("policy").fault("it is missing", "give it a value"),
            };
            return Err(fault.into());
        };
        refuse_what_does_not_apply(options)?;
        self.validate()?;
        common.report.iter().try_for_each(|page| require_outside_folders(page, logs))?;
        let decide = |job: &Job<'_>| {
            judge_in(&job.reading, logs, (policy, self.start.as_ref()), options, job.context.watch, || {
                job.check_inputs()
            })
        };
        Job::new(context.into(), common, &options.tables, &[], None)?.run(decide, |_, _| Ok(()))
    }
}

/// Runs `gate` in the way that the options which are `given` ask for.
pub(super) fn either_gate(given: &[(String, Value)], context: Context<'_>) -> Outcome {
    match GatePolicy::from_given(given)? {
        GatePolicy { gate, policy: None, start: None } => Ok(gate.run(context)?.into_any()),
        request => Ok(request.run(context)?.into_any()),
    }
}

options! {
    /// `improve`: learns a policy from logged states and actions, and releases it only with a guarantee.
    ///
    /// ```
    /// use surestep::{ImproveOptions, Watch, commands::Improve, formats::Input, numeric::Rational};
    ///
    /// let rows = "road,slow,,0.25,true\nroad,fast,,1,true\n".repeat(1_000);
    /// let log = Input::text("log", format!("state,action,next_state,reward,terminated\n{rows}"));
    /// let options = ImproveOptions { max_reward: Some(Rational::ONE), horizon: Some(1), ..Default::default() };
    /// let improved = Improve { logs: vec![log], options, ..Default::default() }.run(&Watch::default())?.answer;
    /// assert!(improved.is_released() && improved.of_return().lower > improved.logger_return);
    /// # Ok::<(), surestep::commands::Failure>(())
    /// ```
    pub struct Improve {
        /// Tables with a row for each step, folders of them, or - for standard input
        pub logs: Vec<Input> = positional().shown_as("LOG");
        /// The question, and how to read the logs
        pub options: ImproveOptions;
        /// Write the policy as a table, if it is released
        pub policy_out: Option<PathBuf> = shown_as("FILE");
        /// Threads and the page
        pub common: CommonOptions;
    }
    heading "Options"
}

impl Improve {
    /// Reads the logs, learns, and writes the policy if it passes.
    ///
    /// # Errors
    /// If an option is faulty, an input is faulty or breaks a declaration, or a file cannot be written.
    pub fn run<'a>(&self, context: impl Into<Context<'a>>) -> Result<Done<Improved>, Failure> {
        self.validate()?;
        let mut outputs = self.policy_out.iter().chain(&self.common.report);
        outputs.try_for_each(|output| require_outside_folders(output, &self.logs))?;
        let policy_out = self.policy_out.as_deref();
        let learn = |job: &Job<'_>| {
            let check_inputs = || job.check_inputs();
            let improved =
                improve_in(&job.reading, &self.logs, &self.options, policy_out, job.context.watch, check_inputs)?;
            // A release that cannot be written is no answer, as it would name a file that is missing or older.
            improved.write_policy()?;
            Ok(improved)
        };
        let remark = |improved: &Improved, job: &mut Job<'_>| {
            let older = policy_out.filter(|path| path.is_file() && !improved.is_released());
            job.remarks
                .extend(older.map(|path| format!("{} is an older file, as nothing was released.", path.display())));
            Ok(())
        };
        let files = [(policy_out, Kind::Policy)];
        Job::new(context.into(), &self.common, &self.options.tables, &files, None)?.run(learn, remark)
    }
}
