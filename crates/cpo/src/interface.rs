//! What stands between a network and an environment with spaces of its own.

use serde::{Deserialize, Serialize};

use crate::Actions;

/// A bound this large stands for none, as the largest float often does.
const WIDEST: f32 = 1e6;

/// How observations are flattened, and how a drawn action becomes the environment's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    /// The structure of observations and actions, as JSON that the environment's side writes and reads.
    pub layout: String,
    /// The least value of each entry of a continuous action.
    pub low: Vec<f32>,
    /// The greatest.
    pub high: Vec<f32>,
    /// The number of the first discrete action.
    pub first_action: i64,
}

impl Interface {
    /// Whether it is whole, for a network that chooses among `actions`.
    pub fn fits(&self, actions: Actions) -> bool {
        let length = if let Actions::Continuous(length) = actions { length } else { 0 };
        [self.low.len(), self.high.len()] == [length; 2]
            && self.low.iter().zip(&self.high).all(|(low, high)| low <= high)
    }

    /// The centre and radius of each entry. The network's −1 and 1 are the bounds, so that its steps have no units.
    pub fn scaling(&self) -> impl Iterator<Item = (f32, f32)> {
        self.low.iter().zip(&self.high).map(|(&low, &high)| {
            if low.abs().max(high.abs()) < WIDEST {
                ((low + high) / 2.0, (high - low) / 2.0)
            } else {
                (0f32.clamp(low, high), 1.0)
            }
        })
    }

    /// A `drawn` continuous action in the environment's units, within its bounds.
    pub fn bounded(&self, drawn: &[f32]) -> Vec<f32> {
        let entries = drawn.iter().zip(self.scaling()).zip(self.low.iter().zip(&self.high));
        entries.map(|((drawn, (centre, radius)), (&low, &high))| (drawn * radius + centre).clamp(low, high)).collect()
    }
}
