//! The verdict on one method, with its side results.

use surestep_model::certificate::Prover;
use surestep_model::{Faults, Prediction, Problem};
use surestep_numeric::{Figure, Number, Rational};

use crate::judge::Judge;
use crate::{Decision, Fix, FixedPoint, Settings, Verdict, fixed_point, fixes, iterate};

/// Past this many features, side results are computed only on request.
pub const SIDE_RESULT_FEATURES: usize = 64;
/// Past this many states, side results are computed only on request.
pub const SIDE_RESULT_STATES: usize = 128;

/// What to analyse.
#[derive(Clone, Debug)]
pub struct Options {
    /// The method.
    pub settings: Settings,
    /// A step size, and how many expected steps to take at it.
    pub iterate: Option<(Rational, u64)>,
    /// Whether to compute side results at any size.
    pub full: bool,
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
    /// At most half of each limit that was computed.
    pub safe_step_size: Option<Rational>,
    /// Where it converges to.
    pub fixed_point: Option<FixedPoint>,
    /// What converges instead.
    pub fixes: Vec<Fix>,
    /// The weights after the steps that were asked for, unless doubles overflow on the way.
    pub iterate: Option<Vec<Figure>>,
    /// Whether the side results were left out for the size of the problem.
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
    let (judge, settings, start) =
        (Judge::new(problem, prediction), &options.settings, prediction.initial_weights.as_deref());
    let update = judge.exact_update(settings);
    let decision = judge.decide(settings, update.as_ref(), start, prover);

    let iterate = options.iterate.as_ref().and_then(|(step_size, steps)| {
        let start = start.unwrap_or_default();
        let mut weights =
            update.as_ref().and_then(|update| iterate::exactly(update, start, step_size, *steps)).or_else(|| {
                let start: Vec<f64> = start.iter().map(Number::to_double).collect();
                iterate::in_doubles(&judge.float_update(settings)?.1, &start, step_size.to_double(), *steps)
            })?;
        weights.truncate(prediction.feature_count);
        Some(weights)
    });
    let wanted =
        options.full || (prediction.feature_count <= SIDE_RESULT_FEATURES && problem.mdp.size() <= SIDE_RESULT_STATES);
    let (converges, diverges) =
        (wanted && decision.verdict == Verdict::Converges, wanted && decision.verdict == Verdict::Diverges);
    let mean_square_step_size_limit = converges.then(|| fixes::mean_square_limit(&judge, settings)).flatten();
    Ok(Stability {
        options: options.clone(),
        mean_square_step_size_limit,
        safe_step_size: converges.then(|| fixes::safe_step_size(&decision, mean_square_step_size_limit)).flatten(),
        fixed_point: converges.then(|| fixed_point::find(&judge, settings, update.as_ref(), &decision)).flatten(),
        fixes: if diverges { fixes::find(&judge, settings, prover) } else { Vec::new() },
        iterate,
        side_results_skipped: !wanted,
        decision,
    })
}
