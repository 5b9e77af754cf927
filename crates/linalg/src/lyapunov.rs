//! Lyapunov equations by Newton's iteration for the matrix sign (Roberts' method).

use crate::Matrix;

const MOST_ITERATIONS: usize = 60;

/// The iteration B ← (cB + (cB)⁻¹)/2, kept so that it can be replayed on any right-hand side.
pub struct SignIteration {
    /// The scale c and the inverse of cB at each step.
    steps: Vec<(f64, Matrix)>,
    sign: Matrix,
}

impl SignIteration {
    /// Runs the iteration. It fails when an eigenvalue is on the imaginary axis as far as doubles can tell.
    pub fn new(matrix: &Matrix) -> Option<Self> {
        let mut sign = matrix.clone();
        let mut steps = Vec::new();
        let mut change = f64::INFINITY;
        for _ in 0..MOST_ITERATIONS {
            let inverse = sign.inverse()?;
            let scale = if change > 1e-2 { inverse.norm().sqrt() / sign.norm().sqrt() } else { 1.0 };
            let inverse = inverse.scaled(scale.recip());
            let next = inverse.plus(scale, &sign).scaled(0.5);
            // Convergence is quadratic, so one step after a change of 1e-7 reaches rounding level.
            let finished = change < 1e-7;
            change = next.plus(-1.0, &sign).norm() / next.norm();
            sign = next;
            steps.push((scale, inverse));
            if finished || change < 1e-14 {
                return Some(Self { steps, sign });
            }
        }
        None
    }

    /// The sign of B: +1 on the invariant subspace with Re z > 0, and −1 on the one with Re z < 0.
    pub fn sign(&self) -> &Matrix {
        &self.sign
    }

    /// Whether every eigenvalue of B has a positive real part.
    pub fn is_stable(&self) -> bool {
        self.sign.shifted(-1.0).max_abs() < 1e-3
    }

    /// For stable B, the X with BᵀX + XB = `right`.
    ///
    /// Otherwise X solves that equation on the stable subspace, and the one for −B on the unstable subspace.
    pub fn solve(&self, right: &Matrix) -> Matrix {
        let replay =
            |x: Matrix, (scale, inverse): &(f64, Matrix)| x.plus(1.0, &x.congruent(inverse)).scaled(scale / 2.0);
        self.steps.iter().fold(right.clone(), replay).plus_transpose().scaled(0.25)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solution_satisfies_the_equation() {
        let b = Matrix::new(3, 3, vec![0.01, 5.0, 0.0, -3.0, 0.02, 7.0, 0.0, 0.0, 40.0]);
        let iteration = SignIteration::new(&b).unwrap();
        assert!(iteration.is_stable());
        let x = iteration.solve(&Matrix::identity(3));
        assert!(x.times(&b).plus_transpose().shifted(-1.0).max_abs() < 1e-10);
    }

    #[test]
    fn an_unstable_matrix_is_told_apart() {
        assert!(!SignIteration::new(&Matrix::new(2, 2, vec![1.0, 9.0, 0.0, -0.5])).unwrap().is_stable());
        assert!(SignIteration::new(&Matrix::new(2, 2, vec![0.0, 1.0, -1.0, 0.0])).is_none());
    }
}
