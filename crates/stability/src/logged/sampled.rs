//! A step size for updates on rows that are drawn from the log at random, as from a replay buffer.
//!
//! A row multiplies the difference e of two runs by I − αAₜ. Let G ⪰ E[AₜᵀAₜ], and let Q ≻ 0 have the largest eigenvalue q.
//! Then a step lowers E[eᵀQe] by at least α eᵀ(QA + AᵀQ − αqG)e, and α is stable in mean square while that matrix is
//! positive definite. The mean of several rows has a smaller second moment, so this holds for minibatches too.

use surestep_linalg::{Matrix, SignIteration};
use surestep_numeric::{Number, round_down};

use super::uncertain::is_positive_definite;
use crate::lyapunov::{expansion, whitening};
use crate::spectrum::spectral_radius;

/// Two digits of `value`. One that is round but for rounding stays so, in whichever order the rows were added.
pub fn two_digits(value: f64) -> Option<f64> {
    Some(round_down(value * (1.0 + 1e-6), 2)?.to_double())
}

/// About half the longer of two limits, where the bound falls fastest. `None` if doubles can confirm neither.
pub fn safe_step_size(a: &Matrix, update_square: &Matrix) -> Option<f64> {
    let limits = [limit_by_length(a, update_square), limit_by_lyapunov(a, update_square)];
    two_digits(limits.into_iter().flatten().filter(|limit| limit.is_normal()).reduce(f64::max)? / 2.0)
}

/// With Q = I, which needs A + Aᵀ ≻ 0.
fn limit_by_length(a: &Matrix, update_square: &Matrix) -> Option<f64> {
    Some(spectral_radius(&update_square.congruent(&whitening(&a.plus_transpose())?).eigenvalues()?).recip())
}

/// With the Q that solves QA + AᵀQ = G, so that the limit is 1/q.
fn limit_by_lyapunov(a: &Matrix, update_square: &Matrix) -> Option<f64> {
    let form = SignIteration::new(a).filter(SignIteration::is_stable)?.solve(update_square);
    let largest = spectral_radius(&form.eigenvalues()?);
    // Half of the limit is what will be used.
    is_positive_definite(&expansion(a, &form).plus(-0.5, update_square)).then_some(largest.recip())
}
