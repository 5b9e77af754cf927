//! The sums behind A, C and b, kept in blocks of consecutive rows so that they can be resampled.

use std::ops::Range;

use surestep_linalg::{Matrix, View, add_lower_product, add_scaled, multiply_into};
use surestep_model::FeatureBatch;

/// Neighbouring blocks merge when there are this many.
const MOST_BLOCKS: usize = 32;
/// Rows this wide, with at most one entry in `SPARSE_SHARE` not zero, are multiplied entry by entry.
const LEAST_SPARSE_WIDTH: usize = 128;
const SPARSE_SHARE: usize = 12;

/// The sum of the squares, in partial sums that can be added side by side.
pub fn square(vector: &[f64]) -> f64 {
    let (chunks, rest) = vector.as_chunks::<8>();
    let mut sums = [0.0; 8];
    chunks.iter().for_each(|chunk| sums.iter_mut().zip(chunk).for_each(|(sum, x)| *sum += x * x));
    sums.into_iter().chain(rest.iter().map(|x| x * x)).sum()
}

/// Some transitions, each scaled by √ρ. Those with ρ = 0 are only counted.
#[derive(Default)]
pub struct WeightedRows {
    count: usize,
    features: Vec<f64>,
    /// d = φ − γφ′.
    differences: Vec<f64>,
    rewards: Vec<f64>,
    /// For rows that are mostly zeros, the columns of each in which φ or d is not.
    supports: Option<Vec<Vec<usize>>>,
}

impl WeightedRows {
    /// Takes the `rows` of `batch`, each with its features divided by `size(features)`.
    pub fn fill(&mut self, batch: &FeatureBatch, rows: Range<usize>, discount: f64, size: impl Fn(&[f64]) -> f64) {
        self.count = rows.len();
        self.features.clear();
        self.differences.clear();
        self.rewards.clear();
        for row in rows.filter(|&row| batch.ratios[row] > 0.0) {
            let features = batch.features.row(row);
            let next = batch.next.row(row);
            let root = batch.ratios[row].sqrt();
            let scale = root / size(features);
            let next_scale = discount * root / size(next);
            self.features.extend(features.iter().map(|x| scale * x));
            self.differences.extend(features.iter().zip(next).map(|(x, next)| scale * x - next_scale * next));
            self.rewards.push(root * batch.rewards[row]);
        }
        self.supports = self.find_supports(batch.features.columns());
    }

    fn find_supports(&self, width: usize) -> Option<Vec<Vec<usize>>> {
        let support = |(features, difference): (&[f64], &[f64])| {
            let columns: Vec<usize> = (0..width).filter(|&at| features[at] != 0.0 || difference[at] != 0.0).collect();
            (columns.len() * SPARSE_SHARE <= width).then_some(columns)
        };
        let rows = self.features.chunks(width).zip(self.differences.chunks(width));
        (width >= LEAST_SPARSE_WIDTH).then(|| rows.map(support).collect()).flatten()
    }
}

/// Adds Σ `left`ₜ `right`ₜᵀ over rows that are zero outside their `supports`.
fn add_sparse_products(sum: &mut Matrix, left: &[f64], right: &[f64], supports: &[Vec<usize>]) {
    let width = sum.rows();
    for ((left, right), support) in left.chunks(width).zip(right.chunks(width)).zip(supports) {
        for &i in support.iter().filter(|&&i| left[i] != 0.0) {
            let row = sum.row_mut(i);
            support.iter().for_each(|&j| row[j] += left[i] * right[j]);
        }
    }
}

/// The symmetric matrix whose lower half is that of `lower`.
fn mirrored(lower: &Matrix) -> Matrix {
    Matrix::from_fn(lower.rows(), lower.rows(), |i, j| lower[(i.max(j), i.min(j))])
}

/// Sums over some transitions.
#[derive(Clone)]
pub struct Moments {
    pub count: f64,
    /// Σ ρφdᵀ.
    a: Matrix,
    /// Σ ρφφᵀ, below the diagonal.
    c: Matrix,
    /// Σ ρrφ.
    b: Matrix,
}

impl Moments {
    pub fn zeros(width: usize) -> Self {
        Self { count: 0.0, a: Matrix::zeros(width, width), c: Matrix::zeros(width, width), b: Matrix::zeros(width, 1) }
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        self.count += factor * other.count;
        for (sum, term) in [(&mut self.a, &other.a), (&mut self.c, &other.c), (&mut self.b, &other.b)] {
            add_scaled(sum.entries_mut(), factor, term.entries());
        }
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.add_scaled(1.0, other);
        self
    }

