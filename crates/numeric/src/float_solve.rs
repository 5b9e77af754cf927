//! Sparse solves in doubles.
//!
//! A chain that mixes fast fills its LU factors but suits a Krylov method, and one that mixes slowly has small
//! separators and sparse factors. So a large system tries BiCGSTAB briefly, and is factored if that stalls.
//!
//! A slow chain with rare jumps has neither virtue: the jumps fill its factors, at a cost that grows with the cube of its
//! size. So the factors of the chain without them first serve as a preconditioner.

use surestep_linalg::{SparseLu, add_scaled, dot, length};

use crate::{Matrix, Sparse};

const LARGEST_FACTORED_AT_ONCE: usize = 300;
const MOST_ITERATIONS: usize = 300;
/// An entry is a rare jump if it is below this share of its row's diagonal.
const RARE: f64 = 0.03;

pub fn solve(system: &Sparse<f64>, right: &Matrix) -> Option<Matrix> {
    let size = system.size();
    let entries = || system.entries().map(|(row, column, value)| (row, column, *value));
    let iterated = |precondition: &dyn Fn(&[f64]) -> Option<Vec<f64>>| {
        let columns = (0..right.columns()).map(|at| bicgstab(system, &right.column(at), precondition));
        let columns: Vec<_> = columns.collect::<Option<_>>()?;
        Some(Matrix::from_fn(size, right.columns(), |row, column| columns[column][row]))
    };
    let without_jumps = || {
        let mut diagonal = vec![0.0; size];
        entries().filter(|(row, column, _)| row == column).for_each(|(row, _, value)| diagonal[row] = value.abs());
        let is_common = |&(row, _, value): &(usize, usize, f64)| value.abs() >= RARE * diagonal[row];
        entries().find(|entry| !is_common(entry))?;
        let factors = SparseLu::new(size, &mut entries().filter(is_common))?;
        iterated(&|vector| Some(factors.solve(&Matrix::vector(vector.to_vec()))?.column(0)))
    };
    (size > LARGEST_FACTORED_AT_ONCE)
        .then(|| iterated(&|vector| Some(vector.to_vec())).or_else(without_jumps))
        .flatten()
        .or_else(|| SparseLu::new(size, &mut entries())?.solve(right))
}

/// Van der Vorst's stabilised biconjugate gradients, to a residual at rounding level.
fn bicgstab(
    system: &Sparse<f64>,
    right: &[f64],
    precondition: &dyn Fn(&[f64]) -> Option<Vec<f64>>,
) -> Option<Vec<f64>> {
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
        let step = precondition(&direction)?;
        let image = system.apply(&step);
        let alpha = rho / dot(&shadow, &image);
        add_scaled(&mut x, alpha, &step);
        add_scaled(&mut residual, -alpha, &image);
        let step = precondition(&residual)?;
        let second = system.apply(&step);
        let omega = dot(&second, &residual) / dot(&second, &second).max(f64::MIN_POSITIVE);
        add_scaled(&mut x, omega, &step);
        add_scaled(&mut residual, -omega, &second);
        let previous = std::mem::replace(&mut rho, dot(&shadow, &residual));
        let beta = rho / previous * alpha / omega;
        add_scaled(&mut direction, -omega, &image);
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + beta * *d);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_with_rare_jumps_is_solved_with_the_factors_of_the_ring() {
        let size = 3_000;
        let moves = |jump: f64| {
            let row =
                |at: usize| vec![((at + 1) % size, 0.75), ((at + size - 1) % size, 0.249), (at * at % size, jump)];
            Sparse::from_rows((0..size).map(row)).identity_minus(&0.9999)
        };
        let (system, ring) = (moves(0.001), moves(0.0));
        let expected: Vec<f64> = (0..size).map(|at| (at as f64).cos() + (at / 500) as f64).collect();
        let right = system.apply(&expected);
        let factors = SparseLu::new(size, &mut ring.entries().map(|(i, j, value)| (i, j, *value))).unwrap();
        let by_ring = |vector: &[f64]| Some(factors.solve(&Matrix::vector(vector.to_vec()))?.column(0));
        let by_solve = solve(&system, &Matrix::vector(right.clone())).unwrap().column(0);
        for solved in [bicgstab(&system, &right, &by_ring).unwrap(), by_solve] {
            assert!(solved.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-8));
        }
    }
}
