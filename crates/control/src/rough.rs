//! The update in doubles, in coordinates z in which the features have unit covariance.

use std::ops::Range;

use surestep_linalg::{Matrix, dot};
use surestep_numeric::{Dense, Number};

use crate::task::System;

/// Directions whose variance is below this share of the largest are not scaled up any further.
const LEAST_VARIANCE: f64 = 1e-15;

/// A choice for each entered state.
pub type Choices = Vec<usize>;

/// The update z ← z + α(b − Cz + Gm).
pub struct Rough {
    /// Φ, with a row for each choice.
    pub features: Matrix,
    /// C. For Q-learning it is the diagonal of `rates`.
    pub decay: Matrix,
    /// G, with a column for each entered state.
    pub bootstrap: Matrix,
    /// b.
    pub constant: Matrix,
    /// The choices of each entered state.
    pub states: Vec<Range<usize>>,
    /// How fast each coordinate follows its target, the fastest first.
    pub rates: Vec<f64>,
    /// z = `frame` · y.
    pub frame: Matrix,
    /// y = `frame_inverse` · z.
    pub frame_inverse: Matrix,
    /// Whether the only step size is 1.
    pub is_fitted: bool,
}

impl Rough {
    /// `None` if nothing is ever updated, or a number is beyond doubles.
    pub fn new(system: &System<'_>) -> Option<Self> {
        let task = system.task;
        let size = task.size();
        // The covariance is symmetric in coordinates that keep the length of the weights.
        let orthonormal = match &task.basis {
            Some(basis) => basis.lift.t_times(&basis.lift).to_doubles().cholesky()?.transposed(),
            None => Matrix::identity(size),
        };
        let covariance = orthonormal.times(&task.covariance.to_doubles()).times(&orthonormal.inverse()?);
        let axes = covariance.shifted(system.settings.ridge.to_double()).svd()?;
        let variances: Vec<f64> = axes.values.iter().map(|value| value.max(LEAST_VARIANCE * axes.values[0])).collect();
        let frame =
            Matrix::from_fn(size, size, |row, at| variances[row].sqrt() * axes.right[(at, row)]).times(&orthonormal);
        let frame_inverse = frame.inverse()?;
        let is_fitted = system.settings.method.is_fitted();
        let rough = Self {
            features: task.features.to_doubles().times(&frame_inverse),
            decay: frame.times(&system.decay.to_doubles()).times(&frame_inverse),
            bootstrap: frame.times(&system.bootstrap.to_doubles()),
            constant: frame.times(&system.constant.to_doubles()),
            states: system.states.iter().map(|&state| task.problem.mdp.choices(state)).collect(),
            rates: if is_fitted { vec![1.0; size] } else { variances },
            frame,
            frame_inverse,
            is_fitted,
        };
        let parts = [&rough.features, &rough.decay, &rough.bootstrap, &rough.constant];
        parts.iter().all(|part| part.is_finite()).then_some(rough)
    }

    /// The length of z.
    pub fn size(&self) -> usize {
        self.rates.len()
    }

    /// The products that one step of one run takes.
    pub fn step_work(&self) -> usize {
        self.size() * (self.features.rows() + self.size() + self.states.len())
    }

    /// A greedy choice in each entered state.
    pub fn greedy(&self, point: &[f64]) -> Choices {
        self.best_choices(|_, choice| dot(self.features.row(choice), point))
    }

    /// The choice with the greatest `score(state, choice)` in each entered state.
    pub fn best_choices(&self, score: impl Fn(usize, usize) -> f64) -> Choices {
        let best = |(state, choices): (usize, &Range<usize>)| {
            let scores = choices.clone().map(|choice| (choice, score(state, choice)));
            scores.max_by(|one, other| one.1.total_cmp(&other.1)).map_or(choices.start, |(choice, _)| choice)
        };
        self.states.iter().enumerate().map(best).collect()
    }

    /// A = C − Σ gₛφ(s, π(s))ᵀ. Where the policy is greedy, the increment is b − Az.
    pub fn policy_matrix(&self, choices: &[usize]) -> Matrix {
        let chosen = Matrix::from_fn(choices.len(), self.size(), |state, at| self.features[(choices[state], at)]);
        self.decay.plus(-1.0, &self.bootstrap.times(&chosen))
    }

    /// b − Cz + Gm for each column z of `points`.
    pub fn increments(&self, points: &Matrix) -> Matrix {
        let values = self.features.times(points);
        let maxima = Matrix::from_fn(self.states.len(), points.columns(), |state, run| {
            self.states[state].clone().map(|choice| values[(choice, run)]).fold(f64::NEG_INFINITY, f64::max)
        });
        let mut increments = self.bootstrap.times(&maxima).plus(-1.0, &self.decay.times(points));
        for row in 0..self.size() {
            increments.row_mut(row).iter_mut().for_each(|entry| *entry += self.constant[(row, 0)]);
        }
        increments
    }

    /// One step of each column of `points`.
    pub fn step(&self, points: &Matrix, step_size: f64) -> Matrix {
        points.plus(step_size, &self.increments(points))
    }
}
