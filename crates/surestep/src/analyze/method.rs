//! The learner of `analyze`, and which options each part of a problem reads.

use surestep_control as control;
use surestep_model::{Faults, Place, Problem};
use surestep_numeric::{Rational, ratio};
use surestep_stability as stability;

use super::AnalyzeOptions;

const METHOD_COUNT: usize = stability::Method::ALL.len() + control::Method::ALL.len();

/// A learner for one part of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnalyzeMethod {
    /// For `[prediction]`.
    Prediction(stability::Method),
    /// For `[control]`.
    Control(control::Method),
}

impl AnalyzeMethod {
    /// Every method.
    pub const ALL: [Self; METHOD_COUNT] = {
        let mut all = [Self::Prediction(stability::Method::Td); METHOD_COUNT];
        let mut at = 0;
        while at < METHOD_COUNT {
            all[at] = match at.checked_sub(stability::Method::ALL.len()) {
                None => Self::Prediction(stability::Method::ALL[at]),
                Some(at) => Self::Control(control::Method::ALL[at]),
            };
            at += 1;
        }
        all
    };

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prediction(method) => method.name(),
            Self::Control(method) => method.name(),
        }
    }
}

impl From<stability::Method> for AnalyzeMethod {
    fn from(method: stability::Method) -> Self {
        Self::Prediction(method)
    }
}

impl From<control::Method> for AnalyzeMethod {
    fn from(method: control::Method) -> Self {
        Self::Control(method)
    }
}

impl AnalyzeOptions {
    pub(super) fn prediction_method(&self) -> stability::Method {
        match self.method {
            Some(AnalyzeMethod::Prediction(method)) => method,
            Some(AnalyzeMethod::Control(_)) | None => stability::Method::Td,
        }
    }

    pub(super) fn control_method(&self) -> control::Method {
        match self.method {
            Some(AnalyzeMethod::Control(method)) => method,
            Some(AnalyzeMethod::Prediction(_)) | None => control::Method::QLearning,
        }
    }

    pub(super) fn for_control(&self, discount: &Rational) -> control::Options {
        let settings = control::Settings {
            method: self.control_method(),
            epsilon: self.epsilon.clone().unwrap_or(ratio(1, 10)),
            ridge: self.ridge.clone().unwrap_or_default(),
            discount: discount.clone(),
        };
        control::Options { settings, step_size: self.step_size.clone(), seed: self.seed, full: self.full }
    }

    /// Accounts for each given option that no part of `problem` reads, and returns the notes on those that are ignored.
    ///
    /// Where the problem has a learner, a verdict would pass for one about the option, so the option is refused.
    pub(super) fn account_for_unused(&self, problem: &Problem<Rational>) -> Result<Vec<String>, Faults> {
        let defaults = Self::default();
        let has_prediction = problem.prediction.is_some();
        let has_control = problem.control.is_some();
        let of_prediction = [
            ("method", matches!(self.method, Some(AnalyzeMethod::Prediction(_)))),
            ("lambda", self.lambda != defaults.lambda),
            ("eta", self.eta != defaults.eta),
            ("sampling", self.sampling.is_some()),
            ("steps", self.steps.is_some()),
            ("trial_steps", self.trial_steps.is_some()),
            ("step_size", self.step_size.is_some() && !has_control),
        ];
        let of_control = [
            ("method", matches!(self.method, Some(AnalyzeMethod::Control(_)))),
            ("epsilon", self.epsilon.is_some()),
            ("ridge", self.ridge.is_some()),
        ];
        let mut faults = Faults::default();
        let mut ignored = Vec::new();
        for (part, is_present, options) in
            [("prediction", has_prediction, &of_prediction[..]), ("control", has_control, &of_control)]
        {
            for (option, _) in options.iter().filter(|(_, is_given)| *is_given && !is_present) {
                if has_prediction || has_control {
                    let cause =
                        format!("this is for a [{part}] part, and {:?} has none", problem.place.source.to_string());
                    faults.push(Place::option(option).fault(cause, "leave it out, or add that part"));
                } else {
                    ignored.push(*option);
                }
            }
        }
        if self.step_size.is_some() && has_control && !has_prediction && self.control_method().is_fitted() {
            faults.push(Place::option("step_size").fault("fitted Q iteration has no step size", "leave it out"));
        }
        if self.episodes != defaults.episodes && problem.proposal.is_none() {
            ignored.push("episodes");
        }
        let note =
            |option: &str| format!("No part of this problem reads --{}, so it is ignored.", option.replace('_', "-"));
        faults.or(ignored.into_iter().map(note).collect())
    }
}
