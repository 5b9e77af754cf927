//! The plain learners, one transition at a time.

mod snapshot;

use surestep_linalg::Matrix;

pub use snapshot::Snapshot;

use crate::{Method, Setting};

/// A feature vector.
#[derive(Clone, Copy, Debug)]
pub enum Features<'a> {
    /// Every entry.
    Dense(&'a [f64]),
    /// The index and value of each entry that is not zero.
    Sparse(&'a [(usize, f64)]),
}

impl Features<'_> {
    fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Dense(entries) => entries.iter().enumerate().for_each(|(index, &value)| visit(index, value)),
            Self::Sparse(entries) => entries.iter().for_each(|&(index, value)| visit(index, value)),
        }
    }

    /// The inner product with `weights`.
    pub fn dot(self, weights: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.for_each(|index, value| sum += value * weights[index]);
        sum
    }

    /// Whether it fits a vector of `count` weights.
    pub fn fits(self, count: usize) -> bool {
        match self {
            Self::Dense(entries) => entries.len() == count,
            Self::Sparse(entries) => entries.iter().all(|(index, _)| *index < count),
        }
    }
}

/// Adds each factor times its vector to `sum`.
fn add<'a>(sum: &mut [f64], terms: impl IntoIterator<Item = (f64, Features<'a>)>) {
    for (factor, vector) in terms {
        vector.for_each(|index, value| sum[index] += factor * value);
    }
}

/// One step of the behaviour policy.
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    /// x.
    pub features: Features<'a>,
    /// x′, or `None` if the episode ended.
    pub next: Option<Features<'a>>,
    /// r.
    pub reward: f64,
    /// π of the action taken.
    pub target_probability: f64,
    /// b of the action taken, which is positive.
    pub behavior_probability: f64,
}

/// A linear learner of any [`Method`]. At λ = 0 an update on sparse features touches only their entries, except in
/// `tdrc`, `proximal-gtd2` and `lstd`.
#[derive(Clone, Debug)]
pub struct Learner {
    setting: Setting,
    discount: f64,
    w: Vec<f64>,
    h: Vec<f64>,
    z: Vec<f64>,
    /// HTD's trace without ratios.
    y: Vec<f64>,
    follow_on: f64,
    /// π and b of the previous step in this episode.
    previous: Option<(f64, f64)>,
    /// LSTD's Σ z(x − γx′)ᵀ and Σ rz.
    sums: Option<(Matrix, Vec<f64>)>,
}

impl Learner {
    /// A learner that starts from `weights`, with h = 0.
    pub fn new(setting: Setting, discount: f64, weights: Vec<f64>) -> Self {
        let (count, zeros) = (weights.len(), vec![0.0; weights.len()]);
        let sums = (setting.method == Method::Lstd).then(|| (Matrix::zeros(count, count), zeros.clone()));
        Self {
            setting,
            discount,
            w: weights,
            h: zeros.clone(),
            z: zeros.clone(),
            y: zeros,
            follow_on: 0.0,
            previous: None,
            sums,
        }
    }

    /// The weights w. LSTD solves for them here, with the least norm.
    pub fn weights(&self) -> Vec<f64> {
        let Some((a, b)) = &self.sums else { return self.w.clone() };
        a.least_norm_solve(&Matrix::vector(b.clone()), 1e-11)
            .map_or(vec![f64::INFINITY; b.len()], |solution| solution.column(0))
    }

    /// The estimated value w · x.
    pub fn value(&self, features: Features<'_>) -> f64 {
        if self.sums.is_some() { features.dot(&self.weights()) } else { features.dot(&self.w) }
    }

    /// The second weights h.
    pub fn second_weights(&self) -> &[f64] {
        &self.h
    }

    /// Replaces w and h, and keeps the traces.
    pub fn set_weights(&mut self, weights: &[f64], second_weights: &[f64]) {
        self.w.copy_from_slice(weights);
        self.h.copy_from_slice(second_weights);
    }

    /// Starts a new episode after one that was cut off. A transition that ends its episode does this itself.
    pub fn restart(&mut self) {
        self.previous = None;
    }

