//! What a diagnosis means for a run: how soon its weights double, and which fix to take.

use surestep_linalg::Complex;

use super::{Diagnosis, Remedy, RemedyKind};
use crate::Verdict;

/// On the edge, a smaller αλ than this may be only the rounding of a zero.
const LEAST_CLEAR_STEP: f64 = 1e-6;

impl Remedy {
    pub(super) fn converging(kind: RemedyKind) -> Self {
        Self { kind, verdict: Verdict::Converges, step_size_limit: None, safe_step_size: None }
    }

    /// How far it moves LSTD's values, as a share of their size, if that is known. Predicting zero has 1.
    pub fn relative_shift(&self) -> Option<f64> {
        match self.kind {
            RemedyKind::Gradient | RemedyKind::TargetNetwork { .. } => Some(0.0),
            RemedyKind::Ridge { shift, .. } | RemedyKind::Normalize { shift } => {
                shift.filter(|[_, size]| *size > 0.0).map(|[shift, size]| shift / size)
            }
        }
    }
}

impl Diagnosis {
    /// The converging fix that moves the answer least, and by less than predicting zero would.
    ///
    /// A target network wins a tie, since it needs no second set of learned weights.
    pub fn recommended(&self) -> Option<&Remedy> {
        let converging = self.remedies.iter().rev().filter(|remedy| remedy.verdict == Verdict::Converges);
        let shifts = converging.filter_map(|remedy| Some((remedy, remedy.relative_shift().filter(|&it| it < 1.0)?)));
        shifts.min_by(|one, other| one.1.total_cmp(&other.1)).map(|(remedy, _)| remedy)
    }

    /// The steps in which the expected update ends up doubling the weights: ln 2 / ln max |1 − αλ|, if that is positive.
    ///
    /// The sparse analysis knows only some eigenvalues, so there it is an upper bound.
    pub fn steps_to_double(&self, step_size: f64) -> Option<f64> {
        let verdict = self.stability.verdict;
        let log_growth = |eigenvalue: &Complex| {
            let step = eigenvalue * step_size;
            let real = if verdict == Verdict::Diverges { step.re } else { step.re.max(0.0) };
            match step.norm() {
                size if verdict == Verdict::Undecided && size < LEAST_CLEAR_STEP => 0.0,
                size if size > 1.0 => (1.0 - real).hypot(step.im).ln(),
                size => (size * size - 2.0 * real).ln_1p() / 2.0,
            }
        };
        let fastest = self.stability.eigenvalues.iter().map(log_growth).fold(0.0, f64::max);
        Some(std::f64::consts::LN_2 / fastest).filter(|steps| steps.is_finite())
    }
}
