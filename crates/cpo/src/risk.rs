//! How a run's risk is shared, so that it can go on for ever and stay within it.

use serde::{Deserialize, Serialize};

use crate::{Check, Settings, State};

/// The attempts to release in one budget of steps.
pub const ATTEMPTS_IN_A_BUDGET: u32 = 4;

/// A risk that the first `attempts` have used up entirely. Before checkpoints of version 3, four did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsedUp {
    pub risk: f64,
    pub attempts: u32,
}

/// Attempt k, from 0, takes one of so many equal parts. ½ + ¼ + ⅛ + ⅛ Σⱼ 1/(j(j + 1)) = 1.
fn parts(attempt: u32) -> u64 {
    match u64::from(attempt) {
        early @ 0..=2 => 2 << early,
        late => 8 * (late - 2) * (late - 1),
    }
}

impl Settings {
    /// The parts of the risk of which gated step j, from 0, takes one. These add up to half of a run's risk.
    pub(crate) fn shares_of_step(&self, step: u64) -> u64 {
        2 * (step + 1) * (step + 2) * u64::from(self.runs)
    }
}

impl State {
    /// The parts of the risk of which the next attempt to release takes one, unless none is left.
    pub fn shares_of_attempt(&self, settings: &Settings) -> Option<u64> {
        let left = settings.risk - self.used_up.risk;
        let beside_steps = if settings.check == Check::Confidence { 2 } else { 1 };
        let of_what_is_left = parts(self.release_attempts - self.used_up.attempts) * beside_steps;
        let of_this_run = (left > 0.0).then(|| (of_what_is_left as f64 * (settings.risk / left)).ceil() as u64)?;
        Some(of_this_run.saturating_mul(settings.runs.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::parts;

    #[test]
    fn the_attempts_together_take_all_of_the_risk_and_no_more() {
        let total: f64 = (0..10_000).map(|attempt| 1.0 / parts(attempt) as f64).sum();
        assert!(0.9999 < total && total < 1.0, "{total}");
    }
}
