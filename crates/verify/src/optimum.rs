//! Checks a policy's return and costs, and that no policy does better.

use std::collections::BTreeMap;

use num_rational::BigRational;
use num_traits::{Signed, Zero};

use crate::format::{EvaluationClaim, Feasibility, Optimum, OptimumClaim, Total, Transition};
use crate::model::{Model, lookup, reachable, support};
use crate::{Checked, Fraction, Matrix, require};

pub fn check_evaluation(model: &Model, claim: &EvaluationClaim) -> Checked<String> {
    let (start, discount, limits) = (model.start()?, &model.problem.discount.0, &model.problem.limits);
    let chain = model.chain(&claim.policy)?.onward_from(support(&start));
    chain.require_finite_values(discount)?;
    let check = |stated: &Total, amount: &dyn Fn(&Transition) -> BigRational| {
        require(
            chain.difference(discount, &stated.values)?.equals(&chain.expected(amount)?)?,
            "the values do not solve the Bellman equation",
        )?;
        require(start.dot(&stated.values)? == stated.total.0, "a stated return or cost is wrong")
    };
    check(&claim.reward, &|row| row.reward.0.clone())?;
    claim.costs.iter().try_for_each(|(name, stated)| check(stated, &|row| lookup(&row.costs, name)))?;
    require(limits.keys().all(|name| claim.costs.contains_key(name)), "a cost with a limit is not stated")?;
    let feasible = limits.iter().all(|(name, limit)| claim.costs[name].total <= *limit);
    require(feasible == (claim.verdict == Feasibility::Feasible), "the verdict does not follow from the costs")?;
    let costs: String = claim.costs.iter().map(|(name, stated)| format!(", {name:?} {}", stated.total)).collect();
    let verdict = match (limits.is_empty(), feasible) {
        (true, _) => "",
        (_, true) => ", and keeps every limit",
        _ => ", and breaks a limit",
    };
    Ok(format!("The policy in the claim has return {}{costs}{verdict}.", claim.reward.total))
}

/// Weak duality: if v ≥ r − λᵀc + γPv for every action, then each policy has return − λᵀcosts ≤ start·v.
/// For infeasibility the same holds with r = 0.
pub fn check_optimum(model: &Model, claim: &OptimumClaim) -> Checked<String> {
    let (start, discount, limits) = (model.start()?, &model.problem.discount.0, &model.problem.limits);
    require(claim.multipliers.keys().eq(limits.keys()), "the multipliers are not those of the limits")?;
    require(claim.multipliers.values().all(|multiplier| !multiplier.0.is_negative()), "a multiplier is negative")?;
    require(claim.bound.shape() == (model.size, 1), "a witness does not have a number for each state")?;
    let priced = |costs| {
        claim.multipliers.iter().map(|(name, multiplier)| &multiplier.0 * lookup(costs, name)).sum::<BigRational>()
    };

    let moves = model
        .outcomes
        .iter()
        .filter(|(.., row)| !row.terminated)
        .map(|(state, next, _)| (*state, *next, BigRational::zero()));
    let can_visit = reachable(&moves.collect(), model.size, support(&start));
    let mut choices: BTreeMap<(usize, &str), Vec<(usize, &Transition)>> = BTreeMap::new();
    for &(state, next, row) in model.outcomes.iter().filter(|(state, ..)| can_visit[*state]) {
        choices.entry((state, &row.action)).or_default().push((next, row));
    }
    let prices = Matrix::vector(
        &[Fraction(BigRational::from_integer(claim.best.iter().count().into()))]
            .into_iter()
            .chain(claim.multipliers.values().map(|it| Fraction(-&it.0)))
            .collect::<Vec<_>>(),
    )?;
    for ((state, _), outcomes) in choices {
        // One row of coefficients against one column: the reward and costs at their prices, then the values.
        let mean = |amount: &dyn Fn(&Transition) -> BigRational| {
            Fraction(outcomes.iter().map(|(_, row)| &row.probability.0 * amount(row)).sum())
        };
        let means: Vec<Fraction> = [mean(&|row| row.reward.0.clone())]
            .into_iter()
            .chain(limits.keys().map(|name| mean(&|row| lookup(&row.costs, name))))
            .collect();
        let onward = outcomes
            .iter()
            .filter(|(_, row)| !row.terminated)
            .map(|(next, row)| (Fraction(discount * &row.probability.0), *next));
        let (weights, states): (Vec<Fraction>, Vec<usize>) =
            onward.chain([(Fraction(BigRational::from_integer((-1).into())), state)]).unzip();
        let values = Matrix::new(
            states.iter().map(|&state| claim.bound.rows[state].clone()).collect(),
            claim.bound.denominator.clone(),
        )?;
        let (gain, change) = (Matrix::vector(&means)?.t_times(&prices)?, Matrix::vector(&weights)?.t_times(&values)?);
        let excess = &gain.rows[0][0] * &change.denominator + &change.rows[0][0] * &gain.denominator;
        require(!excess.is_positive(), "an action does better than the bound allows")?;
    }
    let bound = start.dot(&claim.bound)? + priced(limits);
    let rivals = if *discount < BigRational::from_integer(1.into()) { "policy" } else { "policy that ends" };
    match (claim.verdict, &claim.best) {
        (Optimum::Optimal, Some(best)) => {
            let statement = check_evaluation(model, best)?;
            require(
                best.verdict == Feasibility::Feasible && best.reward.total.0 == bound,
                "the policy is infeasible or does not reach the bound",
            )?;
            Ok(format!("{statement} No feasible {rivals} has a greater return."))
        }
        (Optimum::Infeasible, None) => {
            require(bound.is_negative(), "the weighted costs can be within the weighted limits")?;
            Ok(format!("No {rivals} keeps every limit."))
        }
        _ => Err("the verdict does not fit the claim's policy".into()),
    }
}
