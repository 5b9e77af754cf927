//! The stored form of a claim about a planning question. `docs/certificates.md` gives the meaning of each field.

#![allow(missing_docs)]

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::format::Table;
use crate::{Fraction, Matrix};

/// With a policy alone, it states that policy's figures. With a bound alone, it says that no policy is feasible. With both,
/// it says that the policy is optimal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanClaim {
    pub question: Question,
    pub policy: Option<Policy>,
    pub bound: Option<Bound>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub quantities: Vec<Quantity>,
    /// An index into `quantities`.
    pub objective: usize,
    pub minimizes: bool,
    pub requirements: Vec<Requirement>,
    pub criterion: Criterion,
    pub until: BTreeSet<String>,
    pub must_end: bool,
    pub memory: Vec<Counter>,
    /// The problem's own, if it has one.
    pub start: Table,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case", deny_unknown_fields)]
pub enum Quantity {
    Reward,
    Cost { cost: String },
    Reaching { label: String, states: BTreeSet<String> },
    Exceeding { cost: String, threshold: Fraction },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// An index into `quantities`.
    pub quantity: usize,
    pub is_floor: bool,
    pub value: Fraction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    Sum,
    Horizon(usize),
    Average,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case", deny_unknown_fields)]
pub enum Counter {
    Reached { states: BTreeSet<String> },
    Cost { cost: String, unit: Fraction, top: usize },
}

/// Vectors by situation: the values for a sum, the mean and the bias for an average, and none for a horizon.
pub type Witness = Vec<Matrix>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub parts: Vec<Part>,
    /// By quantity. Nothing is claimed of one that has none.
    pub totals: Vec<Option<Fraction>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub weight: Fraction,
    /// One rule for all steps, or one for each. A rule has the probabilities of the actions in each situation.
    pub rules: Vec<Vec<Table>>,
    /// By quantity.
    pub values: Vec<Witness>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bound {
    /// By requirement.
    pub multipliers: Vec<Fraction>,
    pub values: Witness,
}
