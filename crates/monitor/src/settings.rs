//! What the user declares about the task.

use serde::{Deserialize, Serialize};
use surestep_base::{Fault, Place};

use crate::Range;

/// What is known of the task. A discount below 1 is enough.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// γ, for one step.
    pub discount: f64,
    /// Every episode terminates within this many steps. A time limit past which the targets bootstrap is no horizon.
    pub horizon: Option<u64>,
    /// The least reward of one step, as trained on. A lower one that is seen counts too.
    pub min_reward: Option<f64>,
    /// The greatest, likewise.
    pub max_reward: Option<f64>,
    /// The least possible value. With `max_value`, it replaces the range that follows from the rewards.
    pub min_value: Option<f64>,
    /// The greatest possible value.
    pub max_value: Option<f64>,
}

pub(crate) fn refusal(argument: &str, cause: impl std::fmt::Display, help: &str) -> Fault {
    Place::option(argument).fault(cause, help)
}

impl Settings {
    /// Nothing but the discount.
    pub fn new(discount: f64) -> Self {
        Self { discount, horizon: None, min_reward: None, max_reward: None, min_value: None, max_value: None }
    }

    pub(crate) fn validate(&self) -> Result<(), Fault> {
        if !(0.0..=1.0).contains(&self.discount) {
            return Err(refusal("discount", format!("{} is outside [0, 1]", self.discount), "give one from 0 to 1"));
        }
        if self.horizon == Some(0) {
            return Err(refusal("horizon", "it is 0", "give the most steps before an episode terminates"));
        }
        validate_ends(("min_reward", self.min_reward), ("max_reward", self.max_reward))?;
        validate_ends(("min_value", self.min_value), ("max_value", self.max_value))?;
        if self.min_value.is_some() != self.max_value.is_some() {
            let missing = if self.min_value.is_none() { "min_value" } else { "max_value" };
            return Err(refusal(missing, "a range of values needs both ends", "give min_value and max_value"));
        }
        if self.effective_horizon().is_infinite() && self.declared_values().is_none() {
            let help = "give a horizon within which every episode terminates, or min_value and max_value";
            return Err(refusal("discount", "at a discount of 1 the rewards do not bound the values", help));
        }
        Ok(())
    }

    /// The sum of γᵗ over an episode.
    pub(crate) fn effective_horizon(&self) -> f64 {
        let steps = self.horizon.map_or(f64::INFINITY, |steps| steps as f64);
        if self.discount == 1.0 { steps } else { (1.0 - self.discount.powf(steps)) / (1.0 - self.discount) }
    }

    pub(crate) fn declared_values(&self) -> Option<Range> {
        Some(Range { low: self.min_value?, high: self.max_value? })
    }

    /// The declared rewards, and the 0 that follows an ending.
    pub fn declared_rewards(&self) -> Range {
        [self.min_reward, self.max_reward].into_iter().flatten().fold(Range::ZERO, Range::including)
    }
}

fn validate_ends(low: (&str, Option<f64>), high: (&str, Option<f64>)) -> Result<(), Fault> {
    for (name, end) in [low, high] {
        if let Some(end) = end.filter(|end| !end.is_finite()) {
            return Err(refusal(name, format!("it is {end}"), "give a finite number, or leave it out"));
        }
    }
    match (low, high) {
        ((low_name, Some(low)), (high_name, Some(high))) if low > high => {
            Err(refusal(low_name, format!("{low} is above {high_name}, which is {high}"), "give the lower end here"))
        }
        _ => Ok(()),
    }
}
