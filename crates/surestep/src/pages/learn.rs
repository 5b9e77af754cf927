//! The page of `learn`.

use surestep_learn::{Outcome, Plan, Setting, Sweep};
use surestep_model::Watch;
use surestep_numeric::short;
use surestep_report::{Axis, Bar, Bars, Chart, Figure, Mark, Picture};

use crate::learn::{least_bad, objection, with_error};
use crate::{Answer, Learned, Status};

/// Two curves hide each other if for half of their points they are within this share of the picture's height.
const OVERLAP: f64 = 0.03;
const MOST_LINES_IN_A_PICTURE: usize = 7;

pub fn advice(learned: &Learned) -> Vec<String> {
    let choice = match learned.best_of_all() {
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
    };
    [choice].into_iter().chain(learned.edge_notes()).collect()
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
    let mut figures = Vec::from_iter(ranking(learned, &best));
    figures.extend(curves(learned, &best, first));
    // One scale for all methods, so that their pictures can be compared.
    let errors = || best.iter().map(|it| it.mean_error.mean).filter(|error| error.is_finite());
    let top = 1.2 * errors().map(|error| 1.6 * error).fold(first, f64::max);
    let error_axis = if top > 20.0 * first { Axis::logarithmic } else { Axis::linear }("Mean value error")
        .including([0.0, first, top])
        .within([0.0, top]);
    figures.extend(best.iter().flat_map(|best| sensitivity(learned, best, &error_axis)));
    figures
}

/// A method's name, with why its setting is the one to use or not to use.
fn method_label(learned: &Learned, outcome: &Outcome) -> String {
    let is_best = learned.outcomes.len() > 1 && learned.best_of_all().is_some_and(|it| it.setting == outcome.setting);
    let remark = objection(outcome).or(is_best.then_some("best"));
    outcome.setting.method.name().to_owned() + &remark.map_or(String::new(), |remark| format!(" ({remark})"))
}

fn ranking(learned: &Learned, best: &[Outcome]) -> Option<Figure> {
    let mut ranked: Vec<&Outcome> = best.iter().collect();
    ranked.sort_by(|one, other| {
        other.is_sound().cmp(&one.is_sound()).then(one.mean_error.mean.total_cmp(&other.mean_error.mean))
    });
    let bar = |outcome: &Outcome| {
        let (name, error) = (method_label(learned, outcome), &outcome.mean_error);
        if !outcome.is_sound() {
            return Bar { label: name, value: None, range: None };
        }
        let range = error.standard_error().map(|spread| [error.mean - spread, error.mean + spread]);
        Bar { label: format!("{name}: {}", with_error(error)), value: Some(error.mean), range }
    };
    let bars = Bars { axis: "Mean value error".into(), bars: ranked.into_iter().map(bar).collect(), limit: None };
    let caption = "Each method at its best setting, with one standard error. The same runs chose the settings, which flatters them a little.";
    (best.len() > 1 && learned.best_of_all().is_some())
        .then(|| Figure::new("The methods in order", Picture::Bars(bars), caption))
}

