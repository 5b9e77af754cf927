//! Claims that sampled runs blow up, as they are stored.

#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::format::Method;
pub use crate::mean_square::format::Sampling;
use crate::{Fraction, Matrix};

/// The ends of a cell are counted in units of 2 to the minus this.
pub const CUT_PLACES: u32 = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraceCycleClaim {
    pub method: Method,
    pub lambda: Fraction,
    /// `None` stands for all but countably many.
    pub step_size: Option<Fraction>,
    /// The stationary distribution, if trajectories start from it.
    pub stationary: Option<Matrix>,
    pub path: Vec<Move>,
    pub cycle: Vec<Move>,
}

/// A step that does not end the episode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub state: String,
    pub action: String,
    pub next_state: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlmostSureClaim {
    pub sampling: Sampling,
    pub from: DivergingStarts,
    /// The claim covers the positive step sizes from this one to the next, both included.
    pub least_step_size: Fraction,
    pub greatest_step_size: Fraction,
    /// In the long run, log|w| grows by at least `rate` · α in a step.
    pub rate: Fraction,
    /// The stationary distribution, if states are drawn from it.
    pub stationary: Option<Matrix>,
    /// Along a trajectory, the expected visits from each state to each, until the next update.
    pub visits: Option<Matrix>,
    pub witness: Expansion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DivergingStarts {
    /// Every start at which some update has a TD error. The others never move.
    EveryMovingStart,
    AlmostEveryStart,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Expansion {
    Determinants { coordinates: Coordinates },
    TwoForms { pieces: Vec<Piece> },
}

/// The coordinates Tw, and a matrix U with TᵀUᵀd = d for each update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coordinates {
    pub rows: Matrix,
    pub inverse: Matrix,
}

/// Two forms for the step sizes α = h² with h from `least_root` to `greatest_root`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Piece {
    pub least_root: Fraction,
    pub greatest_root: Fraction,
    pub coordinates: Coordinates,
    /// How many of the coordinates make up u.
    pub leading: usize,
    /// R.
    pub stretch: Fraction,
    /// K.
    pub power: Fraction,
    /// The ends of the cells, in order.
    pub cuts: Vec<u64>,
    /// A row for each cell, with two multipliers for each Bernstein coefficient.
    pub multipliers: Matrix,
}
