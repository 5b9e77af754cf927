//! The page of `train`.

use surestep_cpo::Progress;
use surestep_numeric::short;
use surestep_report::{Axis, Bar, Bars, Chart, Figure, Mark, Picture};

use super::{bar, limit_label};
use crate::Trained;
use crate::train::quantity;
use crate::words::{counted, outward};

/// Seeds past this many get no curve, as there are no more colours.
const MOST_CURVES: usize = 8;

pub fn advice(trained: &Trained) -> Vec<String> {
    if trained.released().is_none() {
        return Vec::from_iter(trained.way_on());
    }
    vec![format!(
        "Use the policy in {}{}{}.",
        trained.folder.display(),
        trained.settings.horizon.map_or(String::new(), |it| format!(" for episodes of up to {}", counted(it, "step"))),
        if trained.settings.deterministic { "" } else { ", and draw its actions at random, as it was checked" }
    )]
}

/// The seeds side by side: what each released, and how it got there.
fn comparison(trained: &Trained) -> Vec<Figure> {
    let by_updates = trained.settings.check.needs_model();
    let released = |run: &Trained| {
        let label = format!("Seed {}", run.settings.seed);
        let Some(accepted) = run.acceptance() else {
            return Bar { label: format!("{label}: nothing released"), value: None, range: None };
        };
        let around = |error: f64| [accepted.mean_return - 2.0 * error, accepted.mean_return + 2.0 * error];
        bar(&label, accepted.mean_return, accepted.return_standard_error.map(around))
    };
    let curves = |signal: usize| -> Vec<Mark> {
        let curve = |(colour, run): (usize, &Trained)| {
            let point = |(it, update): (&Progress, u64)| {
                [if by_updates { update } else { it.steps } as f64, it.estimates[signal]]
            };
            Mark::Line(
                colour,
                format!("Seed {}", run.settings.seed),
                run.state.progress.iter().zip(0..).map(point).collect(),
            )
        };
        trained.seeds.iter().take(MOST_CURVES).enumerate().map(curve).collect()
    };
    let x = || Axis::linear(if by_updates { "Updates" } else { "Steps" }).counting().including([0.0]);
    let caption = if trained.seeds.len() > MOST_CURVES { "The first eight seeds." } else { "Each batch of each seed." };
    let bars = Bars { axis: "Return".into(), bars: trained.seeds.iter().map(released).collect(), limit: None };
    let mut figures = vec![
        Figure::new(
            "What each seed released",
            Picture::Bars(bars),
            "The mean return, give or take two standard errors.",
        ),
        Figure::new(
            "The return by seed",
            Picture::Chart(Chart { x: x(), y: Axis::linear("Return"), marks: curves(0) }),
            caption,
        ),
    ];
    for (index, cost) in trained.settings.costs.iter().enumerate() {
        let top = trained.seeds.iter().map(|run| late_size(run, index)).fold(0.0, f64::max);
        let y = Axis::linear(quantity(cost)).including([0.0]).within([-top, top]);
        let marks = curves(index + 1).into_iter().chain([Mark::Limit(limit_label(cost.limit), cost.limit)]).collect();
        figures.push(Figure::new(
            format!("{} by seed", quantity(cost)),
            Picture::Chart(Chart { x: x(), y, marks }),
            caption,
        ));
    }
    figures
}

/// How far a cost's axis should reach. A first policy may be far above the limit, and would squash the part that matters.
fn late_size(trained: &Trained, cost: usize) -> f64 {
    let progress = &trained.state.progress;
    let late = progress[progress.len() / 4..].iter().map(|it| it.estimates[cost + 1].abs());
    late.fold(3.0 * trained.settings.costs[cost].limit.abs(), f64::max)
}

pub fn figures(trained: &Trained) -> Vec<Figure> {
    let comparison = if trained.seeds.is_empty() { Vec::new() } else { comparison(trained) };
    comparison.into_iter().chain(of_one_run(trained)).collect()
}

fn of_one_run(trained: &Trained) -> Vec<Figure> {
    let (progress, by_updates) = (&trained.state.progress, trained.settings.check.needs_model());
    let (reward, costs) = trained.last_check();
    let course = |pick: &dyn Fn(&Progress) -> Option<f64>| -> Vec<[f64; 2]> {
        progress
            .iter()
            .zip(0..)
            .filter_map(|(it, update)| Some([if by_updates { update } else { it.steps } as f64, pick(it)?]))
            .collect()
    };
    let end = if by_updates { progress.len() as u64 } else { trained.state.steps } as f64;
    let is_released = reward.is_some();
    let chart = |signal: usize, y: Axis, more: Vec<Mark>| {
        let truth = course(&|it| Some(it.truth.as_ref()?[signal]));
        let likeliest = course(&|it| Some(it.likeliest.as_ref()?[signal]));
        let marks = (!by_updates)
            .then(|| Mark::Line(0, "Each batch".into(), course(&|it| Some(it.estimates[signal]))))
            .into_iter();
        let marks = marks
            .chain(
                (!truth.is_empty()).then(|| Mark::Line(if by_updates { 0 } else { 4 }, "By the model".into(), truth)),
            )
            .chain((!likeliest.is_empty()).then(|| Mark::Line(3, "Likeliest actions".into(), likeliest)))
            .chain(is_released.then(|| Mark::Moment("Release".into(), end)));
        let x = Axis::linear(if by_updates { "Updates" } else { "Steps" }).counting().including([0.0]);
        Picture::Chart(Chart { x, y, marks: marks.chain(more).collect() })
    };
    let released = reward.map(|reward| Mark::Dots(1, format!("Released, at {}", short(reward)), vec![[end, reward]]));
    let mut figures = vec![Figure::new(
        "The return",
        chart(0, Axis::linear("Return"), Vec::from_iter(released)),
        "Each policy that training went through.",
    )];
    for (index, cost) in trained.settings.costs.iter().enumerate() {
        let mut marks = vec![
            Mark::Line(2, "Aim".into(), course(&|it| Some(it.aims[index]))),
            Mark::Limit(limit_label(cost.limit), cost.limit),
        ];
        let late = late_size(trained, index);
        if let Some(&[_, upper]) = costs.get(index) {
            let (who, aside) = (
                if is_released { "Released" } else { "Last attempt" },
                if upper > late { " (above the chart)" } else { "" },
            );
            marks.push(Mark::Dots(1, format!("{who}, at most {}{aside}", outward(upper, true)), vec![[end, upper]]));
        }
        let y = Axis::linear(quantity(cost)).including([0.0]).within([-late, late]);
        figures.push(Figure::new(
            format!("{} against its limit", quantity(cost)),
            chart(index + 1, y, marks),
            "Steps aim inside the limit, by what the check can confirm.",
        ));
    }
    figures
}
