//! How large the values of a healthy critic can be.

use serde::{Deserialize, Serialize};

use crate::rules::{FRESH_OUTPUT, START_ROOM, UNSEEN_REWARD};
use crate::{Check, Settings};

/// The numbers between two ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Range {
    pub(crate) const ZERO: Self = Self { low: 0.0, high: 0.0 };
    pub(crate) const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    /// Widened to hold `number`, unless that is NaN.
    pub(crate) fn including(self, number: f64) -> Self {
        Self {
            low: if number < self.low { number } else { self.low },
            high: if number > self.high { number } else { self.high },
        }
    }

    /// The largest magnitude in it.
    pub fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }
}

/// What sets a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Basis {
    /// The rewards that were seen or declared.
    Rewards,
    /// The declared range of values.
    Declared,
    /// The values of the first check, which are large against the possible ones.
    Start,
    /// A generous guess, because every reward so far was 0.
    Guess,
}

/// What the rules measure against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// The range of the true values, if anything is known of it.
    pub possible: Option<Range>,
    /// B: the largest |value| that is no cause for concern.
    pub value: f64,
    /// R: the largest |δ| that is no cause for concern.
    pub td_error: f64,
    /// What sets B.
    pub basis: Basis,
}

impl Bound {
    /// Exact value iteration from Q₀ keeps |Q| ≤ max(R/(1 − γ), max |Q₀|), so the `first` check counts with the rewards.
    pub(crate) fn new(settings: &Settings, rewards: Range, first: Option<&Check>) -> Self {
        let horizon = settings.effective_horizon();
        let knows_rewards = rewards.size() > 0.0 || (settings.min_reward.is_some() && settings.max_reward.is_some());
        let (possible, basis) = match settings.declared_values() {
            Some(declared) => (Some(declared), Basis::Declared),
            None if knows_rewards => {
                (Some(Range { low: rewards.low * horizon, high: rewards.high * horizon }), Basis::Rewards)
            }
            None => (None, Basis::Guess),
        };
        let value = possible.map_or(UNSEEN_REWARD * horizon, Range::size);
        let reward = if knows_rewards { rewards.size().max(value / horizon) } else { value.min(UNSEEN_REWARD) };
        let start = first.map_or(0.0, untrained_size);
        Self {
            possible,
            value: value.max(START_ROOM * start),
            td_error: reward.max(start),
            basis: if START_ROOM * start > value { Basis::Start } else { basis },
        }
    }
}

/// How much of the first check's size is put down to initialisation. A critic that has trained may have blown up already.
fn untrained_size(first: &Check) -> f64 {
    match first.updates {
        _ if first.size.is_infinite() => 0.0,
        Some(1..) => first.size.min(FRESH_OUTPUT),
        Some(0) | None => first.size,
    }
}
