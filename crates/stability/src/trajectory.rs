//! The expected update over time, for pictures.

use surestep_model::{Prediction, Problem};
use surestep_numeric::{Dense, Matrix, Number, Rational, round_down};

use crate::iterate::change;
use crate::judge::Judge;
use crate::spectrum::spectral_radius;
use crate::{Cause, Settings, Stability, Verdict};

/// Trajectories are followed up to this many features.
pub const MOST_TRAJECTORY_FEATURES: usize = 256;
const MOST_DOUBLINGS: usize = 30;
const POINTS: u32 = 90;
/// A run that diverges is followed until it has moved this many times the size of its start.
const GROWN: f64 = 50.0;
/// A run that converges is followed until it has this share of its way left.
const SETTLED: f64 = 1e-3;

/// One method's expected weights.
#[derive(Clone, Debug)]
pub struct Trajectory {
    /// The method.
    pub settings: Settings,
    /// Its step size.
    pub step_size: f64,
    /// Whether it converges at that step size.
    pub converges: bool,
    /// A number of steps, the weights after it, and their root mean square value error. The first number is 0.
    pub points: Vec<(u64, Vec<f64>, f64)>,
}

/// The method of `stability` and each of its fixes, from the initial weights or else from all ones.
pub fn trajectories(
    problem: &Problem<Rational>,
    prediction: &Prediction<Rational>,
    stability: &Stability,
) -> Vec<Trajectory> {
    if prediction.feature_count > MOST_TRAJECTORY_FEATURES {
        return Vec::new();
    }
    let judge = Judge::new(problem, prediction);
    let decision = &stability.decision;
    let start = prediction
        .initial_weights
        .as_ref()
        .map_or(vec![1.0; prediction.feature_count], |it| it.iter().map(Number::to_double).collect());
    let modest = || {
        // Rounding hides the scale of A in eigenvalues that are all 0.
        let scale = match decision.cause {
            Some(Cause::Drift | Cause::JordanBlock) => judge.float_update(&stability.options.settings)?.1.a.norm(),
            _ => spectral_radius(&decision.eigenvalues),
        };
        let size = decision.step_size_limit.map_or(0.02 / scale, |limit| limit / 2.0);
        round_down(if size.is_finite() { size } else { 0.1 }, 1)
    };
    let step_size = stability
        .options
        .step_size
        .clone()
        .or(stability.safe_step_size.clone())
        .or_else(modest)
        .map(|size| size.to_double());
    let converges = decision.verdict == Verdict::Converges
        && step_size.zip(decision.step_size_limit).is_some_and(|(size, limit)| size < limit);
    let own = step_size
        .and_then(|size| follow(&judge, &stability.options.settings, &start, size, converges, stability.options.steps));
    let of_fix = |fix: &crate::Fix| follow(&judge, &fix.settings, &start, fix.safe_step_size.to_double(), true, None);
    own.into_iter().chain(stability.fixes.iter().filter_map(of_fix)).collect()
}

fn follow(
    judge: &Judge<'_>,
    settings: &Settings,
    start: &[f64],
    step_size: f64,
    converges: bool,
    steps: Option<u64>,
) -> Option<Trajectory> {
    let (doubles, update) = judge.float_update(settings)?;
    // Entry k takes 2ᵏ steps, as in `iterate::in_doubles`.
    let doublings = steps.map_or(MOST_DOUBLINGS, |steps| steps.max(1).ilog2() as usize);
    let powers: Vec<Matrix> =
        std::iter::successors(Some(change(&update, &step_size)), |it| Some(it.times(it).plus(2.0, it)))
            .take(doublings + 1)
            .collect();
    let first = update.padded(start).above(&Matrix::identity(1));
    let after = |steps: u64| {
        let taken = powers.iter().enumerate().filter(|(bit, _)| steps >> bit & 1 == 1);
        Matrix::vector(
            taken.fold(first.clone(), |weights, (_, power)| weights.plus(1.0, &power.times(&weights))).entries()
                [..start.len()]
                .to_vec(),
        )
    };
    let last = steps.unwrap_or_else(|| {
        let origin = after(0);
        let end = after(1 << MOST_DOUBLINGS);
        let is_enough = |steps: &u64| {
            let weights = after(*steps);
            let distance = |one: &Matrix, other: &Matrix| one.minus(other).norm();
            if converges {
                distance(&weights, &end) <= SETTLED * distance(&origin, &end)
            } else {
                distance(&weights, &origin) > GROWN * origin.norm().max(1.0)
            }
        };
        (1..=9)
            .flat_map(|power| [1, 2, 5].map(|factor| factor * 10u64.pow(power)))
            .take(25)
            .find(is_enough)
            .unwrap_or(1_000_000)
    });
    let spaced = |at: u32| {
        let share = f64::from(at) / f64::from(POINTS);
        [(last as f64).powf(share), last as f64 * share].map(|steps| (steps.round() as u64).min(last))
    };
    let mut counts: Vec<u64> = (0..=POINTS).flat_map(spaced).collect();
    counts.sort_unstable();
    counts.dedup();
    let task = &doubles.task;
    let values = task.rewards.divided_by(&task.moves.identity_minus(&settings.discount.to_double())).ok()?;
    let point = |steps: u64| {
        let weights = Some(after(steps)).filter(|weights| weights.max_abs() < 1e100 && weights.is_finite())?;
        let errors = task.features.times(&weights).minus(&values);
        Some((steps, weights.to_vec(), task.weighted(&errors).t_times(&errors)[(0, 0)].sqrt()))
    };
    Some(Trajectory {
        settings: settings.clone(),
        step_size,
        converges,
        points: counts.into_iter().map_while(point).collect(),
    })
}
