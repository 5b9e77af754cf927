//! Fixed points, and what their greedy policies truly return.
//!
//! A fixed point solves Ay = b for a policy that is greedy at y. Policy iteration finds candidates in doubles, and each
//! is then solved exactly.

use std::collections::BTreeSet;
use std::ops::Range;

use surestep_linalg::Matrix;
use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_model::{Chain, Policy, Problem, Signal, support};
use surestep_numeric::{Dense, ExactMatrix, Number, Rational};
use surestep_verify::format::{self, Claim, FixedPointsClaim, Total};

use crate::quadratic::Anchor;
use crate::rough::{Choices, Rough};
use crate::spectrum::{MOST_SIZE, is_stable, is_unstable};
use crate::task::{System, rounded};

/// At most this many fixed points are listed.
pub const MOST_POINTS: usize = 8;
/// Every policy is tried if there are no more than this.
const MOST_POLICIES: usize = 1_024;
/// Bounds the solves in doubles times the work of each.
const MOST_WORK: usize = 1_000_000_000;
const LEAST_SOLVES: usize = 20;
const MOST_EXACT_SOLVES: usize = 4;
const MOST_EXACT_ATTEMPTS: usize = 2 * MOST_POINTS;
const TOLERANCE: f64 = 1e-8;
const RANK_TOLERANCE: f64 = 1e-13;

/// Weights at which the expected update stays.
#[derive(Clone, Debug)]
pub struct FixedPoint {
    /// The least weights that have its action values.
    pub weights: Vec<Rational>,
    /// The policy that takes each of its greedy actions equally often.
    pub policy: Policy<Rational>,
    /// That policy's return at the problem's own discount, if there is a start and the policy has one.
    pub true_return: Option<Rational>,
    /// Whether nearby weights approach it, in doubles. That is not known where actions tie, or on the edge of stability.
    pub attracts: Option<bool>,
}

/// Proves up to `most` fixed points with different values, searching from `points` on.
pub fn prove(
    system: &System<'_>,
    rough: &Rough,
    points: &[Vec<f64>],
    most: usize,
    prover: &mut Prover<'_>,
) -> Vec<FixedPoint> {
    let candidates = candidates(rough, points, most);
    let mut found: Vec<ExactMatrix> = Vec::new();
    for near in candidates.iter().filter_map(|point| rounded(&rough.frame_inverse.times(point))) {
        let Some(point) = solve_exactly(system, &near) else { continue };
        if found.len() < most && found.iter().all(|other| !other.minus(&point).is_zero()) {
            found.push(point);
        }
    }
    let mut described: Vec<_> = found.iter().map(|point| describe(system, rough, point)).collect();
    described.sort_by(|(one, _), (other, _)| other.true_return.cmp(&one.true_return));
    let (found, points): (Vec<_>, Vec<_>) = described.into_iter().unzip();
    let holds = prover.prove(Claim::FixedPoints(FixedPointsClaim { update: system.stated_update(), points }));
    if holds { found } else { Vec::new() }
}

/// The one fixed point, unless the search from `points` on finds none or several.
pub fn anchor(system: &System<'_>, rough: &Rough, points: &[Vec<f64>]) -> Option<Anchor> {
    let [near] = <[Matrix; 1]>::try_from(candidates(rough, points, 2)).ok()?;
    let point = solve_exactly(system, &rounded(&rough.frame_inverse.times(&near))?)?;
    Some(Anchor { choices: greedy(system, &point), point })
}

/// Every policy, if there are few.
fn all_policies(states: &[Range<usize>]) -> Option<Vec<Choices>> {
    states.iter().try_fold(vec![Vec::new()], |heads: Vec<Choices>, choices| {
        let extended = heads.iter().flat_map(|head| choices.clone().map(move |choice| [&head[..], &[choice]].concat()));
        (heads.len() * choices.len() <= MOST_POLICIES).then(|| extended.collect())
    })
}

/// Distinct points whose increment vanishes in doubles.
fn candidates(rough: &Rough, points: &[Vec<f64>], most: usize) -> Vec<Matrix> {
    let size = rough.size();
    let origin = Matrix::zeros(size, 1);
    let from_points = points.iter().map(|point| (rough.greedy(point), Matrix::vector(point.clone())));
    let from_policies = all_policies(&rough.states).into_iter().flatten().map(|choices| (choices, origin.clone()));
    let mut solves_left =
        (MOST_WORK / (size * size * (size + rough.states.len()))).clamp(LEAST_SOLVES, 2 * MOST_POLICIES);
    let mut seen = BTreeSet::new();
    let mut found: Vec<Matrix> = Vec::new();
    for (mut choices, mut point) in from_points.chain(from_policies) {
        // Where A is singular the solution depends on the point, so each start gets one solve of its own.
        seen.remove(&choices);
        while solves_left > 0 && seen.insert(choices.clone()) {
            solves_left -= 1;
            let a = rough.policy_matrix(&choices);
            let residual = rough.constant.plus(-1.0, &a.times(&point));
            let Some(change) = a.least_norm_solve(&residual, RANK_TOLERANCE) else { break };
            let scale = TOLERANCE * change.norm().max(point.norm());
            point = point.plus(1.0, &change);
            if rough.increments(&point).norm() <= scale * rough.rates[0] {
                if found.iter().all(|other| other.plus(-1.0, &point).norm() > scale) {
                    found.push(point);
                }
                break;
            }
            choices = rough.greedy(point.entries());
        }
        if found.len() >= (2 * most - 1).min(MOST_EXACT_ATTEMPTS) {
            break;
        }
    }
    found
}

