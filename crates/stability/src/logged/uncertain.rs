//! Where the eigenvalues are, for every matrix that differs from a computed one by no more than its error.
//!
//! Computed eigenvalues cannot tell: an error ε moves one of a Jordan block of size k by ε^(1/k), and in any direction.
//! So they only suggest a verdict, and a quadratic form must confirm it. For symmetric Q and every error E,
//! QE + EᵀQ ⪰ −(Q·left·Q + right). If QA + AᵀQ exceeds that, then each A + E has as many eigenvalues left of the
//! imaginary axis as Q has negative ones, and none on it (the inertia theorem of Ostrowski and Schneider).

use surestep_linalg::{Matrix, SignIteration};
use surestep_numeric::Number;

use crate::Verdict;
use crate::lyapunov::{expansion, separating_rates, whitening};
use crate::spectrum::spectral_radius;

const MOST_RICCATI_ROUNDS: usize = 12;
/// A form is sought for this many times the error, which leaves room for the rounding of its own check.
const HEADROOM: f64 = 1.25;

/// The errors E = LΔRᵀ with ‖Δ‖ ≤ 1. Unlike a norm, this lets faint directions have small errors.
pub struct ErrorBound {
    /// LLᵀ.
    pub left: Matrix,
    /// RRᵀ.
    pub right: Matrix,
}

impl ErrorBound {
    /// A bound on these errors plus any between −`more` and `more`.
    pub fn plus(&self, more: &Matrix) -> Self {
        Self { left: self.left.plus(1.0, more), right: self.right.plus(1.0, more) }
    }

    /// The errors of TᵀAT.
    pub fn congruent(&self, t: &Matrix) -> Self {
        Self { left: self.left.congruent(t), right: self.right.congruent(t) }
    }

    /// ‖Rᵀ · `inverse` · L‖. If that is below 1, no error makes the matrix with this inverse singular.
    pub fn gain(&self, inverse: &Matrix) -> Option<f64> {
        Some(spectral_radius(&self.right.congruent(inverse).times(&self.left).eigenvalues()?).sqrt())
    }

    /// The most that an error takes from QA + AᵀQ.
    fn effect(&self, form: &Matrix) -> Matrix {
        self.left.congruent(form).plus(1.0, &self.right)
    }
}

pub fn is_positive_definite(matrix: &Matrix) -> bool {
    whitening(matrix).is_some()
}

/// The verdict on u̇ = −(`a` + E)u, if no error E brings an eigenvalue to the imaginary axis.
fn by_half_plane(a: &Matrix, error: &ErrorBound) -> Option<Verdict> {
    if is_positive_definite(&a.plus_transpose().plus(-1.0, &error.left).plus(-1.0, &error.right)) {
        return Some(Verdict::Converges);
    }
    let iteration = SignIteration::new(a)?;
    // With the spectral projectors P±, the form below has QA + AᵀQ = P₊ᵀWP₊ + P₋ᵀWP₋, which is at least W/2.
    let weight = if iteration.is_stable() { HEADROOM } else { 2.0 * HEADROOM };
    let mut effect = error.right.clone();
    // A fixed-point iteration for the Riccati equation QA + AᵀQ = weight · effect(Q).
    for _ in 0..MOST_RICCATI_ROUNDS {
        let form = iteration.solve(&effect).times(iteration.sign()).plus_transpose().scaled(weight / 2.0);
        effect = Some(error.effect(&form)).filter(Matrix::is_finite)?;
        if !is_positive_definite(&expansion(a, &form).plus(-1.0, &effect)) {
            continue;
        }
        if iteration.is_stable() {
            return is_positive_definite(&form).then_some(Verdict::Converges);
        }
        let on_unstable_part = form.congruent(&iteration.sign().shifted(-1.0));
        let trace: f64 = (0..a.rows()).map(|at| on_unstable_part[(at, at)]).sum();
        return (trace < 0.0).then_some(Verdict::Diverges);
    }
    None
}

