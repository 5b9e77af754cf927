//! Estimates of the reward or cost to go.

use fearless_simd::{Level, dispatch};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use surestep_model::Random;

use crate::Network;
use crate::actor::outputs;

const MINIBATCH: usize = 128;
const LEARNING_RATE: f32 = 1e-3;
/// Adam's β₁ and β₂ (Kingma and Ba, 2015), and the shares 1 − β of each new gradient.
const MEAN_DECAY: f32 = 0.9;
const MEAN_GAIN: f32 = 0.1;
const SQUARE_DECAY: f32 = 0.999;
const SQUARE_GAIN: f32 = 0.001;
/// These keep Adam's moments from going subnormal.
const MEAN_FLOOR: f32 = 1e-30;
const SQUARE_FLOOR: f32 = 1e-20;
/// A fit keeps at least this share of the scale of the targets, and at least this scale.
const LEAST_SCALE_SHARE: f64 = 0.5;
const LEAST_SCALE: f64 = 1e-6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Critic {
    /// A value for each state that was seen.
    Table(Vec<f64>),
    /// The value is centre + scale · output, so that the network's targets have unit size.
    Network { network: Network, centre: f64, scale: f64 },
}

impl Critic {
    pub fn values(&self, inputs: &[f32]) -> Vec<f64> {
        match self {
            Self::Table(values) => {
                inputs.iter().map(|&state| values.get(state as usize).copied().unwrap_or(0.0)).collect()
            }
            Self::Network { network, centre, scale } => {
                outputs(network, inputs).into_iter().map(|output| centre + scale * f64::from(output)).collect()
            }
        }
    }

    /// Moves towards `targets`: a table to their mean in each state, a network by `passes` of Adam.
    pub fn fit(&mut self, inputs: &[f32], targets: &[f64], passes: usize, random: &mut Random) {
        match self {
            Self::Table(values) => {
                values.resize(values.len().max(1 + inputs.iter().copied().fold(0.0, f32::max) as usize), 0.0);
                let mut visits = vec![0.0; values.len()];
                for (state, target) in inputs.iter().map(|&state| state as usize).zip(targets) {
                    visits[state] += 1.0;
                    values[state] += (target - values[state]) / visits[state];
                }
            }
            Self::Network { network, centre, scale } => {
                let mean = targets.iter().sum::<f64>() / targets.len() as f64;
                let deviation = (targets.iter().map(|target| (target - mean).powi(2)).sum::<f64>()
                    / targets.len() as f64)
                    .sqrt()
                    .max(LEAST_SCALE_SHARE * *scale)
                    .max(LEAST_SCALE);
                // The last layer takes up the change of units, so that the values stay as they are.
                let last = network.layers()[network.sizes.len() - 2];
                network.parameters[last.weights..]
                    .iter_mut()
                    .for_each(|parameter| *parameter *= (*scale / deviation) as f32);
                network.parameters[last.biases] += ((*centre - mean) / deviation) as f32;
                *centre = mean;
                *scale = deviation;
                regress(
                    network,
                    inputs,
                    &targets.iter().map(|target| ((target - mean) / deviation) as f32).collect::<Vec<_>>(),
                    passes,
                    random,
                );
            }
        }
    }
}

fn regress(network: &mut Network, inputs: &[f32], targets: &[f32], passes: usize, random: &mut Random) {
    let width = network.sizes[0];
    let mut order = Vec::from_iter(0..targets.len());
    let mut steps = 0;
    let [mut gradient, mut mean, mut square] = [0; 3].map(|_| vec![0.0; network.parameters.len()]);
    let mut batch = Vec::new();
    for _ in 0..passes {
        order.shuffle(random);
        for rows in order.chunks(MINIBATCH) {
            batch.clear();
            rows.iter().for_each(|row| batch.extend_from_slice(&inputs[row * width..][..width]));
            let activations = network.forward(&batch);
            let errors = activations[activations.len() - 1]
                .iter()
                .zip(rows)
                .map(|(output, &row)| (output - targets[row]) / rows.len() as f32)
                .collect();
            network.backward(&activations, errors, &mut gradient);
            steps += 1;
            let rate = LEARNING_RATE * (1.0 - SQUARE_DECAY.powi(steps)).sqrt() / (1.0 - MEAN_DECAY.powi(steps));
            dispatch!(Level::new(), _ => adam(&mut network.parameters, &mut gradient, &mut mean, &mut square, rate));
        }
    }
}

/// One step of Adam, which also clears the gradient.
#[inline(always)]
fn adam(parameters: &mut [f32], gradient: &mut [f32], mean: &mut [f32], square: &mut [f32], rate: f32) {
    for (((parameter, gradient), mean), square) in parameters.iter_mut().zip(gradient).zip(mean).zip(square) {
        *mean = MEAN_DECAY * *mean + MEAN_GAIN * *gradient + MEAN_FLOOR;
        *square = SQUARE_DECAY * *square + SQUARE_GAIN * *gradient * *gradient + SQUARE_FLOOR;
        *parameter -= rate * *mean / square.sqrt();
        *gradient = 0.0;
    }
}
