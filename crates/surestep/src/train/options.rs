//! The options of `train`, and the settings that they resolve to.

use clap::Args;
use surestep_cpo::{Check, Settings};
use surestep_model::{Fault, Place};
use surestep_numeric::{Number, Rational};

use super::Subject;
use crate::options::{OneOf, number, positive, require, unit_interval};

/// The options of [`train`](crate::train()). One that is left out takes its default, or on resuming its earlier value.
#[derive(Args, Clone, Debug, Default)]
pub struct TrainOptions {
    /// What a step must pass [default: exact with a model, else sampled]
    #[arg(long, value_parser = OneOf(&Check::ALL, Check::name))]
    pub check: Option<Check>,
    /// The budget of steps, the gate's included [default: 1000000, or 5000000 for a network]
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
    /// The most updates [default: 300 from a model, else as the steps allow]
    #[arg(long, value_name = "N")]
    pub updates: Option<u64>,
    /// The steps behind one update [default: 20000, and at most a twentieth of the budget]
    #[arg(long, value_name = "N")]
    pub batch: Option<u64>,
    /// The policy to start from: a name or a table for a finite problem, a .safetensors file for a network
    #[arg(long, value_name = "NAME_OR_FILE")]
    pub initial_policy: Option<String>,
    /// The chance that a released policy breaks a limit is at most 1 − confidence [default: 0.95]
    #[arg(long, value_parser = unit_interval)]
    pub confidence: Option<Rational>,
    /// How far inside each limit to aim [default: what the gate can confirm within the budget]
    #[arg(long, value_name = "X", value_parser = number)]
    pub margin: Option<Rational>,
    /// Sum the return and the costs over at most this many steps
    #[arg(long, value_name = "H")]
    pub horizon: Option<u64>,
    /// Replace the greatest cost of one step
    #[arg(long, value_name = "X", value_parser = number, allow_hyphen_values = true)]
    pub max_cost: Option<Rational>,
    /// The radius of the trust region, as a mean KL divergence [default: 0.01]
    #[arg(long, value_name = "X", value_parser = positive)]
    pub kl_radius: Option<Rational>,
    /// The hidden widths of the networks [default: 64,32]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub hidden: Option<Vec<usize>>,
    /// The passes of each critic network over a batch [default: 3]
    #[arg(long, value_name = "N")]
    pub critic_passes: Option<usize>,
    /// The seed [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Go on from the checkpoint in --out
    #[arg(long)]
    pub resume: bool,
}

impl TrainOptions {
    /// The settings for `subject`. What is left out comes from `earlier` settings, if there are any.
    pub fn settings(&self, subject: &Subject<'_>, earlier: Option<&Settings>) -> Result<Settings, Fault> {
        let (is_finite, double) =
            (subject.problem.is_some(), |value: &Option<Rational>| value.as_ref().map(Number::to_double));
        let check = self.check.or(earlier.map(|it| it.check)).unwrap_or(if is_finite && self.horizon.is_none() {
            Check::Exact
        } else {
            Check::Sampled
        });
        let steps = self.steps.or(earlier.map(|it| it.steps)).unwrap_or(if is_finite { 1_000_000 } else { 5_000_000 });
        // Built-in tasks keep the paper's sizes. A user's simulator is slow, so there each step of it must do more.
        let (batch, kl_radius, hidden, critic_discount) = if subject.task.interface().is_some() {
            (10_000, 0.02, [64, 64], 0.99)
        } else {
            (20_000, 0.01, [64, 32], 0.995)
        };
        let defaults = Settings {
            check,
            costs: subject.costs.clone(),
            discount: subject.discount,
            horizon: subject.horizon,
            steps,
            updates: if check.needs_model() { 300 } else { u64::MAX / 2 },
            batch: (steps / 20).clamp(1, batch),
            risk: 0.05,
            margin: None,
            kl_radius,
            hidden: hidden.to_vec(),
            critic_discount: if is_finite { subject.discount } else { subject.discount.min(critic_discount) },
            gae_lambda: 0.95,
            critic_passes: 3,
            fisher_rows: 4_000,
            seed: 0,
        };
        let base = earlier.cloned().unwrap_or(defaults);
        let mut settings = Settings {
            check,
            steps,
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
        let covers_model = !is_finite
            || double(&self.max_cost).is_none_or(|most| subject.costs.iter().all(|cost| cost.range[1] <= most));
        require(covers_model, "--max-cost", "the model has a cost outside the declared range; leave the option out")?;
        settings.costs.iter_mut().for_each(|cost| cost.range[1] = double(&self.max_cost).unwrap_or(cost.range[1]));

        let refuse = |cause: &str, mend: &str| Err(subject.place.fault(cause, mend));
        if !(1..=8).contains(&settings.costs.len()) {
            return refuse("training needs from one to eight limits", "add [limits], or pass --limit");
        } else if check.needs_model() && (!is_finite || settings.horizon.is_some()) {
            return refuse(
                &format!("the {} check needs a finite problem, and no horizon", check.name()),
                "use --check sampled or --check confidence",
            );
        } else if check != Check::Exact && settings.horizon.is_none() && settings.discount == 1.0 {
            return refuse(
                "at discount 1, no sample can bound the cost of an episode of any length",
                "pass --horizon, or use --check exact",
            );
        } else if check != Check::Exact {
            settings
                .gate(1, surestep_gate::Weights::OnPolicy)
                .map_err(|error| Place::of("options").fault(error, "see surestep train --help"))?;
        }
        require(settings.steps > 0, "--steps", "give at least 1")?;
        require((1..=10_000_000).contains(&settings.batch), "--batch", "give from 1 to 10,000,000 steps")?;
        require(settings.margin.is_none_or(|margin| margin >= 0.0), "--margin", "give 0 or more")?;
        require(settings.kl_radius > 0.0, "--kl-radius", "give a number above 0")?;
        require(
            settings.hidden.len() <= 8 && settings.hidden.iter().all(|width| (1..=2_048).contains(width)),
            "--hidden",
            "give up to eight widths from 1 to 2,048",
        )?;
        Ok(settings)
    }
}
