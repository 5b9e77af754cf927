//! Sparse LU.

use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::Lu;
use faer::sparse::{SparseColMat, Triplet};

use crate::Matrix;

/// The LU factors of a sparse square matrix.
pub struct SparseLu(Lu<usize, f64>);

impl SparseLu {
    /// Factors the matrix with these (row, column, value) entries. Entries at one place add up.
    pub fn new(size: usize, entries: &mut dyn Iterator<Item = (usize, usize, f64)>) -> Option<Self> {
        let triplets: Vec<_> = entries.map(|(row, column, value)| Triplet::new(row, column, value)).collect();
        Some(Self(SparseColMat::try_new_from_triplets(size, size, &triplets).ok()?.sp_lu().ok()?))
    }

    /// Solves for each column of `right`.
    pub fn solve(&self, right: &Matrix) -> Option<Matrix> {
        Matrix::from_faer(self.0.solve(right.view().0).as_ref()).if_finite()
    }
}
