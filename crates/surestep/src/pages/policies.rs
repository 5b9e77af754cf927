//! The pages of `evaluate` and `solve`.

use surestep_model::{Limit, Policy, Problem, Watch};
use surestep_numeric::{Number, short};
use surestep_report::{Axis, Chart, Figure, Mark, Picture};
use surestep_solve::evaluation::Evaluation;
use surestep_solve::optimum::Finding;

use super::{against_limit, bar, diagram, limit_label, worst_first};
use crate::words::counted;
use crate::{Assessed, Evaluated, SolveOptions, Solved, Status};

const MOST_POLICY_ROWS: usize = 24;
const MOST_ACTIONS_IN_A_ROW: usize = 8;
const GREY: usize = 7;
/// Up to this many outcomes, a page finds the frontier by itself.
pub const SMALL_ENOUGH_FOR_A_FRONTIER: usize = 100_000;
pub const FRONTIER_CAPTION: &str = "What each limit would allow, from the least possible cost to where it stops binding, in floating point. Other limits stay as they are.";

pub fn evaluation_advice(status: Status) -> Vec<String> {
    let advice = match status {
        Status::Done => {
            "The policy keeps every limit that was given. Look for a better one with surestep solve or surestep train."
        }
        Status::Undecided => {
            "Do not rely on the policy yet. With a model, pass --exact; on a task, run more --episodes."
        }
        _ => "Do not use this policy. surestep solve and surestep train find one within the limits.",
    };
    vec![advice.to_owned()]
}

pub fn solution_advice<N: Number>(solved: &Solved<N>) -> Vec<String> {
    let advice = match solved.solution.finding {
        Finding::Optimal(_) => {
            "Save the policy with --policy-out, and draw its actions at random where it mixes them. A multiplier is the most return that one more unit of its limit can buy."
        }
        Finding::Infeasible(_) => "Loosen a limit, or give the process safer actions.",
        Finding::Undecided(_) if N::EXACT => crate::words::WITHOUT_EXACT,
        Finding::Undecided(_) => "Raise --tolerance, loosen the limits a little, or pass --exact.",
    };
    vec![advice.to_owned()]
}

fn policy<N: Number>(problem: &Problem<N>, policy: &Policy<N>) -> Figure {
    titled_policy(problem, policy, "The policy")
}

pub fn titled_policy<N: Number>(problem: &Problem<N>, policy: &Policy<N>, title: &str) -> Figure {
    let (mdp, count) = (&problem.mdp, problem.mdp.acting_states().count());
    let styles = diagram::styles(mdp);
    let row = |name: &str, mut shares: Vec<(usize, f64)>| {
        shares.sort_by(|one, other| other.1.total_cmp(&one.1));
        let rest = shares.split_off(shares.len().min(MOST_ACTIONS_IN_A_ROW));
        let others = (!rest.is_empty()).then(|| (GREY, "others".to_owned(), rest.iter().map(|(_, share)| share).sum()));
        (
            name.to_owned(),
            shares
                .into_iter()
                .map(|(action, share)| (styles[action], mdp.actions().get(action).to_owned(), share))
                .chain(others)
                .collect(),
        )
    };
    let taken = |state| policy.taken(mdp, state).map(|(choice, chance)| (mdp.action(choice), chance.to_double()));
    let of_state = |state| row(mdp.states().get(state), taken(state).collect());
    if count <= MOST_POLICY_ROWS {
        return Figure::new(
            title,
            Picture::Shares(mdp.acting_states().map(of_state).collect()),
            "The chance of each action in each state.",
        );
    }
    let mut means = vec![0.0; mdp.actions().count()];
    mdp.acting_states().flat_map(taken).for_each(|(action, chance)| means[action] += chance / count as f64);
    let mixing = mdp.acting_states().filter(|&state| taken(state).count() > 1);
    let caption = format!(
        "The chance of each action, averaged over all {count} states. It mixes actions in {}, of which up to eight are shown.",
        counted(mixing.clone().count() as u64, "state")
    );
    let overall = row("All states", means.into_iter().enumerate().filter(|(_, share)| *share > 0.0).collect());
    Figure::new(title, Picture::Shares([overall].into_iter().chain(mixing.take(8).map(of_state)).collect()), caption)
}

