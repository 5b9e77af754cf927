//! The transitions of one check.

use surestep_base::Fault;

use crate::settings::refusal;

/// The spacing of bfloat16 just below 1. A row's discount may have been rounded up by this much.
const DISCOUNT_ROUNDING: f64 = 1.0 / 256.0;

/// Transitions, a row each, as the online network values them.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Q(s, a).
    pub values: &'a [f64],
    /// Q(s′, a′) for the greedy or the actor's a′, not yet discounted.
    pub next_values: &'a [f64],
    /// The rewards as trained on. For n-step targets, their discounted sums.
    pub rewards: &'a [f64],
    /// Whether s′ ends the episode, so that its value is not read. Truncation is not termination.
    pub terminated: Option<&'a [bool]>,
    /// For n-step targets, each row's γⁿ.
    pub discounts: Option<&'a [f64]>,
    /// The gradient updates so far. Give them at every check or at none.
    pub updates: Option<u64>,
}

impl<'a> Batch<'a> {
    /// One-step transitions of which none ends an episode.
    pub fn new(values: &'a [f64], next_values: &'a [f64], rewards: &'a [f64]) -> Self {
        Self { values, next_values, rewards, terminated: None, discounts: None, updates: None }
    }

    pub(crate) fn validate(&self, discount: f64) -> Result<(), Fault> {
        let rows = self.values.len();
        if rows == 0 {
            return Err(refusal("values", "it is empty", "give at least one transition"));
        }
        let lengths = [
            ("next_values", Some(self.next_values.len())),
            ("rewards", Some(self.rewards.len())),
            ("terminated", self.terminated.map(<[bool]>::len)),
            ("discounts", self.discounts.map(<[f64]>::len)),
        ];
        for (name, length) in lengths {
            if let Some(length) = length.filter(|&length| length != rows) {
                let cause = format!("its length is {length}, and that of values is {rows}");
                return Err(refusal(name, cause, "give one entry for each transition"));
            }
        }
        let allowed = 0.0..=discount + DISCOUNT_ROUNDING;
        match self.discounts.into_iter().flatten().find(|own| !allowed.contains(own)) {
            Some(own) => {
                let cause = format!("{own} is not between 0 and the monitor's discount, {discount}");
                Err(refusal("discounts", cause, "give γⁿ for a row of n steps, and the monitor the γ of one step"))
            }
            None => Ok(()),
        }
    }
}
