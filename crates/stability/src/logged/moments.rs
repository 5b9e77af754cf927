//! The sums behind A, C and b, kept in blocks of consecutive rows so that they can be resampled.

use surestep_linalg::{Matrix, View, add_lower_product, multiply_into};
use surestep_model::FeatureBatch;

/// Neighbouring blocks merge when there are this many.
const MOST_BLOCKS: usize = 32;

/// Sums over some transitions.
#[derive(Clone)]
pub struct Moments {
    pub count: f64,
    /// Σ ρφ(φ − γφ′)ᵀ.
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

    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        Self {
            count: self.count + factor * other.count,
            a: self.a.plus(factor, &other.a),
            c: self.c.plus(factor, &other.c),
            b: self.b.plus(factor, &other.b),
        }
    }

    /// Adds the `rows` of `batch`, each with its features divided by `size(features)`.
    pub fn add(
        &mut self,
        batch: &FeatureBatch,
        rows: std::ops::Range<usize>,
        discount: f64,
        size: impl Fn(&[f64]) -> f64,
        scratch: &mut [Vec<f64>; 3],
    ) {
        self.count += rows.len() as f64;
        let (width, [left, right, rewards]) = (self.a.rows(), scratch);
        [&mut *left, right, rewards].into_iter().for_each(Vec::clear);
        for row in rows.filter(|&row| batch.ratios[row] > 0.0) {
            let (x, next, root) = (batch.features.row(row), batch.next.row(row), batch.ratios[row].sqrt());
            let (scale, next_scale) = (root / size(x), discount * root / size(next));
            left.extend(x.iter().map(|x| scale * x));
            right.extend(x.iter().zip(next).map(|(x, next)| scale * x - next_scale * next));
            rewards.push(root * batch.rewards[row]);
        }
        let (count, features) = (rewards.len(), View::new(left, rewards.len(), width));
        multiply_into(self.a.entries_mut(), features.t(), View::new(right, count, width), true);
        multiply_into(self.b.entries_mut(), features.t(), View::new(rewards, count, 1), true);
        add_lower_product(&mut self.c, features.t(), features);
    }

    /// The means A, C and b.
    pub fn means(&self) -> [Matrix; 3] {
        let c = Matrix::from_fn(self.c.rows(), self.c.rows(), |i, j| self.c[(i.max(j), i.min(j))]);
        [&self.a, &c, &self.b].map(|sum| sum.scaled(self.count.recip()))
    }
}

/// Between 16 and 32 blocks of equal length, however long the log is.
#[derive(Default)]
pub struct Blocks {
    pub blocks: Vec<Moments>,
    doublings: u32,
    scratch: [Vec<f64>; 3],
}

impl Blocks {
    pub fn add(&mut self, batch: &FeatureBatch, discount: f64) {
        let mut done = 0;
        while done < batch.rows.len() {
            if self.blocks.last().is_none_or(|block| block.count as usize == 1 << self.doublings) {
                if self.blocks.len() == MOST_BLOCKS {
                    self.blocks = self.blocks.chunks(2).map(|pair| pair[0].plus(1.0, &pair[1])).collect();
                    self.doublings += 1;
                }
                self.blocks.push(Moments::zeros(batch.features.columns()));
            }
            let block = self.blocks.last_mut().expect("one was just added");
            let end = batch.rows.len().min(done + (1 << self.doublings) - block.count as usize);
            block.add(batch, std::mem::replace(&mut done, end)..end, discount, |_| 1.0, &mut self.scratch);
        }
    }
}
