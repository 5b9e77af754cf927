//! What a result rests on.

use crate::{Number, Rational};

/// What a verdict rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Exact arithmetic, with a certificate that the checker accepted.
    Proved,
    /// Floating point with an error bound that includes rounding.
    Bounded,
    /// Floating point with no guarantee.
    Numerical,
    /// From samples, with a stated confidence.
    Statistical,
}

impl Evidence {
    /// The label that users see.
    pub fn label(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Bounded => "bounded",
            Self::Numerical => "numerical",
            Self::Statistical => "statistical",
        }
    }
}

/// A reported number, with its exact value where that is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// The nearest double.
    pub value: f64,
    /// The exact value.
    pub exact: Option<Rational>,
}

impl Figure {
    /// Reports a number of either kind.
    pub fn of<N: Number>(number: &N) -> Self {
        Self { value: number.to_double(), exact: number.exact() }
    }
}