    pub fn add(&mut self, rows: &WeightedRows) {
        self.count += rows.count as f64;
        let width = self.a.rows();
        let height = rows.rewards.len();
        let features = View::new(&rows.features, height, width);
        multiply_into(self.b.entries_mut(), features.t(), View::new(&rows.rewards, height, 1), true);
        if let Some(supports) = &rows.supports {
            add_sparse_products(&mut self.a, &rows.features, &rows.differences, supports);
            add_sparse_products(&mut self.c, &rows.features, &rows.features, supports);
        } else {
            multiply_into(self.a.entries_mut(), features.t(), View::new(&rows.differences, height, width), true);
            add_lower_product(&mut self.c, features.t(), features);
        }
    }

    /// The means A, C and b.
    pub fn means(&self) -> [Matrix; 3] {
        [&self.a, &mirrored(&self.c), &self.b].map(|sum| sum.scaled(self.count.recip()))
    }
}

/// How large the single rows of a log are. That limits the step size of sampled updates, and bounds the rounding in A.
pub struct RowSizes {
    count: f64,
    /// Σ AₜᵀAₜ = Σ ρ²|φ|² ddᵀ, below the diagonal.
    update_squares: Matrix,
    /// Σ ρd², for each feature.
    difference_squares: Vec<f64>,
    /// The greatest ρ(2|φ|² + |d|²) of any row.
    pub largest: f64,
    longest_part: usize,
    parts: usize,
}

impl RowSizes {
    pub fn zeros(width: usize) -> Self {
        Self {
            count: 0.0,
            update_squares: Matrix::zeros(width, width),
            difference_squares: vec![0.0; width],
            largest: 0.0,
            longest_part: 0,
            parts: 0,
        }
    }

    /// Adds `rows`, and uses up their differences.
    pub fn add(&mut self, rows: &mut WeightedRows) {
        self.count += rows.count as f64;
        self.longest_part = self.longest_part.max(rows.count);
        self.parts += 1;
        let width = self.difference_squares.len();
        for (features, difference) in rows.features.chunks(width).zip(rows.differences.chunks_mut(width)) {
            let squared_length = square(features);
            self.largest = self.largest.max(2.0 * squared_length + square(difference));
            let length = squared_length.sqrt();
            for (sum, entry) in self.difference_squares.iter_mut().zip(difference) {
                *sum += *entry * *entry;
                *entry *= length;
            }
        }
        if let Some(supports) = &rows.supports {
            add_sparse_products(&mut self.update_squares, &rows.differences, &rows.differences, supports);
            // Each of these terms goes straight into its sum, as a part of its own.
            let mut occurrences = vec![0; width];
            supports.iter().flatten().for_each(|&at| occurrences[at] += 1);
            self.parts += occurrences.into_iter().max().unwrap_or(0);
            return;
        }
        let updates = View::new(&rows.differences, rows.rewards.len(), width);
        add_lower_product(&mut self.update_squares, updates.t(), updates);
    }

    /// G = mean AₜᵀAₜ.
    pub fn update_square(&self) -> Matrix {
        mirrored(&self.update_squares).scaled(self.count.recip())
    }

    /// The mean of ρd² in one feature.
    pub fn difference_square(&self, feature: usize) -> f64 {
        self.difference_squares[feature] / self.count
    }

    /// The most additions that one term of a sum went through.
    pub fn additions(&self) -> usize {
        self.longest_part + self.parts
    }
}

/// Between 16 and 32 blocks of equal length, however long the log is.
#[derive(Default)]
pub struct Blocks {
    pub blocks: Vec<Moments>,
    /// Of the whole log, once it has a row.
    pub row_sizes: Option<RowSizes>,
    doublings: u32,
    rows: WeightedRows,
}

impl Blocks {
    pub fn add(&mut self, batch: &FeatureBatch, discount: f64) {
        let width = batch.features.columns();
        if !super::is_in_full(width) {
            // There is no resampling, so one block takes every row.
            self.doublings = usize::BITS - 2;
        }
        let mut done = 0;
        while done < batch.rows.len() {
            if self.blocks.last().is_none_or(|block| block.count as usize == 1 << self.doublings) {
                if self.blocks.len() == MOST_BLOCKS {
                    self.blocks = self.blocks.chunks(2).map(|pair| pair[0].clone().plus(&pair[1])).collect();
                    self.doublings += 1;
                }
                self.blocks.push(Moments::zeros(width));
            }
            let block = self.blocks.last_mut().expect("one was just added");
            let end = batch.rows.len().min(done + (1 << self.doublings) - block.count as usize);
            self.rows.fill(batch, done..end, discount, |_| 1.0);
            block.add(&self.rows);
            self.row_sizes.get_or_insert_with(|| RowSizes::zeros(width)).add(&mut self.rows);
            done = end;
        }
    }
}
