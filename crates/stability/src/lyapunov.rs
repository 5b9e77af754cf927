//! Quadratic forms that show growth or contraction, found in doubles.

use surestep_linalg::{Matrix, SignIteration};
use surestep_numeric::Rational;

/// Rates ε in gaps of the spectrum: in the widest gap, and below every one of `growth_rates`, which descend.
pub fn separating_rates(growth_rates: &[f64]) -> Vec<Rational> {
    let gaps: Vec<(f64, f64)> =
        growth_rates.iter().copied().zip(growth_rates.iter().copied().skip(1).chain([0.0])).collect();
    let widest = gaps.iter().max_by(|one, other| (one.0 - one.1).total_cmp(&(other.0 - other.1)));
    let simple_rate = |&(high, low): &(f64, f64)| {
        let [low, high] = [1.0, 2.0].map(|thirds| Rational::try_from(low + thirds * (high - low) / 3.0).ok());
        Some(Rational::simplest_in(low?, high?))
    };
    let mut rates: Vec<Rational> = widest.into_iter().chain(gaps.last()).filter_map(simple_rate).collect();
    rates.dedup();
    rates
}

/// A symmetric Q with BᵀQ + QB ≻ 0 and uᵀQu < 0, if `increment` has a clear part on which B is unstable.
pub fn growth_form(b: &Matrix, increment: &Matrix) -> Option<Matrix> {
    let iteration = SignIteration::new(b)?;
    let x = iteration.solve(&Matrix::identity(b.rows()));
    // With P± the spectral projectors, Q = P₊ᵀXP₊ − κP₋ᵀXP₋ gives BᵀQ + QB = P₊ᵀP₊ + κP₋ᵀP₋.
    let [stable, unstable] = [0.5, -0.5].map(|half| x.congruent(&iteration.sign().scaled(half).shifted(0.5)));
    let direction = increment.scaled(increment.max_abs().recip());
    let [on_stable, on_unstable] = [&stable, &unstable].map(|part| part.congruent(&direction)[(0, 0)]);
    let weight = (4.0 * on_stable / on_unstable).max(1.0);
    (on_unstable > 0.0 && weight < 1e12).then(|| stable.plus(-weight, &unstable).plus_transpose())
}

/// BᵀQ + QB.
pub fn expansion(b: &Matrix, form: &Matrix) -> Matrix {
    form.times(b).plus_transpose()
}

/// An R such that Q = RᵀR has AᵀQ + QA − αAᵀQA = I.
pub fn contraction_norm(a: &Matrix, step_size: f64) -> Option<Matrix> {
    // With F = (I − αA/2)⁻¹, that equation is (AF)ᵀQ + Q(AF) = FᵀF.
    let f = a.scaled(-step_size / 2.0).shifted(1.0).inverse()?;
    let iteration = SignIteration::new(&a.times(&f)).filter(SignIteration::is_stable)?;
    Some(iteration.solve(&f.t_times(&f)).cholesky()?.transposed())
}

/// AᵀQ + QA − αAᵀQA for Q = RᵀR.
pub fn contraction(a: &Matrix, norm: &Matrix, step_size: f64) -> Matrix {
    let image = norm.times(a);
    image.t_times(&norm.plus(-step_size / 2.0, &image)).plus_transpose()
}

/// A triangular T with TᵀST = I, if S is positive definite in doubles.
pub fn whitening(s: &Matrix) -> Option<Matrix> {
    let size = s.rows();
    let scales: Vec<f64> = (0..size).map(|at| s[(at, at)].sqrt().recip()).collect();
    let inverse = Matrix::from_fn(size, size, |i, j| scales[i] * s[(i, j)] * scales[j]).cholesky()?.inverse()?;
    Some(Matrix::from_fn(size, size, |i, j| if j >= i { scales[i] * inverse[(j, i)] } else { 0.0 }))
        .filter(Matrix::is_finite)
}
