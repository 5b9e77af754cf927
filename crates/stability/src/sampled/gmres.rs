//! Restarted GMRES (Saad and Schultz, 1986), with the preconditioner on the right.

use surestep_linalg::{Matrix, add_scaled, dot, length};

/// The basis holds at most this many numbers, unless that is fewer than the shortest cycle needs.
const BASIS_ENTRIES: usize = 1 << 24;
const SHORTEST_CYCLE: usize = 20;
const LONGEST_CYCLE: usize = 300;
/// A cycle that leaves more than this share of the residual is the last.
const STAGNANT: f64 = 0.9;

/// A linear system, whose unknowns are the entries of a matrix.
pub trait System {
    fn apply(&self, unknowns: &Matrix) -> Matrix;
    /// An approximate inverse of `apply`.
    fn precondition(&self, residual: &Matrix) -> Option<Matrix>;
    /// Whether there is work left for a step that also orthogonalises against `basis_size` vectors.
    fn may_step(&self, basis_size: usize) -> bool;
}

/// Improves `guess` until its residual is below `tolerance`, or stops falling. The caller must judge the result.
pub fn solve(system: &impl System, right: &Matrix, mut guess: Matrix, tolerance: f64) -> Matrix {
    let mut previous = f64::INFINITY;
    loop {
        let residual = right.plus(-1.0, &system.apply(&guess));
        let size = length(residual.entries());
        if !(size > tolerance && size < STAGNANT * previous) {
            return guess;
        }
        let Some(correction) = cycle(system, &residual, tolerance) else { return guess };
        add_scaled(guess.entries_mut(), 1.0, correction.entries());
        previous = size;
    }
}

/// The correction that leaves the least of `residual`, within one Krylov space.
fn cycle(system: &impl System, residual: &Matrix, tolerance: f64) -> Option<Matrix> {
    let most_steps = (BASIS_ENTRIES / residual.entries().len()).clamp(SHORTEST_CYCLE, LONGEST_CYCLE);
    let size = length(residual.entries());
    let mut basis = vec![residual.scaled(size.recip())];
    // Givens rotations turn the Hessenberg matrix into these columns of a triangle, and the residual into `target`.
    let mut columns: Vec<Vec<f64>> = Vec::new();
    let mut rotations: Vec<(f64, f64)> = Vec::new();
    let mut target = vec![size];
    for step in 0..most_steps {
        if !system.may_step(basis.len()) {
            break;
        }
        let mut image = system.apply(&system.precondition(&basis[step])?);
        let mut column = Vec::new();
        for vector in &basis {
            let overlap = dot(vector.entries(), image.entries());
            add_scaled(image.entries_mut(), -overlap, vector.entries());
            column.push(overlap);
        }
        for (at, (cosine, sine)) in rotations.iter().enumerate() {
            let upper = column[at];
            column[at] = cosine * upper + sine * column[at + 1];
            column[at + 1] = cosine * column[at + 1] - sine * upper;
        }
        let rest = length(image.entries());
        let pivot = column[step].hypot(rest);
        if !pivot.is_normal() {
            break;
        }
        let cosine = column[step] / pivot;
        let sine = rest / pivot;
        column[step] = pivot;
        columns.push(column);
        rotations.push((cosine, sine));
        target.push(-sine * target[step]);
        target[step] *= cosine;
        if target[step + 1].abs() <= tolerance {
            break;
        }
        basis.push(image.scaled(rest.recip()));
    }
    let mut combination = Matrix::zeros(residual.rows(), residual.columns());
    for (at, column) in columns.iter().enumerate().rev() {
        let coefficient = target[at] / column[at];
        add_scaled(&mut target[..at], -coefficient, column);
        add_scaled(combination.entries_mut(), coefficient, basis[at].entries());
    }
    system.precondition(&combination)
}
