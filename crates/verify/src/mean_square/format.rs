//! A claim about the mean square of sampled runs, as it is stored.

#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::format::Method;
use crate::{Fraction, Matrix};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub verdict: Verdict,
    pub step_sizes: StepSizes,
    pub runs: Runs,
    pub parts: Vec<Part>,
    /// With `unstable`: how a run gets to a negative value of the form.
    pub escape: Option<Escape>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Stable,
    Unstable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepSizes {
    UpTo(Fraction),
    Only(Fraction),
}

/// A method with its settings, and the source of its transitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runs {
    pub method: Method,
    pub lambda: Fraction,
    pub eta: Option<Fraction>,
    /// Replaces the problem's discount.
    pub discount: Option<Fraction>,
    pub sampling: Sampling,
    /// The stationary weighting, where states are drawn from it.
    pub stationary: Option<Matrix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    Trajectory,
    Independent,
}

/// Some nodes of the run's chain, with a quadratic form for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub nodes: Vec<usize>,
    /// The weights whose changes fix those of all others, as long as the run stays in these nodes.
    pub coordinates: Vec<usize>,
    pub knots: Vec<Knot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Knot {
    pub step_size: Fraction,
    /// A row for each node, or one for all. It is the lower triangle of a symmetric matrix, row by row.
    pub forms: Matrix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escape {
    /// The difference of two starts, in the coordinates of the part.
    pub difference: Matrix,
    /// The number of each outcome among those of its node, from node 0 on.
    pub path: Vec<usize>,
}
