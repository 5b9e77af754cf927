//! The frontiers on the page of `solve`: which to draw, and their picture.

use surestep_model::Problem;
use surestep_numeric::Number;
use surestep_report::{Axis, Chart, Figure, Mark, Picture};

use super::limit_label;

/// So many limits that bind get a frontier.
const MOST_FRONTIERS: usize = 3;
/// Up to this many outcomes, a page finds a frontier by itself.
const MOST_OUTCOMES: usize = 100_000;

/// Among `costs` with their multipliers, those whose limit binds, or else the first.
pub fn binding(costs: &[(usize, f64)]) -> Vec<usize> {
    let binding = costs.iter().filter(|(_, multiplier)| *multiplier > 0.0).take(MOST_FRONTIERS);
    let found: Vec<usize> = binding.map(|(cost, _)| *cost).collect();
    if found.is_empty() { costs.iter().take(1).map(|(cost, _)| *cost).collect() } else { found }
}

/// What `find` draws for each of `costs`, unless a model with so many `outcomes` is too large to solve again unasked.
pub fn unasked(costs: Vec<usize>, outcomes: usize, find: impl FnMut(usize) -> Option<Figure>) -> Vec<Figure> {
    if !costs.is_empty() && outcomes > MOST_OUTCOMES {
        let caption = "On a model of this size it takes time, so it is found only with --frontier.";
        return vec![Figure::new("The frontier", Picture::Nothing, caption)];
    }
    costs.into_iter().filter_map(find).collect()
}

/// The `line` of optima by the limit on `cost`, with its words, and the mark of the policy that was found.
pub fn figure<N: Number>(
    problem: &Problem<N>,
    cost: usize,
    y: Axis,
    (words, line): (&str, Vec<[f64; 2]>),
    own: Option<Mark>,
) -> Option<Figure> {
    // A cost that the best policy already makes least has no trade-off to show.
    if line.iter().all(|point| point[0] == line[0][0]) {
        return None;
    }
    let name = problem.mdp.costs().get(cost);
    let limit = problem.limits.iter().find(|limit| limit.cost == cost).map(|limit| limit.value.to_double());
    let limit = limit.map(|limit| Mark::Moment(limit_label(limit), limit));
    let marks = [Mark::Line(0, words.into(), line)].into_iter().chain(limit).chain(own).collect();
    let chart = Chart { x: Axis::linear(format!("Limit on {name}")), y, marks };
    let caption = "What each limit would allow, from the least possible cost to where it stops binding, in floating point. Other limits stay as they are.";
    Some(Figure::new(format!("The frontier of {name}"), Picture::Chart(chart), caption))
}
