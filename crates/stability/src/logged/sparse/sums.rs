//! The sparse sums behind A = C − B, with each feature scaled to unit size.

use std::mem::take;

use surestep_linalg::{Matrix, SparseCholesky, Unfactored};
use surestep_model::SparseTransition;

/// Rows are summed in parts of this many, which keeps the rounding small.
const ROWS_IN_A_PART: usize = 16_384;
/// The most entries in one of the sums.
pub const MOST_PAIRS: usize = 1 << 24;
/// The most entries in a Cholesky factor.
const MOST_FACTOR_ENTRIES: usize = 1 << 27;

/// A row, a column and a value.
pub type Entry = (usize, usize, f64);
type Vector = Vec<(usize, f64)>;

/// A square matrix, as the columns and values in each row.
#[derive(Clone)]
pub struct Sparse(Vec<Vector>);

impl Sparse {
    fn zeros(size: usize) -> Self {
        Self(vec![Vec::new(); size])
    }

    pub fn diagonal(values: impl Iterator<Item = f64>) -> Self {
        Self(values.enumerate().map(|entry| vec![entry]).collect())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// The entries of `factor · self`.
    pub fn entries(&self, factor: f64) -> impl Iterator<Item = Entry> {
        self.0.iter().enumerate().flat_map(move |(i, row)| row.iter().map(move |&(j, value)| (i, j, factor * value)))
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        self.0.iter().map(|row| row.iter().map(|&(j, value)| value * vector[j]).sum()).collect()
    }

    pub fn transposed(&self) -> Self {
        let mut transposed = Self::zeros(self.size());
        self.entries(1.0).for_each(|(i, j, value)| transposed.0[j].push((i, value)));
        transposed
    }

    /// √(‖·‖₁‖·‖∞), which bounds the spectral norm, also of the absolute values.
    fn norm(&self) -> f64 {
        let mut sums = [vec![0.0; self.size()], vec![0.0; self.size()]];
        for (i, j, value) in self.entries(1.0) {
            sums[0][i] += value.abs();
            sums[1][j] += value.abs();
        }
        sums.iter().map(|sums| sums.iter().copied().fold(0.0, f64::max).sqrt()).product()
    }

    /// Adds to each row i what `terms(i, add)` hands to `add`, as a factor and a vector (Gustavson's product).
    ///
    /// To spare memory it gives up past twice [`MOST_PAIRS`] entries, which their count then shows.
    fn add_rows(&mut self, terms: impl Fn(usize, &mut dyn FnMut(f64, &[(usize, f64)]))) {
        let mut sums = vec![0.0; self.size()];
        let mut touched = Vec::new();
        let mut count = 0;
        for (i, row) in self.0.iter_mut().enumerate() {
            if count > 2 * MOST_PAIRS {
                return;
            }
            terms(i, &mut |factor, vector| {
                for &(j, value) in vector {
                    if sums[j] == 0.0 {
                        touched.push(j);
                    }
                    sums[j] += factor * value;
                }
            });
            if !touched.is_empty() {
                row.iter_mut().for_each(|(j, value)| *value += take(&mut sums[*j]));
                row.extend(touched.drain(..).map(|j| (j, take(&mut sums[j]))).filter(|(_, value)| *value != 0.0));
            }
            count += row.len();
        }
    }

    /// Adds Σ `left`ₜ `right`ₜᵀ, or only its part on and below the diagonal, for which `right` must be sorted.
    fn add_products(&mut self, left: &[Vector], right: &[Vector], only_lower: bool) {
        let mut by_feature = vec![Vec::new(); self.size()];
        for (at, vector) in left.iter().enumerate() {
            vector.iter().for_each(|&(i, value)| by_feature[i].push((at, value)));
        }
        self.add_rows(|i, add| {
            for &(at, value) in &by_feature[i] {
                let end = if only_lower { right[at].partition_point(|(j, _)| *j <= i) } else { right[at].len() };
                add(value, &right[at][..end]);
            }
        });
    }

    fn minus(&self, other: &Self) -> Self {
        let mut difference = self.clone();
        difference.add_rows(|i, add| add(-1.0, &other.0[i]));
        difference
    }
}

/// The Cholesky factor of the symmetric matrix with these `entries`, plus `shift` on its diagonal.
pub fn cholesky(size: usize, entries: impl Iterator<Item = Entry>, shift: f64) -> Result<SparseCholesky, Unfactored> {
    let mut lower = entries.filter(|(i, j, _)| i >= j).chain((0..size).map(|i| (i, i, shift)));
    SparseCholesky::new(size, &mut lower, MOST_FACTOR_ENTRIES)
}

pub fn solve(factor: &SparseCholesky, right: Vec<f64>) -> Option<Vec<f64>> {
    Some(factor.solve(&Matrix::vector(right))?.entries().to_vec())
}

/// A log's matrices, each as S⁻¹MS⁻¹ with S = diag(`sizes`).
pub struct Sums {
    /// The root mean square of each feature.
    pub sizes: Vec<f64>,
    pub a: Sparse,
    /// B = mean ρφ(γφ′)ᵀ.
    pub b: Sparse,
    pub c: Sparse,
    /// G = mean ρ²|φ|² ddᵀ, on and below the diagonal.
    pub update_square: Sparse,
    /// The greatest ρ|φ|² of any row.
    pub largest_row: f64,
    /// A bound on the norms of A, B and C.
    pub norm: f64,
    /// The norm of the error that rounding leaves in them and in their factors: √n roundings for n additions.
    pub rounding: f64,
    /// Whether every feature is a whole number, and so has no noise.
    pub is_whole: bool,
}

/// Sums that still take rows.
pub struct Summing {
    discount: f64,
    b: Sparse,
    c: Sparse,
    update_square: Sparse,
    /// √ρφ, √ργφ′ and ρ|φ|d of the rows that are not yet in the sums.
    waiting: [Vec<Vector>; 3],
    /// Σ ρ(γφ′)², for each feature.
    next_squares: Vec<f64>,
    parts: usize,
    largest_row: f64,
    is_whole: bool,
    is_full: bool,
}

impl Summing {
    pub fn new(size: usize, discount: f64) -> Self {
        Self {
            discount,
            b: Sparse::zeros(size),
            c: Sparse::zeros(size),
            update_square: Sparse::zeros(size),
            waiting: Default::default(),
            next_squares: vec![0.0; size],
            parts: 0,
            largest_row: 0.0,
            is_whole: true,
            is_full: false,
        }
    }