fn costs<N: Number>(problem: &Problem<N>, evaluation: &Evaluation) -> Vec<Figure> {
    let figure = |limit: &Limit| {
        let bars = vec![bar("The policy", evaluation.costs[limit.cost].figure.value, None)];
        against_limit(problem.mdp.costs().get(limit.cost), limit.value.to_double(), bars, "")
    };
    let is_broken = |limit: &&Limit| evaluation.costs[limit.cost].bounds[1] > limit.value.to_double();
    worst_first(&problem.limits, is_broken).map(figure).collect()
}

pub fn evaluation<N: Number>(Evaluated { problem, policy: chances, evaluation, .. }: &Evaluated<N>) -> Vec<Figure> {
    costs(problem, evaluation)
        .into_iter()
        .chain([policy(problem, chances)])
        .chain(diagram::process(problem, &[]))
        .collect()
}

pub fn assessment(assessed: &Assessed) -> Vec<Figure> {
    let figure = |(it, &limit): (&surestep_gate::Bounds, &f64)| {
        let bars = vec![bar("Estimate", it.estimate, Some([it.lower, it.upper]))];
        against_limit(&it.requirement.name, limit, bars, "The whiskers are bounds at 95% confidence.")
    };
    assessed.report.bounds.iter().zip(&assessed.limits).map(figure).collect()
}

pub fn solution<N: Number>(solved: &Solved<N>) -> Vec<Figure> {
    let (problem, feasible) = (&solved.problem, solved.solution.feasible());
    let mut figures = Vec::from_iter(frontier(solved));
    figures.extend(feasible.map(|it| policy(problem, &it.policy)));
    figures.extend(feasible.into_iter().flat_map(|it| costs(problem, &it.evaluation)));
    if let Finding::Infeasible(conflict) = &solved.solution.finding {
        figures.extend(problem.limits.iter().zip(&conflict.least_costs).map(|(limit, least)| {
            let bars = vec![bar("The least of any policy", least.figure.value, None)];
            against_limit(problem.mdp.costs().get(limit.cost), limit.value.to_double(), bars, "")
        }));
    }
    figures.extend(diagram::process(problem, &[]));
    figures
}

pub fn frontier_left_out() -> Figure {
    let caption = "On a model of this size it takes time, so it is found only with --frontier.";
    Figure::new("The frontier", Picture::Nothing, caption)
}

fn frontier<N: Number>(solved: &Solved<N>) -> Option<Figure> {
    let (problem, costs) = (&solved.problem, solved.problem.mdp.costs());
    let (name, points) = match &solved.frontier {
        Some(frontier) => frontier.clone(),
        None => {
            let name = costs.get(problem.limits.first().map(|limit| limit.cost).or((costs.count() > 0).then_some(0))?);
            if problem.mdp.probabilities().len() > SMALL_ENOUGH_FOR_A_FRONTIER {
                return Some(frontier_left_out());
            }
            let options =
                SolveOptions { frontier: crate::OfCost::Named(name.to_owned()), points: 21, ..Default::default() };
            crate::solve(problem.to_doubles(), &options, &Watch::default()).ok()?.frontier?
        }
    };
    let cost = costs.find(&name)?;
    let own = solved
        .solution
        .feasible()
        .map(|it| [it.evaluation.costs[cost].figure.value, it.evaluation.reward.figure.value]);
    let mut line: Vec<[f64; 2]> =
        points.iter().filter_map(|point| Some([point.limit.to_double(), point.best?])).chain(own).collect();
    line.sort_by(|one, other| one[0].total_cmp(&other[0]));
    if line.is_empty() {
        return None;
    }
    let limit = problem.limits.iter().find(|limit| limit.cost == cost).map(|limit| limit.value.to_double());
    let marks = [Mark::Line(0, "Best return".into(), line)]
        .into_iter()
        .chain(limit.map(|limit| Mark::Moment(limit_label(limit), limit)))
        .chain(own.map(|point| Mark::Dots(1, format!("This policy, with return {}", short(point[1])), vec![point])));
    let chart =
        Chart { x: Axis::linear(format!("Limit on {name}")), y: Axis::linear("Return"), marks: marks.collect() };
    Some(Figure::new("The frontier", Picture::Chart(chart), FRONTIER_CAPTION))
}
