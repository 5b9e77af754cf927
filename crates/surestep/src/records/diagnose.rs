//! The record of `diagnose`.

use surestep_stability::Verdict;
use surestep_stability::logged::{self, RemedyKind};

use super::declaration::{record, serialize_as_record};
use super::{Convergence, Evidence, Real, Remedy, Sentence};
use crate::Diagnosed;
use crate::diagnose::advice::{SCOPE, recommendation, why_undecided};

record! {
    /// The answer of `diagnose`.
    pub struct DiagnosisRecord {
        /// The verdict on TD.
        pub stability: LoggedStability,
        /// The verdict on fitted evaluation, which a slow target network tends to.
        pub fitted: Fitted,
        /// The changes that were tried on this log, each with its own verdict.
        pub fixes: Vec<LoggedFix>,
        /// The converging fix that moves LSTD's answer least, if TD needs one.
        pub recommended_fix: Option<Remedy>,
        /// What to do, in words.
        pub recommendation: Sentence,
        /// Why the sparse analysis left a verdict undecided.
        pub why_undecided: Option<Sentence>,
        /// The rows that add most to the unstable eigenvalues.
        pub driving_rows: Vec<DrivingRow>,
        /// The weights in the span of the features with Aw = b.
        pub lstd: Option<Vec<Real>>,
        /// The rows of the log.
        pub transitions: u64,
        /// The number of features.
        pub features: usize,
        /// How many of them are independent. The sparse analysis does not tell.
        pub rank: Option<usize>,
        /// The actions that block the features, in the order of their blocks.
        pub actions: Option<Vec<String>>,
        /// How often the log was resampled.
        pub resamples: Option<usize>,
        /// What the verdicts are about.
        pub scope: Sentence,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// Whether the expected update of TD converges on a log.
    pub struct LoggedStability {
        /// The verdict on the expected update.
        pub verdict: Convergence,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The weights end up growing by a factor of at least 1 + α × this in each step of size α.
        pub growth_rate: Option<Real>,
        /// The expected update converges below this step size. Sampled updates may not.
        pub step_size_limit: Option<Real>,
        /// Updates on rows drawn at random are stable in mean square up to this step size.
        pub safe_step_size: Option<Real>,
        /// The step size that was asked about.
        pub step_size: Option<Real>,
        /// At that step size, the expected update ends up doubling the weights in this many steps, if they grow.
        pub steps_to_double: Option<Real>,
        /// Whether a smaller step cures a run on this log that explodes.
        pub smaller_step_helps: Option<bool>,
        /// The share of resamples of the log on which it diverges, unless the verdict is undecided.
        pub share_of_resamples_diverging: Option<Real>,
    }
}

record! {
    /// Whether fitted evaluation converges.
    pub struct Fitted {
        /// The verdict.
        pub verdict: Convergence,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The factor by which each round scales the error. The sparse analysis gives only a lower bound above 1.
        pub spectral_radius: Option<Real>,
        /// The share of resamples of the log on which it diverges, unless the verdict is undecided.
        pub share_of_resamples_diverging: Option<Real>,
    }
}

record! {
    /// A change to the update, and what it gives on a log.
    pub struct LoggedFix {
        /// The change to the update on a log.
        pub fix: Remedy,
        /// Any ridge above this one is stable.
        pub least_ridge: Option<Real>,
        /// The ridge that was checked.
        pub ridge: Option<Real>,
        /// The root mean square change that the fix makes to LSTD's values.
        pub value_shift: Option<Real>,
        /// The root mean square of LSTD's values.
        pub value_size: Option<Real>,
        /// Steps on the whole log between two copies to the target network.
        pub target_period: Option<u64>,
        /// The size of those steps.
        pub step_size: Option<Real>,
        /// The learner, if it is not TD.
        pub method: Option<&'static str>,
        /// The verdict on the expected update after the change.
        pub verdict: Convergence,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The expected update converges below this step size. Sampled updates may not.
        pub step_size_limit: Option<Real>,
        /// Updates on rows drawn at random are stable in mean square up to this step size.
        pub safe_step_size: Option<Real>,
    }
}

record! {
    /// A row that pushes the weights in the unstable direction.
    pub struct DrivingRow {
        /// A line of a text file, or an index from 0 in arrays.
        pub row: u64,
        /// Its share of all that rows add.
        pub share: Real,
    }
}

impl Diagnosed {
    /// The result as plain data.
    pub fn record(&self) -> DiagnosisRecord {
        let found = &self.diagnosis;
        let td = &found.stability;
        let fitted_verdict = found.fitted.verdict;
        let spectral_radius = found.fitted.spectral_radius;
        // On the edge, rounding would decide each resample.
        let share_diverging = |verdict: Verdict, count: fn(&logged::Resampling) -> usize| {
            let resampled = found.resampling.filter(|_| verdict != Verdict::Undecided)?;
            Some(Real(count(&resampled) as f64 / resampled.resamples as f64))
        };
        DiagnosisRecord {
            stability: LoggedStability {
                verdict: td.verdict.into(),
                evidence: Evidence::Numerical,
                growth_rate: td.growth_rate.map(Real),
                step_size_limit: td.step_size_limit.map(Real),
                safe_step_size: found.safe_step_size.map(Real),
                step_size: self.step_size.map(Real),
                steps_to_double: self.step_size.and_then(|it| found.steps_to_double(it)).map(Real),
                smaller_step_helps: (td.verdict != Verdict::Undecided).then_some(td.verdict == Verdict::Converges),
                share_of_resamples_diverging: share_diverging(td.verdict, |resampled| resampled.td_diverges),
            },
            fitted: Fitted {
                verdict: fitted_verdict.into(),
                evidence: Evidence::Numerical,
                spectral_radius: spectral_radius.map(Real),
                share_of_resamples_diverging: share_diverging(fitted_verdict, |resampled| resampled.fitted_diverges),
            },
            fixes: found.remedies.iter().map(LoggedFix::of).collect(),
            recommended_fix: found.recommended().map(|remedy| LoggedFix::of(remedy).fix),
            recommendation: Sentence(recommendation(found)),
            why_undecided: found.obstacle.map(|obstacle| Sentence(why_undecided(obstacle))),
            driving_rows: found
                .driving_rows
                .iter()
                .map(|&(row, share)| DrivingRow { row, share: Real(share) })
                .collect(),
            lstd: found.lstd.as_ref().map(|weights| weights.iter().copied().map(Real).collect()),
            transitions: found.transitions,
            features: found.features,
            rank: found.rank,
            actions: Some(self.actions.clone()).filter(|actions| !actions.is_empty()),
            resamples: found.resampling.map(|resampled| resampled.resamples),
            scope: Sentence(SCOPE.to_owned()),
            notes: Sentence::each(&self.notes),
            ignored: self.ignored.clone(),
        }
    }
}

serialize_as_record!(Diagnosed);

impl LoggedFix {
    fn of(remedy: &logged::Remedy) -> Self {
        let outcome_of = |fix: Remedy| Self {
            fix,
            least_ridge: None,
            ridge: None,
            value_shift: None,
            value_size: None,
            target_period: None,
            step_size: None,
            method: None,
            verdict: remedy.verdict.into(),
            evidence: Evidence::Numerical,
            step_size_limit: remedy.step_size_limit.map(Real),
            safe_step_size: remedy.safe_step_size.map(Real),
        };
        match remedy.kind {
            RemedyKind::Ridge { least, ridge, shift } => Self {
                least_ridge: Some(Real(least)),
                ridge: Some(Real(ridge)),
                value_shift: shift.map(|[shift, _]| Real(shift)),
                value_size: shift.map(|[_, size]| Real(size)),
                ..outcome_of(Remedy::Ridge)
            },
            RemedyKind::Normalize { shift } => Self {
                value_shift: shift.map(|[shift, _]| Real(shift)),
                value_size: shift.map(|[_, size]| Real(size)),
                ..outcome_of(Remedy::Normalize)
            },
            RemedyKind::Gradient => {
                Self { method: Some("gtd2"), value_shift: Some(Real(0.0)), ..outcome_of(Remedy::Gradient) }
            }
            RemedyKind::TargetNetwork { schedule } => Self {
                target_period: schedule.map(|it| it.period),
                step_size: schedule.map(|it| Real(it.step_size)),
                value_shift: Some(Real(0.0)),
                ..outcome_of(Remedy::TargetNetwork)
            },
        }
    }
}
