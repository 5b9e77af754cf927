//! A verdict on an expected update.

use surestep_linalg::{Complex, Matrix};
use surestep_numeric::{Evidence, Rational};

/// What the expected update does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It converges at every step size below the limit.
    Converges,
    /// It diverges at every step size.
    Diverges,
    /// Too large for exact work, and too close to call in doubles.
    Undecided,
}

impl Verdict {
    /// The word that users see.
    pub fn label(self) -> &'static str {
        match self {
            Self::Converges => "converges",
            Self::Diverges => "diverges",
            Self::Undecided => "undecided",
        }
    }
}

/// Why an update diverges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An eigenvalue of A has a negative real part.
    Growth,
    /// A pair of eigenvalues is purely imaginary.
    Rotation,
    /// b is outside the range of A.
    Drift,
    /// A has a Jordan block at 0.
    JordanBlock,
}

impl Cause {
    /// The name in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Growth => "growth",
            Self::Rotation => "rotation",
            Self::Drift => "drift",
            Self::JordanBlock => "jordan_block",
        }
    }
}

/// The verdict over all starts, with its figures.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The verdict.
    pub verdict: Verdict,
    /// What it rests on.
    pub evidence: Evidence,
    /// The verdict from the problem's initial weights, if it has any.
    pub from_initial_weights: Option<Verdict>,
    /// Why it diverges.
    pub cause: Option<Cause>,
    /// max(−Re z) over the eigenvalues z of A, when that is positive.
    pub growth_rate: Option<f64>,
    /// min 2 Re z / |z|² over the eigenvalues that are not zero, when it converges.
    pub step_size_limit: Option<f64>,
    /// The largest step size that the certificate covers.
    pub proved_step_size: Option<Rational>,
    /// The eigenvalues of A in doubles.
    pub eigenvalues: Vec<Complex>,
    /// An invertible matrix that acts as A on the increments.
    pub(crate) deflated: Option<Matrix>,
}

impl Decision {
    pub(crate) fn new(verdict: Verdict, evidence: Evidence) -> Self {
        Self {
            verdict,
            evidence,
            from_initial_weights: None,
            cause: None,
            growth_rate: None,
            step_size_limit: None,
            proved_step_size: None,
            eigenvalues: Vec::new(),
            deflated: None,
        }
    }
}
