//! Sparse LU and Cholesky factorisations.

use faer::Side;
use faer::linalg::solvers::Solve;
use faer::sparse::linalg::cholesky::{SymmetricOrdering, factorize_symbolic_cholesky};
use faer::sparse::linalg::solvers::{Llt, Lu};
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

    /// The same with the transposed matrix.
    pub fn solve_transposed(&self, right: &Matrix) -> Option<Matrix> {
        Matrix::from_faer(self.0.solve_transpose(right.view().0).as_ref()).if_finite()
    }
}

/// Why a matrix has no Cholesky factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfactored {
    /// It is not positive definite in doubles.
    Indefinite,
    /// The factor would have more entries than were allowed.
    TooDense,
}

/// The Cholesky factor of a sparse symmetric matrix.
pub struct SparseCholesky(Llt<usize, f64>);

impl SparseCholesky {
    /// Factors the matrix with these entries on and below its diagonal. Entries at one place add up.
    pub fn new(
        size: usize,
        lower: &mut dyn Iterator<Item = (usize, usize, f64)>,
        most_entries: usize,
    ) -> Result<Self, Unfactored> {
        let triplets: Vec<_> = lower.map(|(row, column, value)| Triplet::new(row, column, value)).collect();
        if triplets.iter().any(|entry| !entry.val.is_finite()) {
            return Err(Unfactored::Indefinite);
        }
        let matrix = SparseColMat::try_new_from_triplets(size, size, &triplets).map_err(|_| Unfactored::TooDense)?;
        drop(triplets);
        let pattern =
            factorize_symbolic_cholesky(matrix.symbolic(), Side::Lower, SymmetricOrdering::Amd, Default::default());
        if !pattern.is_ok_and(|pattern| pattern.len_val() <= most_entries) {
            return Err(Unfactored::TooDense);
        }
        matrix.sp_cholesky(Side::Lower).map(Self).map_err(|_| Unfactored::Indefinite)
    }

    /// Solves for each column of `right`.
    pub fn solve(&self, right: &Matrix) -> Option<Matrix> {
        Matrix::from_faer(self.0.solve(right.view().0).as_ref()).if_finite()
    }
}
