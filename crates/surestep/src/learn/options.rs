//! The options of `learn`, and the grid that they span.

use surestep_base::{Fault, FaultKind, Faults, Place};
use surestep_learn::{ControlMethod, ControlRules, Method, Plan, Sampling, Setting};
use surestep_model::Problem;
use surestep_numeric::{Number, Rational};

use crate::options::{List, Options, Range, options, require};

const MOST_SETTINGS: usize = 1_000_000;
const MOST_CURVE_POINTS: u64 = 50_000_000;

options! {
    /// The options of [`learn`](crate::learn()). A LIST is comma-separated, and may hold ranges such as 2^-18..2^0.
    pub struct LearnOptions {
        /// The learners (default: td, or q-learning on a problem that has only a control part)
        pub method: Vec<Method> = listed();
        /// The step sizes, such as 0.1,0.01 or 2^-18..2^0
        pub step_size: List = listed().by_default("2^-12..2^0").within(Range::Above(0));
        /// The trace decays λ; for abtd, ζ
        pub lambda: List = listed().by_default("0").within(Range::Share);
        /// The second step sizes over the first, for methods that have two
        pub eta: List = listed().by_default("1").within(Range::Above(0));
        /// The decays of etd's follow-on trace (default: the discount)
        pub beta: Option<List> = listed().within(Range::Share);
        /// For sarsa and expected-sarsa: the chance of a uniform action (default: 0.1)
        pub epsilon: Option<Rational> = shown_as("E").within(Range::Share);
        /// For control: how strongly each step pulls the weights towards 0 (default: 0)
        pub ridge: Option<Rational> = shown_as("K").within(Range::AtLeast(0));
        /// For fitted-q: the steps between two copies of the weights to the target network (default: 1000)
        pub target_every: Option<u64> = shown_as("N").within(Range::AtLeast(1));
        /// The number of runs of each setting
        pub runs: u64 = shown_as("N").by_default("30").within(Range::AtLeast(1));
        /// The number of steps in each run
        pub steps: u64 = shown_as("N").by_default("10000").within(Range::AtLeast(1));
        /// How transitions are drawn (default: the one that visits states as the weighting does)
        pub sampling: Option<Sampling> = shown_as("SAMPLING");
        /// The steps between the points of a curve (default: a two-hundredth of the steps)
        pub every: Option<u64> = shown_as("N").within(Range::AtLeast(1));
        /// The seed of the runs
        pub seed: u64 = shown_as("N").by_default("0");
    }
    heading "Options"
}

fn too_large(option: &str, cause: String, help: &str) -> Faults {
    Place::option(option).fault(cause, help).of_kind(FaultKind::TooLarge).into()
}

impl LearnOptions {
    /// These options, with the default method of `problem` if they name none.
    pub fn on(&self, problem: &Problem<f64>) -> Self {
        let mut options = self.clone();
        if self.method.is_empty() && problem.prediction.is_none() && problem.control.is_some() {
            options.method.push(Method::Control(ControlMethod::QLearning));
        }
        options
    }

    /// The rules of control. An option that no method has a use for is refused.
    fn control_rules(&self) -> Result<ControlRules, Fault> {
        let methods: Vec<ControlMethod> = self.method.iter().filter_map(|method| method.control()).collect();
        let uses = [
            ("epsilon", self.epsilon.is_some(), methods.iter().any(|it| it.explores()), "sarsa and expected-sarsa"),
            ("ridge", self.ridge.is_some(), !methods.is_empty(), "the methods of control"),
            ("target_every", self.target_every.is_some(), methods.contains(&ControlMethod::FittedQ), "fitted-q"),
            ("lambda", self.lambda.distinct() != [0.0], methods.is_empty(), "the methods of prediction"),
        ];
        for (option, is_given, is_used, users) in uses {
            require(
                !is_given || is_used,
                option,
                &format!("it is only for {users}"),
                "leave it out, or change --method",
            )?;
        }
        let usual = ControlRules::default();
        Ok(ControlRules {
            epsilon: self.epsilon.as_ref().map_or(usual.epsilon, Number::to_double),
            ridge: self.ridge.as_ref().map_or(usual.ridge, Number::to_double),
            target_every: self.target_every.unwrap_or(usual.target_every),
        })
    }

    /// Adds every combination of the parameters that `method` has to `settings`.
    fn add_settings(&self, method: Method, settings: &mut Vec<Setting>) -> Result<(), Faults> {
        let lambdas = self.lambda.distinct();
        let etas = if method.has_second_weights() { self.eta.distinct() } else { vec![1.0] };
        let step_sizes = if method.is_least_squares() { vec![0.0] } else { self.step_size.distinct() };
        let betas = match &self.beta {
            Some(betas) if method.is_emphatic() => betas.distinct().into_iter().map(Some).collect(),
            _ => vec![None],
        };
        let count =
            [lambdas.len(), etas.len(), betas.len(), step_sizes.len()].into_iter().fold(1, usize::saturating_mul);
        if count > MOST_SETTINGS - settings.len() {
            let cause = format!("the grid has more than {MOST_SETTINGS} settings");
            return Err(too_large("step_size", cause, "split it into several sweeps"));
        }
        for &lambda in &lambdas {
            for &eta in &etas {
                for &beta in &betas {
                    settings.extend(step_sizes.iter().map(|&step_size| Setting {
                        method,
                        step_size,
                        lambda,
                        eta,
                        beta,
                    }));
                }
            }
        }
        Ok(())
    }

    /// Every combination, less the parameters that a method does not have. With no method, it is that of `td`.
    ///
    /// # Errors
    /// If an option is faulty, or the grid or its curves are too large.
    pub fn plan(&self, with_curves: bool) -> Result<Plan, Faults> {
        self.validate()?;
        let mut settings: Vec<Setting> = Vec::new();
        let methods = if self.method.is_empty() { &[Method::Td] } else { &self.method[..] };
        for (at, &method) in methods.iter().enumerate() {
            if !methods[..at].contains(&method) {
                self.add_settings(method, &mut settings)?;
            }
        }
        let curve_every = with_curves.then(|| self.every.unwrap_or(Plan::usual_spacing(self.steps)));
        let points = curve_every.map_or(0, |every| (self.steps / every).saturating_mul(settings.len() as u64));
        if points > MOST_CURVE_POINTS {
            return Err(too_large(
                "every",
                format!("the curves have {points} points"),
                "keep them to 50 million in all",
            ));
        }
        let Self { runs, steps, seed, sampling, .. } = *self;
        Ok(Plan {
            settings,
            runs,
            steps,
            seed,
            sampling,
            curve_every,
            vectorized: true,
            control: self.control_rules()?,
        })
    }
}
