//! A sampled run as a finite Markov chain, each of whose outcomes has the terms of one update.
//!
//! Independent draws have one node. Along a trajectory, node 0 lies between two episodes and updates nothing. Each other
//! node is a state with the traces that it inherits, numbered as a breadth-first search finds it.

use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::{One, Zero};

use super::format::{Runs, Sampling};
use super::rule::{Rule, Sample, Term, Traces, Vector, zeros};
use crate::format::Prediction;
use crate::model::{Chain, Model, Step, chance, support};
use crate::{Checked, Matrix, require, update};

/// Traces may add this many nodes to the problem's own states.
const MOST_TRACE_VALUES: usize = 2_048;
const MOST_TRACE_BITS: u64 = 2_048;
/// The limit on terms × weights, where an outcome counts as one more term.
const MOST_TERM_ENTRIES: usize = 1 << 22;

/// One thing that can happen in a node. Its probability is positive.
pub struct Outcome {
    pub probability: BigRational,
    pub next: usize,
    pub terms: Vec<Term>,
}

pub struct Run {
    /// The outcomes of each node that can be reached. A run begins in node 0.
    pub nodes: Vec<Vec<Outcome>>,
    pub feature_count: usize,
    /// The length of (w, h).
    pub weight_count: usize,
}

impl Run {
    pub fn new(model: &Model, runs: &Runs) -> Checked<Self> {
        let prediction = model.problem.prediction.as_ref().ok_or("the problem has no prediction part")?;
        let rule = Rule::new(runs, &runs.discount.as_ref().unwrap_or(&model.problem.discount).0)?;
        let behavior = model.chain(&prediction.behavior)?;
        // This requires that the target is a policy.
        model.chain(&prediction.target)?;
        let first_states = first_states(model, prediction, &behavior, runs)?;

        let features = update::features(model, prediction)?;
        let feature_count = features.shape().1;
        let row = |state| (0..feature_count).map(|column| features.entry(state, column)).collect();
        let mut steps = vec![Vec::new(); model.size];
        for step in behavior.steps {
            steps[step.state].push(step);
        }
        let weight_count = rule.weight_count(feature_count);
        let features = (0..model.size).map(row).collect();
        let mut world = World { model, prediction, rule, features, steps, weight_count, entries: 0 };
        let empty = Traces::empty(feature_count);
        let nodes = match runs.sampling {
            Sampling::Independent => vec![world.independent(&first_states, &empty)?],
            Sampling::Trajectory => world.trajectory(&first_states, &empty)?,
        };
        let total = |outcomes: &Vec<Outcome>| outcomes.iter().map(|outcome| &outcome.probability).sum::<BigRational>();
        require(nodes.iter().all(|outcomes| total(outcomes).is_one()), "the outcomes of a node do not add up to 1")?;
        Ok(Self { nodes, feature_count, weight_count })
    }
}

/// Where an episode, or an independent draw, starts. A trajectory uses the weighting only if there is no start.
fn first_states(model: &Model, prediction: &Prediction, behavior: &Chain, runs: &Runs) -> Checked<Matrix> {
    let start = model.problem.start.as_ref().filter(|_| runs.sampling == Sampling::Trajectory);
    match (start.or(prediction.weighting.as_ref()), &runs.stationary) {
        (Some(table), None) => model.distribution(table),
        (None, Some(witness)) => update::stationary(model, behavior, witness),
        (None, None) | (Some(_), Some(_)) => Err("the stationary distribution is missing, or has no use".into()),
    }
}

/// What a learner sees.
struct World<'a> {
    model: &'a Model<'a>,
    prediction: &'a Prediction,
    rule: Rule,
    features: Vec<Vector>,
    /// The behaviour's transitions from each state, in the problem's order. Those with ρ = 0 are among them.
    steps: Vec<Vec<Step<'a>>>,
    weight_count: usize,
    /// How much of [`MOST_TERM_ENTRIES`] is used.
    entries: usize,
}

/// An outcome in the problem's own states.
struct Move {
    probability: BigRational,
    /// The next state and its traces, unless the episode ends.
    next: Option<(usize, Traces)>,
    terms: Vec<Term>,
}

impl World<'_> {
    fn moves(&mut self, state: usize, inherited: &Traces) -> Checked<Vec<Move>> {
        let ended = zeros(self.features[state].len());
        let mut moves = Vec::new();
        for Step { row, probability, .. } in &self.steps[state] {
            let next = if row.terminated { None } else { Some(self.model.state(&row.next_state)?) };
            let sample = Sample {
                features: &self.features[state],
                next_features: next.map_or(&ended, |next| &self.features[next]),
                target_probability: chance(&self.prediction.target, &row.state, &row.action),
                behavior_probability: chance(&self.prediction.behavior, &row.state, &row.action),
                has_reward: !row.reward.0.is_zero(),
            };
            let (terms, traces) = self.rule.step(inherited, &sample);
            self.entries += (terms.len() + 1) * self.weight_count;
            require(self.entries <= MOST_TERM_ENTRIES, "the run has too many outcomes")?;
            moves.push(Move { probability: probability.clone(), next: next.map(|next| (next, traces)), terms });
        }
        Ok(moves)
    }

    fn independent(&mut self, weighting: &Matrix, empty: &Traces) -> Checked<Vec<Outcome>> {
        require(self.rule.is_one_step(), "traces need a trajectory")?;
        let mut outcomes = Vec::new();
        for state in support(weighting) {
            let weight = weighting.entry(state, 0);
            for Move { probability, terms, .. } in self.moves(state, empty)? {
                outcomes.push(Outcome { probability: probability * &weight, next: 0, terms });
            }
        }
        Ok(outcomes)
    }

    fn trajectory(&mut self, start: &Matrix, empty: &Traces) -> Checked<Vec<Vec<Outcome>>> {
        let mut pairs = Pairs::default();
        let begin = |state| Outcome {
            probability: start.entry(state, 0),
            next: pairs.node((state, empty.clone())),
            terms: Vec::new(),
        };
        let mut nodes: Vec<Vec<Outcome>> = vec![support(start).map(begin).collect()];
        while let Some((state, inherited)) = pairs.found.get(nodes.len() - 1) {
            let are_few = pairs.found.len() <= self.model.size + MOST_TRACE_VALUES;
            require(
                are_few && inherited.bits() <= MOST_TRACE_BITS,
                "the traces take too many values, or too long ones",
            )?;
            let moves = self.moves(*state, inherited)?;
            let outcome = |Move { probability, next, terms }| Outcome {
                probability,
                next: next.map_or(0, |pair| pairs.node(pair)),
                terms,
            };
            nodes.push(moves.into_iter().map(outcome).collect());
        }
        Ok(nodes)
    }
}

/// The pairs of a state and its traces, numbered from 1 as they are found.
#[derive(Default)]
struct Pairs {
    found: Vec<(usize, Traces)>,
    nodes: BTreeMap<(usize, Traces), usize>,
}

impl Pairs {
    fn node(&mut self, pair: (usize, Traces)) -> usize {
        *self.nodes.entry(pair.clone()).or_insert_with(|| {
            self.found.push(pair);
            self.found.len()
        })
    }
}