    pub fn add(&mut self, row: &SparseTransition) {
        if row.ratio == 0.0 || self.is_full {
            return;
        }
        let scaled = |vector: &Vector, by: f64| vector.iter().map(|&(at, value)| (at, by * value)).collect::<Vector>();
        let features = scaled(&row.features, row.ratio.sqrt());
        let next = scaled(&row.next, self.discount * row.ratio.sqrt());
        let square: f64 = features.iter().map(|(_, value)| value * value).sum();
        let mut update = [scaled(&features, square.sqrt()), scaled(&next, -square.sqrt())].concat();
        update.sort_by_key(|(at, _)| *at);
        update.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 += later.1).is_some());
        self.largest_row = self.largest_row.max(square);
        self.is_whole &= row.features.iter().chain(&row.next).all(|(_, value)| value.fract() == 0.0);
        next.iter().for_each(|&(at, value)| self.next_squares[at] += value * value);
        let is_long = features.len() > 128 && self.waiting[0].len() >= ROWS_IN_A_PART / 16;
        self.waiting.iter_mut().zip([features, next, update]).for_each(|(waiting, vector)| waiting.push(vector));
        if is_long || self.waiting[0].len() == ROWS_IN_A_PART {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let [features, next, updates] = take(&mut self.waiting);
        self.c.add_products(&features, &features, false);
        self.b.add_products(&features, &next, false);
        self.update_square.add_products(&updates, &updates, true);
        self.parts += 1;
        self.is_full |= self.c.count().max(self.b.count()) > MOST_PAIRS || self.update_square.count() > 2 * MOST_PAIRS;
    }

    /// The means over `count` rows. `Ok(None)` if they overflow or underflow.
    pub fn finish(mut self, count: u64) -> Result<Option<Sums>, TooManyPairs> {
        self.flush();
        if self.is_full {
            return Err(TooManyPairs);
        }
        let size = self.c.size();
        let mut roots = vec![0.0; size];
        self.c.entries(1.0).filter(|(i, j, _)| i == j).for_each(|(i, _, square)| roots[i] = square.sqrt());
        for matrix in [&mut self.b, &mut self.c, &mut self.update_square] {
            for (i, row) in matrix.0.iter_mut().enumerate() {
                row.iter_mut().for_each(|(j, value)| *value = *value / roots[i] / roots[*j]);
            }
        }
        // Terms of either sign may cancel in B, and still leave their rounding.
        let next_size = self.next_squares.iter().zip(&roots).map(|(square, root)| square.sqrt() / root);
        let norm = self.c.norm() + self.b.norm().max(next_size.fold(0.0, f64::max));
        let additions = (count as usize).min(ROWS_IN_A_PART) + self.parts;
        let is_usable = roots.iter().all(|root| (root * root / count as f64).is_normal())
            && self.b.entries(1.0).all(|(_, _, value)| value.is_finite());
        Ok((is_usable && norm.is_finite()).then(|| Sums {
            sizes: roots.iter().map(|root| root / (count as f64).sqrt()).collect(),
            a: self.c.minus(&self.b),
            b: self.b,
            c: self.c,
            update_square: self.update_square,
            largest_row: self.largest_row,
            norm,
            rounding: f64::EPSILON / 2.0 * ((additions as f64).sqrt() + (size as f64).sqrt()) * norm,
            is_whole: self.is_whole,
        }))
    }
}

/// More than [`MOST_PAIRS`] pairs of features occur together.
pub struct TooManyPairs;
