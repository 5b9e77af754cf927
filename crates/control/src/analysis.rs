//! From a problem to its verdict, its fixed points and its fixes.

use surestep_model::certificate::{Prover, matrix};
use surestep_model::{Control, Fault, Faults, Problem};
use surestep_numeric::{Dense, Evidence, Rational, round_down};
use surestep_verify::format::{Claim, FixedPointsClaim};

use crate::convergence::{Candidate, by_max_norm, by_quadratic_norm, quadratic_work};
use crate::fixed_points::{self, FixedPoint, MOST_POINTS};
use crate::rough::Rough;
use crate::runs::{Runs, Tally, simulate};
use crate::spectrum::has_unstable_policy;
use crate::task::{System, Task};
use crate::{Fix, Settings, cone, drift, fixes};

/// The first step size to try, as a share of the one that takes the fastest coordinate to its target.
const FIRST_STEP_SHARE: f64 = 0.5;

/// What to decide.
#[derive(Clone, Debug)]
pub struct Options {
    /// The learner.
    pub settings: Settings,
    /// A step size that the proofs should cover. A fitted method does not read it.
    pub step_size: Option<Rational>,
    /// The seed of the starts from which the searches set out.
    pub seed: u64,
    /// Whether to allow more work.
    pub full: bool,
}

/// What the expected update does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every start reaches the same action values.
    Converges,
    /// The weights are unbounded from some starts, or from all.
    Diverges,
    /// Two fixed points have different action values. Some starts may still diverge.
    SeveralFixedPoints,
    /// None of these was proved.
    Undecided,
}

/// Which starts are proved to diverge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Starts {
    /// All of them, at every step size.
    Every,
    /// Those inside a cone. The others may do anything.
    Some,
}

/// What is proved of the run from the problem's initial weights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InitialRun {
    /// It converges, as every start does.
    Converges,
    /// The initial weights are a fixed point.
    Stays,
    /// It diverges at every step size that the verdict covers.
    Diverges,
    /// It diverges at this one step size, at which it is in the cone after so many steps.
    Arrives {
        /// The step size, which is 1 for a fitted method.
        step_size: Rational,
        /// The number of steps.
        steps: u32,
    },
    /// Nothing.
    Undecided,
}

/// The answer on a `[control]` part. Each verdict but `Undecided` is proved.
#[derive(Clone, Debug)]
pub struct Findings {
    /// What was asked.
    pub options: Options,
    /// The verdict on the expected update.
    pub verdict: Verdict,
    /// Which starts diverge, if any are proved to.
    pub starts: Option<Starts>,
    /// The proof covers the step sizes up to this one. A fitted method has none, and nor has a proof for all of them.
    pub proved_step_size: Option<Rational>,
    /// Where only some starts are proved to diverge: one of them.
    pub diverging_weights: Option<Vec<f64>>,
    /// The run from the initial weights, if there are any.
    pub initial_run: Option<InitialRun>,
    /// The fixed points that were found, the best first.
    pub fixed_points: Vec<FixedPoint>,
    /// The greatest return of any policy, in doubles.
    pub best_return: Option<f64>,
    /// What converges instead.
    pub fixes: Vec<Fix>,
    /// How runs in doubles ended, if any were made.
    pub tally: Option<Tally>,
    /// How many pairs of a state and an action have no weight.
    pub pairs_without_data: usize,
    /// Whether the features are linearly dependent.
    pub has_dependent_features: bool,
    /// Whether a search was left out for the problem's size.
    pub is_cut_short: bool,
}

impl Findings {
    /// What the verdict rests on.
    pub fn evidence(&self) -> Evidence {
        if self.verdict == Verdict::Undecided { Evidence::Numerical } else { Evidence::Proved }
    }

    /// Whether the verdict holds at the step size that was asked about, if any was.
    pub fn covers_step_size(&self) -> Option<bool> {
        let asked = self.options.step_size.as_ref().filter(|_| !self.options.settings.method.is_fitted())?;
        Some(self.verdict != Verdict::Undecided && self.proved_step_size.as_ref().is_none_or(|proved| asked <= proved))
    }
}

/// Decides the expected update of `control`, and hands each claim to `prover`.
///
/// # Errors
/// If the task is not defined, or a fitted method's regression has no unique solution.
pub fn analyze(
    problem: &Problem<Rational>,
    control: &Control<Rational>,
    options: &Options,
    prover: &mut Prover<'_>,
) -> Result<Findings, Faults> {
    control.validate(problem)?;
    let mut findings = Findings {
        options: options.clone(),
        verdict: Verdict::Undecided,
        starts: None,
        proved_step_size: None,
        diverging_weights: None,
        initial_run: control.initial_weights.as_ref().map(|_| InitialRun::Undecided),
        fixed_points: Vec::new(),
        best_return: None,
        fixes: Vec::new(),
        tally: None,
        pairs_without_data: 0,
        has_dependent_features: false,
        is_cut_short: true,
    };
    let Some(task) = Task::new(problem, control) else { return Ok(findings) };
    findings.pairs_without_data = task.is_updated.iter().filter(|is_updated| !**is_updated).count();
    findings.has_dependent_features = task.basis.is_some();
    let Some(system) = task.system(&options.settings) else {
        let is_singular = task.covariance.modular_rank().is_ok_and(|rank| rank < task.size());
        return if is_singular { Err(undetermined(control).into()) } else { Ok(findings) };
    };
    findings.is_cut_short = false;
    let Some(rough) = Rough::new(&system) else { return Ok(findings) };

    let runs = simulate(&rough, options.seed);
    findings.tally = Some(runs.tally);
    findings.best_return = fixed_points::best_return(problem);
    if let Some(step_size) = prove_convergence(&system, &rough, &runs, options, prover) {
        findings.verdict = Verdict::Converges;
        findings.proved_step_size = Some(step_size);
        findings.initial_run = findings.initial_run.map(|_| InitialRun::Converges);
        findings.fixed_points = fixed_points::prove(&system, &rough, &runs.ends, 1, prover);
    } else {
        prove_failure(&system, &rough, &runs, &mut findings, prover);
        let fixes = fixes::prove(&task, &rough, &runs, options, prover);
        findings.is_cut_short = fixes.is_none();
        findings.fixes = fixes.unwrap_or_default();
    }
    findings.proved_step_size.take_if(|_| rough.is_fitted);
    let rests_on_verdict = matches!(findings.initial_run, Some(InitialRun::Converges | InitialRun::Diverges));
    if rests_on_verdict && findings.covers_step_size() == Some(false) {
        findings.initial_run = Some(InitialRun::Undecided);
    }
    Ok(findings)
}

