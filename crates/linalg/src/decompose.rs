//! Dense factorisations. Each gives `None` rather than a result that is not finite.

use faer::Side;
use faer::linalg::solvers::Solve;

use crate::Matrix;

/// A complex double.
pub type Complex = faer::c64;

/// A thin singular value decomposition, `left · diag(values) · rightᵀ`, with the values descending.
pub struct Svd {
    /// The left singular vectors, as columns.
    pub left: Matrix,
    /// The singular values.
    pub values: Vec<f64>,
    /// The right singular vectors, as columns.
    pub right: Matrix,
}

impl Svd {
    /// How many singular values exceed `tolerance` times the largest.
    pub fn rank(&self, tolerance: f64) -> usize {
        self.values.iter().filter(|&&value| value > tolerance * self.values[0]).count()
    }
}

impl Matrix {
    /// Solves `self · x = right` by LU with partial pivoting.
    pub fn solve(&self, right: &Self) -> Option<Self> {
        Self::from_faer(self.view().0.partial_piv_lu().solve(right.view().0).as_ref()).if_finite()
    }

    /// The inverse.
    pub fn inverse(&self) -> Option<Self> {
        self.solve(&Self::identity(self.rows()))
    }

    /// The lower Cholesky factor, if the matrix is positive definite in doubles.
    pub fn cholesky(&self) -> Option<Self> {
        Self::from_faer(self.view().0.llt(Side::Lower).ok()?.L()).if_finite()
    }

    /// All eigenvalues, by increasing real part.
    pub fn eigenvalues(&self) -> Option<Vec<Complex>> {
        let (unit, scale) = self.unit_scaled()?;
        if self.max_abs() == 0.0 {
            return Some(vec![Complex::new(0.0, 0.0); self.rows()]);
        }
        let mut values: Vec<Complex> = unit.view().0.eigenvalues().ok()?.into_iter().map(|z| z * scale).collect();
        values.sort_by(|y, z| y.re.total_cmp(&z.re).then(y.im.total_cmp(&z.im)));
        values.iter().all(|z| z.is_finite()).then_some(values)
    }

    /// The thin singular value decomposition.
    pub fn svd(&self) -> Option<Svd> {
        let (unit, scale) = self.unit_scaled()?;
        let svd = unit.view().0.thin_svd().ok()?;
        let values = svd.S().column_vector().iter().map(|value| value * scale).collect();
        Some(Svd { left: Self::from_faer(svd.U()).if_finite()?, values, right: Self::from_faer(svd.V()).if_finite()? })
    }

    /// The least-squares solution of least norm, with singular values below `tolerance` times the largest as zero.
    pub fn least_norm_solve(&self, right: &Self, tolerance: f64) -> Option<Self> {
        let svd = self.svd()?;
        let rank = svd.rank(tolerance);
        let along = svd.left.t_times(right);
        let scaled = Self::from_fn(along.rows(), along.columns(), |row, column| {
            if row < rank { along[(row, column)] / svd.values[row] } else { 0.0 }
        });
        svd.right.times(&scaled).if_finite()
    }

    /// A copy of the first `count` columns.
    pub fn first_columns(&self, count: usize) -> Self {
        Self::from_fn(self.rows(), count, |row, column| self[(row, column)])
    }

    /// The matrix divided by a power of two that brings it near 1, so that squares of entries stay in range.
    fn unit_scaled(&self) -> Option<(Self, f64)> {
        let scale = self.max_abs().max(f64::MIN_POSITIVE).log2().floor().exp2();
        Some((self.scaled(scale.recip()).if_finite()?, scale))
    }
}
