//! Logged transitions in feature space, in batches.

use surestep_numeric::Matrix;

use crate::Faults;

/// Consecutive transitions. Every entry is finite.
#[derive(Clone, Debug)]
pub struct FeatureBatch {
    /// φ, a row for each transition.
    pub features: Matrix,
    /// φ′, which is zero after an ending.
    pub next: Matrix,
    /// The rewards, or zeros.
    pub rewards: Vec<f64>,
    /// The importance ratios, none negative.
    pub ratios: Vec<f64>,
    /// Each transition's line in its file, or its index in its arrays.
    pub rows: Vec<u64>,
}

/// A log that can be read more than once.
pub trait FeatureLog {
    /// Hands every batch to `visit`, in order.
    fn for_each_batch(&mut self, visit: &mut dyn FnMut(&FeatureBatch)) -> Result<(), Faults>;
}
