//! Convergence from A + Aᵀ ≻ 0, which holds for on-policy TD and for ETD.
//!
//! It needs no Lyapunov equation, so it serves where nearly dependent features, or state weights of very different
//! sizes, put A beyond doubles. The witness is then refined in exact arithmetic, about twelve digits in each round.

use surestep_linalg::Matrix;
use surestep_model::certificate::matrix;
use surestep_numeric::{Dense, Evidence, ExactMatrix, Number, Rational, round_down};
use surestep_verify::format::{Split, Starts, Witness};

use super::Search;
use crate::lyapunov::whitening;
use crate::spectrum::{spectral_radius, step_size_limit};
use crate::{Decision, Verdict};

const MOST_ROUNDS: usize = 10;
/// The limit on one round, in word multiplications.
const MOST_WORK: usize = 4_000_000_000;

/// Binary places of A that leave TᵀAT untouched.
fn places_for(t: &Matrix) -> usize {
    (2.0 * t.norm().log2() + 4.0 * (t.rows() as f64).log2() + 64.0).clamp(0.0, 8_000.0) as usize
}

/// `t` times the whitening of S = `form`(A·t, t), repeated until S is well conditioned.
fn refined(
    a: &ExactMatrix,
    mut t: ExactMatrix,
    form: impl Fn(&ExactMatrix, &ExactMatrix) -> Matrix,
) -> Option<ExactMatrix> {
    let size = a.shape().0;
    for _ in 0..MOST_ROUNDS {
        let a = a.truncated(places_for(&t.to_doubles()));
        if size.pow(3) * (a.words() + t.words()) * t.words() > MOST_WORK {
            return None;
        }
        let s = form(&a.times(&t), &t);
        let with_diagonal_times =
            |factor: f64| Matrix::from_fn(size, size, |i, j| s[(i, j)] * if i == j { factor } else { 1.0 });
        let is_clear = whitening(&with_diagonal_times(1.0 - 1e-6)).is_some();
        t = t.times(&ExactMatrix::from_doubles(&whitening(&with_diagonal_times(1.0 + 1e-14 * size as f64))?)?);
        if is_clear {
            return Some(t);
        }
    }
    None
}

impl Search<'_, '_> {
    pub(super) fn prove_euclidean_contraction(&mut self) -> Option<Decision> {
        let normals = self.left_null_space().filter(|normals| normals.t_times(&self.update.b).is_zero())?;
        let (size, count) = normals.shape();
        let (a, split) = if count == 0 {
            (self.update.a.clone(), None)
        } else {
            let shift = normals.scaled(&round_down(
                spectral_radius(&self.eigenvalues) / 2.0 / normals.to_doubles().norm().powi(2),
                1,
            )?);
            let split = Split {
                normals: matrix(normals),
                coupling: matrix(&ExactMatrix::eye(count, count).scaled(&Rational::ZERO)),
                shift: matrix(&shift),
            };
            (self.update.a.plus(&Rational::ONE, &shift.times(&normals.transposed())), Some(split))
        };
        let doubles = a.to_doubles();
        let scales =
            Matrix::from_fn(
                size,
                size,
                |i, j| if i == j { (-doubles[(i, i)].log2() / 2.0).round().exp2() } else { 0.0 },
            );
        let symmetric_part = |image: &ExactMatrix, t: &ExactMatrix| {
            let half = t.t_times(image);
            half.plus(&Rational::ONE, &half.transposed()).to_doubles()
        };
        let t = refined(&a, ExactMatrix::from_doubles(&scales)?, symmetric_part)?;
        // With Tᵀ(A + Aᵀ)T = I, the form A + Aᵀ − αAᵀA is positive definite for α < 1/‖AT‖².
        let stretch = a.truncated(places_for(&t.to_doubles())).times(&t).to_doubles().svd()?.values[0];
        let step_size = round_down(0.9 / stretch / stretch, 2)?;
        let alpha = step_size.to_double();
        let t = refined(&a, t, |image, t| {
            symmetric_part(image, t).plus(-alpha, &image.to_doubles().t_times(&image.to_doubles()))
        })?;
        let precision = places_for(&t.to_doubles().scaled(alpha.sqrt().recip()));
        let preconditioner = matrix(&t.truncated(places_for(&doubles)));
        let witness = Witness::Contraction {
            split,
            norm: matrix(&ExactMatrix::eye(size, size)),
            precision: precision as u32,
            preconditioner,
        };
        self.prove(Starts::EveryStart, Some(&step_size), witness).then(|| Decision {
            step_size_limit: Some(step_size_limit(&self.eigenvalues).max(alpha)),
            proved_step_size: Some(step_size),
            deflated: Some(doubles),
            ..Decision::new(Verdict::Converges, Evidence::Proved)
        })
    }
}