fn undetermined(control: &Control<Rational>) -> Fault {
    control.place.fault(
        "the regression of fitted Q iteration has no unique solution, as the data leaves some action values open",
        "give every state and action a positive weight, or add a ridge, as in `--ridge 0.001`",
    )
}

/// Proves that every start converges, and returns the largest step size that the proof covers.
fn prove_convergence(
    system: &System<'_>,
    rough: &Rough,
    runs: &Runs,
    options: &Options,
    prover: &mut Prover<'_>,
) -> Option<Rational> {
    let mut accept = |Candidate { claim, step_size }| prover.prove(claim).then_some(step_size);
    let fits = |is_anchored| quadratic_work(rough, is_anchored, options.full).is_some();
    let may_contract = || fits(false) && !has_unstable_policy(rough, runs.points());
    let contraction = |step_size: &Rational| by_quadratic_norm(system, rough, step_size, None);
    let asked = options.step_size.as_ref().filter(|_| !rough.is_fitted);

    if let Some(candidate) = by_max_norm(system) {
        let beyond = asked.filter(|asked| **asked > candidate.step_size && may_contract());
        let proved = beyond.and_then(contraction).and_then(&mut accept).or_else(|| accept(candidate));
        if proved.is_some() {
            return proved;
        }
    }
    let may_contract = may_contract();
    let usual = if rough.is_fitted { Some(Rational::ONE) } else { round_down(FIRST_STEP_SHARE / rough.rates[0], 1) };
    let first = asked.or(usual.as_ref()).filter(|_| may_contract);
    if let Some(proved) = first.and_then(contraction).and_then(&mut accept) {
        return Some(proved);
    }

    // An anchor costs more, and proves all that a contraction does.
    let may_anchor = fits(true) && runs.tally.blown_up == 0 && !system.states.is_empty();
    let anchor = may_anchor.then(|| fixed_points::anchor(system, rough, &runs.ends)).flatten();
    if anchor.is_none() && !may_contract {
        return None;
    }
    let step_sizes = asked.filter(|_| anchor.is_some()).cloned().into_iter().chain([Rational::ZERO]);
    step_sizes.filter_map(|step_size| by_quadratic_norm(system, rough, &step_size, anchor.as_ref())).find_map(accept)
}

/// Looks for divergence from every start, else from some, else for several fixed points.
fn prove_failure(system: &System<'_>, rough: &Rough, runs: &Runs, findings: &mut Findings, prover: &mut Prover<'_>) {
    if drift::prove(system, rough, prover) {
        findings.verdict = Verdict::Diverges;
        findings.starts = Some(Starts::Every);
        findings.initial_run = findings.initial_run.as_ref().map(|_| InitialRun::Diverges);
        return;
    }

    let escape = cone::prove(system, rough, runs, findings.options.step_size.as_ref(), prover);
    let points: Vec<Vec<f64>> = runs.ends.iter().rev().chain(&runs.starts).cloned().collect();
    findings.fixed_points = fixed_points::prove(system, rough, &points, MOST_POINTS, prover);
    if prove_rest(system, rough, prover) {
        findings.initial_run = Some(InitialRun::Stays);
    }
    if let Some(cone::Escape { step_size, start, arrival }) = escape {
        findings.verdict = Verdict::Diverges;
        findings.starts = Some(Starts::Some);
        findings.proved_step_size = Some(step_size);
        let lifted = system.task.basis.as_ref().map(|basis| basis.lift.to_doubles().times(&start));
        findings.diverging_weights = Some(lifted.unwrap_or(start).column(0));
        match arrival {
            Some((_, 0)) => findings.initial_run = Some(InitialRun::Diverges),
            Some((step_size, steps)) => findings.initial_run = Some(InitialRun::Arrives { step_size, steps }),
            None => {}
        }
    } else if findings.fixed_points.len() > 1 {
        findings.verdict = Verdict::SeveralFixedPoints;
    }
}

/// Proves that the initial weights are a fixed point.
fn prove_rest(system: &System<'_>, rough: &Rough, prover: &mut Prover<'_>) -> bool {
    let task = system.task;
    let at_rest = task.initial_coordinates().filter(|point| fixed_points::is_fixed(system, point));
    at_rest.zip(task.control.initial_weights.as_ref()).is_some_and(|(point, weights)| {
        let (_, mut stated) = fixed_points::describe(system, rough, &point);
        stated.weights = matrix(&Dense::vector(weights));
        prover.prove(Claim::FixedPoints(FixedPointsClaim { update: system.stated_update(), points: vec![stated] }))
    })
}
