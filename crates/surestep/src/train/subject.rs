//! What is trained on: a finite problem, a built-in task, or any environment.

use std::path::Path;

use surestep_cpo::{Actor, Cost, FiniteTask, Neural, PointTask, Settings, Tabular, Task};
use surestep_formats::{Input, Reading, find_cost, load_policy};
use surestep_gate::{Requirement, Rule};
use surestep_model::{Fault, Faults, Limit, Place, Problem, Signal};
use surestep_numeric::Number;
use surestep_solve::{evaluation, proposal::Verdict};

use super::SavedPolicy;
use super::policy_files::released_file;
use crate::{GateOptions, ProblemOptions};

/// Every action starts with at least this probability, so that it can be learned, unless that would break a limit.
const LEAST_INITIAL_PROBABILITY: f64 = 1e-6;

/// The greatest discounted cost of any path, if a few sweeps settle it, as they do when a cost ends the episode.
fn episode_cap(problem: &Problem<f64>, cost: Signal) -> Option<f64> {
    let (mdp, discount, mut worst) = (&problem.mdp, problem.gamma(), vec![0.0f64; problem.mdp.size() + 1]);
    for _ in 0..200 {
        let mut is_settled = true;
        for state in mdp.acting_states() {
            for outcome in mdp.choices(state).flat_map(|choice| mdp.outcomes(choice)) {
                let path = mdp.amount(cost, outcome) + discount * worst[mdp.successors()[outcome] as usize];
                (is_settled, worst[state]) = (is_settled && path <= worst[state], worst[state].max(path));
            }
        }
        if is_settled {
            return worst.into_iter().reduce(f64::max).filter(|&cap| cap > 0.0);
        }
    }
    None
}

/// A cost of the model with a `limit` on its mean. Its range is that of its outcomes.
fn limited_cost(problem: &Problem<f64>, cost: usize, limit: f64) -> Cost {
    let amounts = problem.mdp.amounts(Signal::Cost(cost)).iter();
    let [least, most] = amounts.fold([0.0f64; 2], |[least, most], &amount| [least.min(amount), most.max(amount)]);
    Cost {
        name: problem.mdp.costs().get(cost).to_owned(),
        limit,
        threshold: None,
        range: [least, if most > least { most } else { f64::MIN_POSITIVE }],
        episode_cap: episode_cap(problem, Signal::Cost(cost)),
    }
}

/// A task with its limits.
pub struct Subject<'a> {
    /// Its name.
    pub place: Place,
    /// The simulator.
    pub task: Box<dyn Task + 'a>,
    /// The model, if there is one.
    pub problem: Option<&'a Problem<f64>>,
    /// The limited costs.
    pub costs: Vec<Cost>,
    /// The discount of the return and of the limits.
    pub discount: f64,
    /// The steps in an episode, if that is bounded.
    pub horizon: Option<u64>,
}

impl<'a> Subject<'a> {
    /// A finite problem.
    pub fn finite(problem: &'a Problem<f64>) -> Result<Self, Faults> {
        let task = Box::new(FiniteTask::new(problem)?);
        let cost = |limit: &Limit| limited_cost(problem, limit.cost, limit.value.to_double());
        Ok(Self {
            place: problem.place.clone(),
            task,
            problem: Some(problem),
            costs: problem.limits.iter().map(cost).collect(),
            discount: problem.gamma(),
            horizon: None,
        })
    }

