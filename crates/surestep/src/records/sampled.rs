//! The record of what sampled runs do.

use surestep_stability::{self as stability, Covered};

use super::declaration::{label, record};
use super::{Evidence, Figure, Obstacle, Real, Sampling};

label! {
    /// What sampled runs do.
    pub enum SampledVerdict {
        /// The mean square of the weights stays bounded.
        Stable,
        /// It grows without bound.
        Unstable,
        /// With probability 1 the weights grow without bound.
        Diverges,
        /// None of these was shown.
        Undecided,
    }
}

label! {
    /// The step sizes that a verdict on sampled runs covers.
    pub enum StepSizes {
        /// The stated step size alone.
        Only,
        /// Every one up to the stated step size.
        UpTo,
        /// Every one from the least step size to the stated one.
        Between,
        /// Every one below some bound that is not known.
        SmallEnough,
        /// All but countably many.
        AlmostEvery,
        /// Every one.
        Every,
    }
}

label! {
    /// The initial weights that a verdict on sampled runs covers.
    pub enum SampledStarts from stability::Starts {
        /// All of them.
        Every,
        /// All at which some update has a TD error. The others never move.
        EveryMoving,
        /// All but a set of measure zero.
        AlmostEvery,
    }
}

record! {
    /// What sampled runs do, at the given step size or else at small ones.
    pub struct Sampled {
        /// The verdict.
        pub verdict: SampledVerdict,
        /// What the verdict rests on, unless it is undecided.
        pub evidence: Option<Evidence>,
        /// The sampling that these keys, the safe step size and the fixes hold for.
        pub sampling: Option<Sampling>,
        /// The step sizes that the verdict covers.
        pub step_sizes: Option<StepSizes>,
        /// The one step size that it covers, or the largest.
        pub step_size: Option<Figure>,
        /// The least step size that it covers, if it covers those between two.
        pub least_step_size: Option<Figure>,
        /// The initial weights that the verdict covers.
        pub starts: Option<SampledStarts>,
        /// The least step size at which runs were found to turn unstable in mean square.
        pub step_size_limit: Option<Real>,
        /// Runs are proved stable in mean square at every step size up to this one.
        pub proved_step_size: Option<Figure>,
        /// Why no safe step size is known.
        pub no_safe_step_size: Option<Obstacle>,
    }
}

impl Sampled {
    pub(super) fn of(found: &stability::Stability) -> Self {
        let sampled = found.sampled.as_ref();
        let finding = sampled.and_then(|sampled| sampled.finding.as_ref());
        let stable = sampled.and_then(|sampled| sampled.step_sizes.as_ref().ok());
        let (step_sizes, step_size) = finding.map(|finding| covered(&finding.step_sizes)).unzip();
        Self {
            verdict: match finding.map(|finding| finding.verdict) {
                Some(stability::SampledVerdict::Stable) => SampledVerdict::Stable,
                Some(stability::SampledVerdict::Unstable) => SampledVerdict::Unstable,
                Some(stability::SampledVerdict::Diverges) => SampledVerdict::Diverges,
                None => SampledVerdict::Undecided,
            },
            evidence: finding.map(|finding| finding.evidence.into()),
            sampling: sampled.map(|sampled| sampled.sampling).or(found.options.sampling).map(Sampling::from),
            step_sizes,
            step_size: step_size.flatten(),
            least_step_size: finding.and_then(|finding| match &finding.step_sizes {
                Covered::Between(least, _) => Some(least.into()),
                _ => None,
            }),
            starts: finding.map(|finding| finding.starts.into()),
            step_size_limit: stable.and_then(|sizes| sizes.limit).map(Real),
            proved_step_size: stable.and_then(|sizes| sizes.proved.as_ref()).map(Figure::from),
            no_safe_step_size: sampled.and_then(|sampled| sampled.step_sizes.as_ref().err()).map(|&why| why.into()),
        }
    }
}

fn covered(step_sizes: &Covered) -> (StepSizes, Option<Figure>) {
    match step_sizes {
        Covered::Only(step_size) => (StepSizes::Only, Some(step_size.into())),
        Covered::UpTo(step_size) => (StepSizes::UpTo, Some(step_size.into())),
        Covered::Between(_, step_size) => (StepSizes::Between, Some(step_size.into())),
        Covered::SmallEnough => (StepSizes::SmallEnough, None),
        Covered::AlmostEvery => (StepSizes::AlmostEvery, None),
        Covered::Every => (StepSizes::Every, None),
    }
}
