//! Sparse solves in doubles.
//!
//! A chain that mixes fast fills its LU factors but suits a Krylov method, and one that mixes slowly has small
//! separators and sparse factors. So a large system tries BiCGSTAB briefly, and is factored if that stalls.

use surestep_linalg::{SparseLu, add_scaled, dot, length};

use crate::{Matrix, Sparse};

const LARGEST_FACTORED_AT_ONCE: usize = 300;
const MOST_ITERATIONS: usize = 300;

pub fn solve(system: &Sparse<f64>, right: &Matrix) -> Option<Matrix> {
    let size = system.size();
    if size > LARGEST_FACTORED_AT_ONCE {
        let columns: Option<Vec<_>> = (0..right.columns()).map(|at| bicgstab(system, &right.column(at))).collect();
        if let Some(columns) = columns {
            return Some(Matrix::from_fn(size, right.columns(), |row, column| columns[column][row]));
        }
    }
    SparseLu::new(size, &mut system.entries().map(|(row, column, value)| (row, column, *value)))?.solve(right)
}

/// Van der Vorst's stabilised biconjugate gradients, to a residual at rounding level.
fn bicgstab(system: &Sparse<f64>, right: &[f64]) -> Option<Vec<f64>> {
    // A dense shadow residual avoids the breakdown that a sparse right-hand side would cause.
    let shadow: Vec<f64> = (0..right.len()).map(|at| 1.0 + (at as f64).sin() / 2.0).collect();
    let mut x = vec![0.0; right.len()];
    let mut residual = right.to_vec();
    let mut direction = right.to_vec();
    let mut rho = dot(&shadow, &residual);
    for _ in 0..MOST_ITERATIONS {
        let scale = length(right) + length(&x);
        if length(&residual) <= 1e-16 * scale {
            let mut true_residual = system.apply(&x);
            add_scaled(&mut true_residual, -1.0, right);
            return (length(&true_residual) <= 1e-14 * scale).then_some(x);
        }
        let image = system.apply(&direction);
        let alpha = rho / dot(&shadow, &image);
        add_scaled(&mut x, alpha, &direction);
        add_scaled(&mut residual, -alpha, &image);
        let second = system.apply(&residual);
        let omega = dot(&second, &residual) / dot(&second, &second).max(f64::MIN_POSITIVE);
        add_scaled(&mut x, omega, &residual);
        add_scaled(&mut residual, -omega, &second);
        let previous = std::mem::replace(&mut rho, dot(&shadow, &residual));
        let beta = rho / previous * alpha / omega;
        add_scaled(&mut direction, -omega, &image);
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + beta * *d);
    }
    None
}
