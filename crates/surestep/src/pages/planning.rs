//! The pages of `evaluate` and `solve` for any question, and for policies in every form.

use surestep_formats::{Asked, steps_of};
use surestep_model::{Criterion, Plan, Policy, Quantity, Requirement, Signal, Watch, level_count};
use surestep_numeric::{Number, short};
use surestep_report::{Axis, Bars, Figure, Mark, Picture};
use surestep_solve::plan::{Evaluated, Finding};

use super::{bar, diagram, frontier, limit_label, policy, worst_first};
use crate::planning::{self, Followed, Planning, keeps, names};
use crate::solve::Frontier;
use crate::{SolveOptions, words};

/// Parts of a mixture past this many get no picture.
const MOST_PARTS: usize = 3;

pub fn advice<N: Number>(planning: &Planning<N>) -> Vec<String> {
    let advice = match planning.planned.finding {
        Finding::Optimal(_) if planning.asked.question.requirements.is_empty() => {
            "Save the policy with --policy-out, and its value in each state with --values."
        }
        Finding::Optimal(_) => {
            "Save the policy with --policy-out, and make its draws at random. A multiplier is the most that the optimum can gain when its limit is loosened by one unit."
        }
        Finding::Infeasible(_) => "Loosen a limit or a floor, or give the process safer actions.",
        Finding::Undecided(_) if N::EXACT => words::WITHOUT_EXACT,
        Finding::Undecided(_) => words::FOR_BOUNDS_THAT_MEET,
    };
    vec![advice.to_owned()]
}

fn against<N: Number>(asked: &Asked<N>, requirement: &Requirement, words: &str, value: f64) -> Figure {
    let name = names::heading(asked, &requirement.quantity);
    let axis = match (&requirement.quantity, asked.question.criterion) {
        (Quantity::Amount(_), Criterion::Average) => format!("Long-run mean of {name}"),
        (Quantity::Amount(Signal::Cost(_)), _) => format!("Expected sum of {name}"),
        _ => format!("The {name}"),
    };
    let limit = requirement.value.to_double();
    let (kind, label) =
        if requirement.is_floor { ("floor", format!("Floor {}", short(limit))) } else { ("limit", limit_label(limit)) };
    let bars = Bars { axis, bars: vec![bar(words, value, None)], limit: Some((label, limit)) };
    Figure::new(format!("{name} against its {kind}"), Picture::Bars(bars), "")
}

fn requirements<N: Number>(asked: &Asked<N>, policy: &Evaluated<N>) -> Vec<Figure> {
    let totals =
        asked.question.requirements.iter().filter_map(|it| Some((it, names::total(asked, policy, &it.quantity)?)));
    worst_first(totals, |(it, total)| keeps(total, it) != Some(true))
        .map(|(it, total)| against(asked, it, "The policy", total.figure.value))
        .collect()
}

/// The rule of each part when an episode starts, and for a policy by step also at its last step.
fn rules<N: Number>(asked: &Asked<N>, plan: &Plan<N>) -> Vec<Figure> {
    let (mdp, levels) = (&asked.problem.mdp, level_count(&plan.memory));
    let steps = steps_of(plan, asked.question.criterion);
    let is_goal = mdp.marks(&asked.question.until);
    let acting = || mdp.acting_states().filter(|&state| !is_goal[state]);
    let mut figures = Vec::new();
    for (index, part) in plan.parts.iter().enumerate().take(MOST_PARTS) {
        let mut is_ever_made = vec![false; mdp.choice_count()];
        for (rule, state) in part.rules.iter().flat_map(|rule| acting().map(move |state| (rule, state))) {
            let taken = (0..levels).flat_map(|level| rule.taken(state * levels + level));
            taken.for_each(|(place, _)| is_ever_made[mdp.choices(state).start + place] = true);
        }
        let unvisited = policy::unvisited(&asked.problem, |choice| is_ever_made[choice]);
        let last = part.rules.len() - 1;
        for step in [0].into_iter().chain((last > 0).then_some(last)) {
            let mut chances = vec![N::ZERO; mdp.choice_count()];
            for state in acting() {
                let first = mdp.choices(state).start;
                part.rules[step].taken(state * levels).for_each(|(place, chance)| chances[first + place] = chance);
            }
            let mut title = match plan.parts.len() {
                1 => "The policy".to_owned(),
                count => format!("Part {index} (one of {count}, with weight {})", short(part.weight.to_double())),
            };
            title.extend(steps.map(|_| format!(" at step {step}")));
            title.extend((levels > 1).then_some(", with its counts at 0"));
            figures.extend(policy::figures(&asked.problem, &Policy(chances), &unvisited, &title));
        }
    }
    figures
}

