//! A dense row-major matrix of doubles.

use std::ops::{Index, IndexMut};

use faer::{Accum, MatMut, MatRef, Par};

/// A dense row-major matrix. A vector is a matrix of one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    entries: Vec<f64>,
}

/// A borrowed matrix, possibly transposed.
#[derive(Clone, Copy)]
pub struct View<'a>(pub(crate) MatRef<'a, f64>);

impl<'a> View<'a> {
    /// Views row-major `entries` as a matrix.
    pub fn new(entries: &'a [f64], rows: usize, columns: usize) -> Self {
        Self(MatRef::from_row_major_slice(entries, rows, columns))
    }

    /// The transpose, without a copy.
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }

    /// The product `self · right`.
    pub fn times(self, right: View<'_>) -> Matrix {
        let mut product = Matrix::zeros(self.0.nrows(), right.0.ncols());
        multiply_into(&mut product.entries, self, right, false);
        product
    }
}

/// Writes `left · right` to the row-major `product`, or adds it there if `accumulate`.
pub fn multiply_into(product: &mut [f64], left: View<'_>, right: View<'_>, accumulate: bool) {
    let product = MatMut::from_row_major_slice_mut(product, left.0.nrows(), right.0.ncols());
    let mode = if accumulate { Accum::Add } else { Accum::Replace };
    faer::linalg::matmul::matmul(product, mode, left.0, right.0, 1.0, Par::Seq);
}

/// Adds the part of `left · right` on and below the diagonal to `sum`.
pub fn add_lower_product(sum: &mut Matrix, left: View<'_>, right: View<'_>) {
    use faer::linalg::matmul::triangular::{BlockStructure as Shape, matmul};
    let sum = MatMut::from_row_major_slice_mut(&mut sum.entries, sum.rows, sum.columns);
    matmul(
        sum,
        Shape::TriangularLower,
        Accum::Add,
        left.0,
        Shape::Rectangular,
        right.0,
        Shape::Rectangular,
        1.0,
        Par::Seq,
    );
}

/// The inner product of two vectors.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

/// Adds `factor` times `term` to `sum`.
pub fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}

/// The Euclidean length of a vector.
pub fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

impl Matrix {
    /// Wraps row-major entries.
    pub fn new(rows: usize, columns: usize, entries: Vec<f64>) -> Self {
        assert_eq!(entries.len(), rows * columns);
        Self { rows, columns, entries }
    }

    /// The matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, vec![0.0; rows * columns])
    }

    /// The identity.
    pub fn identity(size: usize) -> Self {
        Self::zeros(size, size).shifted(1.0)
    }

    /// A matrix of one column.
    pub fn vector(entries: Vec<f64>) -> Self {
        Self::new(entries.len(), 1, entries)
    }

    /// The matrix with `entry(row, column)` at each place.
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        Self::new(rows, columns, (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect())
    }

    pub(crate) fn from_faer(matrix: MatRef<'_, f64>) -> Self {
        Self::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)])
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All entries, row by row.
    #[inline]
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// All entries, row by row.
    pub fn entries_mut(&mut self) -> &mut [f64] {
        &mut self.entries
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.entries[row * self.columns..][..self.columns]
    }

    /// One row.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.entries[row * self.columns..][..self.columns]
    }

    /// A copy of one column.
    pub fn column(&self, column: usize) -> Vec<f64> {
        (0..self.rows).map(|row| self[(row, column)]).collect()
    }

    /// Borrows the matrix.
    pub fn view(&self) -> View<'_> {
        View::new(&self.entries, self.rows, self.columns)
    }

    /// A transposed copy.
    pub fn transposed(&self) -> Self {
        Self::from_faer(self.view().t().0)
    }

    /// `self · right`.
    pub fn times(&self, right: &Self) -> Self {
        self.view().times(right.view())
    }

    /// `selfᵀ · right`.
    pub fn t_times(&self, right: &Self) -> Self {
        self.view().t().times(right.view())
    }

    /// `self · rightᵀ`.
    pub fn times_t(&self, right: &Self) -> Self {
        self.view().times(right.view().t())
    }

    /// `basisᵀ · self · basis`.
    pub fn congruent(&self, basis: &Self) -> Self {
        basis.t_times(&self.times(basis))
    }

    /// `factor · self`.
    pub fn scaled(&self, factor: f64) -> Self {
        Self::new(self.rows, self.columns, self.entries.iter().map(|x| factor * x).collect())
    }

    /// `self + factor · other`.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns));
        let entries = self.entries.iter().zip(&other.entries).map(|(x, y)| x + factor * y).collect();
        Self::new(self.rows, self.columns, entries)
    }

    /// `self + shift · I`.
    pub fn shifted(&self, shift: f64) -> Self {
        let mut sum = self.clone();
        (0..self.rows).for_each(|at| sum[(at, at)] += shift);
        sum
    }

    /// `self + selfᵀ`.
    pub fn plus_transpose(&self) -> Self {
        self.plus(1.0, &self.transposed())
    }

    /// The largest absolute entry.
    pub fn max_abs(&self) -> f64 {
        self.entries.iter().fold(0.0, |most, x| x.abs().max(most))
    }

    /// The Frobenius norm, free of overflow and underflow.
    pub fn norm(&self) -> f64 {
        self.view().0.norm_l2()
    }

    /// Whether no entry is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        self.entries.iter().all(|x| x.is_finite())
    }

    pub(crate) fn if_finite(self) -> Option<Self> {
        self.is_finite().then_some(self)
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.entries[row * self.columns + column]
    }
}
