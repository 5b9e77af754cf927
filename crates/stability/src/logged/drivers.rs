//! The rows that push the weights in the unstable directions.

use surestep_linalg::{Matrix, SignIteration, dot};
use surestep_model::FeatureBatch;
use surestep_numeric::Number;

use super::reduced::Reduced;
use crate::lyapunov::separating_rates;
use crate::spectrum::growth_rates;
use crate::{Decision, Verdict};

const DRIVING_ROWS: usize = 10;

/// The rows with the strongest pushes, and the sum of all that are positive.
#[derive(Default)]
pub struct Pushes {
    strongest: Vec<(u64, f64)>,
    total: f64,
}

impl Pushes {
    pub fn add(&mut self, row: u64, push: f64) {
        if push > 0.0 {
            self.total += push;
            self.strongest.insert(self.strongest.partition_point(|(_, other)| *other >= push), (row, push));
            self.strongest.truncate(DRIVING_ROWS);
        }
    }

    pub fn shares(&self) -> Vec<(u64, f64)> {
        self.strongest.iter().map(|(row, push)| (*row, push / self.total)).collect()
    }
}

/// With P = VLᵀ the projector on the most unstable eigenvalues, their sum is the mean of ρ (φ − γφ′)ᵀPφ over the rows.
pub struct Drivers {
    right: Matrix,
    left: Matrix,
    pub pushes: Pushes,
}

impl Drivers {
    pub fn new(reduced: &Reduced, stability: &Decision) -> Option<Self> {
        let rates = growth_rates(&stability.eigenvalues);
        let rate = separating_rates(&rates).first().filter(|_| stability.verdict == Verdict::Diverges)?.to_double();
        let projector = SignIteration::new(&reduced.a.shifted(rate))?.sign().scaled(-0.5).shifted(0.5);
        let right = projector.svd()?.left.first_columns(rates.iter().filter(|&&other| other > rate).count());
        Some(Self {
            left: reduced.basis.times(&projector.t_times(&right)),
            right: reduced.basis.times(&right),
            pushes: Pushes::default(),
        })
    }

    pub fn add(&mut self, batch: &FeatureBatch, discount: f64) {
        let left = batch.features.times(&self.left);
        let right = batch.features.times(&self.right).plus(-discount, &batch.next.times(&self.right));
        for (at, &row) in batch.rows.iter().enumerate() {
            self.pushes.add(row, -batch.ratios[at] * dot(left.row(at), right.row(at)));
        }
    }
}