/// The indices of the `curves`, in groups within which none hides another. Their values are shares of a picture's height.
fn kept_apart(curves: &[Vec<f64>]) -> Vec<Vec<usize>> {
    let hides = |one: &[f64], other: &[f64]| {
        2 * one.iter().zip(other).filter(|(one, other)| (*one - *other).abs() <= OVERLAP).count() > one.len()
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, curve) in curves.iter().enumerate() {
        let has_room = |group: &&mut Vec<usize>| {
            group.len() < MOST_LINES_IN_A_PICTURE && !group.iter().any(|&other| hides(curve, &curves[other]))
        };
        match groups.iter_mut().find(has_room) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

fn curves(learned: &Learned, best: &[Outcome], first: f64) -> Vec<Figure> {
    let best: Vec<&Outcome> = best.iter().filter(|it| !it.curve.is_empty()).collect();
    // The axis follows one run that blows up only if all do.
    let errors = |it: &Outcome| Vec::from_iter(it.curve.iter().map(|point| point.error.mean));
    let peak = |it: &&Outcome| errors(it).into_iter().filter(|error| error.is_finite()).fold(0.0, f64::max);
    let least_peak = best.iter().map(peak).fold(f64::INFINITY, f64::min);
    let [low, high] = if first > 0.0 { [first * 1e-6, least_peak.max(first * 1e6)] } else { [0.0, f64::INFINITY] };
    let shown = |it: &Outcome| errors(it).into_iter().map(|error| error.max(low).min(high));
    let y = Axis::logarithmic("Value error").within([low, high]).including(best.iter().flat_map(|it| shown(it)));

    let marks = |style: usize| {
        let outcome = best[style];
        let band = outcome.curve.iter().filter_map(|it| {
            let error = it.error.standard_error()?;
            Some([it.step as f64, (it.error.mean - error).max(it.error.mean / 10.0), it.error.mean + error])
        });
        let label = format!("{}: {}", method_label(learned, outcome), learned.setting_text(&outcome.setting));
        let line = outcome.curve.iter().map(|it| [it.step as f64, it.error.mean]).collect();
        (Mark::Band(style, String::new(), band.collect()), Mark::Line(style, label, line))
    };
    let groups = kept_apart(&Vec::from_iter(best.iter().map(|it| y.shares(shown(it)))));
    let figure = |(index, group): (usize, &Vec<usize>)| {
        let (bands, lines): (Vec<Mark>, Vec<Mark>) = group.iter().copied().map(marks).unzip();
        let chart = Chart { x: Axis::linear("Steps").counting(), y: y.clone(), marks: [bands, lines].concat() };
        let (part, caption) = match index {
            0 => (
                String::new(),
                "The best setting of each method, or its least bad one with the reason not to use it. The line is the mean over runs, and the band one standard error.",
            ),
            _ => (
                format!(", part {}", index + 1),
                "These curves would have hidden others, so they have a picture of their own.",
            ),
        };
        Figure::new(format!("The error over time{part}"), Picture::Chart(chart), caption)
    };
    groups.iter().enumerate().map(figure).collect()
}

/// The mean error of the method of `best`: by step size with a line for each λ, or by λ if there is one step size.
fn sensitivity(learned: &Learned, best: &Outcome, error_axis: &Axis) -> Vec<Figure> {
    let method = best.setting.method;
    let mut outcomes: Vec<&Outcome> = learned.outcomes.iter().filter(|it| it.setting.method == method).collect();
    outcomes.sort_by(|one, other| {
        one.setting
            .lambda
            .total_cmp(&other.setting.lambda)
            .then(one.setting.step_size.total_cmp(&other.setting.step_size))
    });
    let by_lambda: Vec<&[&Outcome]> =
        outcomes.chunk_by(|one, other| one.setting.lambda == other.setting.lambda).collect();
    let figure = |title: &str, x: Axis, marks: Vec<Mark>, caption: &str| {
        let chart = Chart { x, y: error_axis.clone(), marks };
        let caption = format!("{caption} A line that leaves the top has a greater error, or has overflowed.");
        Figure::new(format!("{} by {title}", method.name()), Picture::Chart(chart), caption)
    };
    let ring = |x: f64| {
        let label = format!("Best: {}", learned.setting_text(&best.setting));
        best.is_sound().then_some(Mark::Ring(label, [x, best.mean_error.mean]))
    };
    let has_step_sizes = outcomes.iter().any(|it| it.setting.step_size != best.setting.step_size);
    if method.is_least_squares() || !has_step_sizes {
        let points = by_lambda.iter().filter_map(|all| least_bad(all.iter().copied()));
        let line = Mark::Line(0, String::new(), points.map(|it| [it.setting.lambda, it.mean_error.mean]).collect());
        let marks = [line].into_iter().chain(ring(best.setting.lambda)).collect();
        let caption = "Any other parameters are the best for each λ.";
        return Vec::from_iter((by_lambda.len() > 1).then(|| figure("λ", Axis::linear("λ"), marks, caption)));
    }
    let line = |(style, all): (usize, &&[&Outcome])| {
        let chosen = least_bad(all.iter().copied())?.setting;
        let alike = all.iter().filter(|it| Setting { step_size: chosen.step_size, ..it.setting } == chosen);
        let label = if method.control().is_some() { String::new() } else { format!("λ = {}", short(chosen.lambda)) };
        Some(Mark::Line(style, label, alike.map(|it| [it.setting.step_size, it.mean_error.mean]).collect()))
    };
    let per_picture = by_lambda.len().div_ceil(by_lambda.len().div_ceil(MOST_LINES_IN_A_PICTURE));
    let of_some = |some: &[&[&Outcome]]| {
        let has_best = some.iter().any(|all| all[0].setting.lambda == best.setting.lambda);
        let marks = some.iter().enumerate().filter_map(line).chain(ring(best.setting.step_size).filter(|_| has_best));
        figure(
            "step size",
            Axis::logarithmic("Step size α"),
            marks.collect(),
            "Any other parameters are the best for each line.",
        )
    };
    by_lambda.chunks(per_picture).map(of_some).collect()
}
