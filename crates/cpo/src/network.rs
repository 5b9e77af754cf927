//! A tanh network in single precision, with its three passes written out: forward, backward and tangent.

use fearless_simd::{Level, dispatch};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use surestep_linalg::{MatrixF32, multiply_f32};
use surestep_model::Random;

/// Renormalising keeps at least this share of an input's scale, and at least this scale.
const LEAST_SCALE_SHARE: f32 = 0.1;
const LEAST_SCALE: f32 = 1e-4;

/// A multilayer perceptron on normalised inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The widths, from the input to the output.
    pub sizes: Vec<usize>,
    /// For each layer, its weights with a row for each output, then its biases.
    pub parameters: Vec<f32>,
    /// The first layer sees (input − centre) / scale.
    pub centre: Vec<f32>,
    /// See `centre`.
    pub scale: Vec<f32>,
    /// If inputs are first clipped: the least and the greatest value of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clip: Vec<[f32; 2]>,
}

/// The sizes of one layer, and its place among the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    /// The number of inputs.
    pub inputs: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// Where its weights start.
    pub weights: usize,
    /// Where its biases start.
    pub biases: usize,
}

/// The normalised input and each layer's output, with a row for each sample.
pub type Activations = Vec<Vec<f32>>;

/// tanh to about 1e-6, from Lambert's continued fraction x/(1 + x²/(3 + … x²/25)). It keeps NaN, and vectorises.
#[inline(always)]
fn tanh(x: f32) -> f32 {
    const ABOVE: [f32; 7] = [1.2648855e-13, 5.179706e-10, 3.2286837e-7, 6.6252585e-5, 5.2173915e-3, 1.4666666e-1, 1.0];
    const BELOW: [f32; 7] = [1.1510458e-11, 1.5193805e-8, 5.2304677e-6, 6.625259e-4, 3.188406e-2, 4.8e-1, 1.0];
    let x = x.clamp(-7.5, 7.5);
    let square = x * x;
    let mut above = ABOVE[0];
    let mut below = BELOW[0];
    for at in 1..7 {
        above = above * square + ABOVE[at];
        below = below * square + BELOW[at];
    }
    x * above / below
}

/// Runs `work` compiled for the best instruction set at hand.
macro_rules! vectorized {
    ($work:expr) => {
        dispatch!(Level::new(), _ => $work)
    };
}

impl Network {
    /// Weights have variance 1 over their layer's inputs, and those of the last layer are scaled by `last_gain`.
    pub fn new(sizes: Vec<usize>, last_gain: f32, random: &mut Random) -> Self {
        let mut parameters = Vec::new();
        for (layer, pair) in sizes.windows(2).enumerate() {
            let gain = if layer + 2 == sizes.len() { last_gain } else { 1.0 } / (pair[0] as f32).sqrt();
            parameters.extend(
                (0..pair[0] * pair[1])
                    .map(|_| gain * random.sample::<f32, _>(StandardNormal))
                    .chain(vec![0.0; pair[1]]),
            );
        }
        Self { centre: vec![0.0; sizes[0]], scale: vec![1.0; sizes[0]], clip: Vec::new(), sizes, parameters }
    }

    /// The layers, from the input to the output.
    pub fn layers(&self) -> Vec<Layer> {
        let layer = |start: &mut usize, pair: &[usize]| {
            let weights = std::mem::replace(start, *start + (pair[0] + 1) * pair[1]);
            Some(Layer { inputs: pair[0], outputs: pair[1], weights, biases: weights + pair[0] * pair[1] })
        };
        self.sizes.windows(2).scan(0, layer).collect()
    }

    /// Whether the lengths fit the sizes, and every number is finite.
    pub fn is_sound(&self) -> bool {
        let fits = self.sizes.len() >= 2
            && self.sizes.iter().all(|size| (1..1 << 20).contains(size))
            && [self.centre.len(), self.scale.len()] == [self.sizes[0]; 2]
            && [0, self.sizes[0]].contains(&self.clip.len())
            && self.clip.iter().all(|[low, high]| low <= high && (high - low).is_finite());
        fits && self.layers().last().is_some_and(|last| last.biases + last.outputs == self.parameters.len())
            && self.parameters.iter().chain(&self.centre).all(|x| x.is_finite())
            && self.scale.iter().all(|scale| scale.is_normal())
    }

    /// `input` · Wᵀ + b, with the layer's W and b taken from `parameters`.
    fn affine(parameters: &[f32], layer: Layer, input: &[f32]) -> Vec<f32> {
        let Layer { inputs, outputs, weights, biases } = layer;
        let mut output = parameters[biases..][..outputs].repeat(input.len() / inputs);
        multiply_f32(
            &mut output,
            MatrixF32::new(input, inputs),
            MatrixF32::new(&parameters[weights..biases], inputs).t(),
            true,
        );
        output
    }

