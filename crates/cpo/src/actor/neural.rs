//! A network whose outputs describe the distribution of the action.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use surestep_model::{Random, stream};

use super::head::Head;
use super::{Actor, Local, Rows};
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
    /// The logarithm of the standard deviation of each continuous entry of an action.
    pub log_deviations: Vec<f32>,
    /// For mixed actions, the count of each index. Otherwise an action is one index, or has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<usize>,
    /// Whether it takes its likeliest action, and draws nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deterministic: bool,
}

impl Neural {
    /// A nearly uniform or nearly centred policy.
    pub fn new(spaces: &Spaces, hidden: &[usize], random: &mut Random) -> Self {
        let (continuous, choices) = spaces.actions.parts();
        let outputs = continuous + choices.iter().sum::<usize>();
        Self {
            network: Network::new([&[spaces.widths().0], hidden, &[outputs]].concat(), INITIAL_OUTPUT_GAIN, random),
            log_deviations: vec![INITIAL_LOG_DEVIATION; continuous],
            choices: if continuous + choices.len() > 1 { choices.to_vec() } else { Vec::new() },
            is_deterministic: false,
        }
    }

    /// The policy that a run with these `settings` starts from, unless it is given one.
    pub fn initial(spaces: &Spaces, settings: &Settings) -> Self {
        Self::new(spaces, &settings.hidden, &mut stream(settings.seed, u64::MAX))
    }

    /// What it sees and what it chooses, if it is whole.
    pub fn shapes(&self) -> Option<(usize, Actions)> {
        let continuous = self.log_deviations.len();
        let is_whole = self.network.is_sound()
            && self.counts().iter().all(|count| (1..=self.outputs()).contains(count))
            && continuous + self.counts().iter().sum::<usize>() == self.outputs()
            && self.log_deviations.iter().all(|x| x.is_finite());
        is_whole.then(|| (self.network.sizes[0], Actions::of(continuous, self.counts())))
    }

    /// Whether it is whole, and has the shapes of `spaces`.
    pub fn fits(&self, spaces: &Spaces) -> bool {
        self.shapes()
            .is_some_and(|(width, actions)| (width, actions.parts()) == (spaces.widths().0, spaces.actions.parts()))
    }

    /// The count of each index of an action.
    pub fn counts(&self) -> &[usize] {
        let sizes = &self.network.sizes;
        if self.choices.is_empty() && self.log_deviations.is_empty() {
            &sizes[sizes.len() - 1..]
        } else {
            &self.choices
        }
    }

    fn outputs(&self) -> usize {
        self.network.sizes[self.network.sizes.len() - 1]
    }

    fn head(&self) -> Head<'_> {
        Head::new(&self.log_deviations, self.counts())
    }

    /// An action for each of `observations`.
    pub fn act(&self, observations: &[f32], random: &mut Random) -> Vec<f32> {
        let head = self.head();
        let mut actions = Vec::new();
        for outputs in self.network.output(observations).chunks(self.outputs()) {
            if self.is_deterministic {
                head.mode(outputs, &mut actions)
            } else {
                head.draw(outputs, random, &mut actions)
            }
        }
        actions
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
    head: Head<'a>,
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
            head: policy.head(),
            outputs: outputs(network, &rows.observations),
            sample: chosen.par_chunks(CHUNK).map(chunk).collect(),
        }
    }

    fn length(&self) -> usize {
        self.policy.network.parameters.len() + self.policy.log_deviations.len()
    }

    /// The outputs and the action of a row.
    fn row(&self, row: usize) -> (&[f32], &[f32]) {
        let [outputs, action] = [self.policy.outputs(), self.head.action_width()];
        (&self.outputs[row * outputs..][..outputs], &self.rows.actions[row * action..][..action])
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
                    let (outputs, action) = self.row(row);
                    self.head.score(outputs, action, factors[row] as f32, &mut delta, of_deviations);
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
                self.head.times_fisher(outputs, *share, changes);
            }
            network.backward(activations, changes, sum);
        });
        product.extend(direction[network.parameters.len()..].iter().map(|change| 2.0 * change));
        product
    }

    fn diagonal(&self) -> Option<Vec<f64>> {
        None
    }

    fn entropy(&self) -> f64 {
        let weights = &self.rows.weights;
        let weighted = |(row, weight): (usize, &f64)| weight * self.head.entropy(self.row(row).0);
        weights.iter().enumerate().map(weighted).sum::<f64>() / weights.iter().sum::<f64>()
    }

    fn compare(&self, other: &Actor) -> (Vec<f64>, f64) {
        let Actor::Neural(other) = other else { panic!("a policy keeps its kind") };
        let other_head = other.head();
        let mut kl = 0.0;
        let ratio = |(row, other_outputs): (usize, &[f32])| {
            let (outputs, action) = self.row(row);
            let (log_ratio, row_kl) = self.head.compare(outputs, &other_head, other_outputs, action);
            kl += self.rows.weights[row] * row_kl;
            log_ratio.exp()
        };
        let other_outputs = outputs(&other.network, &self.rows.observations);
        let ratios = other_outputs.chunks(self.policy.outputs()).enumerate().map(ratio).collect();
        (ratios, kl / self.rows.weights.iter().sum::<f64>())
    }
}
