//! The question that the options of `gate` put, on episodes with given costs.

use surestep_base::{Fault, Faults, Place};
use surestep_formats::{Reading, Table, is_cost, normalize_header, offered_costs, offered_policies};
use surestep_gate::{Expectation, Gate, Requirement, Rival, Rule, Specification, Test, Weights};
use surestep_model::listing;
use surestep_numeric::{Number, Rational};

use super::GateOptions;
use crate::options::{ByCost, Options, require};

const REWARD: &str = "reward";

/// What the episodes offer.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Offer {
    pub costs: Vec<String>,
    /// If each step has both policies over every action: the amounts that it also predicts.
    pub predicted: Option<Vec<String>>,
}

impl Offer {
    /// What the first table of the logs offers.
    pub fn of(reading: &Reading, table: &Table) -> Result<Self, Fault> {
        Ok(Self { costs: offered_costs(reading, table)?, predicted: offered_policies(reading, table)? })
    }
}

/// Whether an improvement with this `name` is one of the return.
fn is_of_return(name: &Option<String>) -> bool {
    name.as_deref().is_none_or(|name| matches!(normalize_header(name).as_str(), REWARD | "return"))
}

impl GateOptions {
    /// The cost that an option calls `name`: by its role, or by the header that `column` gives that role.
    fn cost_named(&self, name: &str) -> String {
        let name = normalize_header(name);
        let mapped = || self.tables.column.iter().map(|(role, header)| [role, header].map(|it| normalize_header(it)));
        let is_role = mapped().any(|[role, _]| role == name);
        mapped()
            .find(|[role, header]| !is_role && is_cost(role) && *header == name)
            .map_or(name.clone(), |[role, _]| role)
    }

    /// The value for `cost`: the last one that names it, or else the last that names none.
    fn value_for(&self, cost: &str, values: &[ByCost]) -> Option<f64> {
        let named = values.iter().rfind(|(name, _)| name.as_deref().is_some_and(|name| self.cost_named(name) == cost));
        named.or(values.iter().rfind(|(name, _)| name.is_none())).map(|(_, value)| value.to_double())
    }

    fn names(&self, values: &[ByCost]) -> impl Iterator<Item = String> {
        values.iter().filter_map(|(name, _)| name.as_deref().map(|name| self.cost_named(name)))
    }

    /// The cost that an option may `name`, among those that episodes have.
    fn meant_cost(&self, option: &str, name: &Option<String>, costs: &[String]) -> Result<String, Fault> {
        match (name, costs) {
            (Some(name), _) => Ok(self.cost_named(name)),
            (None, []) => Ok("cost".to_owned()),
            (None, [only]) => Ok(only.clone()),
            (None, _) => {
                let cause = format!("a limit could be on any of {}", listing(costs));
                Err(Place::option(option).fault(cause, "name its cost, as in `--limit NAME=X`"))
            }
        }
    }

    /// Whether something must hold. Otherwise the answer is bounds alone.
    pub fn has_test(&self) -> bool {
        !self.limit.is_empty() || !self.chance.is_empty() || !self.improve.is_empty() || self.min_return.is_some()
    }

    pub(super) fn asks_about_reward(&self) -> bool {
        self.min_return.is_some()
            || self.improve.iter().any(|(name, _)| is_of_return(name))
            || (!self.has_test() && self.max_reward.is_some())
    }

    fn cost_improvements(&self) -> impl Iterator<Item = &ByCost> {
        self.improve.iter().filter(|(name, _)| !is_of_return(name))
    }

    /// The sentence that lists the declarations which this question has no use for.
    pub(crate) fn unused_note(&self) -> Option<String> {
        let has_cost_mean = !self.limit.is_empty()
            || self.cost_improvements().next().is_some()
            || (!self.has_test() && !self.max_cost.is_empty());
        let has_cost_range = !self.max_cost.is_empty() || !self.min_cost.is_empty();
        let has_cost_cap = !self.max_episode_cost.is_empty() || !self.max_total_cost.is_empty();
        let has_reward_range = self.max_reward.is_some() || self.min_reward != Rational::ZERO;
        let has_reward_cap = self.max_episode_reward.is_some() || self.max_total_reward.is_some();
        let declarations = [
            (has_reward_range && !self.asks_about_reward(), "the range of the reward, as the return has no floor"),
            (has_reward_cap && !self.asks_about_reward(), "the cap on the return, as nothing is asked of it"),
            (has_cost_range && !has_cost_mean && self.chance.is_empty(), "the range of the cost, as it has no limit"),
            (has_cost_cap && !has_cost_mean, "the episode cap, as no mean has a limit"),
        ];
        let unused: Vec<&str> =
            declarations.into_iter().filter(|(is_unused, _)| *is_unused).map(|(_, it)| it).collect();
        (!unused.is_empty()).then(|| format!("Ignored among the options: {}.", unused.join("; ")))
    }

