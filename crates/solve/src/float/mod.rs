//! Dynamic programming in doubles.
//!
//! The iterations are free to be heuristic. Every bound comes afterwards, from the Bellman residual of whatever values
//! they found and a bound on the rounding in that residual.

mod chain;
mod planner;

use rayon::prelude::*;
use surestep_model::{Mdp, Signal, support};
use surestep_numeric::{Number, Rational};

pub use chain::{Mixing, PolicyChain};
pub use planner::Planner;

/// States in one unit of parallel work. It is fixed, so that sums do not depend on the number of threads.
pub const CHUNK: usize = 4_096;
/// Past this horizon, the endings are worth counting.
const LONG_HORIZON: f64 = 2e3;

/// The largest size among `values`, or NaN if there is one. Sizes order as their bits do, which vectorises.
pub fn largest(values: &[f64]) -> f64 {
    f64::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

/// The expected reward or cost of each choice.
pub struct Amounts {
    pub by_choice: Vec<f64>,
    /// The largest expectation of the positive part, and of the negative part, under any choice.
    pub gains: f64,
    pub losses: f64,
}

impl Amounts {
    pub fn of(mdp: &Mdp<f64>, signal: Signal) -> Self {
        let mut by_choice = vec![0.0; mdp.choice_count()];
        let write = |(choice, mean): (usize, &mut f64)| {
            let [gain, loss] = parts(mdp, signal, choice);
            *mean = gain - loss;
            (gain, loss)
        };
        let greater = |one: (f64, f64), other: (f64, f64)| (one.0.max(other.0), one.1.max(other.1));
        let (gains, losses) =
            by_choice.par_iter_mut().enumerate().with_min_len(CHUNK).map(write).reduce(|| (0.0, 0.0), greater);
        Self { by_choice, gains, losses }
    }

    pub fn size(&self) -> f64 {
        self.gains.max(self.losses)
    }

    /// The size of the amounts that matter next to `values`. A choice that loses more than this is so far from the
    /// best that its rounding is absorbed, so one huge penalty does not blur the bounds.
    pub fn size_near(&self, values: &[f64]) -> f64 {
        self.gains + self.losses.min(self.gains + 3.0 * largest(values))
    }
}

/// The expectations of the positive and of the negative part of a choice's reward or cost.
#[inline]
pub fn parts(mdp: &Mdp<f64>, signal: Signal, choice: usize) -> [f64; 2] {
    let amounts = mdp.amounts(signal).get(mdp.outcomes(choice)).unwrap_or_default();
    let add = |[gain, loss]: [f64; 2], (&amount, chance): (&f64, &f64)| {
        if amount > 0.0 { [gain + amount * chance, loss] } else { [gain, loss - amount * chance] }
    };
    amounts.iter().zip(&mdp.probabilities()[mdp.outcomes(choice)]).fold([0.0; 2], add)
}

/// More than all that products which underflow can lose.
pub const UNDERFLOW: f64 = 1e-290;

/// A bound on the error of a residual r + γPv − v that sums `terms` outcomes.
///
/// A stored probability is off by at most terms + 3 roundings from reading and rescaling, and the sum adds as many
/// again. `EPSILON` is two roundings.
pub fn rounding(terms: usize, amount_size: f64, values: &[f64]) -> f64 {
    (terms + 8) as f64 * f64::EPSILON * (amount_size + largest(values))
}

/// Bounds on start·V, where V is the fixed point of an update whose residual at `values` lies in `residuals`, and no
/// state has more than `horizon` expected discounted steps ahead.
pub fn enclosure(start: &[f64], values: &[f64], residuals: [f64; 2], horizon: f64) -> [f64; 2] {
    let mut sum = 0.0;
    let mut size = 0.0;
    let mut terms = 4.0;
    for state in support(start) {
        sum += start[state] * values[state];
        size += start[state] * values[state].abs();
        terms += 1.0;
    }
    let slack = |residual: f64| if residual <= 0.0 { 0.0 } else { residual * horizon * (1.0 + 1e-9) } + terms * f64::EPSILON * size;
    let bounds = [sum - slack(-residuals[0]), sum + slack(residuals[1])];
    if bounds.iter().any(|bound| !bound.is_finite()) { [f64::NEG_INFINITY, f64::INFINITY] } else { bounds }
}

/// 1/(1 − γ), from the exact discount.
pub fn discounted_horizon(discount: &Rational) -> f64 {
    (Rational::ONE - discount).to_double().recip()
}

/// If h ≥ 0 has 1 + γPh − h ≤ `residual` < 1 everywhere, then h/(1 − residual) bounds the expected steps.
fn horizon_from(steps: &[f64], residual: f64) -> f64 {
    if residual < 0.9 && steps.iter().all(|&steps| steps >= 0.0) {
        largest(steps) / (1.0 - residual.max(0.0))
    } else {
        f64::INFINITY
    }
}
