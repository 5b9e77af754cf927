//! Everything that fixes a run.

use serde::{Deserialize, Serialize};
use surestep_gate::{Gate, GateError, Requirement, Rule, Specification, Weights};

use crate::Cost;

/// What a step must pass in the line search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// The true cost, from the model.
    Exact,
    /// The gate, on fresh episodes of the current policy.
    Confidence,
    /// The surrogate, from the model.
    Surrogate,
    /// The surrogate on the batch that chose the step, as in the paper.
    Sampled,
}

impl Check {
    /// Every check.
    pub const ALL: [Self; 4] = [Self::Exact, Self::Confidence, Self::Surrogate, Self::Sampled];

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Confidence => "confidence",
            Self::Surrogate => "surrogate",
            Self::Sampled => "sampled",
        }
    }

    /// Whether updates come from the model, and not from episodes.
    pub fn needs_model(self) -> bool {
        match self {
            Self::Exact | Self::Surrogate => true,
            Self::Confidence | Self::Sampled => false,
        }
    }
}

/// The settings of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The line-search check.
    pub check: Check,
    /// The limited costs, at most eight.
    pub costs: Vec<Cost>,
    /// The discount of the return and of the limits.
    pub discount: f64,
    /// The steps over which they are summed, if that is bounded.
    pub horizon: Option<u64>,
    /// The budget of steps, the gate's included.
    pub steps: u64,
    /// The most updates before the first attempt to release.
    pub updates: u64,
    /// The steps behind one update.
    pub batch: u64,
    /// δ, the chance that anything the gate accepts in this run breaks a limit.
    pub risk: f64,
    /// How far inside each limit to aim, if that is not chosen from the budget.
    pub margin: Option<f64>,
    /// The radius of the trust region, as a mean KL divergence.
    pub kl_radius: f64,
    /// The hidden widths of the networks.
    pub hidden: Vec<usize>,
    /// The discount inside advantage estimates.
    pub critic_discount: f64,
    /// The λ of advantage estimates.
    pub gae_lambda: f64,
    /// The passes of each critic over a batch.
    pub critic_passes: usize,
    /// About how many rows a network's Fisher products use.
    pub fisher_rows: usize,
    /// The seed.
    pub seed: u64,
    /// Whether the gate judges, and the run releases, the likeliest action.
    #[serde(default)]
    pub deterministic: bool,
    /// The runs that share the risk, so that the best of them may be chosen.
    #[serde(default = "alone")]
    pub runs: u32,
}

fn alone() -> u32 {
    1
}

impl Settings {
    /// Σ γᵗ over the horizon.
    fn total_weight(&self) -> f64 {
        match self.horizon {
            Some(horizon) if self.discount == 1.0 => horizon as f64,
            horizon => {
                (1.0 - horizon.map_or(0.0, |horizon| self.discount.powf(horizon as f64))) / (1.0 - self.discount)
            }
        }
    }

    /// The least and the greatest that one episode can give for a limit.
    pub(crate) fn extremes(&self, cost: &Cost) -> [f64; 2] {
        if cost.threshold.is_some() { [0.0, 1.0] } else { self.extreme_sums(cost) }
    }

    /// The least and the greatest that an episode's `cost` can be.
    fn extreme_sums(&self, cost: &Cost) -> [f64; 2] {
        [
            cost.range[0].min(0.0) * self.total_weight(),
            (cost.range[1].max(0.0) * self.total_weight()).min(cost.episode_cap.unwrap_or(f64::INFINITY)),
        ]
    }

    /// The step at which an episode is cut. Without a horizon, the gate counts the rest as worst case, so that is made
    /// a five-hundredth of the room under each limit.
    pub fn longest_episode(&self) -> u64 {
        let share = |cost: &Cost| {
            (cost.threshold.unwrap_or(cost.limit) - self.extreme_sums(cost)[0])
                / (cost.range[1].max(0.0) - cost.range[0].min(0.0))
                / self.total_weight()
        };
        self.specification(1, Weights::OnPolicy)
            .steps_until_negligible(self.costs.iter().map(share).fold(1.0, f64::min))
    }

    /// A gate for the limits that takes one of `shares` equal parts of the risk.
    pub fn gate(&self, shares: u64, weights: Weights) -> Result<Gate, GateError> {
        Gate::new(self.specification(shares, weights))
    }

    fn specification(&self, shares: u64, weights: Weights) -> Specification {
        let requirement = |cost: &Cost| Requirement {
            name: cost.name.clone(),
            least: cost.range[0],
            most: cost.range[1],
            rule: match cost.threshold {
                Some(threshold) => Rule::Chance { threshold, limit: cost.limit },
                None => Rule::Mean { limit: cost.limit, episode_cap: cost.episode_cap },
            },
        };
        Specification {
            requirements: self.costs.iter().map(requirement).collect(),
            horizon: self.horizon,
            discount: self.discount,
            weights,
            risk: self.risk / shares as f64,
        }
    }
}
