//! The certificate as it is stored. `docs/certificates.md` gives the meaning of each field.

#![allow(missing_docs)]

mod control;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::control::*;
pub use crate::blow_up::format::*;
pub use crate::mean_square::format as mean_square;
pub use crate::plan::format as plan;
use crate::{Fraction, Matrix};

pub const FORMAT: &str = "surestep-certificate";
/// Each version only adds to the one before, so the earlier ones are read in the same way.
pub const VERSION: u32 = 2;

/// Name to number. A name that is absent has zero.
pub type Table = BTreeMap<String, Fraction>;
/// State to action to probability.
pub type Policy = BTreeMap<String, Table>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    format: String,
    version: u32,
    pub problem: Problem,
    pub claims: Vec<Claim>,
}

impl Certificate {
    pub fn new(problem: Problem, claims: Vec<Claim>) -> Self {
        Self { format: FORMAT.to_owned(), version: VERSION, problem, claims }
    }

    /// Reads a certificate of a known version. It is not checked.
    pub fn from_json(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u32,
        }
        let header: Header = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if header.format != FORMAT || !(1..=VERSION).contains(&header.version) {
            let Header { format, version } = header;
            return Err(format!(
                "its format is {format:?}, version {version}; this release reads {FORMAT:?}, up to version {VERSION}"
            ));
        }
        serde_json::from_str(text).map_err(|error| error.to_string())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a string") + "\n"
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Problem {
    pub discount: Fraction,
    pub states: Vec<String>,
    pub transitions: Vec<Transition>,
    pub start: Option<Table>,
    pub limits: Table,
    pub prediction: Option<Prediction>,
    pub proposal: Option<Proposal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<Control>,
}

impl Problem {
    /// The first part in which `other` differs. The order of states and of transitions does not count.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
            let mut items: Vec<&T> = items.iter().collect();
            items.sort();
            items
        }
        let parts = [
            ("discount", self.discount == other.discount),
            ("states", sorted(&self.states) == sorted(&other.states)),
            ("transitions", sorted(&self.transitions) == sorted(&other.transitions)),
            ("start", self.start == other.start),
            ("limits", self.limits == other.limits),
            ("prediction", self.prediction == other.prediction),
            ("proposal", self.proposal == other.proposal),
            ("control", self.control == other.control),
        ];
        parts.into_iter().find(|(_, same)| !same).map(|(part, _)| part)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    pub state: String,
    pub action: String,
    pub next_state: String,
    pub probability: Fraction,
    pub reward: Fraction,
    pub costs: Table,
    pub terminated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prediction {
    pub behavior: Policy,
    pub target: Policy,
    pub features: BTreeMap<String, Vec<Fraction>>,
    /// `None` stands for the behaviour policy's stationary distribution.
    pub weighting: Option<Table>,
    pub initial_weights: Option<Vec<Fraction>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    pub old: Policy,
    pub new: Policy,
    pub kl_radius: Option<Fraction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant)] // A certificate has few claims.
pub enum Claim {
    Stability(StabilityClaim),
    TraceCycle(TraceCycleClaim),
    AlmostSure(AlmostSureClaim),
    MeanSquare(mean_square::Claim),
    Proposal(ProposalClaim),
    TrustRegion(TrustRegionClaim),
    SampledCheck(SampledCheckClaim),
    Evaluation(EvaluationClaim),
    Optimum(OptimumClaim),
    Plan(plan::PlanClaim),
    Control(ControlClaim),
    FixedPoints(FixedPointsClaim),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StabilityClaim {
    pub verdict: Stability,
    pub from: Starts,
    /// With `converges`: the largest step size that the claim covers.
    pub step_size: Option<Fraction>,
    pub update: Update,
    pub witness: Witness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stability {
    Converges,
    Diverges,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Starts {
    EveryStart,
    InitialWeights,
    Weights(Vec<Fraction>),
}

/// A method with its settings, and the solutions of the linear systems that its matrices need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub method: Method,
    pub lambda: Fraction,
    pub eta: Option<Fraction>,
    /// Replaces the problem's discount.
    pub discount: Option<Fraction>,
    pub stationary: Option<Matrix>,
    pub emphasis: Option<Matrix>,
    pub traces: Option<Matrix>,
    pub behavior_traces: Option<Matrix>,
    /// Present if the solutions are only approximate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approximate: Option<Approximate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approximate {
    /// The binary places to which the chance of each step is rounded down.
    pub precision: u32,
    /// With `stationary`: bounds on the expected steps until the behaviour reaches one state.
    pub hitting_times: Option<Matrix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Td,
    Etd,
    Gtd2,
    Tdc,
    Tdrc,
    Htd,
    Vtrace,
    TreeBackup,
}

impl Method {
    /// Whether its states are weighted by the emphasis.
    pub fn is_emphatic(self) -> bool {
        use Method::*;
        match self {
            Etd => true,
            Td | Gtd2 | Tdc | Tdrc | Htd | Vtrace | TreeBackup => false,
        }
    }

    /// Whether its C is the behaviour's own TD matrix, which has traces of its own.
    pub fn has_behavior_traces(self) -> bool {
        use Method::*;
        match self {
            Htd => true,
            Td | Etd | Gtd2 | Tdc | Tdrc | Vtrace | TreeBackup => false,
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Witness {
    /// Diverges: a quadratic form that starts negative and keeps falling.
    Growth { rate: Fraction, form: Matrix, precision: u32, preconditioner: Matrix },
    /// Diverges: a left generalised null vector that the first increment does not miss.
    NullChain { left: Matrix, length: u32 },
    /// Converges: a norm that every step shrinks.
    Contraction { split: Option<Split>, norm: Matrix, precision: u32, preconditioner: Matrix },
    /// Either verdict: a polynomial that annihilates the increments, lowest power first.
    Polynomial { coefficients: Vec<Fraction> },
}

/// Directions that the increments never enter, and a change to the update along them alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    pub normals: Matrix,
    pub coupling: Matrix,
    pub shift: Matrix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposalClaim {
    pub verdict: Feasibility,
    pub visits: Matrix,
    pub costs: BTreeMap<String, ProposalCost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feasibility {
    Feasible,
    Infeasible,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposalCost {
    pub old: Fraction,
    pub new: Fraction,
    pub surrogate: Fraction,
    pub old_values: Matrix,
    pub new_values: Matrix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustRegionClaim {
    pub verdict: Region,
    pub visits: Matrix,
    pub precision: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Region {
    Within,
    Outside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SampledCheckClaim {
    pub verdict: Acceptance,
    pub episodes: u32,
    pub accept_probability: Fraction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Acceptance {
    Never,
    Sometimes,
    Always,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvaluationClaim {
    pub verdict: Feasibility,
    pub policy: Policy,
    #[serde(rename = "return")]
    pub reward: Total,
    pub costs: BTreeMap<String, Total>,
}

/// An expected discounted sum, with its value in each state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Total {
    pub total: Fraction,
    pub values: Matrix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OptimumClaim {
    pub verdict: Optimum,
    /// With `optimal`: the policy that reaches the bound.
    pub best: Option<EvaluationClaim>,
    pub multipliers: Table,
    pub bound: Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Optimum {
    Optimal,
    Infeasible,
}
