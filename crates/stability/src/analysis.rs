//! The verdict on one method, with its side results.

use surestep_model::certificate::Prover;
use surestep_model::{Faults, Prediction, Problem};
use surestep_numeric::{Figure, Number, Rational};

use crate::judge::Judge;
use crate::mean_square::Subject;
use crate::sampled::Runs;
use crate::{
    Covered, Decision, Finding, Fix, FixedPoint, Obstacle, RandomFeatures, Sampling, Settings, StepSizes, Verdict,
    advice, blow_up, fixed_point, fixes, iterate,
};

/// Past this many features, side results are computed only on request.
pub const SIDE_RESULT_FEATURES: usize = 64;
/// Past this many states, side results are computed only on request.
pub const SIDE_RESULT_STATES: usize = 128;
/// Past those sizes, runs that mix fast are still analysed unasked, up to this many states.
const SAMPLED_STATES: usize = 1_024;
/// The same for states × weights².
const SAMPLED_FORM_ENTRIES: usize = 1 << 20;

/// What to analyse.
#[derive(Clone, Debug)]
pub struct Options {
    /// The method.
    pub settings: Settings,
    /// A step size at which to decide sampled runs.
    pub step_size: Option<Rational>,
    /// How many expected steps to take at that step size.
    pub steps: Option<u64>,
    /// The source of transitions. By default it is the one that visits states as the weighting does.
    pub sampling: Option<Sampling>,
    /// How the features were drawn, if they are random.
    pub random_features: Option<RandomFeatures>,
    /// Whether to compute side results at any size.
    pub full: bool,
}

/// What sampled runs do.
#[derive(Clone, Debug)]
pub struct Sampled {
    /// Their source of transitions.
    pub sampling: Sampling,
    /// Whether they visit states as the weighting does. If not, theirs is another expected update than was decided.
    pub follows_weighting: bool,
    /// Their step sizes, or why none is known.
    pub step_sizes: Result<StepSizes, Obstacle>,
    /// The verdict at the step size that was asked about, or else at small ones. It is absent if that is undecided.
    pub finding: Option<Finding>,
}

/// Everything found about one expected update.
#[derive(Clone, Debug)]
pub struct Stability {
    /// What was asked.
    pub options: Options,
    /// The verdict.
    pub decision: Decision,
    /// The limit in mean square, for a one-step method on independent draws.
    pub mean_square_step_size_limit: Option<f64>,
    /// What sampled runs do, unless that is past the size for side results or for doubles.
    pub sampled: Option<Sampled>,
    /// Sampled runs are stable in mean square at every step size up to this one.
    pub safe_step_size: Option<Rational>,
    /// Where it converges to.
    pub fixed_point: Option<FixedPoint>,
    /// What converges instead, in sampled runs too.
    pub fixes: Vec<Fix>,
    /// Whether the work ran out on some candidate for a fix.
    pub fixes_cut_short: bool,
    /// The weights after the steps that were asked for, unless doubles overflow on the way.
    pub iterate: Option<Vec<Figure>>,
    /// Whether the fixed point and the fixes were left out for the size of the problem.
    pub side_results_skipped: bool,
}

/// Decides the expected update of `prediction`, whose features are given, and leaves the proofs with `prover`.
pub fn analyze(
    problem: &Problem<Rational>,
    prediction: &Prediction<Rational>,
    options: &Options,
    prover: &mut Prover<'_>,
) -> Result<Stability, Faults> {
    prediction.validate(problem)?;
    let judge = Judge::new(problem, prediction);
    let settings = &options.settings;
    let start = prediction.initial_weights.as_deref();
    let update = judge.quick_update(settings);
    let decision = judge.decide(settings, update.as_ref(), start, prover);

    let iterate = options.step_size.as_ref().zip(options.steps).and_then(|(step_size, steps)| {
        let start = start.unwrap_or_default();
        let mut weights =
            update.as_ref().and_then(|update| iterate::exactly(update, start, step_size, steps)).or_else(|| {
                let start: Vec<f64> = start.iter().map(Number::to_double).collect();
                iterate::in_doubles(&judge.float_update(settings)?.1, &start, step_size.to_double(), steps)
            })?;
        weights.truncate(prediction.feature_count);
        Some(weights)
    });
    let wanted =
        options.full || (prediction.feature_count <= SIDE_RESULT_FEATURES && problem.mdp.size() <= SIDE_RESULT_STATES);
    let converges = wanted && decision.verdict == Verdict::Converges;
    let states = problem.mdp.size();
    let fits_sampled = states <= SAMPLED_STATES && states * judge.weight_count(settings).pow(2) <= SAMPLED_FORM_ENTRIES;
    let is_sampled = wanted || (prediction.feature_count <= SIDE_RESULT_FEATURES && fits_sampled);
    let doubles = is_sampled.then(|| judge.doubles(settings)).flatten();
    let runs = doubles.and_then(|doubles| Runs::new(doubles, options.sampling, options.random_features, options.full));
    let runs = runs.filter(|runs| wanted || runs.is_quick(settings));
    let sampled =
        runs.as_ref().map(|runs| sampled(&Subject { judge: &judge, runs, settings }, options, &decision, prover));
    let sampled = sampled.map(|sampled| blow_up::strengthened(sampled, &judge, options, prover));
    let step_sizes = sampled.as_ref().and_then(|sampled| sampled.step_sizes.as_ref().ok());
    let found = match &runs {
        Some(runs) if wanted && decision.verdict == Verdict::Diverges => fixes::find(&judge, runs, settings, prover),
        _ => fixes::Found::default(),
    };
    Ok(Stability {
        options: options.clone(),
        mean_square_step_size_limit: runs
            .filter(|_| decision.verdict == Verdict::Converges)
            .and_then(|runs| advice::independent_limit(&runs, settings, step_sizes)),
        safe_step_size: step_sizes.and_then(|sizes| sizes.safe.clone()),
        sampled,
        fixed_point: converges.then(|| fixed_point::find(&judge, settings, update.as_ref(), &decision)).flatten(),
        fixes: found.fixes,
        fixes_cut_short: found.is_cut_short,
        iterate,
        side_results_skipped: !wanted,
        decision,
    })
}

fn sampled(subject: &Subject<'_>, options: &Options, decision: &Decision, prover: &mut Prover<'_>) -> Sampled {
    let runs = subject.runs;
    let follows_weighting = runs.source.follows_weighting;
    // Doubles do not overrule the verdict on the same expected update.
    let limit = match decision.verdict {
        Verdict::Diverges if follows_weighting => Err(Obstacle::Grows),
        Verdict::Undecided if follows_weighting => Err(Obstacle::Unresolved),
        _ => runs.limit(&options.settings).map_err(|obstacle| match obstacle {
            Obstacle::Grows if follows_weighting => Obstacle::Unresolved,
            other => other,
        }),
    };
    let step_sizes = limit.map(|limit| {
        let sizes = StepSizes::new(limit, decision);
        StepSizes { proved: sizes.safe.as_ref().and_then(|safe| subject.prove_near(&limit, safe, prover)), ..sizes }
    });
    let finding = match (&options.step_size, &step_sizes) {
        (Some(step_size), _) => subject.at(step_size, step_sizes.as_ref().ok(), prover),
        (None, Ok(sizes)) => {
            let largest = sizes.proved.as_ref().or(sizes.safe.as_ref());
            Some(Finding::stable(largest.cloned().map_or(Covered::Every, Covered::UpTo), sizes.evidence()))
        }
        (None, Err(_)) => None,
    };
    Sampled { sampling: runs.source.sampling, follows_weighting, step_sizes, finding }
}
