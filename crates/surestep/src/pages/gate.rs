//! The page of `gate`.

use std::collections::BTreeMap;

use surestep_gate::{Gate, Report, Rule, Test, Verdict};
use surestep_numeric::short;
use surestep_report::{Axis, Chart, Figure, Mark, Picture};

use super::{limit_label, worst_first};
use crate::Gating;
use crate::words::percent;

const BINS: f64 = 24.0;
/// Smaller weights are counted with those of 0.
const LEAST_WEIGHT: f64 = 1e-12;

pub fn advice(gating: &Gating) -> Vec<String> {
    let has_test = gating.specification.has_test();
    let lead = match gating.report.verdict {
        _ if !has_test => {
            "These bounds decide nothing. For a verdict, give --limit, --chance, --min-return or --improve."
        }
        Verdict::Accept => {
            "The candidate may be deployed, if the assumptions below hold. Any change to it needs fresh episodes."
        }
        Verdict::Reject => "Do not deploy the candidate. Change it, and gate the new one on fresh episodes.",
        Verdict::Undecided => "Do not deploy the candidate yet.",
    };
    let mut advice = vec![lead.to_owned()];
    if has_test && gating.report.verdict == Verdict::Undecided {
        advice.extend(gating.remedies());
    }
    advice.extend(gating.terms.unchecked_advice());
    advice
}

pub fn figures(gating: &Gating) -> Vec<Figure> {
    let reports: Vec<Report> = gating.history.iter().filter(|gate| gate.episodes() > 0).map(Gate::report).collect();
    let bounds = &gating.report.bounds;
    worst_first(0..bounds.len(), |&index| bounds[index].verdict != Verdict::Accept)
        .filter(|_| !reports.is_empty())
        .map(|index| closing_in(gating, &reports, index))
        .chain(gating.history.last().and_then(weights))
        .collect()
}

/// The words and the place of the line that `rule` draws, if it is a test.
pub fn limit_line(rule: Rule) -> Option<(String, f64)> {
    let asked = rule.expectation();
    match (rule, asked.and_then(|asked| asked.test)) {
        (_, Some(Test::Threshold(floor))) if rule.is_reward() => Some((format!("Floor {}", short(floor)), floor)),
        (Rule::Chance { limit, .. }, _) | (_, Some(Test::Threshold(limit))) => Some((limit_label(limit), limit)),
        (_, Some(Test::Improvement { margin, .. })) => Some((format!("Margin {}", short(margin)), margin)),
        (_, None) => None,
    }
}

fn closing_in(gating: &Gating, reports: &[Report], index: usize) -> Figure {
    let last = &gating.report.bounds[index];
    let quantity = gating.terms.quantity(&last.requirement);
    let is_reward = last.requirement.rule.is_reward();
    let limit = limit_line(last.requirement.rule);
    // The first bounds are the whole declared range, which would squash the part that matters.
    let shown = limit.as_ref().map_or(last.estimate, |(_, limit)| *limit);
    let (low, high) = (last.lower.min(shown), last.upper.max(shown));
    let course = |pick: fn(&surestep_gate::Bounds) -> f64| {
        reports.iter().map(|it| [it.episodes as f64, pick(&it.bounds[index])]).collect()
    };
    let mut marks = vec![
        Mark::Band(
            0,
            String::new(),
            reports.iter().map(|it| [it.episodes as f64, it.bounds[index].lower, it.bounds[index].upper]).collect(),
        ),
        Mark::Line(0, "At most".into(), course(|it| it.upper)),
        Mark::Line(1, "Estimate".into(), course(|it| it.estimate)),
        Mark::Line(2, "At least".into(), course(|it| it.lower)),
    ];
    marks.extend(limit.map(|(label, limit)| Mark::Limit(label, limit)));
    let y = Axis::linear(&quantity).within([low - 1.5 * (high - low), high + 1.5 * (high - low)]);
    let caption = format!(
        "Each bound is at {} confidence. Episodes enter as they ended, which in an interleaved log favours short ones, so only the right end decides.",
        percent(gating.confidence)
    );
    Figure::new(
        format!("The bounds on {}{quantity}", if is_reward { "the " } else { "" }),
        Picture::Chart(Chart { x: Axis::logarithmic("Episodes").counting(), y, marks }),
        caption,
    )
}

fn weights(gate: &Gate) -> Option<Figure> {
    let (kept, tiny): (Vec<_>, Vec<_>) =
        gate.weight_distribution().into_iter().partition(|(weight, _)| *weight >= LEAST_WEIGHT);
    if kept.is_empty() {
        let caption = if tiny.is_empty() {
            "The candidate made these episodes itself, so each has the weight 1."
        } else {
            "Every episode has a weight of about 0: the log does not show what the candidate does."
        };
        return Some(Figure::new("The spread of weights", Picture::Nothing, caption)).filter(|_| gate.episodes() > 0);
    }
    let [low, high] = [f64::min, f64::max].map(|pick| kept.iter().map(|(weight, _)| weight.ln()).fold(0.0, pick));
    let (width, mut bins) = (((high - low) / BINS).max(0.03), BTreeMap::new());
    kept.iter().for_each(|(weight, count)| *bins.entry((weight.ln() / width).round() as i32).or_insert(0.0) += count);
    let share = |count: f64| count / gate.episodes() as f64;
    let column = |(bin, count): (i32, f64)| {
        [((f64::from(bin) - 0.5) * width).exp(), ((f64::from(bin) + 0.5) * width).exp(), 100.0 * share(count)]
    };
    let chart = Chart {
        x: Axis::logarithmic("Weight of an episode"),
        y: Axis::linear("Share of episodes, %").including([0.0]),
        marks: vec![
            Mark::Columns(0, "Episodes".into(), bins.into_iter().map(column).collect()),
            Mark::Moment("As likely under both policies".into(), 1.0),
        ],
    };
    let unseen = share(tiny.iter().map(|(_, count)| count).sum());
    let rest =
        if unseen > 0.0 { format!(" Not shown: {} with a weight of about 0.", percent(unseen)) } else { String::new() };
    let caption = format!(
        "How many times likelier an episode is under the candidate than under the logger. The wider the spread, the less the log is worth.{rest}"
    );
    Some(Figure::new("The spread of weights", Picture::Chart(chart), caption))
}