/// The choices of `state` that have the greatest of `values`.
fn best_choices<'a>(
    system: &System<'_>,
    values: &'a ExactMatrix,
    state: usize,
) -> impl Iterator<Item = usize> + Clone + use<'a> {
    let choices = system.task.problem.mdp.choices(state);
    let greatest = choices.clone().map(|choice| values.numerators(choice)).max();
    choices.filter(move |&choice| Some(values.numerators(choice)) == greatest)
}

fn greedy(system: &System<'_>, point: &ExactMatrix) -> Choices {
    let values = system.task.features.times(point);
    system.states.iter().filter_map(|&state| best_choices(system, &values, state).next()).collect()
}

/// Whether the update stays at `point`.
pub fn is_fixed(system: &System<'_>, point: &ExactMatrix) -> bool {
    system.policy_matrix(&greedy(system, point)).times(point).minus(&system.constant).is_zero()
}

/// Exact policy iteration from `near`. Where a policy has many solutions, it takes one close by.
fn solve_exactly(system: &System<'_>, near: &ExactMatrix) -> Option<ExactMatrix> {
    let mut point = near.clone();
    for _ in 0..MOST_EXACT_SOLVES {
        let a = system.policy_matrix(&greedy(system, &point));
        let change = a.any_solution(&system.constant.minus(&a.times(near))).ok()?;
        point = near.plus(&Rational::ONE, &change).reduced();
        if is_fixed(system, &point) {
            return Some(point);
        }
    }
    None
}

/// What there is to say of an exact fixed point, and the part of a claim that says it.
pub fn describe(system: &System<'_>, rough: &Rough, point: &ExactMatrix) -> (FixedPoint, format::FixedPoint) {
    let task = system.task;
    let mdp = &task.problem.mdp;
    let values = task.features.times(point);
    let mut policy = Policy(vec![Rational::ZERO; mdp.choice_count()]);
    for state in mdp.acting_states() {
        let best = best_choices(system, &values, state);
        let chance = Rational::ONE / Rational::from(best.clone().count());
        best.for_each(|choice| policy.0[choice] = chance.clone());
    }
    let choices = greedy(system, point);
    let is_linear_nearby = system.states.iter().zip(&choices).all(|(&state, &own)| {
        best_choices(system, &values, state)
            .all(|rival| task.features.numerators(rival) == task.features.numerators(own))
    });
    let a = (is_linear_nearby && rough.size() <= MOST_SIZE).then(|| rough.policy_matrix(&choices));
    let attracts = a.and_then(|a| {
        let eigenvalues = a.eigenvalues()?;
        let attracts = is_stable(rough, &a, &eigenvalues);
        (attracts || is_unstable(rough, &a, &eigenvalues)).then_some(attracts)
    });

    let weights = task.weights(point).reduced();
    let (true_return, reward) = true_return(task.problem, &policy).unzip();
    let stated = format::FixedPoint { weights: matrix(&weights), reward };
    (FixedPoint { weights: weights.to_vec(), policy, true_return, attracts }, stated)
}

fn true_return(problem: &Problem<Rational>, policy: &Policy<Rational>) -> Option<(Rational, Total)> {
    let start = problem.start.as_deref()?;
    let chain = Chain::new(&problem.mdp, policy).onward_from(support(start));
    if problem.discount.is_one() && !chain.endless_states().is_empty() {
        return None;
    }
    let values = chain.values(Signal::Reward, &problem.discount).ok()?;
    let total = ExactMatrix::vector(start).t_times(&values).get(0, 0);
    let stated = Total { total: fraction(&total), values: matrix(&values) };
    Some((total, stated))
}

/// The greatest return of any policy, whatever its costs, by policy iteration in doubles.
pub fn best_return(problem: &Problem<Rational>) -> Option<f64> {
    const MOST_ITERATIONS: usize = 1_000;
    const LEAST_GAIN: f64 = 1e-12;
    let start: Vec<f64> = problem.start.as_ref()?.iter().map(Number::to_double).collect();
    let mdp = problem.mdp.to_doubles();
    let discount = problem.discount.to_double();
    // The uniform policy ends if any does.
    let mut policy = Policy::uniform(&mdp);
    for _ in 0..MOST_ITERATIONS {
        let chain = Chain::new(&mdp, &policy);
        if problem.discount.is_one() && !chain.endless_states().is_empty() {
            return None;
        }
        let values = chain.values(Signal::Reward, &discount).ok()?;
        let mut is_best = true;
        for state in mdp.acting_states() {
            let value = |choice| (choice, mdp.action_value(choice, Signal::Reward, &discount, values.entries()));
            let (best, value) = mdp.choices(state).map(value).max_by(|one, other| one.1.total_cmp(&other.1))?;
            if value > values[(state, 0)] + LEAST_GAIN * values.max_abs() {
                mdp.choices(state).for_each(|choice| policy.0[choice] = f64::from(choice == best));
                is_best = false;
            }
        }
        if is_best {
            return Some(f64::dot(&start, values.entries()));
        }
    }
    None
}
