//! A limit on the chance that an episode's cost G exceeds a threshold X, as a cost of each step.
//!
//! The indicator of G > X has no gradient while every episode of a batch is on one side. So steps follow a smooth
//! f(G) = σ((G − X)/h), and only the level of the limit is read from the indicator itself.

use crate::Episodes;
use crate::episodes::mean_and_variance;

/// h is this share of the deviation of G, and so wide that the mean of G is at most this many h from X.
const WIDTH_IN_DEVIATIONS: f64 = 0.5;
const FARTHEST_MEAN: f64 = 3.0;

/// What an update needs of one such limit.
pub struct Exceeding {
    /// The discounted cost before each step.
    pub so_far: Vec<f64>,
    /// The discounted cost of each episode.
    pub totals: Vec<f64>,
    /// Each step's change of f, scaled so that an episode's discounted sum follows its indicator.
    pub amounts: Vec<f64>,
}

impl Exceeding {
    pub fn new(episodes: &Episodes, signal: usize, threshold: f64, discount: f64) -> Self {
        let totals = episodes.sums(signal, discount);
        let (mean, variance) = mean_and_variance(&totals);
        let width = (WIDTH_IN_DEVIATIONS * variance.sqrt()).max((mean - threshold).abs() / FARTHEST_MEAN);
        let smooth = |total: f64| 1.0 / (1.0 + ((threshold - total) / width.max(f64::MIN_POSITIVE)).exp());
        let slope = slope_of_indicator(&totals, threshold, smooth);
        let mut so_far = Vec::new();
        let mut amounts = Vec::new();
        for (span, _) in &episodes.spans {
            let mut total = 0.0;
            let mut weight = 1.0;
            for cost in &episodes.signals[signal][span.clone()] {
                let after = total + weight * cost;
                so_far.push(total);
                amounts.push(if after == total { 0.0 } else { slope * (smooth(after) - smooth(total)) / weight });
                total = after;
                weight *= discount;
            }
        }
        Self { so_far, totals, amounts }
    }
}

/// The least-squares slope of the indicator on f, which is exact where G takes two values. It is 1 if none is seen.
fn slope_of_indicator(totals: &[f64], threshold: f64, smooth: impl Fn(f64) -> f64) -> f64 {
    let smoothed: Vec<f64> = totals.iter().map(|&total| smooth(total)).collect();
    let (mean, variance) = mean_and_variance(&smoothed);
    let exceeding = || totals.iter().zip(&smoothed).filter(|(total, _)| **total > threshold);
    if (1..totals.len()).contains(&exceeding().count()) && variance > 0.0 {
        exceeding().map(|(_, smoothed)| smoothed - mean).sum::<f64>() / (totals.len() - 1) as f64 / variance
    } else {
        1.0
    }
}
