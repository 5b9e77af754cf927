//! A softmax over each state's available actions.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use surestep_model::{Mdp, Policy, Random};

use super::{Actor, Local, Rows, divergence, draw, entropy, likeliest, log_softmax};

/// Logits stay above the first of these, where a probability is a normal double, unless they start at the second,
/// where it is exactly 0.
const LEAST_LOGIT: f64 = -200.0;
const NEVER: f64 = -1_000.0;

/// A log-probability for each choice of a finite problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tabular {
    first_choice: Vec<u32>,
    log_probabilities: Vec<f64>,
}

impl Tabular {
    /// Starts from `policy`, with each probability raised to `least`. A softmax never leaves a probability of 0.
    pub fn new(mdp: &Mdp<f64>, policy: &Policy<f64>, least: f64) -> Self {
        let log_probabilities = policy.0.iter().map(|chance| chance.max(least).ln().max(NEVER)).collect();
        Self { first_choice: mdp.offsets()[0].to_vec(), log_probabilities }.moved(0.0, &[])
    }

    /// The probabilities.
    pub fn policy(&self) -> Policy<f64> {
        Policy(self.log_probabilities.iter().map(|log_probability| log_probability.exp()).collect())
    }

    /// Whether it has a probability for each choice of `mdp`.
    pub fn fits(&self, mdp: &Mdp<f64>) -> bool {
        self.first_choice == mdp.offsets()[0] && self.log_probabilities.len() == mdp.choice_count()
    }

    fn choices(&self, state: usize) -> Range<usize> {
        self.first_choice[state] as usize..self.first_choice[state + 1] as usize
    }

    fn states(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (0..self.first_choice.len() - 1).map(|state| (state, self.choices(state)))
    }

    pub(super) fn act(&self, observations: &[f32], random: &mut Random) -> Vec<f32> {
        observations.iter().map(|&state| draw(&self.log_probabilities[self.choices(state as usize)], random)).collect()
    }

    pub(super) fn likeliest(&self) -> Self {
        let mut log_probabilities = vec![NEVER; self.log_probabilities.len()];
        for (_, choices) in self.states().filter(|(_, choices)| !choices.is_empty()) {
            log_probabilities[choices.start + likeliest(&self.log_probabilities[choices])] = 0.0;
        }
        Self { first_choice: self.first_choice.clone(), log_probabilities }
    }

    pub(super) fn moved(&self, factor: f64, direction: &[f64]) -> Self {
        let mut logits = self.log_probabilities.clone();
        let movable = logits.iter_mut().zip(direction).filter(|(logit, _)| **logit > NEVER / 2.0);
        movable.for_each(|(logit, change)| *logit = (*logit + factor * change).max(LEAST_LOGIT));
        self.states().for_each(|(_, choices)| log_softmax(&mut logits[choices]));
        Self { first_choice: self.first_choice.clone(), log_probabilities: logits }
    }
}

pub struct OnRows<'a> {
    policy: &'a Tabular,
    chances: Vec<f64>,
    /// The choice of each row, and each state's share of the weight.
    taken: Vec<usize>,
    shares: Vec<f64>,
}

impl<'a> OnRows<'a> {
    pub fn new(policy: &'a Tabular, rows: &Rows) -> Self {
        let mut shares = vec![0.0; policy.first_choice.len()];
        let total = rows.weights.iter().sum::<f64>();
        rows.observations
            .iter()
            .zip(&rows.weights)
            .for_each(|(&state, weight)| shares[state as usize] += weight / total);
        let taken = rows
            .observations
            .iter()
            .zip(&rows.actions)
            .map(|(&state, &action)| policy.choices(state as usize).start + action as usize)
            .collect();
        Self { policy, chances: policy.policy().0, taken, shares }
    }

    /// Takes from each entry its probability times the sum of its state's entries.
    fn centred(&self, mut entries: Vec<f64>) -> Vec<f64> {
        for (_, choices) in self.policy.states() {
            let sum: f64 = entries[choices.clone()].iter().sum();
            choices.for_each(|choice| entries[choice] -= self.chances[choice] * sum);
        }
        entries
    }

    fn occupancy(&self) -> impl Iterator<Item = f64> {
        self.policy.states().flat_map(move |(state, choices)| {
            self.chances[choices].iter().map(move |chance| self.shares[state] * chance)
        })
    }
}

impl Local for OnRows<'_> {
    fn gradients(&self, factors: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let gradient = |factors: &Vec<f64>| {
            let mut sums = vec![0.0; self.chances.len()];
            self.taken.iter().zip(factors).for_each(|(&choice, factor)| sums[choice] += factor);
            self.centred(sums)
        };
        factors.iter().map(gradient).collect()
    }

    fn fisher(&self, direction: &[f64]) -> Vec<f64> {
        self.centred(self.occupancy().zip(direction).map(|(occupancy, change)| occupancy * change).collect())
    }

    fn diagonal(&self) -> Option<Vec<f64>> {
        Some(self.occupancy().collect())
    }

    fn entropy(&self) -> f64 {
        let logs = &self.policy.log_probabilities;
        self.policy.states().map(|(state, choices)| self.shares[state] * entropy(&logs[choices])).sum()
    }

    fn compare(&self, other: &Actor) -> (Vec<f64>, f64) {
        let Actor::Tabular(other) = other else { panic!("a policy keeps its kind") };
        let new = &other.log_probabilities;
        let old = &self.policy.log_probabilities;
        let ratios: Vec<f64> = new.iter().zip(old).map(|(new, old)| (new - old).exp()).collect();
        let kl = self
            .policy
            .states()
            .map(|(state, choices)| self.shares[state] * divergence(&new[choices.clone()], &old[choices]))
            .sum();
        (self.taken.iter().map(|&choice| ratios[choice]).collect(), kl)
    }
}