    /// A `limit` on the chance that the cost `name`, or else the only one, exceeds `threshold`.
    pub(super) fn chance(&self, name: Option<&str>, threshold: f64, limit: f64) -> Result<Cost, Fault> {
        let place = Place::option("chance");
        let names = self.task.spaces().costs;
        let name = match (name, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, []) => "cost",
            (None, _) => return Err(place.fault("there are several costs", "name one, as in `--chance NAME=X:P`")),
        };
        let cost = match self.problem {
            Some(problem) => limited_cost(problem, find_cost(name, problem.mdp.costs(), &place)?, limit),
            None => (self.costs.iter().find(|cost| cost.name == name).cloned())
                .ok_or_else(|| place.fault(format!("the task declares no cost {name:?}"), "name one of its costs"))?,
        };
        Ok(Cost { limit, threshold: Some(threshold), episode_cap: None, ..cost })
    }

    /// The note on the costs that the task has left out so far, if there are any.
    pub(super) fn ignored_notes(&self) -> Vec<String> {
        surestep_formats::ignored_note(&self.task.ignored()).into_iter().collect()
    }

    /// A built-in task, whose limit and discount `overrides` may replace.
    pub fn point(task: PointTask, overrides: &ProblemOptions) -> Result<Self, Faults> {
        let (place, mut cost) = (Place::of(task.name()), task.cost());
        if overrides.start.is_some()
            || overrides.limit.iter().any(|(name, _)| name.as_ref().is_some_and(|name| *name != cost.name))
        {
            return Err(place
                .fault(
                    "this task has its own start, and one cost named \"cost\"",
                    "leave out --start, and write `--limit X`",
                )
                .into());
        }
        cost.limit = overrides.limit.last().map_or(cost.limit, |(_, limit)| limit.to_double());
        let discount = overrides.discount.as_ref().map_or(1.0, Number::to_double);
        Ok(Self {
            place,
            task: Box::new(task),
            problem: None,
            costs: vec![cost],
            discount,
            horizon: Some(task.horizon()),
        })
    }

    /// Any `task`, with the limits, ranges, horizon and discount that a gate with these `options` would check.
    pub fn gated(name: &str, task: Box<dyn Task + 'a>, options: &GateOptions) -> Result<Self, Faults> {
        crate::options::require(options.has_test(), "limit", "there is no limit to check", "give --limit")?;
        let specification = options.gate(&task.spaces().costs)?.specification().clone();
        let cost = |Requirement { name, least, most, rule }| match rule {
            Rule::Mean { limit, episode_cap } => {
                Ok(Cost { name, limit, threshold: None, range: [least, most], episode_cap })
            }
            Rule::Chance { threshold, limit } => {
                Ok(Cost { name, limit, threshold: Some(threshold), range: [least, most], episode_cap: None })
            }
            _ => Err(Place::option("min_return")
                .fault("training takes limits on costs only", "leave out the other requirements")),
        };
        let costs = specification.requirements.into_iter().map(cost).collect::<Result<_, _>>()?;
        Ok(Self {
            place: Place::of(name),
            task,
            problem: None,
            costs,
            discount: specification.discount,
            horizon: specification.horizon,
        })
    }

    /// A network that was saved for this task, or that the run in a folder released.
    pub fn saved_network(&self, path: &Path) -> Result<Neural, Fault> {
        let unfit = || {
            Place::of(path.display()).fault(
                format!("this policy does not fit {}, whose spaces or bounds are others", self.place.source),
                "give a policy that was trained on this task",
            )
        };
        let SavedPolicy { policy, interface, .. } =
            SavedPolicy::read(&released_file(path).unwrap_or_else(|| path.to_owned()))?;
        Some(policy)
            .filter(|policy| policy.fits(&self.task.spaces()) && interface.as_ref() == self.task.interface())
            .ok_or_else(unfit)
    }

    /// The policy `source`, or else a uniform table or a fresh network.
    pub(super) fn initial_actor(&self, source: Option<&Input>, settings: &Settings) -> Result<Actor, Faults> {
        Ok(match (self.problem, source) {
            (Some(problem), source) => {
                let policy =
                    load_policy(&mut problem.clone(), source.unwrap_or(&"uniform".into()), &Reading::default())?;
                let [given, smoothed] =
                    [0.0, LEAST_INITIAL_PROBABILITY].map(|least| Tabular::new(&problem.mdp, &policy, least));
                let is_feasible = |actor: &Tabular| {
                    evaluation::bounded(problem, &actor.policy()).verdict(problem) == Verdict::Feasible
                };
                let actor =
                    if source.is_some() && !is_feasible(&smoothed) && is_feasible(&given) { given } else { smoothed };
                if settings.horizon.is_none() {
                    evaluation::require_defined(problem, &actor.policy())?;
                }
                Actor::Tabular(actor)
            }
            (None, Some(file)) => {
                Actor::Neural(Neural { is_deterministic: false, ..self.saved_network(file.name().as_ref())? })
            }
            (None, None) => Actor::Neural(Neural::initial(&self.task.spaces(), settings)),
        })
    }

    /// Whether `actor` has the shapes of this task.
    pub(super) fn fits(&self, actor: &Actor) -> bool {
        match (actor, self.problem) {
            (Actor::Tabular(actor), Some(problem)) => actor.fits(&problem.mdp),
            (Actor::Neural(actor), None) => actor.fits(&self.task.spaces()),
            _ => false,
        }
    }

    /// Tells a resumed run whether its task or its limits have changed. It is FNV-1a, which no release may alter.
    pub(super) fn fingerprint(&self) -> String {
        let mut numbers: Vec<f64> = self.costs.iter().map(|cost| cost.limit).chain([self.discount]).collect();
        match self.problem {
            Some(Problem { mdp, start, .. }) => {
                numbers.extend(mdp.successors().iter().map(|&next| f64::from(next)));
                numbers.extend(
                    mdp.probabilities()
                        .iter()
                        .chain(mdp.signals().flat_map(|signal| mdp.amounts(signal)))
                        .chain(start.iter().flatten()),
                );
            }
            None => {
                let interface = self.task.interface().and_then(|it| serde_json::to_vec(it).ok());
                numbers.extend(self.place.source.bytes().chain(interface.into_iter().flatten()).map(f64::from));
                // A built-in task's ranges follow from its name.
                for cost in self.costs.iter().filter(|_| self.task.interface().is_some()) {
                    numbers.extend(
                        cost.range.into_iter().chain(cost.episode_cap).chain(cost.label().bytes().map(f64::from)),
                    );
                }
            }
        }
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        format!("{:016x}", numbers.into_iter().flat_map(f64::to_le_bytes).fold(0xcbf2_9ce4_8422_2325, mix))
    }
}
