//! The `[control]` part of a problem, and the claims about it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Policy, Stability, Table, Total};
use crate::{Fraction, Matrix};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub behavior: Policy,
    /// State to action to vector.
    pub features: BTreeMap<String, BTreeMap<String, Vec<Fraction>>>,
    /// `None` stands for the behaviour policy's stationary distribution.
    pub weighting: Option<Table>,
    pub initial_weights: Option<Vec<Fraction>>,
}

/// A method with its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControlUpdate {
    pub method: ControlMethod,
    pub epsilon: Option<Fraction>,
    pub ridge: Fraction,
    /// Replaces the problem's discount in the update, and not in a return.
    pub discount: Option<Fraction>,
    pub stationary: Option<Matrix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ControlMethod {
    QLearning,
    ExpectedSarsa,
    FittedQ,
}

impl ControlMethod {
    /// Whether a step is a whole regression, which has no step size.
    pub fn is_fitted(self) -> bool {
        match self {
            Self::FittedQ => true,
            Self::QLearning | Self::ExpectedSarsa => false,
        }
    }
}

impl fmt::Display for ControlMethod {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControlClaim {
    pub verdict: Stability,
    /// The largest step size that the claim covers. A drift has none, and a fitted method has 1.
    pub step_size: Option<Fraction>,
    pub update: ControlUpdate,
    pub basis: Option<Basis>,
    /// For a fitted method: C⁻¹.
    pub inverse: Option<Matrix>,
    pub witness: ControlWitness,
}

/// For dependent features: the coordinates y = `rows` · w, and weights w = `lift` · y that have them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Basis {
    pub rows: Matrix,
    pub lift: Matrix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant)] // A certificate has few claims.
pub enum ControlWitness {
    Quadratic(Quadratic),
    MaxNorm(MaxNorm),
    Cone(Cone),
    Drift(Drift),
}

/// Converges: a quadratic norm, and for each entered state a form that confines the change of its maximum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quadratic {
    pub norm: Matrix,
    pub sectors: BTreeMap<String, Matrix>,
    pub anchor: Option<Anchor>,
}

/// A fixed point to measure distances from, which gives more to go on than any two runs do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    pub point: Matrix,
    /// A greedy action of each entered state.
    pub policy: BTreeMap<String, String>,
    /// A number for each two entered states.
    pub products: Matrix,
}

/// Converges: the scale of each coordinate in a max norm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaxNorm {
    pub scales: Matrix,
}

/// Diverges from some starts: a cone on which one policy is greedy, and along which the weights move outwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cone {
    /// The action of each entered state.
    pub policy: BTreeMap<String, String>,
    pub form: Matrix,
    pub form_inverse: Matrix,
    pub axis: Matrix,
    pub apex: Matrix,
    pub rate: Fraction,
    pub arrival: Option<Arrival>,
}

/// The run from the initial weights is inside the cone after so many steps of this size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arrival {
    pub step_size: Fraction,
    pub steps: u32,
    pub precision: u32,
}

/// Diverges from every start: a direction along which every step gains.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    pub direction: Matrix,
    /// State to action to number.
    pub shares: BTreeMap<String, Table>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedPointsClaim {
    pub update: ControlUpdate,
    pub points: Vec<FixedPoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedPoint {
    pub weights: Matrix,
    /// Of the policy that takes each greedy action equally often.
    #[serde(rename = "return")]
    pub reward: Option<Total>,
}
