//! The part of `analyze`'s page that is about control.

use surestep_control::{Course, Findings, FixedPoint, Verdict, courses};
use surestep_model::{Control, Problem};
use surestep_numeric::{Number, Rational, exact_text, short};
use surestep_report::{Axis, Bars, Chart, Figure, Mark, Picture};

use super::bar;
use crate::analyze::fix_title;

/// A return this far below the best, as a share of the larger of the two, is not put down to rounding.
const SHORTFALL: f64 = 1e-9;
const MOST_STATES_IN_A_TABLE: usize = 30;

fn true_return(point: Option<&FixedPoint>) -> Option<f64> {
    point?.true_return.as_ref().map(Number::to_double)
}

/// A sentence on the return of a limit, beside the best.
fn quality(point: Option<&FixedPoint>, findings: &Findings) -> String {
    match (true_return(point), findings.best_return) {
        (Some(own), Some(best)) if best - own > SHORTFALL * own.abs().max(best.abs()) => format!(
            " Its policy returns {} where the best returns {}; other features or other data may do better.",
            short(own),
            short(best)
        ),
        (Some(own), _) => format!(" Its policy returns {}.", short(own)),
        (None, _) => " Whether its policy is a good one is not known.".to_owned(),
    }
}

pub fn advice(findings: &Findings) -> String {
    let title = findings.options.settings.title();
    let sampled = "Take no step size for sampled runs from this page: try them with surestep learn.";
    if findings.verdict == Verdict::Converges {
        let beyond = match findings.covers_step_size() {
            Some(false) => " The proof does not cover your step size, so lower it.",
            Some(true) | None => "",
        };
        return format!(
            "{title} has one limit in expectation.{beyond}{} {sampled}",
            quality(findings.fixed_points.first(), findings)
        );
    }
    let warning = match findings.verdict {
        Verdict::Diverges => "it can blow up",
        Verdict::SeveralFixedPoints => "its answer depends on its start",
        Verdict::Converges | Verdict::Undecided => "it is not known to converge",
    };
    // The fix with the greatest return. Among equals the first changes the least.
    let rank = |fix: &&surestep_control::Fix| fix.fixed_point.as_ref().and_then(|point| point.true_return.clone());
    let instead = findings.fixes.iter().rev().max_by_key(rank).map_or("No fix was proved.".to_owned(), |fix| {
        format!(
            "{} converges in expectation, so prefer that.{}",
            fix_title(fix),
            quality(fix.fixed_point.as_ref(), findings)
        )
    });
    format!("Do not rely on {title} here: {warning}. {instead} {sampled}")
}

pub fn figures(problem: &Problem<Rational>, control: &Control<Rational>, findings: &Findings) -> Vec<Figure> {
    let given = (1..).zip(&findings.fixed_points).map(|(number, point)| (format!("Fixed point {number}"), point));
    let of_fixes = findings.fixes.iter().filter_map(|fix| Some((fix_title(fix), fix.fixed_point.as_ref()?)));
    let points: Vec<(String, &FixedPoint)> = given.chain(of_fixes).collect();
    let values = values(problem, control, findings);
    [values, returns(&points, findings.best_return), policies(problem, &points)].into_iter().flatten().collect()
}

fn values(problem: &Problem<Rational>, control: &Control<Rational>, findings: &Findings) -> Option<Figure> {
    let line = |(style, course): (usize, Course)| {
        let settings = &course.settings;
        let discount =
            (settings.discount != problem.discount).then(|| format!(", discount {}", exact_text(&settings.discount)));
        let step_size = (!settings.method.is_fitted()).then(|| format!(", step size {}", short(course.step_size)));
        Mark::Line(
            style,
            settings.title() + &discount.unwrap_or_default() + &step_size.unwrap_or_default(),
            course.points,
        )
    };
    let marks: Vec<Mark> = courses(problem, control, findings).into_iter().enumerate().map(line).collect();
    let start = match (&control.initial_weights, &findings.diverging_weights) {
        (Some(_), _) => "the initial weights",
        (None, Some(_)) => "weights inside the cone",
        (None, None) => "weights of 1",
    };
    let caption = format!(
        "Each line is an expected update from {start}, in floating point. It ends where the values blow up or all but stop. A step of fitted Q iteration is a whole regression."
    );
    let chart = Chart {
        x: Axis::logarithmic("Expected steps").counting(),
        y: Axis::logarithmic("Largest absolute value"),
        marks,
    };
    (!chart.marks.is_empty()).then(|| Figure::new("The action values over time", Picture::Chart(chart), caption))
}

fn returns(points: &[(String, &FixedPoint)], best: Option<f64>) -> Option<Figure> {
    let own = points.iter().filter_map(|(name, point)| Some(bar(name, true_return(Some(point))?, None)));
    let mut bars: Vec<_> = own.collect();
    if bars.is_empty() {
        return None;
    }
    bars.extend(best.map(|best| bar("The best policy", best, None)));
    let caption = "Each is the true return of a greedy policy, at the problem's own discount.";
    Some(Figure::new(
        "What each answer is worth",
        Picture::Bars(Bars { axis: "Return".into(), bars, limit: None }),
        caption,
    ))
}

fn policies(problem: &Problem<Rational>, points: &[(String, &FixedPoint)]) -> Option<Figure> {
    let mdp = &problem.mdp;
    let headers = ["State".to_owned()].into_iter().chain(points.iter().map(|(name, _)| name.clone())).collect();
    let row = |state: usize| {
        let actions = |(_, point): &(String, &FixedPoint)| {
            Vec::from_iter(point.policy.taken(mdp, state).map(|(choice, _)| mdp.action_name(choice))).join(", ")
        };
        [mdp.states().get(state).to_owned()].into_iter().chain(points.iter().map(actions)).collect()
    };
    let rows = || [headers].into_iter().chain(mdp.acting_states().map(row)).collect();
    let caption = "Actions that tie are taken equally often.";
    let is_shown = !points.is_empty() && mdp.acting_states().count() <= MOST_STATES_IN_A_TABLE;
    is_shown.then(|| Figure::new("The greedy actions", Picture::Table(rows()), caption))
}
