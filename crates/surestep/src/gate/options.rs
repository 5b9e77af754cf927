//! The options of `gate`.

use surestep_base::Fault;
use surestep_cpo::{Cost, Settings};
use surestep_formats::{EpisodeIds, LogOptions};
use surestep_gate::{Specification, Weights};
use surestep_numeric::{Number, Rational};

use crate::options::{ByCost, Range, TableOptions, options, require};

options! {
    /// The options of [`gate`](crate::gate()).
    pub struct GateOptions {
        /// The limit on a cost's expected discounted sum; repeat for several costs
        pub limit: Vec<ByCost> = shown_as("[NAME=]X");
        /// The greatest cost that one step can have
        pub max_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The least cost that one step can have (default: 0)
        pub min_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The most steps in an episode
        pub horizon: Option<u64> = shown_as("H").within(Range::AtLeast(1));
        /// The discount; without --horizon it must be below 1
        pub discount: Rational = shown_as("G").by_default("1").within(Range::Share);
        /// The verdict is wrong at most 1 − confidence of the time
        pub confidence: Rational = by_default("0.95").within(Range::OpenShare);
        /// How many candidates are tried in all; they share the risk
        pub candidates: u32 = shown_as("K").by_default("1").within(Range::AtLeast(1));
        /// Require that an episode's cost exceeds X with a chance of at most P
        pub chance: Vec<(ByCost, Rational)> = shown_as("[NAME=]X:P").within(Range::Share);
        /// Require an expected return of at least X
        pub min_return: Option<Rational>;
        /// Require that the return beats the logger's, or a cost is below it, by at least X
        pub improve: Vec<ByCost> = shown_as("[COST=]X");
        /// The least reward that one step can have
        pub min_reward: Rational = by_default("0");
        /// The greatest reward that one step can have
        pub max_reward: Option<Rational>;
        /// The greatest discounted cost that a whole episode can have
        pub max_episode_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The greatest discounted return that a whole episode can have
        pub max_episode_reward: Option<Rational>;
        /// The most that an episode's costs can add up to at any step, without discounting
        pub max_total_cost: Vec<ByCost> = shown_as("[NAME=]X");
        /// The most that an episode's rewards can add up to at any step, without discounting
        pub max_total_reward: Option<Rational>;
        /// The candidate itself made the log, so no probabilities are needed
        pub on_policy: bool = under("Logger");
        /// With a horizon of 1 and --full-support: the greatest possible ratio of the two probabilities
        pub max_weight: Option<Rational> = shown_as("W").within(Range::Above(1)).under("Logger");
        /// With --max-weight: declare that the logger can take every action that the candidate can
        pub full_support: bool = under("Logger");
        /// Whether an episode's name means the same episode in every file
        pub episode_ids: Option<EpisodeIds> = shown_as("SCOPE").under("Reading");
        /// Declare that the logs hold different episodes, even where their rows agree
        pub distinct_logs: bool = under("Reading");
        /// How many unfinished episodes to remember at once
        pub open_episodes: u32 = shown_as("N").by_default("400000").within(Range::AtLeast(8)).under("Reading");
        /// Which columns to read
        pub tables: TableOptions;
        /// Segments, the latest episodes, and the state
        pub nightly: super::NightlyOptions;
    }
    heading "Question", rules check_together
}

impl GateOptions {
    fn check_together(&self) -> Result<(), Fault> {
        require(
            self.has_test() || !self.max_cost.is_empty() || self.max_reward.is_some(),
            "limit",
            "there is no limit to check, and no range in which to bound anything",
            "give --limit, --chance, --min-return or --improve, or for bounds alone --max-cost or --max-reward",
        )?;
        require(
            self.horizon.is_some() || self.discount < Rational::ONE,
            "horizon",
            "there is neither a horizon nor a discount below 1",
            "give --horizon, the most steps that an episode can have, or --discount",
        )?;
        require(
            !self.asks_about_reward() || self.max_reward.as_ref().is_some_and(|most| *most > self.min_reward),
            "max_reward",
            "a question about the return needs a greatest reward, above the least",
            if self.min_return.is_none() && !self.improve.is_empty() {
                "give --max-reward, the most that one step can earn; for a cost, name it, as in `--improve cost=0`"
            } else {
                "give --max-reward, the most that one step can earn"
            },
        )?;
        let has_cap = self.max_weight.is_some();
        let both = "give both --max-weight and --full-support if both hold, and else neither";
        require(!has_cap || self.full_support, "max_weight", "a weight cap holds only under full support", both)?;
        require(has_cap || !self.full_support, "full_support", "full support is used only with a weight cap", both)?;
        require(!has_cap || !self.on_policy, "max_weight", "on-policy weights are all 1", "leave it out")?;
        require(!has_cap || self.horizon == Some(1), "max_weight", "a weight cap needs a horizon of 1", "leave it out")
    }

    /// The question of a trainer's attempt to release, which gets one of so many `shares` of the risk.
    pub(crate) fn of_release(settings: &Settings, shares: u64) -> Self {
        let decimal = |value: f64| Rational::parse(&format!("{value:e}")).unwrap_or_default();
        let by_cost = |value: fn(&Cost) -> Option<f64>| {
            let mut values: Vec<ByCost> = Vec::new();
            for cost in &settings.costs {
                let is_new = values.iter().all(|(name, _)| name.as_ref() != Some(&cost.name));
                values.extend(value(cost).filter(|_| is_new).map(|value| (Some(cost.name.clone()), decimal(value))));
            }
            values
        };
        let chance = |cost: &Cost| Some(((Some(cost.name.clone()), decimal(cost.threshold?)), decimal(cost.limit)));
        Self {
            limit: by_cost(|cost| cost.threshold.is_none().then_some(cost.limit)),
            chance: settings.costs.iter().filter_map(chance).collect(),
            min_cost: by_cost(|cost| Some(cost.range[0])),
            max_cost: by_cost(|cost| Some(cost.range[1])),
            max_episode_cost: by_cost(|cost| cost.episode_cap),
            horizon: settings.horizon,
            discount: decimal(settings.discount),
            confidence: Rational::ONE - decimal(settings.risk),
            candidates: shares.try_into().unwrap_or(u32::MAX),
            on_policy: true,
            ..Self::default()
        }
    }

    pub(super) fn confidence(&self) -> f64 {
        self.confidence.to_double()
    }

    pub(super) fn log_options(&self, specification: &Specification, several_logs: bool) -> LogOptions {
        LogOptions {
            amounts: specification.amounts(),
            horizon: specification.horizon,
            discount: specification.discount,
            on_policy: specification.weights == Weights::OnPolicy,
            policies: (specification.weights == Weights::Distributions).then(|| specification.predicted_amounts()),
            episode_ids: self.episode_ids,
            open_episodes: self.open_episodes as usize,
            several_logs: several_logs && !self.distinct_logs,
            segment: self.nightly.by.clone(),
        }
    }
}
