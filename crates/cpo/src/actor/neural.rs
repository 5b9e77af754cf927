//! A network whose outputs are the logits of a categorical policy, or the means of a Gaussian one.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use surestep_model::{Random, stream};

use super::{Actor, Local, Rows, divergence, draw, log_softmax};
use crate::network::Activations;
use crate::{Actions, Network, Settings, Spaces};

/// Rows whose activations fit the cache, and chunks in one unit of parallel work. Both are fixed, so that sums do not
/// depend on the number of threads.
const CHUNK: usize = 250;
const CHUNKS_IN_A_JOB: usize = 5;
const INITIAL_LOG_DEVIATION: f32 = -0.5;
/// The last layer starts this small, so that the first policy hardly depends on the observation.
const INITIAL_OUTPUT_GAIN: f32 = 0.01;
/// The multiples of this spread evenly over [0, 1), so rows that are picked by it follow no period of the batch.
const GOLDEN_FRACTION: f64 = 0.618_033_988_75;

/// A neural policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neural {
    /// The network, with its frozen normaliser.
    pub network: Network,
    /// The logarithm of each action's standard deviation. A categorical policy has none.
    pub log_deviations: Vec<f32>,
}

fn log_probabilities(logits: &[f32]) -> Vec<f64> {
    let mut logits: Vec<f64> = logits.iter().map(|&logit| logit.into()).collect();
    log_softmax(&mut logits);
    logits
}

impl Neural {
    /// A nearly uniform or nearly centred policy.
    pub fn new(spaces: &Spaces, hidden: &[usize], random: &mut Random) -> Self {
        let (Actions::Discrete(outputs) | Actions::Continuous(outputs)) = spaces.actions;
        let log_deviations = if spaces.actions == Actions::Continuous(outputs) {
            vec![INITIAL_LOG_DEVIATION; outputs]
        } else {
            Vec::new()
        };
        Self {
            network: Network::new([&[spaces.widths().0], hidden, &[outputs]].concat(), INITIAL_OUTPUT_GAIN, random),
            log_deviations,
        }
    }

    /// The policy that a run with these `settings` starts from, unless it is given one.
    pub fn initial(spaces: &Spaces, settings: &Settings) -> Self {
        Self::new(spaces, &settings.hidden, &mut stream(settings.seed, u64::MAX))
    }

    /// What it sees and what it chooses, if it is whole.
    pub fn shapes(&self) -> Option<(usize, Actions)> {
        let is_whole = self.network.is_sound()
            && [0, self.outputs()].contains(&self.log_deviations.len())
            && self.log_deviations.iter().all(|x| x.is_finite());
        let head = if self.log_deviations.is_empty() { Actions::Discrete } else { Actions::Continuous };
        is_whole.then(|| (self.network.sizes[0], head(self.outputs())))
    }

    /// Whether it is whole, and has the shapes of `spaces`.
    pub fn fits(&self, spaces: &Spaces) -> bool {
        self.shapes() == Some((spaces.widths().0, spaces.actions))
    }

    fn outputs(&self) -> usize {
        self.network.sizes[self.network.sizes.len() - 1]
    }

    fn deviations(&self) -> Vec<f32> {
        self.log_deviations.iter().map(|log| log.exp()).collect()
    }

    /// Draws an action for each of `observations`.
    pub fn act(&self, observations: &[f32], random: &mut Random) -> Vec<f32> {
        let outputs = self.network.output(observations);
        let deviations = self.deviations();
        if deviations.is_empty() {
            return outputs.chunks(self.outputs()).map(|logits| draw(&log_probabilities(logits), random)).collect();
        }
        outputs
            .iter()
            .zip(deviations.iter().cycle())
            .map(|(mean, deviation)| mean + deviation * random.sample::<f32, _>(StandardNormal))
            .collect()
    }

    pub(super) fn moved(&self, factor: f64, direction: &[f64]) -> Self {
        let mut moved = self.clone();
        moved
            .network
            .parameters
            .iter_mut()
            .chain(&mut moved.log_deviations)
            .zip(direction)
            .for_each(|(x, change)| *x += (factor * change) as f32);
        moved
    }
}

pub struct OnRows<'a> {
    policy: &'a Neural,
    rows: &'a Rows,
    deviations: Vec<f32>,
    outputs: Vec<f32>,
    /// Chunks of the rows that Fisher products use, with each row's share of their weight.
    sample: Vec<(Activations, Vec<f32>)>,
}

