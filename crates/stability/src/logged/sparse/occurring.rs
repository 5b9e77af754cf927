//! A sparse log without the features that never occur, whose weights TD never moves.

use surestep_linalg::Matrix;
use surestep_model::{Faults, FeatureBatch, FeatureLog, SparseLog, SparseTransition};

const ROWS_IN_A_BATCH: usize = 512;

pub struct Occurring<'a> {
    log: &'a mut dyn SparseLog,
    /// The new index of each feature that occurs.
    indices: Vec<Option<usize>>,
    /// How many features are not zero in some row with a positive ratio.
    pub count: usize,
    pub transitions: u64,
}

impl<'a> Occurring<'a> {
    pub fn new(log: &'a mut dyn SparseLog) -> Result<Self, Faults> {
        let mut indices = vec![None; log.width()];
        let mut transitions = 0;
        log.for_each(&mut |row| {
            transitions += 1;
            row.features.iter().filter(|_| row.ratio > 0.0).for_each(|&(at, _)| indices[at] = Some(0));
        })?;
        indices.iter_mut().flatten().enumerate().for_each(|(number, index)| *index = number);
        Ok(Self { log, count: indices.iter().flatten().count(), indices, transitions })
    }

    /// Hands over each row in the new indices, with the length of what φ′ has lost.
    pub fn for_each(&mut self, visit: &mut dyn FnMut(&SparseTransition, f64)) -> Result<(), Faults> {
        let mut kept = SparseTransition::default();
        self.log.for_each(&mut |row| {
            for (old, new) in [(&row.features, &mut kept.features), (&row.next, &mut kept.next)] {
                new.clear();
                new.extend(old.iter().filter_map(|&(at, value)| Some((self.indices[at]?, value))));
            }
            let lost = row.next.iter().filter(|(at, _)| self.indices[*at].is_none());
            kept.reward = row.reward;
            kept.ratio = row.ratio;
            kept.row = row.row;
            visit(&kept, lost.fold(0.0, |length, (_, value)| value.hypot(length)));
        })
    }

    /// The weights of all features, given those of the ones that occur.
    pub fn spread(&self, weights: &[f64]) -> Vec<f64> {
        self.indices.iter().map(|index| index.map_or(0.0, |at| weights[at])).collect()
    }
}

/// One last column stands for all features that never occur, so that φ′ keeps its length.
impl FeatureLog for Occurring<'_> {
    fn for_each_batch(&mut self, visit: &mut dyn FnMut(&FeatureBatch)) -> Result<(), Faults> {
        let count = self.count;
        let width = self.indices.len().min(count + 1);
        let mut left = self.transitions as usize;
        let blank = |rows: usize| FeatureBatch {
            features: Matrix::zeros(rows, width),
            next: Matrix::zeros(rows, width),
            rewards: Vec::new(),
            ratios: Vec::new(),
            rows: Vec::new(),
        };
        let mut batch = blank(left.min(ROWS_IN_A_BATCH));
        self.for_each(&mut |row, lost| {
            let at = batch.rows.len();
            for (entries, matrix) in [(&row.features, &mut batch.features), (&row.next, &mut batch.next)] {
                matrix.row_mut(at).fill(0.0);
                entries.iter().for_each(|&(column, value)| matrix[(at, column)] = value);
            }
            if lost > 0.0 {
                batch.next[(at, count)] = lost;
            }
            batch.rewards.push(row.reward);
            batch.ratios.push(row.ratio);
            batch.rows.push(row.row);
            if at + 1 == batch.features.rows() {
                visit(&batch);
                left -= at + 1;
                batch.rewards.clear();
                batch.ratios.clear();
                batch.rows.clear();
                if left < ROWS_IN_A_BATCH {
                    batch = blank(left);
                }
            }
        })
    }
}
