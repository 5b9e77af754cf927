//! The options of `train`, and the settings that they resolve to.

use surestep_base::{Fault, Faults};
use surestep_cpo::{Check, Settings};
use surestep_formats::Input;
use surestep_numeric::{Number, Rational};

use super::Subject;
use crate::options::{Options, Range, options, require};

const MOST_LIMITS: usize = 8;
const MOST_LAYERS: usize = 8;
/// The budget of steps for a table of probabilities, and for a network.
const STEPS_FOR_A_TABLE: u64 = 1_000_000;
const STEPS_FOR_A_NETWORK: u64 = 5_000_000;
/// An update from a model takes no steps, so these bound such a run.
const UPDATES_FROM_A_MODEL: u64 = 300;
const UNBOUNDED_UPDATES: u64 = u64::MAX / 2;
/// The budget lasts for at least so many batches.
const FEWEST_BATCHES: u64 = 20;

/// The defaults that depend on the kind of task.
struct Sizes {
    batch: u64,
    kl_radius: f64,
    hidden: [usize; 2],
    critic_discount: f64,
}

/// Built-in tasks keep the sizes of Achiam et al. (2017).
const BUILT_IN: Sizes = Sizes { batch: 20_000, kl_radius: 0.01, hidden: [64, 32], critic_discount: 0.995 };
/// A user's simulator is slow, so each step of it must do more.
const ENVIRONMENT: Sizes = Sizes { batch: 10_000, kl_radius: 0.02, hidden: [64, 64], critic_discount: 0.99 };

options! {
    /// The options of [`train`](crate::train()). One that is left out takes its default, or on resuming its earlier value.
    pub struct TrainOptions {
        /// What a step must pass (default: exact with a model, else sampled)
        pub check: Option<Check> = shown_as("CHECK");
        /// The budget of steps, the gate's included (default: 1000000, or 5000000 for a network)
        pub steps: Option<u64> = shown_as("N").within(Range::AtLeast(1));
        /// The most updates (default: 300 from a model, else as the steps allow)
        pub updates: Option<u64> = shown_as("N");
        /// The steps behind one update (default: 20000, or 10000 for an environment, and at most a twentieth of the budget)
        pub batch: Option<u64> = shown_as("N").within(Range::Between(1, 10_000_000));
        /// The policy to start from: a name or a table for a finite problem, a .safetensors file for a network
        pub initial_policy: Option<Input> = shown_as("NAME_OR_FILE");
        /// The chance that a released policy breaks a limit is at most 1 − confidence (default: 0.95)
        pub confidence: Option<Rational> = within(Range::OpenShare);
        /// How far inside each limit to aim (default: what the gate can confirm within the budget)
        pub margin: Option<Rational> = within(Range::AtLeast(0));
        /// Sum the return and the costs over at most this many steps
        pub horizon: Option<u64> = shown_as("H").within(Range::AtLeast(1));
        /// Replace the greatest cost of one step
        pub max_cost: Option<Rational>;
        /// The radius of the trust region, as a mean KL divergence (default: 0.01, or 0.02 for an environment)
        pub kl_radius: Option<Rational> = within(Range::Above(0));
        /// The hidden widths of the networks (default: 64,32, or 64,64 for an environment)
        pub hidden: Option<Vec<usize>> = listed().within(Range::Between(1, 2_048));
        /// The passes of each critic network over a batch (default: 3)
        pub critic_passes: Option<usize> = shown_as("N");
        /// The seed (default: 0, or a fresh one for an environment)
        pub seed: Option<u64> = shown_as("N");
        /// Go on from the checkpoint in --out
        pub resume: bool;
    }
    heading "Options", rules check_layers
}

impl TrainOptions {
    fn check_layers(&self) -> Result<(), Fault> {
        let holds = self.hidden.as_ref().is_none_or(|widths| widths.len() <= MOST_LAYERS);
        require(holds, "hidden", "there are too many layers", "give up to eight widths")
    }

