//! The eigenvalues of the policies' matrices.

use std::collections::BTreeSet;

use surestep_linalg::{Complex, Matrix, dot};

use crate::rough::{Choices, Rough};

/// Past this many features no eigenvalues are sought.
pub const MOST_SIZE: usize = 64;
/// Eigenvalues are told from 0, and from real ones, at this share of the largest entry.
const RESOLUTION: f64 = 1e-10;
const INVERSE_ITERATIONS: usize = 4;
const MOST_IMPROVEMENTS: usize = 6;

/// The eigenvalue of A that lies farthest left, where it is real.
pub struct Mode {
    pub value: f64,
    /// Its right eigenvector, of length 1.
    pub right: Matrix,
    /// Its left eigenvector, whose product with the right one is 1.
    pub left: Matrix,
}

impl Mode {
    /// `eigenvalues` are those of `a`, by increasing real part.
    pub fn leading(a: &Matrix, eigenvalues: &[Complex]) -> Option<Self> {
        let nudge = RESOLUTION * a.max_abs();
        let value = Some(eigenvalues[0]).filter(|value| value.im.abs() <= nudge)?.re;
        let resolvent = a.shifted(nudge - value).inverse()?;
        let iterate = |resolvent: &Matrix| {
            let start = Matrix::from_fn(a.rows(), 1, |row, _| (1.0 + row as f64).sqrt());
            let next = |vector: Matrix, _| {
                let image = resolvent.times(&vector);
                image.scaled(image.norm().recip())
            };
            (0..INVERSE_ITERATIONS).fold(start, next)
        };
        let right = iterate(&resolvent);
        let left = iterate(&resolvent.transposed());
        let left = left.scaled(dot(left.entries(), right.entries()).recip());
        left.is_finite().then_some(Self { value, right, left })
    }

    /// The same mode, with the sign that `point` has along it.
    pub fn towards(self, point: &[f64]) -> Self {
        let sign = dot(self.left.entries(), point).signum();
        Self { right: self.right.scaled(sign), left: self.left.scaled(sign), ..self }
    }
}

/// (1 − |1 − αz|²)/2α for the slowest eigenvalue z, at a small step or a whole regression.
fn least_decay(rough: &Rough, eigenvalues: &[Complex]) -> f64 {
    let step_size = if rough.is_fitted { 1.0 } else { 0.0 };
    eigenvalues.iter().map(|z| z.re - step_size * z.norm_sqr() / 2.0).fold(f64::INFINITY, f64::min)
}

/// Whether small steps, or whole regressions, shrink every mode of `a`.
pub fn is_stable(rough: &Rough, a: &Matrix, eigenvalues: &[Complex]) -> bool {
    least_decay(rough, eigenvalues) > f64::EPSILON * a.rows() as f64 * a.max_abs()
}

/// Whether they make some mode grow. A mode that stands still, as on a line of fixed points, does neither.
pub fn is_unstable(rough: &Rough, a: &Matrix, eigenvalues: &[Complex]) -> bool {
    least_decay(rough, eigenvalues) < -RESOLUTION * a.max_abs()
}

/// Searches from the greedy policies of `points` for one whose own update is unstable. That rules out a contraction.
pub fn has_unstable_policy<'a>(rough: &Rough, points: impl Iterator<Item = &'a Vec<f64>>) -> bool {
    let mut seen: BTreeSet<Choices> = BTreeSet::new();
    for point in points {
        let mut choices = rough.greedy(point);
        for _ in 0..MOST_IMPROVEMENTS {
            if !seen.insert(choices.clone()) {
                break;
            }
            let a = rough.policy_matrix(&choices);
            let Some(eigenvalues) = a.eigenvalues() else { break };
            if !is_stable(rough, &a, &eigenvalues) {
                return true;
            }
            // To first order, each state's choice moves the leading eigenvalue left by (ℓ·gₛ)(φ·v).
            let Some(mode) = Mode::leading(&a, &eigenvalues) else { break };
            let inflows = rough.bootstrap.t_times(&mode.left);
            let values = rough.features.times(&mode.right);
            choices = rough.best_choices(|state, choice| inflows[(state, 0)] * values[(choice, 0)]);
        }
    }
    false
}
