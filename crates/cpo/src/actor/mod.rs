//! Policies, and their geometry around the current parameters.

mod head;
mod neural;
mod tabular;

use serde::{Deserialize, Serialize};
use surestep_model::Random;

pub use neural::Neural;
pub(crate) use neural::outputs;
pub use tabular::Tabular;

/// A policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// A softmax in each state.
    Tabular(Tabular),
    /// A network with Gaussian and categorical outputs.
    Neural(Neural),
}

/// Observations with the actions taken, each with its weight in the objective.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// The observations, one after another.
    pub observations: Vec<f32>,
    /// The actions, one after another.
    pub actions: Vec<f32>,
    /// γᵗ over the number of episodes, so that sums are in the units of the limits.
    pub weights: Vec<f64>,
}

/// A policy on some rows, near its current parameters.
pub trait Local: Sync {
    /// For each list of `factors`, the gradient of Σ factor · log π(action | observation).
    fn gradients(&self, factors: &[Vec<f64>]) -> Vec<Vec<f64>>;
    /// The Fisher matrix, averaged with the rows' weights, times `direction`.
    fn fisher(&self, direction: &[f64]) -> Vec<f64>;
    /// A diagonal that is near the Fisher matrix, if there is one.
    fn diagonal(&self) -> Option<Vec<f64>>;
    /// Each row's probability under `other` over that under this policy, and the mean KL(other ‖ this).
    fn compare(&self, other: &Actor) -> (Vec<f64>, f64);
    /// The entropy of the action in nats, averaged with the rows' weights.
    fn entropy(&self) -> f64;
}

impl Actor {
    /// Draws an action for each of `observations`.
    pub fn act(&self, observations: &[f32], random: &mut Random) -> Vec<f32> {
        match self {
            Self::Tabular(policy) => policy.act(observations, random),
            Self::Neural(policy) => policy.act(observations, random),
        }
    }

    /// The policy that always takes this one's likeliest action. It only acts, and cannot be trained.
    pub fn likeliest(&self) -> Self {
        match self {
            Self::Tabular(policy) => Self::Tabular(policy.likeliest()),
            Self::Neural(policy) => Self::Neural(Neural { is_deterministic: true, ..policy.clone() }),
        }
    }

    /// The policy with `factor · direction` added to its parameters.
    pub fn moved(&self, factor: f64, direction: &[f64]) -> Self {
        match self {
            Self::Tabular(policy) => Self::Tabular(policy.moved(factor, direction)),
            Self::Neural(policy) => Self::Neural(policy.moved(factor, direction)),
        }
    }

    /// The policy on `rows`. A network's Fisher products use about `fisher_rows` of them.
    pub fn local<'a>(&'a self, rows: &'a Rows, fisher_rows: usize) -> Box<dyn Local + 'a> {
        match self {
            Self::Tabular(policy) => Box::new(tabular::OnRows::new(policy, rows)),
            Self::Neural(policy) => Box::new(neural::OnRows::new(policy, rows, fisher_rows)),
        }
    }
}

/// Turns logits into log-probabilities.
fn log_softmax(logits: &mut [f64]) {
    let top = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total = logits.iter().map(|logit| (logit - top).exp()).sum::<f64>().ln();
    logits.iter_mut().for_each(|logit| *logit = *logit - top - total);
}

/// Draws an index from log-probabilities.
fn draw(log_probabilities: &[f64], random: &mut Random) -> f32 {
    let mut left: f64 = rand::RngExt::random(random);
    let is_drawn = |log_probability: &f64| {
        left -= log_probability.exp();
        left < 0.0
    };
    log_probabilities[..log_probabilities.len() - 1].iter().position(is_drawn).unwrap_or(log_probabilities.len() - 1)
        as f32
}

/// The first index with the greatest log-probability.
fn likeliest(log_probabilities: &[f64]) -> usize {
    (0..log_probabilities.len())
        .fold(0, |best, at| if log_probabilities[at] > log_probabilities[best] { at } else { best })
}

fn entropy(log_probabilities: &[f64]) -> f64 {
    -log_probabilities.iter().map(|log| log.exp() * log).sum::<f64>()
}

/// KL(new ‖ old) between two lists of log-probabilities.
fn divergence(new: &[f64], old: &[f64]) -> f64 {
    new.iter().zip(old).map(|(new, old)| new.exp() * (new - old)).sum()
}