    /// The settings of a new run on `subject`, apart from the options that only replace one.
    fn defaults(&self, subject: &Subject<'_>) -> Settings {
        let is_finite = subject.problem.is_some();
        let check =
            self.check.unwrap_or(if is_finite && self.horizon.is_none() { Check::Exact } else { Check::Sampled });
        let steps = self.steps.unwrap_or(if is_finite { STEPS_FOR_A_TABLE } else { STEPS_FOR_A_NETWORK });
        let sizes = if subject.task.interface().is_some() { ENVIRONMENT } else { BUILT_IN };
        Settings {
            check,
            costs: subject.costs.clone(),
            discount: subject.discount,
            horizon: subject.horizon,
            steps,
            updates: if check.needs_model() { UPDATES_FROM_A_MODEL } else { UNBOUNDED_UPDATES },
            batch: (steps / FEWEST_BATCHES).clamp(1, sizes.batch),
            risk: 0.05,
            margin: None,
            kl_radius: sizes.kl_radius,
            hidden: sizes.hidden.to_vec(),
            critic_discount: if is_finite { subject.discount } else { subject.discount.min(sizes.critic_discount) },
            gae_lambda: 0.95,
            critic_passes: 3,
            fisher_rows: 4_000,
            seed: 0,
        }
    }

    /// The settings for `subject`. What is left out comes from `earlier` settings, if there are any.
    ///
    /// # Errors
    /// If an option is faulty, or does not fit the task.
    pub fn settings(&self, subject: &Subject<'_>, earlier: Option<&Settings>) -> Result<Settings, Faults> {
        self.validate()?;
        let double = |value: &Option<Rational>| value.as_ref().map(Number::to_double);
        let base = earlier.cloned().unwrap_or_else(|| self.defaults(subject));
        let mut settings = Settings {
            check: self.check.unwrap_or(base.check),
            steps: self.steps.unwrap_or(base.steps),
            updates: self.updates.unwrap_or(base.updates),
            batch: self.batch.unwrap_or(base.batch),
            risk: self.confidence.as_ref().map_or(base.risk, |confidence| (Rational::ONE - confidence).to_double()),
            margin: double(&self.margin).or(base.margin),
            horizon: self.horizon.or(base.horizon),
            kl_radius: double(&self.kl_radius).unwrap_or(base.kl_radius),
            hidden: self.hidden.clone().unwrap_or(base.hidden.clone()),
            critic_passes: self.critic_passes.unwrap_or(base.critic_passes),
            seed: self.seed.unwrap_or(base.seed),
            ..base
        };
        if let Some(most) = double(&self.max_cost) {
            let covers_model = subject.problem.is_none() || subject.costs.iter().all(|cost| cost.range[1] <= most);
            require(
                covers_model,
                "max_cost",
                "the model has a cost outside the declared range",
                "leave the option out",
            )?;
            settings.costs.iter_mut().for_each(|cost| cost.range[1] = most);
        }
        require_fit(&settings, subject)?;
        Ok(settings)
    }
}

fn require_fit(settings: &Settings, subject: &Subject<'_>) -> Result<(), Fault> {
    let check = settings.check;
    let refuse = |cause: &str, help: &str| Err(subject.place.fault(cause, help));
    if !(1..=MOST_LIMITS).contains(&settings.costs.len()) {
        return refuse("training needs from one to eight limits", "add [limits], or pass --limit");
    }
    if check.needs_model() && (subject.problem.is_none() || settings.horizon.is_some()) {
        let cause = format!("the {} check needs a finite problem, and no horizon", check.name());
        return refuse(&cause, "use `--check sampled` or `--check confidence`");
    }
    if check == Check::Exact {
        return Ok(());
    }
    if settings.horizon.is_none() && settings.discount == 1.0 {
        let cause = "at discount 1, no sample can bound the cost of an episode of any length";
        return refuse(cause, "pass --horizon, or use `--check exact`");
    }
    match settings.gate(1, surestep_gate::Weights::OnPolicy) {
        Ok(_) => Ok(()),
        Err(error) => refuse(&error.to_string(), "declare the true range of each cost, with --max-cost"),
    }
}