    /// Every activation, the last of which is the output.
    pub fn forward(&self, input: &[f32]) -> Activations {
        let mut normalized = input.to_vec();
        for row in normalized.chunks_mut(self.sizes[0]) {
            row.iter_mut().zip(&self.clip).for_each(|(x, &[low, high])| *x = x.clamp(low, high));
            row.iter_mut()
                .zip(self.centre.iter().zip(&self.scale))
                .for_each(|(x, (centre, scale))| *x = (*x - centre) / scale);
        }
        let mut activations = vec![normalized];
        for (index, layer) in self.layers().into_iter().enumerate() {
            let mut output = Self::affine(&self.parameters, layer, &activations[index]);
            if index + 2 < self.sizes.len() {
                vectorized!(squash(&mut output));
            }
            activations.push(output);
        }
        activations
    }

    /// The output alone.
    pub fn output(&self, input: &[f32]) -> Vec<f32> {
        self.forward(input).pop().unwrap_or_default()
    }

    /// Adds the gradient of Σ `delta` · output to `gradient`.
    pub fn backward(&self, activations: &Activations, mut delta: Vec<f32>, gradient: &mut [f32]) {
        for (index, Layer { inputs, outputs, weights, biases }) in self.layers().into_iter().enumerate().rev() {
            multiply_f32(
                &mut gradient[weights..biases],
                MatrixF32::new(&delta, outputs).t(),
                MatrixF32::new(&activations[index], inputs),
                true,
            );
            vectorized!(add_rows(&mut gradient[biases..][..outputs], &delta));
            if index > 0 {
                let mut earlier = vec![0.0; activations[index].len()];
                multiply_f32(
                    &mut earlier,
                    MatrixF32::new(&delta, outputs),
                    MatrixF32::new(&self.parameters[weights..biases], inputs),
                    false,
                );
                vectorized!(times_slope(&mut earlier, &activations[index]));
                delta = earlier;
            }
        }
    }

    /// The derivative of the output along `direction` in the parameters.
    pub fn tangent(&self, activations: &Activations, direction: &[f32]) -> Vec<f32> {
        let mut change = Vec::new();
        for (index, layer @ Layer { inputs, weights, biases, .. }) in self.layers().into_iter().enumerate() {
            let mut next = Self::affine(direction, layer, &activations[index]);
            if index > 0 {
                vectorized!(times_slope(&mut change, &activations[index]));
                multiply_f32(
                    &mut next,
                    MatrixF32::new(&change, inputs),
                    MatrixF32::new(&self.parameters[weights..biases], inputs).t(),
                    true,
                );
            }
            change = next;
        }
        change
    }

    /// Normalises by the mean and deviation of `inputs`. With `keep`, the first layer changes so that the output does not.
    pub fn renormalize(&mut self, inputs: &[f32], keep: bool) {
        let Layer { inputs: width, outputs, biases, .. } = self.layers()[0];
        for input in 0..width {
            let column = || inputs.iter().skip(input).step_by(width).map(|&x| f64::from(x));
            let mean = column().sum::<f64>() / column().count() as f64;
            let deviation = (column().map(|x| (x - mean).powi(2)).sum::<f64>() / column().count() as f64).sqrt();
            // An input that has hardly varied yet keeps its scale, so that noise in it is not blown up.
            let centre = mean as f32;
            let scale = (deviation as f32).max(LEAST_SCALE_SHARE * self.scale[input]).max(LEAST_SCALE);
            for output in (0..outputs).filter(|_| keep) {
                let weight = self.parameters[output * width + input] / self.scale[input];
                self.parameters[biases + output] += weight * (centre - self.centre[input]);
                self.parameters[output * width + input] = weight * scale;
            }
            self.centre[input] = centre;
            self.scale[input] = scale;
        }
    }
}

#[inline(always)]
fn squash(values: &mut [f32]) {
    for value in values {
        *value = tanh(*value);
    }
}

#[inline(always)]
fn times_slope(values: &mut [f32], activations: &[f32]) {
    for (value, activation) in values.iter_mut().zip(activations) {
        *value *= 1.0 - activation * activation;
    }
}

#[inline(always)]
fn add_rows(sums: &mut [f32], rows: &[f32]) {
    for row in rows.chunks(sums.len()) {
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::tanh;

    #[test]
    fn tanh_is_accurate_and_keeps_nan() {
        assert!((-20_000..20_000).map(|at| at as f32 / 1_000.0).all(|x| (tanh(x) - x.tanh()).abs() < 2e-6));
        assert!(tanh(f32::NAN).is_nan());
    }
}
