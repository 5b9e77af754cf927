//! The records of `learn`.

use surestep_learn::{ControlMethod, Outcome};

use super::declaration::{record, serialize_as_record};
use super::{Evidence, Real, Sampling};
use crate::Learned;

record! {
    /// The runs of one learner with one setting.
    pub struct Setting {
        /// The learner.
        pub method: &'static str,
        /// The step size α, which LSTD does not have.
        pub step_size: Option<Real>,
        /// The trace decay λ.
        pub lambda: Real,
        /// The second step size over the first, for methods that have two.
        pub eta: Option<Real>,
        /// The decay of ETD's follow-on trace.
        pub beta: Option<Real>,
        /// The chance of a uniform action, for SARSA and expected SARSA.
        pub epsilon: Option<Real>,
        /// The ridge, in control.
        pub ridge: Option<Real>,
        /// The steps between two copies to the target network, for fitted Q.
        pub target_every: Option<u64>,
        /// The root mean square value error before the first step.
        pub initial_error: Real,
        /// That error, averaged over steps.
        pub mean_error: Real,
        /// Its standard error over runs.
        pub mean_error_standard_error: Option<Real>,
        /// The error after the last step.
        pub final_error: Real,
        /// Its standard error over runs.
        pub final_error_standard_error: Option<Real>,
        /// In control: the true return of the last greedy policy, if every run has one.
        pub r#return: Option<Real>,
        /// Its standard error over runs.
        pub return_standard_error: Option<Real>,
        /// How many runs diverged.
        pub diverged_runs: u64,
        /// Whether a run diverged, or the error grew.
        pub error_grew: bool,
        /// Whether this is the recommended setting of its method.
        pub best: bool,
        /// The number of runs.
        pub runs: u64,
        /// The growth of the logarithm of the error in a step, as a mean over runs.
        pub growth_rate: Option<Real>,
        /// Student's 95% interval around it.
        pub growth_rate_interval: Option<[Real; 2]>,
        /// The same rate for the expected update.
        pub expected_growth_rate: Option<Real>,
        /// Where the transitions came from.
        pub sampling: Sampling,
        /// What the figures rest on.
        pub evidence: Evidence,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

impl Learned {
    /// The result as plain data: a record for each setting, which `--json` prints a line each.
    pub fn record(&self) -> Vec<Setting> {
        let best: Vec<_> = self.best().map(|outcome| outcome.setting).collect();
        self.outcomes.iter().map(|outcome| self.setting_record(outcome, best.contains(&outcome.setting))).collect()
    }

    fn setting_record(&self, outcome: &Outcome, is_best: bool) -> Setting {
        let [step_size, _, eta, beta] = self.parameters(&outcome.setting);
        let [epsilon, ridge] = self.control_parameters(&outcome.setting);
        let has_target_network = outcome.setting.method.control() == Some(ControlMethod::FittedQ);
        let greedy_return = self.greedy_return(outcome);
        Setting {
            method: outcome.setting.method.name(),
            step_size: step_size.map(Real),
            lambda: Real(outcome.setting.lambda),
            eta: eta.map(Real),
            beta: beta.map(Real),
            epsilon: epsilon.map(Real),
            ridge: ridge.map(Real),
            target_every: has_target_network.then_some(self.plan.control.target_every),
            initial_error: Real(outcome.initial_error.mean),
            mean_error: Real(outcome.mean_error.mean),
            mean_error_standard_error: outcome.mean_error.standard_error().map(Real),
            final_error: Real(outcome.final_error.mean),
            final_error_standard_error: outcome.final_error.standard_error().map(Real),
            r#return: greedy_return.map(|estimate| Real(estimate.mean)),
            return_standard_error: greedy_return.and_then(|estimate| estimate.standard_error()).map(Real),
            diverged_runs: outcome.diverged_runs,
            error_grew: outcome.error_grew(),
            best: is_best,
            runs: self.plan.runs,
            growth_rate: (outcome.growth_rate.count > 0).then_some(Real(outcome.growth_rate.mean)),
            growth_rate_interval: outcome.growth_rate.interval().map(|interval| interval.map(Real)),
            expected_growth_rate: outcome.expected_growth_rate.map(Real),
            sampling: self.sampling.into(),
            evidence: Evidence::Statistical,
            ignored: self.problem.ignored.clone(),
        }
    }
}

serialize_as_record!(Learned);
