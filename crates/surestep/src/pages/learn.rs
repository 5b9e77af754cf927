//! The page of `learn`.

use surestep_learn::{Outcome, Plan, Sweep};
use surestep_model::Watch;
use surestep_numeric::short;
use surestep_report::{Axis, Chart, Figure, Mark, Picture};

use crate::learn::objection;
use crate::{Answer, Learned, Status};

pub fn advice(learned: &Learned) -> Vec<String> {
    vec![match learned.best().min_by(|one, other| one.mean_error.mean.total_cmp(&other.mean_error.mean)) {
        _ if learned.status() == Status::Undecided => "Run the sweep again, to its end.".to_owned(),
        Some(best) => format!(
            "Start from {} with {}, which did best among those whose error neither grew nor is set to grow. {}",
            best.setting.method.name(),
            learned.setting_text(&best.setting),
            if learned.plan.is_control() {
                "No finite run can tell whether it stays stable. surestep analyze decides the expected update of each method but sarsa."
            } else {
                "surestep analyze tells whether it stays stable, which no finite run can."
            }
        ),
        None => "Use none of these settings: in each, the error grew or is set to grow. surestep analyze gives a step size or a fix where it knows one that holds.".to_owned(),
    }]
}

pub fn figures(learned: &Learned) -> Vec<Figure> {
    let mut best: Vec<Outcome> = learned.best_or_least_bad().cloned().collect();
    if best.iter().any(|it| it.curve.is_empty()) && learned.status() == Status::Done {
        // The same seed repeats the same runs.
        let settings = best.iter().map(|it| it.setting).collect();
        let plan =
            Plan { settings, curve_every: Some(Plan::usual_spacing(learned.plan.steps)), ..learned.plan.clone() };
        best = Sweep::new(&learned.problem, &plan).map_or(best, |sweep| sweep.run(&Watch::default()));
    }
    let first = best.iter().filter_map(|it| it.curve.first()).map(|point| point.error.mean).fold(0.0, f64::max);
    let curves = best.iter().any(|it| !it.curve.is_empty()).then(|| curves(learned, &best, first));
    curves.into_iter().chain(sensitivity(learned, &best, first)).collect()
}

fn curves(learned: &Learned, best: &[Outcome], first: f64) -> Figure {
    let (mut bands, mut lines) = (Vec::new(), Vec::new());
    for (style, outcome) in best.iter().enumerate() {
        let band = outcome.curve.iter().filter_map(|it| {
            let error = it.error.standard_error()?;
            Some([it.step as f64, (it.error.mean - error).max(it.error.mean / 10.0), it.error.mean + error])
        });
        let remark = objection(outcome).map_or(String::new(), |objection| format!(" ({objection})"));
        let label = format!("{}{remark}: {}", outcome.setting.method.name(), learned.setting_text(&outcome.setting));
        bands.push(Mark::Band(style, String::new(), band.collect()));
        lines.push(Mark::Line(style, label, outcome.curve.iter().map(|it| [it.step as f64, it.error.mean]).collect()));
    }
    // The axis follows one run that blows up only if all do.
    let peak = |it: &Outcome| {
        it.curve.iter().map(|point| point.error.mean).filter(|error| error.is_finite()).fold(0.0, f64::max)
    };
    let least_peak = best.iter().map(peak).fold(f64::INFINITY, f64::min);
    let bounds = if first > 0.0 { [first * 1e-6, least_peak.max(first * 1e6)] } else { [0.0, f64::INFINITY] };
    let chart = Chart {
        x: Axis::linear("Steps").counting(),
        y: Axis::logarithmic("Value error").within(bounds),
        marks: [bands, lines].concat(),
    };
    Figure::new(
        "The error over time",
        Picture::Chart(chart),
        "The best setting of each method, or its least bad one with the reason not to use it. The line is the mean over runs, and the band one standard error.",
    )
}

fn sensitivity(learned: &Learned, best: &[Outcome], first: f64) -> Option<Figure> {
    let line = |(style, best): (usize, &Outcome)| {
        let is_alike =
            |it: &&Outcome| surestep_learn::Setting { step_size: best.setting.step_size, ..it.setting } == best.setting;
        let mut points: Vec<[f64; 2]> =
            learned.outcomes.iter().filter(is_alike).map(|it| [it.setting.step_size, it.mean_error.mean]).collect();
        points.sort_by(|one, other| one[0].total_cmp(&other[0]));
        (!best.setting.method.is_least_squares()).then(|| Mark::Line(style, best.setting.method.name().into(), points))
    };
    let marks: Vec<Mark> = best.iter().enumerate().filter_map(line).collect();
    let top = 2.0 * best.iter().map(|it| it.mean_error.mean).filter(|error| error.is_finite()).fold(first, f64::max);
    let caption = format!(
        "The other parameters are those of each method's line in the picture of the error over time. A line that leaves the top has a mean error above {}, or has overflowed.",
        short(top)
    );
    let y = if top > 20.0 * first { Axis::logarithmic } else { Axis::linear }("Mean value error")
        .including([0.0, first])
        .within([0.0, top]);
    (!marks.is_empty()).then(|| {
        Figure::new(
            "Sensitivity to the step size",
            Picture::Chart(Chart { x: Axis::logarithmic("Step size α"), y, marks }),
            caption,
        )
    })
}
