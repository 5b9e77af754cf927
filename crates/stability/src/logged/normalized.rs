//! How far feature vectors of length 1 move the values.
//!
//! With v = φ·w the values of LSTD and u = φ̂·ŵ those on φ̂ = φ/|φ|, mean ρ(v − u)² = |v|² − 2 ŵ·mean(ρvφ̂) + |u|².
//! The mean in the middle needs only w, so it is gathered in the pass that finds ŵ.

use surestep_linalg::dot;
use surestep_model::FeatureBatch;
use surestep_numeric::Dense;

use super::moments::square;
use super::reduced::Reduced;

/// The length of `features`, or 1 if they are all zero.
pub fn length(features: &[f64]) -> f64 {
    Some(square(features).sqrt()).filter(|&length| length > 0.0).unwrap_or(1.0)
}

/// Σ ρvφ̂ over the rows so far.
pub struct Overlap {
    weights: Vec<f64>,
    sum: Vec<f64>,
    rows: usize,
}

impl Overlap {
    pub fn new(weights: &[f64]) -> Self {
        Self { weights: weights.to_vec(), sum: vec![0.0; weights.len()], rows: 0 }
    }

    pub fn add(&mut self, batch: &FeatureBatch) {
        self.rows += batch.rows.len();
        for row in (0..batch.rows.len()).filter(|&row| batch.ratios[row] > 0.0) {
            let features = batch.features.row(row);
            let factor = batch.ratios[row] * dot(features, &self.weights) / length(features);
            self.sum.iter_mut().zip(features).for_each(|(sum, feature)| *sum += factor * feature);
        }
    }

    /// The root mean square of v − u, given the `size` of v, if the `normalized` log has a fixed point.
    pub fn shift(&self, normalized: &Reduced, size: f64) -> Option<f64> {
        let weights = normalized.solution(0.0).filter(|_| normalized.has_fixed_point())?;
        let product = dot(&normalized.basis.times(&weights).to_vec(), &self.sum) / self.rows as f64;
        Some((size * size - 2.0 * product + normalized.value_size(&weights).powi(2)).max(0.0).sqrt())
    }
}
