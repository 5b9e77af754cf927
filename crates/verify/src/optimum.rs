//! Checks a policy's return and costs, and that no policy does better.

use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::{One, Signed};

use crate::format::{EvaluationClaim, Feasibility, Optimum, OptimumClaim, Table, Total, Transition};
use crate::model::{Chain, Model, Outcome, lookup, reachable, support};
use crate::{Checked, Fraction, Matrix, require};

/// Claim: the policy has the stated return and costs, and keeps the limits or breaks one, as the verdict says.
pub fn check_evaluation(model: &Model, claim: &EvaluationClaim) -> Checked<String> {
    let start = model.start()?;
    let discount = &model.problem.discount.0;
    let limits = &model.problem.limits;

    // The Bellman equation then has one solution, so values that solve it are the policy's own.
    let chain = model.chain(&claim.policy)?.onward_from(support(&start));
    chain.require_finite_values(discount)?;
    require_total(&chain, discount, &start, &claim.reward, |row| row.reward.0.clone())?;
    for (name, stated) in &claim.costs {
        require_total(&chain, discount, &start, stated, |row| lookup(&row.costs, name))?;
    }

    // No limit can be kept by leaving its cost out.
    require(limits.keys().all(|name| claim.costs.contains_key(name)), "a cost with a limit is not stated")?;
    let feasible = limits.iter().all(|(name, limit)| claim.costs[name].total <= *limit);
    require(feasible == (claim.verdict == Feasibility::Feasible), "the verdict does not follow from the costs")?;

    let costs: String = claim.costs.iter().map(|(name, stated)| format!(", {name:?} {}", stated.total)).collect();
    let verdict = match (limits.is_empty(), feasible) {
        (true, _) => "",
        (false, true) => ", and keeps every limit",
        (false, false) => ", and breaks a limit",
    };
    Ok(format!("The policy in the claim has return {}{costs}{verdict}.", claim.reward.total))
}

/// Requires that `stated` is the expected discounted sum of `amount`: (I − γP)v = E[amount], and the total is start·v.
pub fn require_total(
    chain: &Chain,
    discount: &BigRational,
    start: &Matrix,
    stated: &Total,
    amount: impl Fn(&Transition) -> BigRational,
) -> Checked<()> {
    let left_side = chain.difference(discount, &stated.values)?;
    let right_side = chain.expected(amount)?;
    require(left_side.equals(&right_side)?, "the values do not solve the Bellman equation")?;
    require(start.dot(&stated.values)? == stated.total.0, "a stated return or cost is wrong")
}

