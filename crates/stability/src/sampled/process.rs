//! A sampled run as a finite Markov chain, each of whose outcomes has a matrix Aₜ.

use std::collections::HashMap;

use surestep_linalg::Matrix;
use surestep_model::{Mdp, Prediction, Signal, support};

use super::Obstacle;
use super::rule::{Rule, Term, Traces, Transition};

/// Traces may add this many pairs of a state and a trace to the problem's own states.
pub const MOST_TRACE_VALUES: usize = 2_048;
/// The limit on outcomes × weights.
const MOST_OUTCOME_ENTRIES: usize = 1 << 24;

/// One thing that can happen in a state.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub probability: f64,
    /// `None` leaves this part of a larger process for good.
    pub next: Option<usize>,
    /// Aₜ is their sum, plus the ridge if the outcome is an update.
    pub terms: Vec<Term>,
}

/// A state, whose outcomes have probabilities that sum to 1.
#[derive(Clone, Debug)]
pub struct State {
    pub outcomes: Vec<Outcome>,
    /// False for the state between two episodes, where the weights stay as they are.
    pub is_update: bool,
}

/// The states that a run can reach.
#[derive(Clone, Debug)]
pub struct Process {
    pub states: Vec<State>,
    /// The diagonal that the matrices of all updates share. It has an entry for each weight.
    pub ridge: Vec<f64>,
}

/// What a learner sees.
pub struct World<'a> {
    pub mdp: &'a Mdp<f64>,
    pub prediction: &'a Prediction<f64>,
    pub features: &'a Matrix,
}

/// An outcome in the problem's own states.
struct Step {
    probability: f64,
    next: Option<usize>,
    terms: Vec<Term>,
    traces: Traces,
}

impl World<'_> {
    fn steps_from(&self, state: usize, inherited: &Traces, rule: &Rule) -> Vec<Step> {
        let ended = vec![0.0; self.features.columns()];
        let mut steps = Vec::new();
        for (choice, &behavior_probability) in self.prediction.behavior.taken(self.mdp, state) {
            for outcome in self.mdp.outcomes(choice).filter(|&outcome| self.mdp.probabilities()[outcome] > 0.0) {
                let next = self.mdp.next(outcome);
                let transition = Transition {
                    features: self.features.row(state),
                    next_features: next.map_or(&ended, |next| self.features.row(next)),
                    target_probability: self.prediction.target.0[choice],
                    behavior_probability,
                    has_reward: self.mdp.amount(Signal::Reward, outcome) != 0.0,
                };
                let (terms, traces) = rule.step(inherited, &transition);
                let probability = behavior_probability * self.mdp.probabilities()[outcome];
                steps.push(Step { probability, next, terms, traces });
            }
        }
        steps
    }
}

impl Process {
    pub fn weight_count(&self) -> usize {
        self.ridge.len()
    }

    /// Independent draws from `weights`, for a one-step method. They have one state.
    pub fn independent(world: &World<'_>, rule: &Rule, weights: &[f64]) -> Result<Self, Obstacle> {
        let ridge = rule.ridge(world.features.columns());
        let empty = Traces::empty(world.features.columns());
        let mut outcomes = Vec::new();
        for state in support(weights) {
            outcomes.extend(world.steps_from(state, &empty, rule).into_iter().map(|step| Outcome {
                probability: weights[state] * step.probability,
                next: Some(0),
                terms: step.terms,
            }));
            if outcomes.len() * ridge.len() > MOST_OUTCOME_ENTRIES {
                return Err(Obstacle::TooLarge);
            }
        }
        Ok(Self { states: vec![State { outcomes, is_update: true }], ridge })
    }

    /// The behaviour's trajectory. State 0 lies between two episodes, and draws from `start`. Each of the others is a
    /// state of the problem with the traces that it inherits.
    pub fn trajectory(world: &World<'_>, rule: &Rule, start: &[f64]) -> Result<Self, Obstacle> {
        let ridge = rule.ridge(world.features.columns());
        let empty = Traces::empty(world.features.columns());
        let mut pairs = Pairs::default();
        let first = |state| Outcome {
            probability: start[state],
            next: Some(pairs.number(state, empty.clone())),
            terms: Vec::new(),
        };
        let mut states = vec![State { outcomes: support(start).map(first).collect(), is_update: false }];
        let mut outcome_count = 0;
        while let Some((state, inherited)) = pairs.found.get(states.len() - 1) {
            if pairs.found.len() > world.mdp.size() + MOST_TRACE_VALUES || !inherited.is_finite() {
                return Err(Obstacle::ManyTraces);
            }
            let steps = world.steps_from(*state, inherited, rule);
            outcome_count += steps.len();
            if outcome_count * ridge.len() > MOST_OUTCOME_ENTRIES {
                return Err(Obstacle::TooLarge);
            }
            let outcome = |step: Step| Outcome {
                probability: step.probability,
                next: Some(step.next.map_or(0, |next| pairs.number(next, step.traces))),
                terms: step.terms,
            };
            states.push(State { outcomes: steps.into_iter().map(outcome).collect(), is_update: true });
        }
        Ok(Self { states, ridge })
    }
}

/// The pairs of a state and its traces, numbered from 1 as they are found.
#[derive(Default)]
struct Pairs {
    found: Vec<(usize, Traces)>,
    numbers: HashMap<(usize, Vec<u64>), usize>,
}

impl Pairs {
    fn number(&mut self, state: usize, traces: Traces) -> usize {
        *self.numbers.entry((state, traces.key())).or_insert_with(|| {
            self.found.push((state, traces));
            self.found.len()
        })
    }
}
