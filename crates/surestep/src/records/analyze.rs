//! The record of `analyze`.

use surestep_solve::proposal;
use surestep_stability as stability;

use super::declaration::{record, serialize_as_record};
use super::{ByName, Cause, Change, Convergence, Evidence, Feasibility, Figure, Real, Sampled, Sentence};
use crate::Analysis;
use crate::analyze::disagreement;

/// The confidence of the interval around a simulated chance.
const SIMULATION_CONFIDENCE: f64 = 0.95;

record! {
    /// The answer of `analyze`.
    pub struct AnalysisRecord {
        /// The problem's file, or its built-in name.
        pub problem: String,
        /// The problem's title.
        pub name: Option<String>,
        /// The verdict on its prediction part.
        pub stability: Option<Stability>,
        /// The verdict on its control part.
        pub control: Option<super::Control>,
        /// The verdict on its proposal part.
        pub proposal: Option<Proposal>,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// Whether the expected update converges.
    pub struct Stability {
        /// The learner.
        pub method: &'static str,
        /// The trace decay λ.
        pub lambda: Figure,
        /// The second step size over the first, for methods that have two.
        pub eta: Option<Figure>,
        /// The discount γ.
        pub discount: Figure,
        /// The verdict on the expected update.
        pub verdict: Convergence,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The verdict for the one given start.
        pub from_initial_weights: Option<Convergence>,
        /// Why it diverges.
        pub cause: Option<Cause>,
        /// The weights end up growing by a factor of at least 1 + α × this in each step of size α.
        pub growth_rate: Option<Real>,
        /// The expected update converges below this step size. Sampled runs may not.
        pub step_size_limit: Option<Real>,
        /// The proof covers the step sizes up to this one.
        pub proved_step_size: Option<Figure>,
        /// The limit on independent draws. Along a trajectory it can be many times too high.
        pub mean_square_step_size_limit: Option<Real>,
        /// What sampled runs do.
        pub sampled: Sampled,
        /// Sampled runs are stable in mean square at every step size up to this one.
        pub safe_step_size: Option<Figure>,
        /// The weights after the given number of expected steps.
        pub iterate: Option<Vec<Figure>>,
        /// Where the expected update ends.
        pub fixed_point: Option<FixedPoint>,
        /// What converges instead, if anything was found.
        pub fixes: Option<Vec<Fix>>,
        /// The steps of the sampled runs that ranked the fixes.
        pub trial_steps: Option<u64>,
        /// Whether the fixed point and the fixes were skipped for the problem's size.
        pub side_results_skipped: bool,
    }
}

record! {
    /// The weights that an update converges to, and their root mean square errors.
    pub struct FixedPoint {
        /// The weights.
        pub weights: Vec<Figure>,
        /// The distance to the true values.
        pub value_error: Real,
        /// The least value error of any weights.
        pub best_value_error: Real,
        /// The Bellman error.
        pub bellman_error: Real,
        /// The Bellman error, projected on the span of the features.
        pub projected_bellman_error: Real,
    }
}

record! {
    /// A change after which the update converges.
    pub struct Fix {
        /// The learner.
        pub method: &'static str,
        /// The trace decay λ.
        pub lambda: Figure,
        /// The second step size over the first, for methods that have two.
        pub eta: Option<Figure>,
        /// The discount γ.
        pub discount: Figure,
        /// What differs from the setting that diverges.
        pub change: Change,
        /// The λ or the discount at the edge of stability.
        pub threshold: Option<Figure>,
        /// The verdict on the expected update after the change.
        pub verdict: Convergence,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The expected update converges below this step size. Sampled runs may not.
        pub step_size_limit: Real,
        /// The limit on independent draws.
        pub mean_square_step_size_limit: Option<Real>,
        /// The least step size at which sampled runs were found to turn unstable.
        pub sampled_step_size_limit: Option<Real>,
        /// Sampled runs are stable in mean square at every step size up to this one.
        pub safe_step_size: Figure,
        /// What the safe step size rests on.
        pub step_size_evidence: Evidence,
        /// The root mean square value error of its fixed point.
        pub value_error: Option<Real>,
        /// What its sampled runs reached.
        pub trial: Option<Trial>,
        /// Whether this is the fix to use.
        pub recommended: bool,
    }
}

record! {
    /// What seeded runs of a fix reached.
    pub struct Trial {
        /// The step size that did best, which is at most the safe one.
        pub step_size: Figure,
        /// The root mean square value error over the last tenth of the steps.
        pub error: Real,
        /// The error before the first step.
        pub initial_error: Real,
        /// What these rest on.
        pub evidence: Evidence,
    }
}

record! {
    /// Whether a proposed policy keeps its limits.
    pub struct Proposal {
        /// The verdict on its true costs.
        pub verdict: Feasibility,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// Its average KL divergence from the old policy, in nats.
        pub kl: Real,
        /// The radius of the trust region.
        pub kl_radius: Option<Figure>,
        /// Whether the divergence is at most the radius.
        pub within_radius: Option<bool>,
        /// Each limited cost.
        pub costs: ByName<ProposedCost>,
        /// CPO's check at each sample size.
        pub sampled_check: Vec<SampledCheck>,
        /// The sample sizes that were too long to simulate.
        pub skipped_episodes: Vec<u32>,
        /// Where the sampled check, the surrogate and the truth part ways.
        pub disagreement: Option<Sentence>,
    }
}

record! {
    /// One cost under the old policy, the proposal and CPO's surrogate.
    pub struct ProposedCost {
        /// The limit.
        pub limit: Figure,
        /// The true cost of the old policy.
        pub old: Figure,
        /// The true cost of the proposal.
        pub new: Figure,
        /// What CPO constrains in its place.
        pub surrogate: Figure,
        /// A bound on the error of the surrogate, at a discount below 1.
        pub performance_bound: Option<Figure>,
        /// The old policy's advantages, in the states that it visits.
        pub advantages: Option<Vec<Advantage>>,
    }
}

record! {
    /// How much more an action costs than the old policy does in its state.
    pub struct Advantage {
        /// The state.
        pub state: String,
        /// The action.
        pub action: String,
        /// A(s, a).
        pub advantage: Figure,
    }
}

record! {
    /// How often CPO's check on so many episodes accepts.
    pub struct SampledCheck {
        /// The sample size.
        pub episodes: u32,
        /// The chance that the test of the costs accepts the proposal.
        pub accept_probability: Figure,
        /// What that chance rests on.
        pub evidence: Evidence,
        /// The number of samples, if it was simulated.
        pub trials: Option<u64>,
        /// An interval around the simulated chance.
        pub interval: Option<[Real; 2]>,
        /// The confidence of that interval.
        pub confidence: Option<Real>,
    }
}

impl Analysis {
    /// The result as plain data.
    pub fn record(&self) -> AnalysisRecord {
        AnalysisRecord {
            problem: self.problem.place.source.to_string(),
            name: self.problem.name.clone(),
            stability: self.stability.as_ref().map(|found| Stability::of(found).ranked(self.ranking.as_ref())),
            control: self.control.as_ref().map(super::Control::of),
            proposal: self.proposal.as_ref().map(Proposal::of),
            notes: Sentence::each(&self.problem.notes),
            ignored: self.problem.ignored.clone(),
        }
    }
}

serialize_as_record!(Analysis);

fn eta(settings: &stability::Settings) -> Option<Figure> {
    settings.method.has_second_weights().then(|| Figure::from(&settings.eta))
}

impl Stability {
    fn of(found: &stability::Stability) -> Self {
        let stability::Stability { options, decision, .. } = found;
        Self {
            method: options.settings.method.name(),
            lambda: Figure::from(&options.settings.lambda),
            eta: eta(&options.settings),
            discount: Figure::from(&options.settings.discount),
            verdict: decision.verdict.into(),
            evidence: decision.evidence.into(),
            from_initial_weights: decision.from_initial_weights.map(Convergence::from),
            cause: decision.cause.map(Cause::from),
            growth_rate: decision.growth_rate.map(Real),
            step_size_limit: decision.step_size_limit.map(Real),
            proved_step_size: decision.proved_step_size.as_ref().map(Figure::from),
            mean_square_step_size_limit: found.mean_square_step_size_limit.map(Real),
            sampled: Sampled::of(found),
            safe_step_size: found.safe_step_size.as_ref().map(Figure::from),
            iterate: found.iterate.as_ref().map(|weights| weights.iter().map(Figure::from).collect()),
            fixed_point: found.fixed_point.as_ref().map(FixedPoint::of),
            fixes: (!found.fixes.is_empty()).then(|| found.fixes.iter().map(Fix::of).collect()),
            trial_steps: None,
            side_results_skipped: found.side_results_skipped,
        }
    }
}

impl Stability {
    fn ranked(mut self, ranking: Option<&crate::Ranking>) -> Self {
        let Some(ranking) = ranking else { return self };
        self.trial_steps = Some(ranking.steps);
        for (index, (fix, trial)) in self.fixes.iter_mut().flatten().zip(&ranking.trials).enumerate() {
            fix.recommended = ranking.recommends_first && index == 0;
            fix.trial = Some(Trial {
                step_size: Figure::from(&trial.step_size),
                error: Real(trial.error),
                initial_error: Real(trial.initial_error),
                evidence: Evidence::Statistical,
            });
        }
        self
    }
}

impl FixedPoint {
    fn of(point: &stability::FixedPoint) -> Self {
        Self {
            weights: point.weights.iter().map(Figure::from).collect(),
            value_error: Real(point.value_error),
            best_value_error: Real(point.best_value_error),
            bellman_error: Real(point.bellman_error),
            projected_bellman_error: Real(point.projected_bellman_error),
        }
    }
}

impl Fix {
    fn of(fix: &stability::Fix) -> Self {
        Self {
            method: fix.settings.method.name(),
            lambda: Figure::from(&fix.settings.lambda),
            eta: eta(&fix.settings),
            discount: Figure::from(&fix.settings.discount),
            change: fix.change.into(),
            threshold: fix.threshold.as_ref().map(Figure::from),
            verdict: Convergence::Converges,
            evidence: fix.evidence.into(),
            step_size_limit: Real(fix.step_size_limit),
            mean_square_step_size_limit: fix.mean_square_step_size_limit.map(Real),
            sampled_step_size_limit: fix.sampled_step_size_limit.map(Real),
            safe_step_size: Figure::from(&fix.safe_step_size),
            step_size_evidence: fix.step_size_evidence.into(),
            value_error: fix.fixed_point.as_ref().map(|point| Real(point.value_error)),
            trial: None,
            recommended: false,
        }
    }
}

impl Proposal {
    fn of(assessment: &proposal::Assessment) -> Self {
        Self {
            verdict: assessment.verdict.into(),
            evidence: assessment.evidence.into(),
            kl: Real(assessment.kl),
            kl_radius: assessment.kl_radius.as_ref().map(Figure::from),
            within_radius: assessment.within_radius,
            costs: assessment.costs.iter().map(|cost| (&cost.name, ProposedCost::of(cost))).collect(),
            sampled_check: assessment.sampled_checks.iter().map(SampledCheck::of).collect(),
            skipped_episodes: assessment.skipped_episodes.clone(),
            disagreement: disagreement(assessment).map(Sentence),
        }
    }
}

impl ProposedCost {
    fn of(cost: &proposal::Cost) -> Self {
        let advantage = |found: &proposal::Advantage| Advantage {
            state: found.state.clone(),
            action: found.action.clone(),
            advantage: Figure::from(&found.value),
        };
        Self {
            limit: Figure::from(&cost.limit),
            old: Figure::from(&cost.old),
            new: Figure::from(&cost.new),
            surrogate: Figure::from(&cost.surrogate),
            performance_bound: cost.performance_bound.as_ref().map(Figure::from),
            advantages: cost.advantages.as_ref().map(|all| all.iter().map(advantage).collect()),
        }
    }
}

impl SampledCheck {
    fn of(check: &proposal::SampledCheck) -> Self {
        Self {
            episodes: check.episodes,
            accept_probability: Figure::from(&check.accept_probability),
            evidence: check.evidence.into(),
            trials: check.simulation.map(|(trials, _)| trials),
            interval: check.simulation.map(|(_, interval)| interval.map(Real)),
            confidence: check.simulation.is_some().then_some(Real(SIMULATION_CONFIDENCE)),
        }
    }
}
