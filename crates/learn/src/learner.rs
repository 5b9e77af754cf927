//! The plain learners, one transition at a time. `rules` has the equations of each method.

mod snapshot;

use surestep_linalg::Matrix;

pub use snapshot::Snapshot;

use crate::rules::{PreviousStep, Sample, TraceRule};
use crate::{Method, Setting};

/// LSTD takes a direction of its matrix for zero below this relative size.
const LSTD_RANK_TOLERANCE: f64 = 1e-11;

/// A feature vector.
#[derive(Clone, Copy, Debug)]
pub enum Features<'a> {
    /// Every entry.
    Dense(&'a [f64]),
    /// The index and value of each entry that is not zero.
    Sparse(&'a [(usize, f64)]),
}

impl Features<'_> {
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize, f64)) {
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
pub(crate) fn add<'a>(sum: &mut [f64], terms: impl IntoIterator<Item = (f64, Features<'a>)>) {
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
/// `tdrc`, `proximal-gtd2` and `lstd`. A method of control is TD on the features of pairs, of which the caller chooses
/// the next.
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
        let count = weights.len();
        let zeros = vec![0.0; weights.len()];
        let sums = setting.method.is_least_squares().then(|| (Matrix::zeros(count, count), zeros.clone()));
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
        a.least_norm_solve(&Matrix::vector(b.clone()), LSTD_RANK_TOLERANCE)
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
        let Setting { method, step_size: alpha, lambda, eta, .. } = self.setting;
        let gamma = self.discount;
        let x = transition.features;
        let next = transition.next.unwrap_or(Features::Sparse(&[]));
        assert!(x.fits(self.w.len()) && next.fits(self.w.len()), "the features do not fit the weights");

        let previous = PreviousStep::new(self.previous);
        self.previous = transition.next.map(|_| (transition.target_probability, transition.behavior_probability));
        let rho = transition.target_probability / transition.behavior_probability;
        let trace = TraceRule::new(&self.setting, gamma, rho, &previous, &mut self.follow_on);

        // At λ = 0 the traces are multiples of x, which keeps sparse features sparse.
        let mut sample =
            Sample { x, next, z: x, y: x, z_scale: trace.ratio * trace.gain, reward: transition.reward, gamma, lambda };
        if lambda != 0.0 {
            accumulate(&mut self.z, trace.decay, trace.gain, x);
            if method.has_behavior_trace() {
                accumulate(&mut self.y, gamma * lambda * previous.goes_on, 1.0, x);
            }
            sample.z = Features::Dense(&self.z);
            sample.y = Features::Dense(&self.y);
            sample.z_scale = trace.ratio;
        }

        let w = &mut self.w;
        let h = &mut self.h;
        match method {
            // These differ only in their traces.
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup | Method::Abtd => sample.td(w, alpha),
            // The caller chooses x′ among the next actions.
            Method::Control(_) => sample.td(w, alpha),
            Method::Tdc => sample.tdc(w, h, alpha, eta),
            Method::Gtd2 => sample.gtd2(w, h, alpha, eta),
            Method::ProximalGtd2 => sample.proximal_gtd2(w, h, alpha, eta),
            Method::Tdrc => sample.tdrc(w, h, alpha, eta),
            Method::Htd => sample.htd(w, h, alpha, eta),
            Method::Lstd => {
                if let Some((a, b)) = &mut self.sums {
                    sample.lstd(a, b);
                }
            }
        }
    }
}

/// `trace` ← `decay` · `trace` + `gain` · x.
fn accumulate(trace: &mut [f64], decay: f64, gain: f64, x: Features<'_>) {
    trace.iter_mut().for_each(|entry| *entry *= decay);
    add(trace, [(gain, x)]);
}
