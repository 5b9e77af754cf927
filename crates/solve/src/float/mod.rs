//! Dynamic programming in doubles.
//!
//! The iterations are free to be heuristic. Every bound comes afterwards, from the Bellman residual of whatever values
//! they found and a bound on the rounding in that residual.

mod chain;
mod planner;

use surestep_model::{Mdp, Signal, support};
use surestep_numeric::{Number, Rational};

pub use chain::{Mixing, PolicyChain};
pub use planner::Planner;

/// States in one unit of parallel work. It is fixed, so that sums do not depend on the number of threads.
const CHUNK: usize = 4_096;

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| if value.abs() > most || value.is_nan() { value.abs() } else { most })
}

/// The expected reward or cost of each choice, and the largest size of any one outcome's.
pub struct Amounts {
    pub by_choice: Vec<f64>,
    pub size: f64,
}

impl Amounts {
    pub fn of(mdp: &Mdp<f64>, signal: Signal) -> Self {
        let by_choice = (0..mdp.choice_count()).map(|choice| mean(mdp, signal, choice, |amount| amount)).collect();
        Self { by_choice, size: largest(mdp.amounts(signal)) }
    }
}

/// The mean of `of(amount)` over the outcomes of a choice.
#[inline]
pub fn mean(mdp: &Mdp<f64>, signal: Signal, choice: usize, of: impl Fn(f64) -> f64) -> f64 {
    let amounts = mdp.amounts(signal).get(mdp.outcomes(choice)).unwrap_or_default();
    amounts.iter().zip(&mdp.probabilities()[mdp.outcomes(choice)]).map(|(amount, chance)| of(*amount) * chance).sum()
}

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
    let (mut sum, mut size, mut terms) = (0.0, 0.0, 4.0);
    for state in support(start) {
        (sum, size, terms) =
            (sum + start[state] * values[state], size + start[state] * values[state].abs(), terms + 1.0);
    }
    let slack = |residual: f64| if residual <= 0.0 { 0.0 } else { residual * horizon * (1.0 + 1e-9) } + terms * f64::EPSILON * size;
    let bounds = [sum - slack(-residuals[0]), sum + slack(residuals[1])];
    if bounds.iter().any(|bound| bound.is_nan()) { [f64::NEG_INFINITY, f64::INFINITY] } else { bounds }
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

/// Past this horizon, the endings are worth counting.
const LONG_HORIZON: f64 = 2e3;