/// The verdict on u ← (`m` + E)u, if no error E brings an eigenvalue to the unit circle.
fn by_unit_circle(m: &Matrix, error: &ErrorBound) -> Option<Verdict> {
    // Cayley's map 2F − I with F = (I + M)⁻¹ takes the disc to the right half-plane. By Woodbury's identity, an error
    // LΔRᵀ in M changes F by FLΔ′RᵀF, with ‖Δ′‖ ≤ 1/(1 − gain).
    let inverse = m.shifted(1.0).inverse()?;
    let factor = 2.0 / (1.0 - error.gain(&inverse).filter(|&gain| gain < 1.0)?);
    let mapped = ErrorBound {
        left: error.left.congruent(&inverse.transposed()).scaled(factor),
        right: error.right.congruent(&inverse).scaled(factor),
    };
    by_half_plane(&inverse.scaled(2.0).shifted(-1.0), &mapped)
}

/// The verdict that `beyond(margin)` confirms, where `excesses` say how far each eigenvalue is past the edge.
///
/// Convergence is checked at the edge. Divergence is checked in a gap past it, where eigenvalues on the edge do no harm.
fn confirmed(excesses: impl Iterator<Item = f64>, beyond: impl Fn(f64) -> Option<Verdict>) -> Verdict {
    let mut excesses: Vec<f64> = excesses.filter(|&excess| excess > 0.0).collect();
    excesses.sort_by(|one, other| other.total_cmp(one));
    if excesses.is_empty() && beyond(0.0) == Some(Verdict::Converges) {
        Verdict::Converges
    } else if separating_rates(&excesses).iter().any(|margin| beyond(margin.to_double()) == Some(Verdict::Diverges)) {
        Verdict::Diverges
    } else {
        Verdict::Undecided
    }
}

/// The verdict on w ← w − α(`a` + E)w at small α that holds for every error E, from the real parts of its eigenvalues.
pub fn of_small_steps(a: &Matrix, error: &ErrorBound, real_parts: impl Iterator<Item = f64>) -> Verdict {
    confirmed(real_parts.map(|part| -part), |rate| by_half_plane(&a.shifted(rate), error))
}

/// The same for w ← (`m` + E)w, from the moduli of its eigenvalues. `error(r)` holds for those of modulus r.
pub fn of_iteration(m: &Matrix, error: impl Fn(f64) -> ErrorBound, moduli: impl Iterator<Item = f64>) -> Verdict {
    confirmed(moduli.map(|modulus| modulus - 1.0), |margin| {
        let radius = 1.0 + margin;
        let ErrorBound { left, right } = error(radius);
        let scaled = ErrorBound { left: left.scaled(radius.recip()), right: right.scaled(radius.recip()) };
        by_unit_circle(&m.scaled(radius.recip()), &scaled)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ball(radius: f64) -> ErrorBound {
        let side = Matrix::identity(2).scaled(radius);
        ErrorBound { left: side.clone(), right: side }
    }

    fn jordan_block(eigenvalue: f64) -> Matrix {
        Matrix::new(2, 2, vec![eigenvalue, 1.0, 0.0, eigenvalue])
    }

    #[test]
    fn a_jordan_block_is_decided_only_beyond_the_square_root_of_the_error() {
        // An error of 10⁻⁸ in the corner moves the eigenvalues by 10⁻⁴, along either axis.
        for (distance, inside, outside) in
            [(0.9e-4, Verdict::Undecided, Verdict::Undecided), (5e-4, Verdict::Converges, Verdict::Diverges)]
        {
            for (side, expected) in [(distance, inside), (-distance, outside)] {
                assert_eq!(of_small_steps(&jordan_block(side), &ball(1e-8), [side; 2].into_iter()), expected);
                let modulus = 1.0 - side;
                assert_eq!(of_iteration(&jordan_block(modulus), |_| ball(1e-8), [modulus; 2].into_iter()), expected);
            }
        }
    }
}
