//! The options of `gate`, and the question that they put.

use surestep_base::{Fault, Faults, Place};
use surestep_cpo::{Cost, Settings};
use surestep_formats::{EpisodeIds, LogOptions, normalize_header};
use surestep_gate::{Gate, Requirement, Rule, Specification, Weights};
use surestep_model::listing;
use surestep_numeric::{Number, Rational};

use crate::options::{ByCost, Options, Range, TableOptions, options, require};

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
        /// The least reward that one step can have
        pub min_reward: Rational = by_default("0");
        /// The greatest reward that one step can have
        pub max_reward: Option<Rational>;
        /// For --limit: the greatest discounted cost that a whole episode can have
        pub max_episode_cost: Vec<ByCost> = shown_as("[NAME=]X");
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

/// The value for `cost`: the last one that names it, or else the last that names none.
fn value_for(cost: &str, values: &[ByCost]) -> Option<f64> {
    let named = values.iter().rfind(|(name, _)| name.as_deref().is_some_and(|name| normalize_header(name) == cost));
    named.or(values.iter().rfind(|(name, _)| name.is_none())).map(|(_, value)| value.to_double())
}

impl GateOptions {
    fn check_together(&self) -> Result<(), Fault> {
        let asks = !self.limit.is_empty() || !self.chance.is_empty() || self.min_return.is_some();
        require(asks, "limit", "there is no limit to check", "give --limit, --chance or --min-return")?;
        require(
            self.horizon.is_some() || self.discount < Rational::ONE,
            "horizon",
            "there is neither a horizon nor a discount below 1",
            "give --horizon, the most steps that an episode can have, or --discount",
        )?;
        require(
            self.min_return.is_none() || self.max_reward.as_ref().is_some_and(|most| *most > self.min_reward),
            "max_reward",
            "a floor on the return needs a greatest reward, above the least",
            "give --max-reward, the most that one step can earn",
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
            settings.costs.iter().filter_map(|cost| Some((Some(cost.name.clone()), decimal(value(cost)?)))).collect()
        };
        Self {
            limit: by_cost(|cost| Some(cost.limit)),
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
            amounts: specification.requirements.iter().map(|requirement| requirement.name.clone()).collect(),
            horizon: specification.horizon,
            discount: specification.discount,
            on_policy: specification.weights == Weights::OnPolicy,
            episode_ids: self.episode_ids,
            open_episodes: self.open_episodes as usize,
            several_logs: several_logs && !self.distinct_logs,
            segment: self.nightly.by.clone(),
        }
    }

    /// The sentence that lists the declarations which this question has no use for.
    pub(super) fn unused_note(&self) -> Option<String> {
        let has_costs = !self.limit.is_empty() || !self.chance.is_empty();
        let has_reward_range = self.max_reward.is_some() || self.min_reward != Rational::ZERO;
        let declarations = [
            (has_reward_range && self.min_return.is_none(), "the range of the reward, as the return has no floor"),
            (!self.max_cost.is_empty() && !has_costs, "the range of the cost, as it has no limit"),
            (!self.max_episode_cost.is_empty() && self.limit.is_empty(), "the episode cap, as no mean has a limit"),
        ];
        let unused: Vec<&str> =
            declarations.into_iter().filter(|(is_unused, _)| *is_unused).map(|(_, it)| it).collect();
        (!unused.is_empty()).then(|| format!("Ignored among the options: {}.", unused.join("; ")))
    }

    pub(super) fn named_costs(&self) -> Vec<String> {
        self.limit
            .iter()
            .chain(self.chance.iter().map(|(threshold, _)| threshold))
            .filter_map(|(name, _)| name.as_deref().map(normalize_header))
            .collect()
    }

    /// The requirement that `option` puts on the cost that it may `name`, among the `costs` that episodes have.
    fn on_cost(
        &self,
        option: &str,
        name: &Option<String>,
        costs: &[String],
        rule: impl FnOnce(&str) -> Rule,
    ) -> Result<Requirement, Fault> {
        let name = match (name, costs) {
            (Some(name), _) => normalize_header(name),
            (None, []) => "cost".to_owned(),
            (None, [only]) => only.clone(),
            (None, _) => {
                let cause = format!("a limit could be on any of {}", listing(costs));
                return Err(Place::option(option).fault(cause, "name its cost, as in `--limit NAME=X`"));
            }
        };
        let least = value_for(&name, &self.min_cost).unwrap_or(0.0);
        let Some(most) = value_for(&name, &self.max_cost) else {
            let is_listed = costs.is_empty() || costs.contains(&name);
            let others = if is_listed {
                String::new()
            } else {
                format!("the costs are {}; for another column, ", listing(costs))
            };
            return Err(Place::option("max_cost").fault(
                format!("{name:?} has no greatest value, and no sample can bound a cost without one"),
                format!("{others}pass --max-cost with the most that one step can cost"),
            ));
        };
        let cause = format!("the declared range of {name:?} is empty");
        require(least < most, "max_cost", &cause, "give --max-cost above --min-cost")?;
        Ok(Requirement { least, most, rule: rule(&name), name })
    }

    fn requirements(&self, costs: &[String]) -> Result<Vec<Requirement>, Fault> {
        let mut requirements: Vec<Requirement> = Vec::new();
        for (name, limit) in &self.limit {
            let rule = |cost: &str| Rule::Mean {
                limit: limit.to_double(),
                episode_cap: value_for(cost, &self.max_episode_cost),
            };
            let requirement = self.on_cost("limit", name, costs, rule)?;
            let is_first = requirements.iter().all(|known| known.name != requirement.name);
            require(is_first, "limit", &format!("{:?} has two limits", requirement.name), "give each cost one limit")?;
            requirements.push(requirement);
        }
        for ((name, threshold), limit) in &self.chance {
            let rule = Rule::Chance { threshold: threshold.to_double(), limit: limit.to_double() };
            requirements.push(self.on_cost("chance", name, costs, |_| rule)?);
        }
        if let (Some(floor), Some(most)) = (&self.min_return, &self.max_reward) {
            requirements.push(Requirement {
                name: "reward".to_owned(),
                least: self.min_reward.to_double(),
                most: most.to_double(),
                rule: Rule::Floor { floor: floor.to_double() },
            });
        }
        let ranges =
            [("max_cost", &self.max_cost), ("min_cost", &self.min_cost), ("max_episode_cost", &self.max_episode_cost)];
        for (option, values) in ranges {
            for name in values.iter().filter_map(|(name, _)| name.as_deref().map(normalize_header)) {
                let is_known = costs.contains(&name) || requirements.iter().any(|known| known.name == name);
                let cause = format!("a range is declared for {name:?}, which is not a cost");
                require(is_known, option, &cause, &format!("the costs are {}", listing(costs)))?;
            }
        }
        Ok(requirements)
    }

    /// A gate with this question, for episodes that have these `costs`.
    ///
    /// # Errors
    /// If an option is faulty, or does not fit those costs.
    pub fn gate(&self, costs: &[String]) -> Result<Gate, Faults> {
        self.validate()?;
        let weights = match &self.max_weight {
            Some(cap) => Weights::Capped(cap.to_double()),
            None if self.on_policy => Weights::OnPolicy,
            None => Weights::Unbounded,
        };
        let gate = Gate::new(Specification {
            requirements: self.requirements(costs)?,
            horizon: self.horizon,
            discount: self.discount.to_double(),
            weights,
            risk: (Rational::ONE - &self.confidence).to_double() / f64::from(self.candidates),
        });
        Ok(gate
            .map_err(|error| Place::of("the question").fault(error, "declare the ranges that are really possible"))?)
    }
}
