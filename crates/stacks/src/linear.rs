//! Solves with I − γP, which is mostly zeros in a large model.

use surestep_linalg::Matrix;
use surestep_numeric::{Dense, Sparse};

const FEW_ROWS: usize = 300;
/// A matrix is sparse if it has this many entries for each one that is not zero.
const SPARSE_RATIO: usize = 10;

pub fn solve(system: &Matrix, right: &Matrix) -> Option<Matrix> {
    let filled = system.entries().iter().filter(|entry| **entry != 0.0).count();
    if system.rows() <= FEW_ROWS || filled * SPARSE_RATIO > system.entries().len() {
        return system.solve(right);
    }
    let row = |row: usize| system.row(row).iter().copied().enumerate().filter(|(_, entry)| *entry != 0.0).collect();
    right.divided_by(&Sparse::from_rows((0..system.rows()).map(row))).ok()
}
