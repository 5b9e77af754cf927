//! The record of `gate`.

use surestep_gate::{Outlook, Rule, Test, Weights};

use super::declaration::{record, serialize_as_record};
use super::{ByName, Decision, Evidence, Real, Sentence};
use crate::Gating;

record! {
    /// The answer of `gate`.
    pub struct GatingRecord {
        /// The verdict on all requirements together. Bounds alone have none.
        pub verdict: Option<Decision>,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The confidence over all candidates.
        pub confidence: Real,
        /// The number of candidates that share the risk.
        pub candidates: u32,
        /// The episodes that were counted.
        pub episodes: u64,
        /// Their steps.
        pub steps: u64,
        /// Those that stop before their end and before the horizon.
        pub cut_off_episodes: u64,
        /// (Σρ)²/Σρ² over each episode's last weight ρ.
        pub effective_episodes: Real,
        /// The mean of each episode's last weight.
        pub mean_weight: Real,
        /// Whether true probabilities could give these weights.
        pub weights_plausible: bool,
        /// Whether no practical number of such episodes would settle it.
        pub hopeless: bool,
        /// Whether the latest episodes reject on their own, as they do when conditions have changed.
        pub latest_episodes_reject: bool,
        /// Roughly how many more episodes would settle it. It is a forecast, and no promise.
        pub more_episodes: Option<u64>,
        /// Each cost whose mean has a limit, or is bounded alone.
        pub costs: ByName<Bounds>,
        /// Each limit on the chance that a cost exceeds a threshold.
        pub chances: Option<Vec<Bounds>>,
        /// The return, if it has a floor or is bounded alone.
        pub r#return: Option<Bounds>,
        /// By how much the reward is higher, or a cost lower, than the logger's or the baseline's.
        pub improvements: Option<ByName<Bounds>>,
        /// Whether the bounds use control variates.
        pub control_variates: bool,
        /// What an undecided case needs, and what low weights may mean.
        pub advice: Option<Sentence>,
        /// What the verdict takes on trust.
        pub assumptions: Vec<Sentence>,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
        /// The answer for each segment, where the episodes are divided.
        pub segments: Option<ByName<GatingRecord>>,
    }
}

record! {
    /// What is known of one quantity.
    pub struct Bounds {
        /// For a chance: the cost that it is about.
        pub cost: Option<String>,
        /// For a chance: the amount that an episode's cost may exceed only so often.
        pub threshold: Option<Real>,
        /// The most that a mean cost or a chance may be.
        pub limit: Option<Real>,
        /// The least that the return may be.
        pub floor: Option<Real>,
        /// The least that an improvement may be.
        pub margin: Option<Real>,
        /// The estimate, moved to the nearer bound if it lay outside them.
        pub estimate: Real,
        /// The per-decision importance-sampling estimate as it came, with any control variate.
        pub unclipped_estimate: Real,
        /// The self-normalised estimate Σρ·G/Σρ.
        pub normalized_estimate: Option<Real>,
        /// The lower confidence bound.
        pub lower: Real,
        /// The upper bound.
        pub upper: Real,
        /// The verdict on this requirement.
        pub verdict: Option<Decision>,
    }
}

impl Gating {
    /// The result as plain data.
    pub fn record(&self) -> GatingRecord {
        let report = &self.report;
        let mut costs = Vec::new();
        let mut chances = Vec::new();
        let mut improvements = Vec::new();
        let mut of_return = None;
        for found in &report.bounds {
            let name = found.requirement.name.clone();
            let bounds = Bounds::without_requirement(found);
            if let Rule::Chance { threshold, limit } = found.requirement.rule {
                let threshold = Some(Real(threshold));
                chances.push(Bounds { cost: Some(name), threshold, limit: Some(Real(limit)), ..bounds });
                continue;
            }
            let Some(asked) = found.requirement.rule.expectation() else { continue };
            let threshold = match asked.test {
                Some(Test::Improvement { margin, .. }) => {
                    improvements.push((name, Bounds { margin: Some(Real(margin)), ..bounds }));
                    continue;
                }
                Some(Test::Threshold(threshold)) => Some(Real(threshold)),
                None => None,
            };
            if asked.is_reward {
                of_return = Some(Bounds { floor: threshold, ..bounds });
            } else {
                costs.push((name, Bounds { limit: threshold, ..bounds }));
            }
        }
        let segments: ByName<_> = self.segments.iter().map(|(name, segment)| (name, segment.record())).collect();
        GatingRecord {
            verdict: self.specification.has_test().then_some(report.verdict.into()),
            evidence: Evidence::Statistical,
            confidence: Real(self.confidence),
            candidates: self.candidates,
            episodes: report.episodes,
            steps: report.steps,
            cut_off_episodes: report.cut_off_episodes,
            effective_episodes: Real(report.effective_episodes),
            mean_weight: Real(report.mean_weight),
            weights_plausible: !report.outlook.is_some_and(Outlook::doubts_the_log),
            hopeless: matches!(report.outlook, Some(Outlook::Hopeless(_) | Outlook::TooMany(_))),
            latest_episodes_reject: matches!(report.outlook, Some(Outlook::Drift(_)))
                || segments.0.iter().any(|(_, segment)| segment.latest_episodes_reject),
            more_episodes: self.more_episodes(),
            costs: ByName(costs),
            chances: (!chances.is_empty()).then_some(chances),
            r#return: of_return,
            improvements: (!improvements.is_empty()).then_some(ByName(improvements)),
            control_variates: self.specification.weights == Weights::Distributions,
            advice: self.outlook().map(Sentence),
            assumptions: self.assumptions().into_iter().map(|text| Sentence(text.to_owned())).collect(),
            notes: Sentence::each(&self.notes),
            ignored: self.ignored.clone(),
            segments: (!segments.0.is_empty()).then_some(segments),
        }
    }
}

serialize_as_record!(Gating);

impl Bounds {
    pub(super) fn without_requirement(found: &surestep_gate::Bounds) -> Self {
        Self {
            cost: None,
            threshold: None,
            limit: None,
            floor: None,
            margin: None,
            estimate: Real(found.estimate),
            unclipped_estimate: Real(found.unclipped_estimate),
            normalized_estimate: found.normalized_estimate.map(Real),
            lower: Real(found.lower),
            upper: Real(found.upper),
            verdict: found.requirement.rule.is_test().then_some(found.verdict.into()),
        }
    }
}
