//! The part of `analyze`'s record that is about control.

use surestep_control::{self as control, Findings, InitialRun};

use super::declaration::{label, record};
use super::{Convergence, Evidence, Figure, Real};

label! {
    /// What the expected update of a control method does.
    pub enum ControlVerdict from control::Verdict {
        /// Every start reaches the same action values.
        Converges,
        /// The weights are unbounded from some starts, or from all.
        Diverges,
        /// Two fixed points have different action values.
        SeveralFixedPoints,
        /// None of these was proved.
        Undecided,
    }
}

label! {
    /// Which starts are proved to diverge.
    pub enum Starts from control::Starts {
        /// All of them, at every step size.
        Every,
        /// Those inside a cone.
        Some,
    }
}

label! {
    /// What a fix for a control method changes.
    pub enum ControlChange from control::Change {
        /// It takes fitted Q iteration.
        TargetNetwork,
        /// It adds weight decay.
        Ridge,
        /// It lowers the discount.
        Discount,
    }
}

record! {
    /// What the expected update of Q-learning, expected SARSA or fitted Q iteration does.
    pub struct Control {
        /// The learner.
        pub method: &'static str,
        /// The uniform share of the target, for expected SARSA.
        pub epsilon: Option<Figure>,
        /// The weight decay.
        pub ridge: Figure,
        /// The discount γ.
        pub discount: Figure,
        /// The verdict on the expected update.
        pub verdict: ControlVerdict,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// Which starts are proved to diverge.
        pub starts: Option<Starts>,
        /// The proof covers the step sizes up to this one. It is not a step size for sampled runs.
        pub proved_step_size: Option<Figure>,
        /// Whether the verdict holds at the given step size.
        pub covers_step_size: Option<bool>,
        /// The verdict for the one given start.
        pub from_initial_weights: Option<Convergence>,
        /// The one step size at which that verdict holds, if it does not hold at all that the proof covers.
        pub from_initial_weights_step_size: Option<Figure>,
        /// Where only some starts are proved to diverge, one of them.
        pub diverging_weights: Option<Vec<Real>>,
        /// The fixed points that were found, the best first.
        pub fixed_points: Vec<ControlFixedPoint>,
        /// The greatest return of any policy, in floating point.
        pub best_return: Option<Real>,
        /// What is proved to converge instead, if anything was found.
        pub fixes: Option<Vec<ControlFix>>,
        /// Whether a search was skipped for the problem's size.
        pub searches_skipped: bool,
    }
}

record! {
    /// Weights at which the expected update stays.
    pub struct ControlFixedPoint {
        /// The least weights that have its action values.
        pub weights: Vec<Figure>,
        /// The true return of its greedy policy, at the problem's own discount.
        pub r#return: Option<Figure>,
        /// Whether nearby weights approach it, in floating point.
        pub attracts: Option<bool>,
    }
}

record! {
    /// A change after which the expected update converges.
    pub struct ControlFix {
        /// The learner.
        pub method: &'static str,
        /// The uniform share of the target, for expected SARSA.
        pub epsilon: Option<Figure>,
        /// The weight decay.
        pub ridge: Figure,
        /// The discount γ.
        pub discount: Figure,
        /// What differs from the given setting.
        pub change: ControlChange,
        /// The verdict on the expected update after the change.
        pub verdict: ControlVerdict,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The proof covers the step sizes up to this one. It is not a step size for sampled runs.
        pub proved_step_size: Option<Figure>,
        /// Where it ends.
        pub fixed_point: Option<ControlFixedPoint>,
    }
}

impl Control {
    pub(super) fn of(findings: &Findings) -> Self {
        let settings = &findings.options.settings;
        let only_step_size = match &findings.initial_run {
            Some(InitialRun::Arrives { step_size, .. }) if !settings.method.is_fitted() => Some(step_size),
            _ => None,
        };
        Self {
            method: settings.method.name(),
            epsilon: settings.used_epsilon().map(Figure::from),
            ridge: Figure::from(&settings.ridge),
            discount: Figure::from(&settings.discount),
            verdict: findings.verdict.into(),
            evidence: findings.evidence().into(),
            starts: findings.starts.map(Starts::from),
            proved_step_size: findings.proved_step_size.as_ref().map(Figure::from),
            covers_step_size: findings.covers_step_size(),
            from_initial_weights: findings.initial_run.as_ref().map(|run| match run {
                InitialRun::Converges | InitialRun::Stays => Convergence::Converges,
                InitialRun::Diverges | InitialRun::Arrives { .. } => Convergence::Diverges,
                InitialRun::Undecided => Convergence::Undecided,
            }),
            from_initial_weights_step_size: only_step_size.map(Figure::from),
            diverging_weights: findings.diverging_weights.as_ref().map(|all| all.iter().copied().map(Real).collect()),
            fixed_points: findings.fixed_points.iter().map(ControlFixedPoint::of).collect(),
            best_return: findings.best_return.map(Real),
            fixes: (!findings.fixes.is_empty()).then(|| findings.fixes.iter().map(ControlFix::of).collect()),
            searches_skipped: findings.is_cut_short,
        }
    }
}

impl ControlFixedPoint {
    fn of(point: &control::FixedPoint) -> Self {
        Self {
            weights: point.weights.iter().map(Figure::from).collect(),
            r#return: point.true_return.as_ref().map(Figure::from),
            attracts: point.attracts,
        }
    }
}

impl ControlFix {
    fn of(fix: &control::Fix) -> Self {
        Self {
            method: fix.settings.method.name(),
            epsilon: fix.settings.used_epsilon().map(Figure::from),
            ridge: Figure::from(&fix.settings.ridge),
            discount: Figure::from(&fix.settings.discount),
            change: fix.change.into(),
            verdict: ControlVerdict::Converges,
            evidence: Evidence::Proved,
            proved_step_size: fix.proved_step_size.as_ref().map(Figure::from),
            fixed_point: fix.fixed_point.as_ref().map(ControlFixedPoint::of),
        }
    }
}
