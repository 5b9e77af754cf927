//! A network's outputs for one observation as a distribution: independent Gaussians, then independent categoricals.
//!
//! The outputs are the Gaussians' means and then each categorical's logits. An action has the Gaussians' draws and then
//! each categorical's index.

use std::f64::consts::{E, TAU};
use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_model::Random;

use super::{divergence, draw, entropy, likeliest, log_softmax};

pub struct Head<'a> {
    log_deviations: &'a [f32],
    deviations: Vec<f32>,
    /// Where each categorical has its logits.
    categoricals: Vec<Range<usize>>,
}

fn log_probabilities(logits: &[f32]) -> Vec<f64> {
    let mut logits: Vec<f64> = logits.iter().map(|&logit| logit.into()).collect();
    log_softmax(&mut logits);
    logits
}

impl<'a> Head<'a> {
    pub fn new(log_deviations: &'a [f32], choices: &[usize]) -> Self {
        let place = |end: &mut usize, count: &usize| Some(std::mem::replace(end, *end + count)..*end);
        Self {
            log_deviations,
            deviations: log_deviations.iter().map(|log| log.exp()).collect(),
            categoricals: choices.iter().scan(log_deviations.len(), place).collect(),
        }
    }

    /// The numbers in one action.
    pub fn action_width(&self) -> usize {
        self.deviations.len() + self.categoricals.len()
    }

    fn distributions(&self, outputs: &[f32]) -> impl Iterator<Item = Vec<f64>> {
        self.categoricals.iter().map(|logits| log_probabilities(&outputs[logits.clone()]))
    }

    /// Appends a random action to `actions`.
    pub fn draw(&self, outputs: &[f32], random: &mut Random, actions: &mut Vec<f32>) {
        for (mean, deviation) in outputs.iter().zip(&self.deviations) {
            actions.push(mean + deviation * random.sample::<f32, _>(StandardNormal));
        }
        actions.extend(self.distributions(outputs).map(|distribution| draw(&distribution, random)));
    }

    /// Appends the likeliest action to `actions`.
    pub fn mode(&self, outputs: &[f32], actions: &mut Vec<f32>) {
        actions.extend(&outputs[..self.deviations.len()]);
        actions.extend(self.distributions(outputs).map(|distribution| likeliest(&distribution) as f32));
    }

    /// In nats. A Gaussian's is ½ log(2πe) + log σ.
    pub fn entropy(&self, outputs: &[f32]) -> f64 {
        let gaussians = self.log_deviations.iter().map(|&log| f64::from(log) + (TAU * E).ln() / 2.0);
        gaussians.chain(self.distributions(outputs).map(|distribution| entropy(&distribution))).sum()
    }

    /// The gradient of `factor` · log π(action): appended to `by_outputs`, and added to `by_log_deviations`.
    pub fn score(
        &self,
        outputs: &[f32],
        action: &[f32],
        factor: f32,
        by_outputs: &mut Vec<f32>,
        by_log_deviations: &mut [f32],
    ) {
        for (at, deviation) in self.deviations.iter().enumerate() {
            let z = (action[at] - outputs[at]) / deviation;
            by_outputs.push(factor * z / deviation);
            by_log_deviations[at] += factor * (z * z - 1.0);
        }
        for (distribution, &taken) in self.distributions(outputs).zip(&action[self.deviations.len()..]) {
            let score = |(index, log): (usize, f64)| factor * (f32::from(index as f32 == taken) - log.exp() as f32);
            by_outputs.extend(distribution.into_iter().enumerate().map(score));
        }
    }

    /// Multiplies `changes` of the outputs by `share` times their Fisher matrix: 1/σ² for a mean, diag(p) − ppᵀ for logits.
    pub fn times_fisher(&self, outputs: &[f32], share: f32, changes: &mut [f32]) {
        for (change, deviation) in changes.iter_mut().zip(&self.deviations) {
            *change *= share / (deviation * deviation);
        }
        for (distribution, logits) in self.distributions(outputs).zip(&self.categoricals) {
            let changes = &mut changes[logits.clone()];
            let chances: Vec<f32> = distribution.into_iter().map(|log| log.exp() as f32).collect();
            let mean: f32 = chances.iter().zip(&*changes).map(|(chance, change)| chance * change).sum();
            changes.iter_mut().zip(chances).for_each(|(change, chance)| *change = share * chance * (*change - mean));
        }
    }

    /// log(π_other(action) / π(action)), and KL(π_other ‖ π).
    pub fn compare(&self, outputs: &[f32], other: &Self, other_outputs: &[f32], action: &[f32]) -> (f64, f64) {
        let mut log_ratio = 0.0;
        let mut kl = 0.0;
        for at in 0..self.deviations.len() {
            let [action, new, old, new_deviation, old_deviation] =
                [action[at], other_outputs[at], outputs[at], other.deviations[at], self.deviations[at]].map(f64::from);
            let narrowing = f64::from(self.log_deviations[at]) - f64::from(other.log_deviations[at]);
            log_ratio +=
                narrowing + (((action - old) / old_deviation).powi(2) - ((action - new) / new_deviation).powi(2)) / 2.0;
            kl += narrowing + ((new_deviation.powi(2) + (new - old).powi(2)) / old_deviation.powi(2) - 1.0) / 2.0;
        }
        let pairs = other.distributions(other_outputs).zip(self.distributions(outputs));
        for ((new, old), &taken) in pairs.zip(&action[self.deviations.len()..]) {
            log_ratio += new[taken as usize] - old[taken as usize];
            kl += divergence(&new, &old);
        }
        (log_ratio, kl)
    }
}
