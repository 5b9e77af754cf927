//! A test that the actions were drawn from the logger's probabilities, for steps that have them over every action.
//!
//! Control variates make up for each action of the candidate that chance left out of the log. If something else left it
//! out, such as a fallback that overrules the logger, they would credit the candidate with outcomes that nobody saw.
//!
//! Let h(b) = 1/(1 + π(b)/μ(b)), which is large for the actions that the candidate avoids. The score h(taken)/Σ μ(b)h(b) has
//! mean 1 at every step if μ is true, so a mixture of stakes on it is a martingale, and Ville's inequality applies.

use crate::Choice;
use crate::variates::Product;

const STAKES: [f64; 5] = [1.0, 0.4, 0.15, 0.05, 0.015];

/// What each stake has won.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct ActionTest([Product; STAKES.len()]);

impl ActionTest {
    pub const NEW: Self = Self([Product::ONE; STAKES.len()]);

    pub fn add(&mut self, choice: &Choice<'_>) {
        let Choice { behavior, target, taken, .. } = *choice;
        let avoidance = |action: usize| behavior[action] / (behavior[action] + target[action]);
        let possible = (0..behavior.len()).filter(|&action| behavior[action] > 0.0);
        let mean: f64 = possible.map(|action| behavior[action] * avoidance(action)).sum();
        let score = avoidance(taken) / mean;
        for (product, stake) in self.0.iter_mut().zip(STAKES) {
            product.multiply(1.0 - stake + stake * score);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(product, other)| product.merge(other));
    }

    /// Whether the candidate's actions are too rare for the logger's probabilities, at this `risk`.
    pub fn refutes(&self, risk: f64) -> bool {
        let wealth = self.0.iter().map(|product| product.ln().exp()).sum::<f64>() / STAKES.len() as f64;
        wealth * risk >= 1.0
    }
}