/// Adds up what `add` writes for each of `count` chunks, in a fixed order.
fn sum_over_chunks(count: usize, length: usize, add: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f64> {
    let job = |job: usize| {
        let mut sum = vec![0.0; length];
        (job * CHUNKS_IN_A_JOB..count).take(CHUNKS_IN_A_JOB).for_each(|chunk| add(chunk, &mut sum));
        sum
    };
    let mut total = vec![0.0; length];
    for sum in (0..count.div_ceil(CHUNKS_IN_A_JOB)).into_par_iter().map(job).collect::<Vec<_>>() {
        total.iter_mut().zip(sum).for_each(|(total, part)| *total += f64::from(part));
    }
    total
}

pub fn outputs(network: &Network, inputs: &[f32]) -> Vec<f32> {
    inputs.par_chunks(CHUNK * network.sizes[0]).flat_map_iter(|inputs| network.output(inputs)).collect()
}

impl<'a> OnRows<'a> {
    pub fn new(policy: &'a Neural, rows: &'a Rows, fisher_rows: usize) -> Self {
        let network = &policy.network;
        let count = rows.weights.len();
        let width = policy.network.sizes[0];
        // One row from each stretch, at an offset that wanders, so that no step of an episode is favoured.
        let stride = (count / fisher_rows).max(1);
        let chosen: Vec<usize> = (0..count / stride)
            .map(|at| at * stride + (stride as f64 * (at as f64 * GOLDEN_FRACTION).fract()) as usize)
            .collect();
        let total: f64 = chosen.iter().map(|&row| rows.weights[row]).sum();
        let chunk = |chosen: &[usize]| {
            let inputs: Vec<f32> =
                chosen.iter().flat_map(|row| &rows.observations[row * width..][..width]).copied().collect();
            (network.forward(&inputs), chosen.iter().map(|&row| (rows.weights[row] / total) as f32).collect())
        };
        Self {
            policy,
            rows,
            deviations: policy.deviations(),
            outputs: outputs(network, &rows.observations),
            sample: chosen.par_chunks(CHUNK).map(chunk).collect(),
        }
    }

    fn length(&self) -> usize {
        self.policy.network.parameters.len() + self.deviations.len()
    }
}

impl Local for OnRows<'_> {
    fn gradients(&self, factors: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let network = &self.policy.network;
        let count = self.rows.weights.len();
        let width = self.policy.outputs();
        let sums = sum_over_chunks(count.div_ceil(CHUNK), factors.len() * self.length(), |chunk, sums| {
            let rows = chunk * CHUNK..count.min((chunk + 1) * CHUNK);
            let activations =
                network.forward(&self.rows.observations[rows.start * network.sizes[0]..rows.end * network.sizes[0]]);
            for (factors, sum) in factors.iter().zip(sums.chunks_mut(self.length())) {
                let (of_network, of_deviations) = sum.split_at_mut(network.parameters.len());
                let mut delta = Vec::with_capacity(rows.len() * width);
                for row in rows.clone() {
                    let outputs = &self.outputs[row * width..][..width];
                    let factor = factors[row] as f32;
                    if self.deviations.is_empty() {
                        let score = |(action, log): (usize, f64)| {
                            factor * (f32::from(action as f32 == self.rows.actions[row]) - log.exp() as f32)
                        };
                        delta.extend(log_probabilities(outputs).into_iter().enumerate().map(score));
                    }
                    for (at, deviation) in self.deviations.iter().enumerate() {
                        let z = (self.rows.actions[row * width + at] - outputs[at]) / deviation;
                        delta.push(factor * z / deviation);
                        of_deviations[at] += factor * (z * z - 1.0);
                    }
                }
                network.backward(&activations, delta, of_network);
            }
        });
        sums.chunks(self.length()).map(<[f64]>::to_vec).collect()
    }

    /// JᵀMJ · direction, with J the Jacobian of the outputs and M the head's own Fisher matrix.
    fn fisher(&self, direction: &[f64]) -> Vec<f64> {
        let network = &self.policy.network;
        let width = self.policy.outputs();
        let direction_f32: Vec<f32> = direction.iter().map(|&change| change as f32).collect();
        let mut product = sum_over_chunks(self.sample.len(), network.parameters.len(), |chunk, sum| {
            let (activations, shares) = &self.sample[chunk];
            let mut changes = network.tangent(activations, &direction_f32);
            for ((changes, outputs), share) in
                changes.chunks_mut(width).zip(activations[activations.len() - 1].chunks(width)).zip(shares)
            {
                if self.deviations.is_empty() {
                    let chances: Vec<f32> =
                        log_probabilities(outputs).into_iter().map(|log| log.exp() as f32).collect();
                    let mean: f32 = chances.iter().zip(&*changes).map(|(chance, change)| chance * change).sum();
                    changes
                        .iter_mut()
                        .zip(chances)
                        .for_each(|(change, chance)| *change = share * chance * (*change - mean));
                }
                changes
                    .iter_mut()
                    .zip(&self.deviations)
                    .for_each(|(change, deviation)| *change *= share / (deviation * deviation));
            }
            network.backward(activations, changes, sum);
        });
        product.extend(direction[network.parameters.len()..].iter().map(|change| 2.0 * change));
        product
    }

    fn diagonal(&self) -> Option<Vec<f64>> {
        None
    }

    fn compare(&self, other: &Actor) -> (Vec<f64>, f64) {
        let Actor::Neural(other) = other else { panic!("a policy keeps its kind") };
        let width = self.policy.outputs();
        let new_outputs = outputs(&other.network, &self.rows.observations);
        let new_deviations = other.deviations();
        let mut kl = 0.0;
        let ratio = |(row, (new, old)): (usize, (&[f32], &[f32]))| {
            let mut log_ratio = 0.0;
            let mut row_kl = 0.0;
            if self.deviations.is_empty() {
                let new = log_probabilities(new);
                let old = log_probabilities(old);
                let action = self.rows.actions[row] as usize;
                log_ratio = new[action] - old[action];
                row_kl = divergence(&new, &old);
            }
            for at in 0..self.deviations.len() {
                let [action, new, old, new_deviation, old_deviation] =
                    [self.rows.actions[row * width + at], new[at], old[at], new_deviations[at], self.deviations[at]]
                        .map(f64::from);
                let narrowing = f64::from(self.policy.log_deviations[at]) - f64::from(other.log_deviations[at]);
                log_ratio += narrowing
                    + (((action - old) / old_deviation).powi(2) - ((action - new) / new_deviation).powi(2)) / 2.0;
                row_kl +=
                    narrowing + ((new_deviation.powi(2) + (new - old).powi(2)) / old_deviation.powi(2) - 1.0) / 2.0;
            }
            kl += self.rows.weights[row] * row_kl;
            log_ratio.exp()
        };
        let ratios = new_outputs.chunks(width).zip(self.outputs.chunks(width)).enumerate().map(ratio).collect();
        (ratios, kl / self.rows.weights.iter().sum::<f64>())
    }
}
