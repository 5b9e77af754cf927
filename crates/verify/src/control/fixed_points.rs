//! Fixed points, and the true returns of their greedy policies.

use num_rational::BigRational;

use super::settings;
use super::system::System;
use crate::format::{FixedPointsClaim, Policy};
use crate::model::{Model, support};
use crate::optimum::require_total;
use crate::{Checked, Fraction, Matrix, require};

const MOST_POINTS: usize = 64;

/// Claim: the update stays at each of the points, their action values differ, and their policies have the stated returns.
pub fn check(model: &Model, claim: &FixedPointsClaim) -> Checked<String> {
    require((1..=MOST_POINTS).contains(&claim.points.len()), "there is no point, or there are too many")?;
    let system = System::new(model, &claim.update)?;
    let mut earlier_values: Vec<Matrix> = Vec::new();
    let mut returns = Vec::new();
    for point in &claim.points {
        require(system.increment(&point.weights)?.is_zero(), "the weights are not a fixed point")?;
        let values = system.features.times(&point.weights)?;
        for earlier in &earlier_values {
            require(!earlier.equals(&values)?, "two fixed points have the same action values")?;
        }
        if let Some(stated) = &point.reward {
            let start = model.start()?;
            let discount = &model.problem.discount.0;
            let chain = model.chain(&greedy_policy(&system, &values))?.onward_from(support(&start));
            chain.require_finite_values(discount)?;
            require_total(&chain, discount, &start, stated, |row| row.reward.0.clone())?;
        }
        returns.push(point.reward.as_ref().map_or("not stated".to_owned(), |stated| stated.total.to_string()));
        earlier_values.push(values);
    }

    let subject = format!("The expected update of {}", settings(model, &claim.update));
    let discount = &model.problem.discount;
    Ok(match returns.as_slice() {
        [only] => format!(
            "{subject} has the fixed point in the claim. At discount {discount} the return of its greedy policy is {only}."
        ),
        _ => format!(
            "{subject} has {} fixed points with different action values, so its starts have no common limit. At discount {discount} the returns of their greedy policies are {}.",
            returns.len(),
            returns.join(", ")
        ),
    })
}

/// The policy that takes each action with the greatest of `values` equally often.
fn greedy_policy(system: &System, values: &Matrix) -> Policy {
    let maxima = system.maxima(values);
    let mut policy = Policy::new();
    for state in &system.states {
        let pairs = state.actions.iter().zip(state.pairs.clone());
        let best: Vec<_> = pairs.filter(|(_, pair)| values.rows[*pair] == maxima.rows[state.index]).collect();
        for (action, _) in &best {
            let chance = Fraction(BigRational::new(1.into(), best.len().into()));
            policy.entry(state.name.to_owned()).or_default().insert(action.to_string(), chance);
        }
    }
    policy
}
