//! The pages of `evaluate` and `solve`.

use surestep_model::{Limit, Problem, Watch};
use surestep_numeric::{Number, short};
use surestep_report::{Axis, Figure, Mark};
use surestep_solve::evaluation::Evaluation;
use surestep_solve::optimum::Finding;

use super::{against_limit, bar, diagram, frontier, policy, worst_first};
use crate::solve::Frontier;
use crate::{Assessed, Evaluated, SolveOptions, Solved, Status};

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
        Finding::Undecided(_) => crate::words::FOR_BOUNDS_THAT_MEET,
    };
    vec![advice.to_owned()]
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
        .chain(policy::stationary(problem, chances))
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
    let mut figures = frontiers(solved);
    figures.extend(feasible.into_iter().flat_map(|it| policy::stationary(problem, &it.policy)));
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

/// The frontier that was asked for, or else those of the limits that bind.
fn frontiers<N: Number>(solved: &Solved<N>) -> Vec<Figure> {
    if let Some(asked) = &solved.frontier {
        return Vec::from_iter(frontier(solved, asked.clone()));
    }
    let problem = &solved.problem;
    let multipliers = match &solved.solution.finding {
        Finding::Infeasible(conflict) => &conflict.weights[..],
        _ => solved.solution.feasible().map_or(&[][..], |feasible| &feasible.multipliers),
    };
    let with_multiplier = |(at, limit): (usize, &Limit)| (limit.cost, multipliers.get(at).map_or(0.0, |it| it.value));
    let mut costs = frontier::binding(&Vec::from_iter(problem.limits.iter().enumerate().map(with_multiplier)));
    if costs.is_empty() && problem.mdp.costs().count() > 0 {
        costs.push(0);
    }
    let of_cost = |cost: usize| {
        let name = problem.mdp.costs().get(cost).to_owned();
        let options = SolveOptions { frontier: crate::OfCost::Named(name), points: 21, ..Default::default() };
        frontier(solved, crate::solve(problem.to_doubles(), &options, &Watch::default()).ok()?.frontier?)
    };
    frontier::unasked(costs, problem.mdp.probabilities().len(), of_cost)
}

fn frontier<N: Number>(solved: &Solved<N>, (name, points): Frontier) -> Option<Figure> {
    let problem = &solved.problem;
    let cost = problem.mdp.costs().find(&name)?;
    let own = solved
        .solution
        .feasible()
        .map(|it| [it.evaluation.costs[cost].figure.value, it.evaluation.reward.figure.value]);
    let mut line: Vec<[f64; 2]> =
        points.iter().filter_map(|point| Some([point.limit.to_double(), point.best?])).chain(own).collect();
    line.sort_by(|one, other| one[0].total_cmp(&other[0]));
    let own = own.map(|point| Mark::Dots(1, format!("This policy, with return {}", short(point[1])), vec![point]));
    frontier::figure(problem, cost, Axis::linear("Return"), ("Best return", line), own)
}
