//! How slow a target network must be.
//!
//! K steps of size α towards a frozen target multiply the error by M + (I − αC)ᴷ(I − M), where M = I − C⁻¹A is a round
//! of fitted evaluation.

use surestep_linalg::Matrix;

use super::sampled::two_digits;
use crate::spectrum::spectral_radius;

/// The share of fitted evaluation's margin that an unfinished fit may use.
const UNFINISHED: f64 = 0.01;

/// Steps on the whole log, between two copies to the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// The size of each step.
    pub step_size: f64,
    /// How many steps.
    pub period: u64,
}

/// A schedule under which the error shrinks, given the `radius` of M.
pub fn schedule(a: &Matrix, c: &Matrix, radius: f64) -> Option<Schedule> {
    let svd = c.svd()?;
    let variances = &svd.values;
    let size = variances.len();
    let step_size = two_digits(variances[0].recip())?;
    let turned = a.congruent(&svd.right);
    let shrinks = |period: f64| {
        let fitted = |at: usize| -(period * (-(step_size * variances[at]).min(1.0)).ln_1p()).exp_m1();
        let moved =
            Matrix::from_fn(size, size, |i, j| fitted(i) * turned[(i, j)] / (variances[i] * variances[j]).sqrt());
        moved.scaled(-1.0).shifted(1.0).eigenvalues().is_some_and(|it| spectral_radius(&it) <= 1f64.midpoint(radius))
    };
    let least = -(UNFINISHED * (1.0 - radius)).ln() / (step_size * variances[size - 1]);
    let mut periods = [1.0, 4.0].into_iter().filter_map(|times| Some(two_digits(1.1 * times * least)?.ceil()));
    let period = periods.find(|&period| period < 1e15 && shrinks(period))?;
    Some(Schedule { step_size, period: period as u64 })
}
