//! The options of `gate`, and the question that they put.

use clap::Args;
use surestep_formats::{EpisodeIds, LogOptions, normalize_header};
use surestep_gate::{Gate, Requirement, Rule, Specification, Weights};
use surestep_model::{Fault, Place, listing};
use surestep_numeric::{Number, Rational};

use crate::options::{OneOf, TableOptions, defaults, named_number, number, unit_interval};

type Named = (Option<String>, Rational);

/// The options of [`gate`](crate::gate()).
#[derive(Args, Clone, Debug)]
pub struct GateOptions {
    /// The limit on a cost's expected discounted sum; repeat for several costs
    #[arg(long, value_name = "[NAME=]X", value_parser = named_number, allow_hyphen_values = true)]
    pub limit: Vec<Named>,
    /// The greatest cost that one step can have
    #[arg(long, value_name = "[NAME=]X", value_parser = named_number, allow_hyphen_values = true)]
    pub max_cost: Vec<Named>,
    /// The least cost that one step can have [default: 0]
    #[arg(long, value_name = "[NAME=]X", value_parser = named_number, allow_hyphen_values = true)]
    pub min_cost: Vec<Named>,
    /// The most steps in an episode
    #[arg(long, value_name = "H")]
    pub horizon: Option<u64>,
    /// The discount; without --horizon it must be below 1
    #[arg(long, value_name = "G", default_value = "1", value_parser = unit_interval, allow_hyphen_values = true)]
    pub discount: Rational,
    /// The verdict is wrong at most 1 − confidence of the time
    #[arg(long, default_value = "0.95", value_parser = unit_interval)]
    pub confidence: Rational,
    /// The candidate itself made the log, so no probabilities are needed
    #[arg(long, conflicts_with = "max_weight")]
    pub on_policy: bool,
    /// How many candidates are tried in all; they share the risk
    #[arg(long, value_name = "K", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    pub candidates: u32,
    /// Require that an episode's cost exceeds X with a chance of at most P
    #[arg(long, value_name = "[NAME=]X:P", value_parser = chance, allow_hyphen_values = true)]
    pub chance: Vec<(Named, Rational)>,
    /// Require an expected return of at least X
    #[arg(long, value_name = "X", value_parser = number, allow_hyphen_values = true, requires = "max_reward")]
    pub min_return: Option<Rational>,
    /// The least reward that one step can have
    #[arg(long, value_name = "X", default_value = "0", value_parser = number, allow_hyphen_values = true)]
    pub min_reward: Rational,
    /// The greatest reward that one step can have
    #[arg(long, value_name = "X", value_parser = number, allow_hyphen_values = true)]
    pub max_reward: Option<Rational>,
    /// For --limit: the greatest discounted cost that a whole episode can have
    #[arg(long, value_name = "[NAME=]X", value_parser = named_number, allow_hyphen_values = true)]
    pub max_episode_cost: Vec<Named>,
    /// With --horizon 1 and --full-support: the greatest possible ratio of the two probabilities
    #[arg(long, value_name = "W", value_parser = number, requires = "full_support")]
    pub max_weight: Option<Rational>,
    /// With --max-weight: declare that the logger can take every action that the candidate can
    #[arg(long, requires = "max_weight")]
    pub full_support: bool,
    /// Whether an episode's name means the same episode in every file
    #[arg(long, value_name = "SCOPE", value_parser = OneOf(&[EpisodeIds::Shared, EpisodeIds::PerFile], scope_name))]
    pub episode_ids: Option<EpisodeIds>,
    /// How many unfinished episodes to remember at once
    #[arg(long, value_name = "N", default_value = "400000", value_parser = clap::value_parser!(u32).range(8..))]
    pub open_episodes: u32,
    /// Which columns to read
    #[command(flatten)]
    pub tables: TableOptions,
}

impl Default for GateOptions {
    fn default() -> Self {
        defaults()
    }
}

fn scope_name(scope: EpisodeIds) -> &'static str {
    if scope == EpisodeIds::Shared { "shared" } else { "per-file" }
}

fn chance(text: &str) -> Result<(Named, Rational), String> {
    let (threshold, limit) = text.rsplit_once(':').ok_or("write the episode cost and the chance, as in 10:0.05")?;
    Ok((named_number(threshold)?, unit_interval(limit)?))
}

