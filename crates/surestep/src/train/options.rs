//! The options of `train`, and the settings that they resolve to.

use surestep_base::{Fault, Faults};
use surestep_cpo::{Check, Cost, Settings};
use surestep_formats::Input;
use surestep_numeric::{Number, Rational};

use super::Subject;
use crate::options::{ByCost, Options, Range, options, require};

const MOST_LIMITS: usize = 8;
const MOST_SEEDS: usize = 64;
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

impl Sizes {
    fn of(subject: &Subject<'_>) -> Self {
        if subject.task.interface().is_some() { ENVIRONMENT } else { BUILT_IN }
    }

    fn batch_within(&self, steps: u64) -> u64 {
        (steps / FEWEST_BATCHES).clamp(1, self.batch)
    }
}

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
        /// The policy to start from: a run's folder, a name or a table for a finite problem, a .safetensors file for a network
        pub initial_policy: Option<Input> = shown_as("NAME_OR_FILE");
        /// Require that an episode's cost exceeds X with a chance of at most P
        pub chance: Vec<(ByCost, Rational)> = shown_as("[NAME=]X:P").within(Range::OpenShare);
        /// Gate and release the likeliest action
        pub deterministic: bool;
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
        /// The hidden widths of the critics, and of a policy that starts afresh (default: 64,32, or 64,64 for an environment)
        pub hidden: Option<Vec<usize>> = listed().within(Range::Between(1, 2_048));
        /// The passes of each critic network over a batch (default: 3)
        pub critic_passes: Option<usize> = shown_as("N");
        /// The seed (default: 0, or a fresh one for an environment)
        pub seed: Option<u64> = shown_as("N");
        /// Train with each of these seeds, and release the best; they share the risk
        pub seeds: Vec<u64> = listed();
        /// Go on from the checkpoint in --out; a finished run needs more --steps
        pub resume: bool;
    }
    heading "Options", rules check_together
}

impl TrainOptions {
    fn check_together(&self) -> Result<(), Fault> {
        let seeds = &self.seeds;
        require(seeds.is_empty() || self.seed.is_none(), "seeds", "there is a single seed too", "leave out --seed")?;
        let help = "list each seed, as in `--seeds 0,1,2` for three runs";
        require(seeds.len() != 1, "seeds", "this is one seed, and no count of them", help)?;
        require(seeds.len() <= MOST_SEEDS, "seeds", "there are too many", "give up to 64")?;
        let is_repeated = (0..seeds.len()).any(|at| seeds[..at].contains(&seeds[at]));
        require(!is_repeated, "seeds", "one is given twice, and would give the same run", "give each once")?;
        let holds = self.hidden.as_ref().is_none_or(|widths| widths.len() <= MOST_LAYERS);
        require(holds, "hidden", "there are too many layers", "give up to eight widths")
    }

    /// The settings of a new run on `subject`, apart from the options that only replace one.
    fn defaults(&self, subject: &Subject<'_>) -> Settings {
        let is_finite = subject.problem.is_some();
        let is_modelled = is_finite && self.horizon.is_none() && self.chance.is_empty();
        let check = self.check.unwrap_or(if is_modelled { Check::Exact } else { Check::Sampled });
        let steps = self.steps.unwrap_or(if is_finite { STEPS_FOR_A_TABLE } else { STEPS_FOR_A_NETWORK });
        let sizes = Sizes::of(subject);
        Settings {
            check,
            costs: subject.costs.clone(),
            discount: subject.discount,
            horizon: subject.horizon,
            steps,
            updates: if check.needs_model() { UPDATES_FROM_A_MODEL } else { UNBOUNDED_UPDATES },
            batch: sizes.batch_within(steps),
            risk: 0.05,
            margin: None,
            kl_radius: sizes.kl_radius,
            hidden: sizes.hidden.to_vec(),
            critic_discount: if is_finite { subject.discount } else { subject.discount.min(sizes.critic_discount) },
            gae_lambda: 0.95,
            critic_passes: 3,
            fisher_rows: 4_000,
            seed: 0,
            deterministic: false,
            runs: 1,
        }
    }

    /// The `earlier` settings, of which those that follow from the budget grow with it.
    fn grown(&self, subject: &Subject<'_>, earlier: &Settings) -> Settings {
        let mut settings = earlier.clone();
        let sizes = Sizes::of(subject);
        if let Some(steps) = self.steps.filter(|&steps| steps > earlier.steps) {
            if earlier.batch == sizes.batch_within(earlier.steps) {
                settings.batch = sizes.batch_within(steps);
            }
            let in_proportion = (earlier.updates as f64 * steps as f64 / earlier.steps as f64).ceil() as u64;
            settings.updates = in_proportion.min(UNBOUNDED_UPDATES).max(earlier.updates);
        }
        settings
    }

    /// The limits of `subject`, and then those on chances.
    fn limits(&self, subject: &Subject<'_>) -> Result<Vec<Cost>, Fault> {
        let mut costs = subject.costs.clone();
        for ((name, threshold), limit) in &self.chance {
            costs.push(subject.chance(name.as_deref(), threshold.to_double(), limit.to_double())?);
        }
        let is_repeated = (0..costs.len()).any(|at| costs[..at].iter().any(|cost| cost.label() == costs[at].label()));
        require(!is_repeated, "chance", "one quantity has two limits", "keep one of them")?;
        Ok(costs)
    }

    /// The settings for `subject`. What is left out comes from `earlier` settings, if there are any.
    ///
    /// # Errors
    /// If an option is faulty, or does not fit the task.
    pub fn settings(&self, subject: &Subject<'_>, earlier: Option<&Settings>) -> Result<Settings, Faults> {
        self.validate()?;
        let double = |value: &Option<Rational>| value.as_ref().map(Number::to_double);
        let base = earlier.map_or_else(|| self.defaults(subject), |earlier| self.grown(subject, earlier));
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
            deterministic: self.deterministic || base.deterministic,
            ..base
        };
        let limits = self.limits(subject)?;
        let questions = |costs: &[Cost]| Vec::from_iter(costs.iter().map(|cost| (cost.label(), cost.limit)));
        if !self.chance.is_empty() && questions(&limits) != questions(&settings.costs) {
            settings.costs.clone_from(&limits);
        }
        if let Some(most) = double(&self.max_cost) {
            let covers_model = subject.problem.is_none() || limits.iter().all(|cost| cost.range[1] <= most);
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
        return refuse("training needs from one to eight limits", "add [limits], or pass --limit or --chance");
    }
    if check.needs_model() && (subject.problem.is_none() || settings.horizon.is_some()) {
        let cause = format!("the {} check needs a finite problem, and no horizon", check.name());
        return refuse(&cause, "use `--check sampled` or `--check confidence`");
    }
    if check.needs_model() && settings.costs.iter().any(|cost| cost.threshold.is_some()) {
        let cause = format!("the {} check takes limits on mean costs only", check.name());
        return refuse(&cause, "use `--check sampled`, or `surestep solve` for the model's own optimum");
    }
    if check == Check::Confidence && settings.deterministic {
        let cause =
            "the confidence check runs only policies that the gate has accepted, and never their likeliest actions";
        return refuse(cause, "use `--check sampled`, or leave out --deterministic");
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
