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
    /// For an action of several parts, the number of each index's first choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_choices: Option<Vec<i64>>,
}

impl Interface {
    /// Whether it is whole, for a network that chooses among `actions`.
    pub fn fits(&self, actions: &Actions) -> bool {
        let (continuous, choices) = actions.parts();
        [self.low.len(), self.high.len()] == [continuous; 2]
            && self.low.iter().zip(&self.high).all(|(low, high)| low <= high)
            && self.offsets().len() == choices.len()
    }

    /// What is added to each index of an action.
    pub fn offsets(&self) -> &[i64] {
        match &self.first_choices {
            Some(firsts) => firsts,
            None if self.low.is_empty() => std::slice::from_ref(&self.first_action),
            None => &[],
        }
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

    /// The continuous entries of a `drawn` action in the environment's units, within its bounds.
    pub fn bounded(&self, drawn: &[f32]) -> Vec<f32> {
        let entries = drawn.iter().zip(self.scaling()).zip(self.low.iter().zip(&self.high));
        entries.map(|((drawn, (centre, radius)), (&low, &high))| (drawn * radius + centre).clamp(low, high)).collect()
    }
}