/// The frontier that was asked for, or else those of the limits that bind.
fn frontiers<N: Number>(planning: &Planning<N>) -> Vec<Figure> {
    if let Some(asked) = &planning.frontier {
        return Vec::from_iter(frontier(planning, asked.clone()));
    }
    let Asked { problem, question, .. } = &planning.asked;
    let multipliers = match &planning.planned.finding {
        Finding::Infeasible(conflict) => &conflict.weights,
        _ => &planning.planned.multipliers,
    };
    let with_multiplier = |(at, requirement): (usize, &Requirement)| match requirement.quantity {
        Quantity::Amount(Signal::Cost(cost)) if !requirement.is_floor => {
            Some((cost, multipliers.get(at).map_or(0.0, |it| it.value)))
        }
        _ => None,
    };
    let costs =
        frontier::binding(&Vec::from_iter(question.requirements.iter().enumerate().filter_map(with_multiplier)));
    let steps = if let Criterion::Horizon(steps) = question.criterion { steps } else { 1 };
    let levels = question.memory(problem, &[]).map_or(usize::MAX, |memory| level_count(&memory));
    let outcomes = problem.mdp.probabilities().len().saturating_mul(steps).saturating_mul(levels);
    let of_cost = |cost: usize| {
        let found =
            planning::frontier(&problem.to_doubles(), question, cost, &SolveOptions::default(), &Watch::default());
        frontier(planning, found.ok()?)
    };
    frontier::unasked(costs, outcomes, of_cost)
}

fn frontier<N: Number>(planning: &Planning<N>, (name, points): Frontier) -> Option<Figure> {
    let Asked { problem, question, .. } = &planning.asked;
    let cost = problem.mdp.costs().find(&name)?;
    let figure =
        |quantity: &Quantity| Some(names::total(&planning.asked, planning.feasible()?, quantity)?.figure.value);
    let own = figure(&Quantity::Amount(Signal::Cost(cost))).zip(figure(&question.objective)).map(<[f64; 2]>::from);
    let line: Vec<[f64; 2]> = points.iter().filter_map(|point| Some([point.limit.to_double(), point.best?])).collect();
    let own = own.map(|point| Mark::Dots(1, format!("This policy, with {}", short(point[1])), vec![point]));
    let y = Axis::linear(format!("The {}", names::optimum(&planning.asked)));
    frontier::figure(problem, cost, y, ("The optimum", line), own)
}

pub fn solution<N: Number>(planning: &Planning<N>) -> Vec<Figure> {
    let asked = &planning.asked;
    let mut figures = frontiers(planning);
    if let Some(found) = planning.feasible() {
        figures.extend(rules(asked, &found.plan));
        figures.extend(requirements(asked, found));
    }
    if let Finding::Infeasible(conflict) = &planning.planned.finding {
        let alone = asked.question.requirements.iter().zip(&conflict.least_costs);
        figures.extend(alone.map(|(it, best)| against(asked, it, "The best of any policy", best.figure.value)));
    }
    figures.extend(diagram::process(&asked.problem, &[]));
    figures
}

pub fn evaluation<N: Number>(Followed { asked, evaluated, .. }: &Followed<N>) -> Vec<Figure> {
    let figures = requirements(asked, evaluated).into_iter().chain(rules(asked, &evaluated.plan));
    figures.chain(diagram::process(&asked.problem, &[])).collect()
}
