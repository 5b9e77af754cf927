//! The step size to advise, which must hold for sampled runs.

use surestep_numeric::{Evidence, Rational, round_down};

use crate::sampled::{Limit, Runs};
use crate::{Decision, Settings};

/// The step sizes of one method in sampled runs.
#[derive(Clone, Debug)]
pub struct StepSizes {
    /// Where runs turn unstable in mean square, if that was located.
    pub limit: Option<f64>,
    /// Runs are stable in mean square at every step size up to this one. It is absent if no weight ever moves.
    pub safe: Option<Rational>,
    /// The checker accepted that for every step size up to this one, which is at least `safe`.
    pub proved: Option<Rational>,
}

impl StepSizes {
    /// Advises no more than `sampled` allows, nor over half the limit of the expected update, nor past its proof.
    pub(crate) fn new(sampled: Limit, decision: &Decision) -> Self {
        let most = sampled.safe.min(decision.step_size_limit.unwrap_or(f64::INFINITY) / 2.0);
        let within_proof = |size: Rational| decision.proved_step_size.iter().cloned().fold(size, Rational::min);
        Self {
            limit: sampled.is_sharp.then_some(sampled.step_size),
            safe: round_down(most, 2).map(within_proof),
            proved: None,
        }
    }

    /// What `safe` rests on.
    pub fn evidence(&self) -> Evidence {
        if self.proved.is_some() { Evidence::Proved } else { Evidence::Numerical }
    }
}

/// The limit in mean square on independent draws, which `known` may already be.
pub fn independent_limit(runs: &Runs<'_>, settings: &Settings, known: Option<&StepSizes>) -> Option<f64> {
    let known = known.filter(|_| runs.source.sampling == crate::Sampling::Independent);
    known.and_then(|sizes| sizes.limit).or_else(|| runs.independent_limit(settings))
}
