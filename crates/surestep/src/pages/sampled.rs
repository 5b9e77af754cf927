//! The part of `analyze`'s page that is about sampled runs.

use surestep_learn::{Plan, Sweep};
use surestep_model::Watch;
use surestep_numeric::{Number, short};
use surestep_report::{Axis, Bars, Chart, Figure, Mark, Picture};
use surestep_stability::{Covered, MOST_TRAJECTORY_FEATURES, Sampled, Stability};

use super::bar;
use crate::Analysis;
use crate::analyze::{for_trials, learner};

const RUNS: u64 = 3;
const STEPS: u64 = 10_000;

pub fn figures(analysis: &Analysis, stability: &Stability) -> Vec<Figure> {
    let Some(sampled) = &stability.sampled else { return Vec::new() };
    runs(analysis, stability, sampled).into_iter().chain(step_sizes(stability, sampled)).collect()
}

/// The step size that was given, or else the safe one, or else the greatest at which runs were shown to blow up.
fn telling_step_size(stability: &Stability, sampled: &Sampled) -> Option<f64> {
    let blowing_up = sampled.finding.as_ref().and_then(|finding| match &finding.step_sizes {
        Covered::Only(greatest) | Covered::UpTo(greatest) | Covered::Between(_, greatest) => Some(greatest),
        Covered::SmallEnough | Covered::AlmostEvery | Covered::Every => None,
    });
    stability.options.step_size.as_ref().or(stability.safe_step_size.as_ref()).or(blowing_up).map(Number::to_double)
}

fn runs(analysis: &Analysis, stability: &Stability, sampled: &Sampled) -> Option<Figure> {
    let step_size = telling_step_size(stability, sampled)?;
    analysis.problem.prediction.as_ref().filter(|it| it.feature_count <= MOST_TRAJECTORY_FEATURES)?;
    let problem = for_trials(&analysis.problem)?;
    let course = |run: u64| {
        let plan = Plan {
            settings: vec![learner(&stability.options.settings, step_size)?],
            runs: 1,
            steps: STEPS,
            seed: analysis.seed.wrapping_add(run),
            sampling: Some(sampled.sampling),
            curve_every: Some(Plan::usual_spacing(STEPS)),
            vectorized: true,
            control: Default::default(),
        };
        let outcome = Sweep::new(&problem, &plan).ok()?.run(&Watch::default()).pop()?;
        Some(Vec::from_iter(outcome.curve.iter().map(|point| [point.step as f64, point.error.mean])))
    };
    let courses: Vec<Vec<[f64; 2]>> = (0..RUNS).map(course).collect::<Option<_>>()?;
    let first = courses[0].first()?[1];
    let bounds = if first > 0.0 { [first * 1e-6, first * 1e12] } else { [0.0, f64::INFINITY] };
    let line = |(run, course)| Mark::Line(run, format!("Run {}", run + 1), course);
    let chart = Chart {
        x: Axis::linear("Steps").counting(),
        y: Axis::logarithmic("Value error").within(bounds),
        marks: courses.into_iter().enumerate().map(line).collect(),
    };
    let caption = format!(
        "Random runs {} at step size {}. They prove nothing: runs that are unstable in mean square can look calm, as it may be rare ones that blow up.",
        sampled.sampling.phrase(),
        short(step_size)
    );
    Some(Figure::new(format!("Sampled runs of {}", stability.options.settings.title()), Picture::Chart(chart), caption))
}

fn step_sizes(stability: &Stability, sampled: &Sampled) -> Option<Figure> {
    let sizes = sampled.step_sizes.as_ref().ok()?;
    let named = [
        ("Use at most", Some(sizes.safe.as_ref()?.to_double())),
        ("Proved stable up to", sizes.proved.as_ref().map(Number::to_double)),
        ("Yours", stability.options.step_size.as_ref().map(Number::to_double)),
    ];
    let bars = Bars {
        axis: "Step size".into(),
        bars: named.into_iter().filter_map(|(words, size)| Some(bar(words, size?, None))).collect(),
        limit: sizes
            .limit
            .filter(|limit| limit.is_finite())
            .map(|limit| (format!("Unstable from about {}", short(limit)), limit)),
    };
    let caption = format!("Stability in mean square, for sampled runs {}.", sampled.sampling.phrase());
    Some(Figure::new("The step sizes", Picture::Bars(bars), caption))
}
