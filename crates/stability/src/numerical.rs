//! A verdict in doubles, for updates past the size for exact work.

use surestep_linalg::Matrix;
use surestep_numeric::{Evidence, Number};

use crate::lyapunov::{contraction, contraction_norm, expansion, growth_form, separating_rates};
use crate::spectrum::{growth_rates, spectral_radius, step_size_limit};
use crate::{Cause, Decision, Verdict};

/// A + cΠ for the projector Π on directions that no increment enters. It is given the eigenvalue c there, which
/// is too small to set the step-size limit.
pub fn deflate(a: &Matrix, projector: &Matrix) -> Option<Matrix> {
    Some(a.plus(spectral_radius(&a.eigenvalues()?) / 2.0, projector))
}

/// Decides an update whose matrix `a` has no eigenvalue that is zero by construction.
///
/// Eigenvalues alone can mislead when `a` is far from normal. So a verdict needs a quadratic form that still works
/// after any change to `a` of at most `uncertainty` in the spectral norm.
pub fn decide(a: &Matrix, uncertainty: f64, first_increment: Option<&Matrix>) -> Decision {
    let mut decision = Decision::new(Verdict::Undecided, Evidence::Numerical);
    decision.eigenvalues = a.eigenvalues().unwrap_or_default();
    let rates = growth_rates(&decision.eigenvalues);
    let limit = step_size_limit(&decision.eigenvalues);
    let is_definite_despite_error =
        |s: &Matrix, form: &Matrix| s.shifted(-2.0 * uncertainty * norm_bound(form)).cholesky().is_some();
    let grows_from = |increment: &Matrix| {
        separating_rates(&rates).iter().any(|rate| {
            let b = a.shifted(rate.to_double());
            growth_form(&b, increment).is_some_and(|form| is_definite_despite_error(&expansion(&b, &form), &form))
        })
    };
    if first_increment.is_some_and(grows_from) {
        decision.verdict = Verdict::Diverges;
        decision.from_initial_weights = Some(Verdict::Diverges);
    } else if grows_from(&Matrix::from_fn(a.rows(), 1, |row, _| (row as f64 + 1.0).sin())) {
        decision.verdict = Verdict::Diverges;
        decision.from_initial_weights = first_increment.map(|_| Verdict::Undecided);
    } else {
        let norm = (rates.is_empty() && limit > 0.0).then(|| contraction_norm(a, 0.0)).flatten();
        if norm.is_some_and(|norm| is_definite_despite_error(&contraction(a, &norm, 0.0), &norm.t_times(&norm))) {
            decision.verdict = Verdict::Converges;
            decision.step_size_limit = Some(limit);
            decision.deflated = Some(a.clone());
        }
        decision.from_initial_weights = first_increment.map(|_| decision.verdict);
    }
    if decision.verdict == Verdict::Diverges {
        decision.cause = Some(Cause::Growth);
        decision.growth_rate = rates.first().copied();
    }
    decision
}

/// A bound on the spectral norm of a symmetric matrix.
fn norm_bound(matrix: &Matrix) -> f64 {
    let row_sums = (0..matrix.rows()).map(|row| matrix.row(row).iter().map(|x| x.abs()).sum());
    row_sums.fold(0.0, f64::max).min(matrix.norm())
}
