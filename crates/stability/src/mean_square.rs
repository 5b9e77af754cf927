//! Has the checker confirm what the search in doubles finds about the mean square of sampled runs.

use surestep_model::Weighting;
use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_numeric::{Dense, Evidence, Number, Rational, round_down};
use surestep_verify::format::{Claim, mean_square as format};

use crate::judge::Judge;
use crate::sampled::{CLAIM_DIGITS, Limit, MeanSquare, Runs, Witness};
use crate::{Covered, Finding, Sampling, Settings, StepSizes};

/// The share of the limit that a proof aims for. Its knots crowd towards the limit.
const PROVED_SHARE: f64 = 0.92;

/// The sampled runs of one method.
pub struct Subject<'a> {
    pub judge: &'a Judge<'a>,
    pub runs: &'a Runs<'a>,
    pub settings: &'a Settings,
}

impl Subject<'_> {
    /// Proves stability up to most of `limit`, or failing that up to `safe`. Returns how far the proof reaches.
    pub fn prove_near(&self, limit: &Limit, safe: &Rational, prover: &mut Prover<'_>) -> Option<Rational> {
        round_down(PROVED_SHARE * limit.step_size, CLAIM_DIGITS)
            .and_then(|top| self.prove_up_to(&top, safe, prover))
            .or_else(|| self.prove_up_to(safe, safe, prover))
    }

    /// Proves stability up to `top`, or up to a smaller step size that is at least `least`. Returns that step size.
    pub fn prove_up_to(&self, top: &Rational, least: &Rational, prover: &mut Prover<'_>) -> Option<Rational> {
        let (witness, reached) = self.runs.witness_up_to(self.settings, top).filter(|(_, reached)| reached >= least)?;
        prover.prove(self.claim(format::StepSizes::UpTo(fraction(&reached)), witness)?).then_some(reached)
    }

    /// The verdict at one step size, given the step sizes that are `known` to be stable.
    pub fn at(&self, step_size: &Rational, known: Option<&StepSizes>, prover: &mut Prover<'_>) -> Option<Finding> {
        let only = Covered::Only(step_size.clone());
        let is_within = |bound: &Option<Rational>| bound.as_ref().is_some_and(|bound| step_size <= bound);
        let verdict = if known.is_some_and(|known| is_within(&known.safe)) {
            MeanSquare::Stable
        } else {
            self.runs.at(self.settings, step_size.to_double())
        };
        let mut evidence = |is_unstable: bool| {
            let witness =
                self.runs.witness_at(self.settings, step_size).filter(|it| it.escape.is_some() == is_unstable);
            let claim = witness.and_then(|witness| self.claim(format::StepSizes::Only(fraction(step_size)), witness));
            if claim.is_some_and(|claim| prover.prove(claim)) { Evidence::Proved } else { Evidence::Numerical }
        };
        let is_proved = known.is_some_and(|known| is_within(&known.proved));
        match verdict {
            MeanSquare::Stable if is_proved => Some(Finding::stable(only, Evidence::Proved)),
            MeanSquare::Stable => Some(Finding::stable(only, evidence(false))),
            MeanSquare::Unstable => Some(Finding::unstable(only, evidence(true))),
            MeanSquare::Undecided => None,
        }
    }

    fn claim(&self, step_sizes: format::StepSizes, Witness { parts, escape }: Witness) -> Option<Claim> {
        let Self { judge, settings, .. } = *self;
        // Past the size for exact work, the numbers are too long for the checker.
        let task = judge.exact_for_runs(settings, self.runs.is_full)?;
        let (sampling, draws_from_weighting) = match self.runs.source.sampling {
            Sampling::Trajectory => (format::Sampling::Trajectory, judge.problem.start.is_none()),
            Sampling::Independent => (format::Sampling::Independent, true),
        };
        let stationary = match judge.prediction.weighting {
            Weighting::Stationary if draws_from_weighting => Some(matrix(&Dense::vector(&task.weights))),
            Weighting::Stationary | Weighting::Given(_) => None,
        };
        let runs = format::Runs {
            method: settings.method.in_certificate(),
            lambda: fraction(&settings.lambda),
            eta: settings.method.has_second_weights().then(|| fraction(&settings.eta)),
            discount: (settings.discount != judge.problem.discount).then(|| fraction(&settings.discount)),
            sampling,
            stationary,
        };
        let verdict = if escape.is_some() { format::Verdict::Unstable } else { format::Verdict::Stable };
        Some(Claim::MeanSquare(format::Claim { verdict, step_sizes, runs, parts, escape }))
    }
}
