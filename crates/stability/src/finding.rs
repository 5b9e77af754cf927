//! The verdict on sampled runs, with the step sizes and the starts that it covers.

use surestep_numeric::{Evidence, Rational};

/// What sampled runs do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampledVerdict {
    /// The mean square of the weights stays bounded.
    Stable,
    /// It grows without bound. Most single runs may still stay small.
    Unstable,
    /// With probability 1 the weights grow without bound.
    Diverges,
}

/// The step sizes that a verdict covers.
#[derive(Clone, Debug, PartialEq)]
pub enum Covered {
    /// This one alone.
    Only(Rational),
    /// Every positive one up to this one.
    UpTo(Rational),
    /// Every one from the first to the second.
    Between(Rational, Rational),
    /// Every one below some bound that is not known.
    SmallEnough,
    /// All but countably many, so that no interval is free of them.
    AlmostEvery,
    /// Every one.
    Every,
}

/// The initial weights that a verdict covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Starts {
    /// All of them.
    Every,
    /// All at which some update has a TD error. The others never move.
    EveryMoving,
    /// All but a set of measure zero.
    AlmostEvery,
}

/// A verdict on sampled runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// What they do.
    pub verdict: SampledVerdict,
    /// What that rests on.
    pub evidence: Evidence,
    /// At which step sizes.
    pub step_sizes: Covered,
    /// From which initial weights.
    pub starts: Starts,
}

impl Finding {
    pub(crate) fn stable(step_sizes: Covered, evidence: Evidence) -> Self {
        Self { verdict: SampledVerdict::Stable, evidence, step_sizes, starts: Starts::Every }
    }

    /// The starts with a bounded mean square form an affine subspace, so one start outside it stands for almost all.
    pub(crate) fn unstable(step_sizes: Covered, evidence: Evidence) -> Self {
        Self { verdict: SampledVerdict::Unstable, evidence, step_sizes, starts: Starts::AlmostEvery }
    }
}
