//! The step-size limit in mean square on independent draws.
//!
//! With one state, the decrease of a form is αL(Q) − α²K(Q). Both L⁻¹ and K keep matrices positive semidefinite, so
//! the second moment contracts exactly when α is below 1/ρ(L⁻¹K).

use surestep_linalg::{Matrix, dot};

use super::equation::Averaged;
use super::moment::{Factors, SecondMoment};

const MOST_ARNOLDI_STEPS: usize = 200;

/// The limit of a process of one state.
pub fn limit(moment: &SecondMoment, averaged: &Averaged) -> Option<f64> {
    let noise = |form: &Matrix| {
        let only_k = Factors { constant: 0.0, linear: 0.0, quadratic: -1.0 };
        moment.mean_form(&moment.decrease(&moment.everywhere(form), only_k), &averaged.shares)
    };
    perron_root(moment.weight_count(), |form| averaged.lyapunov.solve(&noise(form))).map(f64::recip)
}

/// The spectral radius of a positive map on symmetric matrices, by Arnoldi's method from the identity.
fn perron_root(size: usize, map: impl Fn(&Matrix) -> Matrix) -> Option<f64> {
    let mut basis = vec![Matrix::identity(size).scaled((size as f64).sqrt().recip())];
    let mut hessenberg = Matrix::zeros(MOST_ARNOLDI_STEPS + 1, MOST_ARNOLDI_STEPS);
    let mut previous = 0.0;
    for step in 0..MOST_ARNOLDI_STEPS {
        let mut image = map(&basis[step]);
        let length = image.norm();
        // Orthogonalising twice keeps the basis orthogonal to rounding level.
        for (row, vector) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let overlap = dot(vector.entries(), image.entries());
            hessenberg[(row, step)] += overlap;
            image = image.plus(-overlap, vector);
        }
        let exhausted = image.norm() <= 1e-11 * length;
        if exhausted || step % 8 == 7 {
            let root = Matrix::from_fn(step + 1, step + 1, |i, j| hessenberg[(i, j)]).eigenvalues()?.last()?.re;
            if exhausted || (root - previous).abs() <= 1e-8 * root {
                return (root > 0.0).then_some(root);
            }
            previous = root;
        }
        hessenberg[(step + 1, step)] = image.norm();
        basis.push(image.scaled(image.norm().recip()));
    }
    None
}