/// The value for `cost`: the last one that names it, or else the last that names none.
fn value_for(cost: &str, values: &[Named]) -> Option<f64> {
    let named = values.iter().rfind(|(name, _)| name.as_deref().is_some_and(|name| normalize_header(name) == cost));
    named.or(values.iter().rfind(|(name, _)| name.is_none())).map(|(_, value)| value.to_double())
}

impl GateOptions {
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
            several_logs,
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

    /// A gate with this question, for episodes that have these `costs`.
    pub fn gate(&self, costs: &[String]) -> Result<Gate, Fault> {
        let requirement = |name: &Option<String>, rule: &dyn Fn(&str) -> Rule| {
            let name = match (name, costs) {
                (Some(name), _) => normalize_header(name),
                (None, []) => "cost".to_owned(),
                (None, [only]) => only.clone(),
                _ => {
                    return Err(Place::of("--limit or --chance")
                        .fault(format!("a limit could be on any of {}", listing(costs)), "write NAME=X"));
                }
            };
            let no_range = || {
                let mend = "pass --max-cost with the most that one step can cost";
                let is_listed = costs.is_empty() || costs.contains(&name);
                Place::of("--max-cost").fault(
                    format!("{name:?} has no greatest value, and no sample can bound a cost without one"),
                    if is_listed {
                        mend.to_owned()
                    } else {
                        format!("the costs are {}; for another column, {mend}", listing(costs))
                    },
                )
            };
            Ok(Requirement {
                least: value_for(&name, &self.min_cost).unwrap_or(0.0),
                most: value_for(&name, &self.max_cost).ok_or_else(no_range)?,
                rule: rule(&name),
                name,
            })
        };
        let means = self.limit.iter().map(|(name, limit)| {
            requirement(name, &|cost| Rule::Mean {
                limit: limit.to_double(),
                episode_cap: value_for(cost, &self.max_episode_cost),
            })
        });
        let chances = self.chance.iter().map(|((name, threshold), limit)| {
            requirement(name, &|_| Rule::Chance { threshold: threshold.to_double(), limit: limit.to_double() })
        });
        let floor = self.min_return.iter().map(|floor| {
            let most = self.max_reward.as_ref().map_or(f64::NAN, Number::to_double);
            Ok(Requirement {
                name: "reward".to_owned(),
                least: self.min_reward.to_double(),
                most,
                rule: Rule::Floor { floor: floor.to_double() },
            })
        });
        let requirements: Vec<Requirement> = means.chain(chances).chain(floor).collect::<Result<_, _>>()?;
        let limited = &requirements[..self.limit.len()];
        if let Some(twice) =
            limited.iter().find(|one| limited.iter().filter(|other| other.name == one.name).count() > 1)
        {
            return Err(
                Place::of("--limit").fault(format!("{:?} has two limits", twice.name), "give each cost one limit")
            );
        }
        let declared = self
            .max_cost
            .iter()
            .chain(&self.min_cost)
            .chain(&self.max_episode_cost)
            .filter_map(|(name, _)| name.as_deref());
        if let Some(name) = declared
            .map(normalize_header)
            .find(|name| !costs.contains(name) && requirements.iter().all(|known| known.name != *name))
        {
            return Err(Place::of("options").fault(
                format!("a range is declared for {name:?}, which is not a cost"),
                format!("the costs are {}", listing(costs)),
            ));
        }
        let weights = match self.max_weight.as_ref().filter(|_| self.full_support) {
            _ if self.on_policy => Weights::OnPolicy,
            Some(cap) => Weights::Capped(cap.to_double()),
            None => Weights::Unbounded,
        };
        let risk = (Rational::ONE - &self.confidence).to_double() / f64::from(self.candidates);
        let mend =
            "gate needs --limit, --max-cost above --min-cost, and --horizon or --discount; see surestep gate --help";
        Gate::new(Specification {
            requirements,
            horizon: self.horizon,
            discount: self.discount.to_double(),
            weights,
            risk,
        })
        .map_err(|error| Place::of("options").fault(error, mend))
    }
}