    /// Learns from one transition.
    ///
    /// # Panics
    ///
    /// If the features do not [fit](Features::fits) the weights.
    pub fn update(&mut self, transition: &Transition<'_>) {
        let Setting { method, step_size: alpha, lambda, eta, beta } = self.setting;
        let (x, next, gamma) = (transition.features, transition.next.unwrap_or(Features::Sparse(&[])), self.discount);
        assert!(x.fits(self.w.len()) && next.fits(self.w.len()), "the features do not fit the weights");
        let (pi, b) = (transition.target_probability, transition.behavior_probability);
        let (rho, goes_on) = (pi / b, f64::from(self.previous.is_some()));
        let (last_pi, last_b) =
            std::mem::replace(&mut self.previous, transition.next.map(|_| (pi, b))).unwrap_or((0.0, 1.0));
        self.follow_on = if method == Method::Etd && last_pi > 0.0 {
            1.0 + beta.unwrap_or(gamma) * last_pi / last_b * self.follow_on
        } else {
            1.0
        };

        // z ← decay · z + gain · x, and the step is along `ratio` · z.
        let (decay, gain, ratio) = match method {
            Method::Vtrace => (gamma * lambda * (last_pi / last_b).min(1.0), 1.0, rho),
            Method::TreeBackup => (gamma * lambda * last_pi, 1.0, rho),
            Method::Abtd => (gamma * lambda.min(last_pi.max(last_b).recip()) * last_pi, 1.0, rho),
            Method::Etd => (rho * gamma * lambda * goes_on, rho * (lambda + (1.0 - lambda) * self.follow_on), 1.0),
            _ => (rho * gamma * lambda * goes_on, rho, 1.0),
        };
        let decayed = |trace: &mut [f64], decay: f64, gain: f64| {
            trace.iter_mut().for_each(|entry| *entry *= decay);
            add(trace, [(gain, x)]);
        };
        let (scale, z, y) = if lambda == 0.0 {
            (ratio * gain, x, x)
        } else {
            decayed(&mut self.z, decay, gain);
            if method == Method::Htd {
                decayed(&mut self.y, gamma * lambda * goes_on, 1.0);
            }
            (ratio, Features::Dense(&self.z), Features::Dense(&self.y))
        };

        if let Some((a, b)) = &mut self.sums {
            z.for_each(|row, value| add(a.row_mut(row), [(scale * value, x), (-gamma * scale * value, next)]));
            return add(b, [(scale * transition.reward, z)]);
        }
        // The directions of w and of h at a point, as factors of z, x and x′.
        let directions = |w: &[f64], h: &[f64]| {
            let error = scale * (transition.reward + gamma * next.dot(w) - x.dot(w));
            let (xh, zh) = if method.has_second_weights() { (x.dot(h), scale * z.dot(h)) } else { (0.0, 0.0) };
            let correction = -gamma * (1.0 - lambda) * zh;
            match method {
                Method::Tdc | Method::Tdrc => [[error, 0.0, correction], [error, -xh, 0.0]],
                Method::Gtd2 | Method::ProximalGtd2 => [[0.0, xh, correction], [error, -xh, 0.0]],
                Method::Htd => [[error, zh - y.dot(h), -gamma * (zh - y.dot(h))], [error, -y.dot(h), gamma * y.dot(h)]],
                _ => [[error, 0.0, 0.0], [0.0; 3]],
            }
        };
        let apply = |weights: &mut [f64], step_size: f64, factors: [f64; 3]| {
            add(
                weights,
                factors
                    .into_iter()
                    .zip([z, x, next])
                    .filter(|(factor, _)| *factor != 0.0)
                    .map(|(factor, vector)| (step_size * factor, vector)),
            );
        };
        let [mut of_w, mut of_h] = directions(&self.w, &self.h);
        if method == Method::ProximalGtd2 {
            let (mut w, mut h) = (self.w.clone(), self.h.clone());
            apply(&mut w, alpha, of_w);
            apply(&mut h, eta * alpha, of_h);
            [of_w, of_h] = directions(&w, &h);
        } else if method == Method::Tdrc {
            self.h.iter_mut().for_each(|entry| *entry *= 1.0 - eta * alpha);
        }
        apply(&mut self.w, alpha, of_w);
        apply(&mut self.h, eta * alpha, of_h);
    }
}
