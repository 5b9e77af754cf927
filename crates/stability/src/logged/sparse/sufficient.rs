//! Sufficient conditions for convergence, each checked by a factorisation.
//!
//! Exactly dependent features make every form here singular, so each is factored with its rounding δ added to the
//! diagonal. Success for F − εC + δI shows xᵀFx > ε xᵀCx − 2δ|x|². That is positive on the span of the features if ε
//! exceeds 2δ over their least variance, and the next features have no part outside the span.

use surestep_linalg::{Matrix, SparseCholesky, SparseLu, Unfactored, length};

use super::super::reduced::{DEPENDENT, MOST_NOISE_SHARE, NOISE};
use super::super::sampled::two_digits;
use super::Obstacle;
use super::arnoldi::random_vector;
use super::sums::{Entry, Sums, cholesky, solve};

/// σ in (C + σI)⁻¹: far above rounding, and far below the variances that can be confirmed.
const SHIFT: f64 = 1e-11;
/// A power iteration from a random start is within a factor of 2 after this many rounds, but for a chance below 10⁻⁶.
const POWER_ROUNDS: usize = 30;
/// Next features that reach no further than this into a dependence are in the span, but for rounding.
const LEAK: f64 = 1e-9;
const STEP_SIZE_TRIALS: i32 = 4;

/// The span of the features, once it is known to hold the next features and to have no doubtful direction.
pub struct Span {
    /// The factor of C + σI.
    pub factor: SparseCholesky,
    /// ε, which covers the rounding and the noise in the features.
    margin: f64,
}

impl From<Unfactored> for Obstacle {
    fn from(cause: Unfactored) -> Self {
        match cause {
            Unfactored::Indefinite => Self::NoCondition,
            Unfactored::TooDense => Self::TooDense,
        }
    }
}

impl Span {
    pub fn new(sums: &Sums) -> Result<Self, Obstacle> {
        let factor = cholesky(sums.c.size(), sums.c.entries(1.0), SHIFT).map_err(|cause| match cause {
            Unfactored::Indefinite => Obstacle::FaintDirection,
            Unfactored::TooDense => Obstacle::TooDense,
        })?;
        // Each variance v has v/(v + σ)² ≤ 2 · gain, so it is a dependence, or at least about 1/(2 · gain).
        let gain = faintness(sums, &factor).filter(|gain| 2.0 * gain * SHIFT * SHIFT <= DEPENDENT);
        let gain = gain.ok_or(Obstacle::FaintDirection)?;
        if !leak(sums, &factor).is_some_and(|leak| leak <= LEAK) {
            return Err(Obstacle::OutsideSpan);
        }
        let noise = if sums.is_whole { 0.0 } else { (NOISE * (2.0 * gain).sqrt()).min(MOST_NOISE_SHARE) };
        Ok(Self { factor, margin: 8.0 * sums.rounding * gain + 2.0 * noise })
    }

    /// Whether A + Aᵀ − αG is positive on the span. At α = 0 TD then converges, and otherwise α is stable in mean square.
    pub fn check_td(&self, sums: &Sums, step_size: f64) -> Result<(), Obstacle> {
        let symmetric =
            sums.a.entries(1.0).map(|(i, j, value)| (i.max(j), i.min(j), if i == j { 2.0 * value } else { value }));
        let sampling = sums.update_square.entries(-step_size).filter(|_| step_size > 0.0);
        cholesky(sums.c.size(), symmetric.chain(sums.c.entries(-self.margin)).chain(sampling), sums.rounding)?;
        Ok(())
    }

    /// Half of the first step size that is confirmed, among a few.
    pub fn safe_step_size(&self, sums: &Sums) -> Option<f64> {
        let mut trials = (0..STEP_SIZE_TRIALS).map(|trial| 0.5 / sums.largest_row / 8f64.powi(trial));
        two_digits(trials.find(|&step_size| self.check_td(sums, step_size).is_ok())? / 2.0)
    }

    /// Whether xᵀCx + yᵀCy > 2xᵀBy on the span, so that a round of fitted evaluation shrinks every error in the norm of C.
    pub fn check_fitted(&self, sums: &Sums) -> Result<(), Obstacle> {
        let size = sums.c.size();
        let moved = |down: usize, right: usize| move |(i, j, value): Entry| (i + down, j + right, value);
        let diagonal = |by: usize| sums.c.entries(1.0 - self.margin).map(moved(by, by));
        let entries = diagonal(0).chain(diagonal(size)).chain(sums.b.entries(1.0).map(moved(size, 0)));
        cholesky(2 * size, entries, sums.rounding)?;
        Ok(())
    }
}

/// The largest eigenvalue of (C + σI)⁻¹C(C + σI)⁻¹, by the power iteration.
fn faintness(sums: &Sums, factor: &SparseCholesky) -> Option<f64> {
    let mut vector = random_vector(sums.c.size());
    let mut gain = 0.0;
    for _ in 0..POWER_ROUNDS {
        let size = length(&vector);
        vector.iter_mut().for_each(|entry| *entry /= size);
        vector = solve(factor, sums.c.times(&solve(factor, vector)?))?;
        gain = length(&vector).max(gain);
    }
    Some(gain)
}

/// The largest entry of Bz, for the part z of a random vector that lies in the dependences of the features.
fn leak(sums: &Sums, factor: &SparseCholesky) -> Option<f64> {
    let mut vector = random_vector(sums.c.size());
    for _ in 0..6 {
        let in_span = solve(factor, sums.c.times(&vector))?;
        vector.iter_mut().zip(in_span).for_each(|(entry, part)| *entry -= part);
    }
    Some(Matrix::vector(sums.b.times(&vector)).max_abs())
}

/// For tables and aggregations, where C = I: whether some v > 0 has |B|v < v.
///
/// Then B has a spectral radius below 1, and A is an H-matrix with a positive diagonal, so both iterations converge.
pub fn is_dominated(sums: &Sums) -> bool {
    let size = sums.c.size();
    let absolute = || sums.b.entries(1.0).map(|(i, j, value)| (i, j, value.abs()));
    let dominating = || {
        let mut comparison = absolute().map(|(i, j, value)| (i, j, -value)).chain(sums.c.entries(1.0));
        SparseLu::new(size, &mut comparison)?.solve(&Matrix::vector(sums.sizes.clone()))
    };
    let Some(vector) = (sums.c.count() == size).then(dominating).flatten() else { return false };
    let mut image = vec![0.0; size];
    absolute().for_each(|(i, j, value)| image[i] += value * vector[(j, 0)]);
    let slack = 1.0 + 4.0 * (sums.rounding + if sums.is_whole { 0.0 } else { NOISE });
    image.iter().zip(vector.entries()).all(|(image, entry)| *entry > 0.0 && slack * image < *entry)
}
