//! The interface that exact and floating dense matrices share.

use crate::{Matrix, Number, Sparse, float_solve};

/// Singular values below this share of the largest count as zero in a floating solve.
const RANK_TOLERANCE: f64 = 1e-13;

/// Why a linear system was not solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SolveError {
    /// The exact solution would take more work than the stated limit.
    #[error("the problem is past the size for exact work")]
    TooLarge,
    /// There is no solution, or none that doubles can find.
    #[error("a linear system of the problem is too close to singular")]
    Singular,
}

/// Solves `system · x = right`, given `right` and `system`.
pub type Solver<N> = fn(&<N as Number>::Matrix, &Sparse<N>) -> Result<<N as Number>::Matrix, SolveError>;

/// A dense matrix of one kind of [`Number`].
pub trait Dense: Clone + Send + Sync + Sized {
    /// The kind of the entries.
    type Number: Number;

    /// The matrix with `entry(row, column)` at each place.
    fn from_fn(rows: usize, columns: usize, entry: impl FnMut(usize, usize) -> Self::Number) -> Self;
    /// The numbers of rows and columns.
    fn shape(&self) -> (usize, usize);
    /// One entry.
    fn get(&self, row: usize, column: usize) -> Self::Number;
    /// The transpose.
    fn transposed(&self) -> Self;
    /// `factor · self`.
    fn scaled(&self, factor: &Self::Number) -> Self;
    /// `self + factor · other`.
    fn plus(&self, factor: &Self::Number, other: &Self) -> Self;
    /// `self · right`.
    fn times(&self, right: &Self) -> Self;
    /// `self` with `below` under it.
    fn above(&self, below: &Self) -> Self;
    /// `left · self`.
    fn after(&self, left: &Sparse<Self::Number>) -> Self;
    /// Solves `system · x = self`, where `system` is invertible.
    fn divided_by(&self, system: &Sparse<Self::Number>) -> Result<Self, SolveError>;
    /// The combination of the columns that is nearest to `vector` in squares with these `weights`, wherever those are positive.
    fn projection(&self, weights: &[Self::Number], vector: &Self) -> Result<Self, SolveError>;
    /// The nearest doubles.
    fn to_doubles(&self) -> Matrix;

    /// The machine words in the longest entry.
    fn words(&self) -> usize {
        1
    }

    /// A matrix of one column.
    fn vector(entries: &[Self::Number]) -> Self {
        Self::from_fn(entries.len(), 1, |row, _| entries[row].clone())
    }

    /// The matrix with ones on its diagonal.
    fn eye(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |row, column| if row == column { Number::ONE } else { Number::ZERO })
    }

    /// The entries of the first column.
    fn to_vec(&self) -> Vec<Self::Number> {
        (0..self.shape().0).map(|row| self.get(row, 0)).collect()
    }

    /// `self − other`.
    fn minus(&self, other: &Self) -> Self {
        self.plus(&-Self::Number::ONE, other)
    }

    /// `selfᵀ · right`.
    fn t_times(&self, right: &Self) -> Self {
        self.transposed().times(right)
    }

    /// `self` with `right` next to it.
    fn beside(&self, right: &Self) -> Self {
        self.transposed().above(&right.transposed()).transposed()
    }
}

impl Dense for Matrix {
    type Number = f64;

    fn from_fn(rows: usize, columns: usize, entry: impl FnMut(usize, usize) -> f64) -> Self {
        Matrix::from_fn(rows, columns, entry)
    }

    fn shape(&self) -> (usize, usize) {
        (self.rows(), self.columns())
    }

    fn get(&self, row: usize, column: usize) -> f64 {
        self[(row, column)]
    }

    fn transposed(&self) -> Self {
        Matrix::transposed(self)
    }

    fn scaled(&self, factor: &f64) -> Self {
        Matrix::scaled(self, *factor)
    }

    fn plus(&self, factor: &f64, other: &Self) -> Self {
        Matrix::plus(self, *factor, other)
    }

    fn times(&self, right: &Self) -> Self {
        Matrix::times(self, right)
    }

    fn t_times(&self, right: &Self) -> Self {
        Matrix::t_times(self, right)
    }

    fn above(&self, below: &Self) -> Self {
        Matrix::new(self.rows() + below.rows(), self.columns(), [self.entries(), below.entries()].concat())
    }

    fn after(&self, left: &Sparse<f64>) -> Self {
        let mut product = Matrix::zeros(left.size(), self.columns());
        for (row, inner, value) in left.entries() {
            product.row_mut(row).iter_mut().zip(self.row(inner)).for_each(|(sum, x)| *sum += value * x);
        }
        product
    }

    fn divided_by(&self, system: &Sparse<f64>) -> Result<Self, SolveError> {
        float_solve::solve(system, self).ok_or(SolveError::Singular)
    }

    fn projection(&self, weights: &[f64], vector: &Self) -> Result<Self, SolveError> {
        let roots = Sparse::diagonal(&weights.iter().map(|weight| weight.sqrt()).collect::<Vec<_>>());
        // Columns of one size keep a small one from being taken for zero.
        let weighted = self.after(&roots).transposed();
        let sizes: Vec<f64> = (0..self.columns())
            .map(|column| weighted.row(column).iter().fold(f64::MIN_POSITIVE, |most, x| x.abs().max(most)))
            .collect();
        let unit = Matrix::from_fn(self.rows(), self.columns(), |row, column| {
            if weights[row] > 0.0 { self[(row, column)] / sizes[column] } else { 0.0 }
        });
        Ok(unit.times(
            &unit.after(&roots).least_norm_solve(&vector.after(&roots), RANK_TOLERANCE).ok_or(SolveError::Singular)?,
        ))
    }

    fn to_doubles(&self) -> Matrix {
        self.clone()
    }
}
