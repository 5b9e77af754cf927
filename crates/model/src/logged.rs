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

/// A transition with only the features that are not zero, each once and by increasing index. Every number is finite.
#[derive(Clone, Debug, Default)]
pub struct SparseTransition {
    /// φ, as indices and values.
    pub features: Vec<(usize, f64)>,
    /// φ′, which is empty after an ending.
    pub next: Vec<(usize, f64)>,
    /// The reward.
    pub reward: f64,
    /// The importance ratio, which is not negative.
    pub ratio: f64,
    /// Its line in its file, or its index in its arrays.
    pub row: u64,
}

/// A log of sparse features that can be read more than once.
pub trait SparseLog {
    /// The number of features, which exceeds every index.
    fn width(&self) -> usize;

    /// Hands every transition to `visit`, in order.
    fn for_each(&mut self, visit: &mut dyn FnMut(&SparseTransition)) -> Result<(), Faults>;
}