/// Claim: no feasible policy has a greater return than the claim's own, or no policy is feasible.
///
/// This is weak duality. Let λ ≥ 0, and let v ≥ r − λᵀc + γPv for every action. Summed along any policy's episodes,
/// that gives return − λᵀcosts ≤ start·v. So a feasible policy has return ≤ start·v + λᵀlimits, the bound.
///
/// For infeasibility the same holds with r = 0. A feasible policy would give 0 ≤ bound, so a negative bound
/// leaves none.
pub fn check_optimum(model: &Model, claim: &OptimumClaim) -> Checked<String> {
    let start = model.start()?;
    let limits = &model.problem.limits;
    let values = &claim.bound;

    // λ ≥ 0, with one entry for each limit.
    require(claim.multipliers.keys().eq(limits.keys()), "the multipliers are not those of the limits")?;
    require(claim.multipliers.values().all(|multiplier| !multiplier.0.is_negative()), "a multiplier is negative")?;
    require(values.shape() == (model.size, 1), "a witness does not have a number for each state")?;

    // v ≥ r − λᵀc + γPv wherever a policy can get to. A claim without a policy is one of infeasibility, with r = 0.
    let reward_weight = if claim.best.is_some() { Fraction::one() } else { Fraction::zero() };
    let mut prices = vec![reward_weight];
    for multiplier in claim.multipliers.values() {
        prices.push(Fraction(-&multiplier.0));
    }
    let prices = Matrix::vector(&prices)?;
    for ((state, _action), outcomes) in reachable_choices(model, &start) {
        let priced_reward = mean_reward_and_costs(&outcomes, limits)?.t_times(&prices)?;
        let value_change = value_change(model, state, &outcomes, values)?;
        require(!is_sum_positive(&priced_reward, &value_change), "an action does better than the bound allows")?;
    }

    let mut bound = start.dot(values)?;
    for (name, multiplier) in &claim.multipliers {
        bound += &multiplier.0 * lookup(limits, name);
    }
    // At discount 1 the sum along an episode needs the episode to end.
    let rivals = if model.problem.discount.0.is_one() { "policy that ends" } else { "policy" };
    match (claim.verdict, &claim.best) {
        (Optimum::Optimal, Some(best)) => {
            // A feasible policy that reaches the bound is optimal.
            let statement = check_evaluation(model, best)?;
            let is_feasible = best.verdict == Feasibility::Feasible;
            let reaches_bound = best.reward.total.0 == bound;
            require(is_feasible && reaches_bound, "the policy is infeasible or does not reach the bound")?;
            Ok(format!("{statement} No feasible {rivals} has a greater return."))
        }
        (Optimum::Infeasible, None) => {
            require(bound.is_negative(), "the weighted costs can be within the weighted limits")?;
            Ok(format!("No {rivals} keeps every limit."))
        }
        (Optimum::Optimal, None) | (Optimum::Infeasible, Some(_)) => {
            Err("the verdict does not fit the claim's policy".into())
        }
    }
}

/// The outcomes of each state and action that some policy can reach from `start`.
fn reachable_choices<'a>(model: &Model<'a>, start: &Matrix) -> BTreeMap<(usize, &'a str), Vec<Outcome<'a>>> {
    let continuing = model.outcomes.iter().filter(|outcome| !outcome.row.terminated);
    let edges = continuing.map(|outcome| (outcome.state, outcome.next));
    let can_visit = reachable(edges, model.size, support(start));

    let mut choices: BTreeMap<(usize, &str), Vec<Outcome>> = BTreeMap::new();
    for outcome in &model.outcomes {
        if can_visit[outcome.state] {
            choices.entry((outcome.state, &outcome.row.action)).or_default().push(*outcome);
        }
    }
    choices
}

/// The vector (r, c) of one action: its mean reward, then the mean of each limited cost.
fn mean_reward_and_costs(outcomes: &[Outcome], limits: &Table) -> Checked<Matrix> {
    let mean = |amount: &dyn Fn(&Transition) -> BigRational| {
        Fraction(outcomes.iter().map(|outcome| &outcome.row.probability.0 * amount(outcome.row)).sum())
    };
    let mut means = vec![mean(&|row| row.reward.0.clone())];
    for name in limits.keys() {
        means.push(mean(&|row| lookup(&row.costs, name)));
    }
    Matrix::vector(&means)
}

/// γ E[v(next)] − v(`state`) for one action, as a 1 × 1 matrix. Nothing follows a termination.
fn value_change(model: &Model, state: usize, outcomes: &[Outcome], values: &Matrix) -> Checked<Matrix> {
    let mut coefficients = Vec::new();
    let mut numerators = Vec::new();
    for outcome in outcomes.iter().filter(|outcome| !outcome.row.terminated) {
        coefficients.push(Fraction(&model.problem.discount.0 * &outcome.row.probability.0));
        numerators.push(values.rows[outcome.next].clone());
    }
    coefficients.push(Fraction(-BigRational::one()));
    numerators.push(values.rows[state].clone());
    Matrix::vector(&coefficients)?.t_times(&Matrix::new(numerators, values.denominator.clone())?)
}

/// Whether a/b + c/d > 0, for two 1 × 1 matrices. As b and d are positive, that is ad + cb > 0.
fn is_sum_positive(left: &Matrix, right: &Matrix) -> bool {
    (&left.rows[0][0] * &right.denominator + &right.rows[0][0] * &left.denominator).is_positive()
}