    /// The costs that the question names, whatever the episodes offer.
    pub(crate) fn named_costs(&self) -> Vec<String> {
        if !self.has_test() {
            return self.names(&self.max_cost).collect();
        }
        let thresholds = self.chance.iter().map(|(threshold, _)| threshold);
        self.names(&Vec::from_iter(self.limit.iter().chain(thresholds).chain(self.cost_improvements()).cloned()))
            .collect()
    }

    /// Control variates are used if the episodes offer what they need, and no weight cap takes their place.
    fn weights(&self, offer: &Offer) -> Weights {
        match &self.max_weight {
            Some(cap) => Weights::Capped(cap.to_double()),
            None if self.on_policy => Weights::OnPolicy,
            None if offer.predicted.is_some() => Weights::Distributions,
            None => Weights::Unbounded,
        }
    }

    fn is_predicted(&self, name: &str, offer: &Offer) -> bool {
        self.weights(offer) == Weights::Distributions && offer.predicted.iter().flatten().any(|known| known == name)
    }

    fn on_cost(&self, name: String, rule: Rule, costs: &[String]) -> Result<Requirement, Fault> {
        let least = self.value_for(&name, &self.min_cost).unwrap_or(0.0);
        let Some(most) = self.value_for(&name, &self.max_cost) else {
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
        Ok(Requirement { least, most, rule, name })
    }

    fn on_mean_cost(&self, name: String, test: Option<Test>, offer: &Offer) -> Result<Requirement, Fault> {
        let asked = Expectation {
            episode_cap: self.value_for(&name, &self.max_episode_cost),
            total_cap: self.value_for(&name, &self.max_total_cost),
            is_predicted: self.is_predicted(&name, offer),
            ..Expectation::new(false, test)
        };
        self.on_cost(name, asked.into(), &offer.costs)
    }

    fn on_return(&self, test: Option<Test>, offer: &Offer) -> Option<Requirement> {
        let asked = Expectation {
            episode_cap: self.max_episode_reward.as_ref().map(Number::to_double),
            total_cap: self.max_total_reward.as_ref().map(Number::to_double),
            is_predicted: self.is_predicted(REWARD, offer),
            ..Expectation::new(true, test)
        };
        let most = self.max_reward.as_ref()?.to_double();
        Some(Requirement { name: REWARD.to_owned(), least: self.min_reward.to_double(), most, rule: asked.into() })
    }

    /// The tests on costs, and then those on the return.
    fn tests(&self, offer: &Offer) -> Result<Vec<Requirement>, Fault> {
        let mut requirements: Vec<Requirement> = Vec::new();
        for (name, limit) in &self.limit {
            let name = self.meant_cost("limit", name, &offer.costs)?;
            let is_first = requirements.iter().all(|known| known.name != name);
            require(is_first, "limit", &format!("{name:?} has two limits"), "give each cost one limit")?;
            requirements.push(self.on_mean_cost(name, Some(Test::Threshold(limit.to_double())), offer)?);
        }
        for ((name, threshold), limit) in &self.chance {
            let rule = Rule::Chance { threshold: threshold.to_double(), limit: limit.to_double() };
            requirements.push(self.on_cost(self.meant_cost("chance", name, &offer.costs)?, rule, &offer.costs)?);
        }
        let over = if self.on_policy { Rival::Baseline } else { Rival::Logger };
        let improvement = |margin: &Rational| Some(Test::Improvement { margin: margin.to_double(), over });
        for (name, margin) in self.cost_improvements() {
            requirements.push(self.on_mean_cost(
                self.meant_cost("improve", name, &offer.costs)?,
                improvement(margin),
                offer,
            )?);
        }
        let floor = self.min_return.iter().map(|floor| Some(Test::Threshold(floor.to_double())));
        let gains = self.improve.iter().filter(|(name, _)| is_of_return(name)).map(|(_, margin)| improvement(margin));
        requirements.extend(floor.chain(gains).filter_map(|test| self.on_return(test, offer)));

        let mut improved = std::collections::HashSet::new();
        for Requirement { name, .. } in requirements.iter().filter(|it| it.rule.improvement().is_some()) {
            require(improved.insert(name), "improve", &format!("{name:?} has two margins"), "give it one")?;
        }
        Ok(requirements)
    }

    /// Bounds on each cost that has a range, and then on the return if that has one.
    fn bounds_alone(&self, offer: &Offer) -> Result<Vec<Requirement>, Fault> {
        let has_common_range = self.max_cost.iter().any(|(name, _)| name.is_none());
        let mut costs: Vec<String> = offer.costs.iter().filter(|_| has_common_range).cloned().collect();
        for name in self.names(&self.max_cost) {
            if !costs.contains(&name) {
                costs.push(name);
            }
        }
        if costs.is_empty() && has_common_range {
            costs.push("cost".to_owned());
        }
        let on_costs = costs.into_iter().map(|name| self.on_mean_cost(name, None, offer));
        on_costs.chain(self.on_return(None, offer).map(Ok)).collect()
    }

    fn requirements(&self, offer: &Offer) -> Result<Vec<Requirement>, Fault> {
        let requirements = if self.has_test() { self.tests(offer)? } else { self.bounds_alone(offer)? };
        let ranges = [
            ("max_cost", &self.max_cost),
            ("min_cost", &self.min_cost),
            ("max_episode_cost", &self.max_episode_cost),
            ("max_total_cost", &self.max_total_cost),
        ];
        for (option, values) in ranges {
            for name in self.names(values) {
                let is_known = offer.costs.contains(&name) || requirements.iter().any(|known| known.name == name);
                let cause = format!("a range is declared for {name:?}, which is not a cost");
                require(is_known, option, &cause, &format!("the costs are {}", listing(&offer.costs)))?;
            }
        }
        Ok(requirements)
    }

    /// Refuses a later `table` with a cost that would have changed the question, had the first made that `offer` too.
    pub(super) fn require_same_costs(&self, offer: &Offer, reading: &Reading, table: &Table) -> Result<(), Fault> {
        let mut added = offered_costs(reading, table)?;
        added.retain(|cost| !offer.costs.contains(cost));
        let Some(first) = added.first() else { return Ok(()) };
        let wider = Offer { costs: [&offer.costs[..], &added].concat(), ..offer.clone() };
        if self.requirements(&wider).ok() == self.requirements(offer).ok() {
            return Ok(());
        }
        let option = match (self.has_test(), self.limit.iter().any(|(name, _)| name.is_none())) {
            (false, _) => "--max-cost NAME=X",
            (true, true) => "--limit NAME=X",
            (true, false) => "--chance NAME=X:P",
        };
        Err(table.header_place().fault(
            format!("this log has the cost {first:?}, which the first log lacks, and the question names no cost"),
            format!("name each cost that is meant, as in `{option}`; every log must have those"),
        ))
    }

    /// A gate with this question, for episodes that have these `costs`.
    ///
    /// # Errors
    /// If an option is faulty, or does not fit those costs.
    pub fn gate(&self, costs: &[String]) -> Result<Gate, Faults> {
        self.gate_on(&Offer { costs: costs.to_vec(), predicted: None })
    }

    /// The same for episodes that make this `offer`.
    pub(super) fn gate_on(&self, offer: &Offer) -> Result<Gate, Faults> {
        self.validate()?;
        let gate = Gate::new(Specification {
            requirements: self.requirements(offer)?,
            horizon: self.horizon,
            discount: self.discount.to_double(),
            weights: self.weights(offer),
            risk: (Rational::ONE - &self.confidence).to_double() / f64::from(self.candidates),
        });
        Ok(gate
            .map_err(|error| Place::of("the question").fault(error, "declare the ranges that are really possible"))?)
    }
}
