//! Checks the answer to a planning question: a policy's figures, and that no policy does better.
//!
//! `process` rebuilds what the question is about, `policy` checks one policy's figures, and `bound` what any policy can get.

mod bound;
pub mod format;
mod policy;
mod process;

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::model::Model;
use crate::{Checked, Fraction, require};
use format::{Bound, Criterion, PlanClaim, Policy, Quantity, Question, Requirement};
use process::Process;

/// Bounds the work of backward induction.
const MOST_STEPS_TIMES_SITUATIONS: usize = 500_000;

/// Claim: the policy has the stated totals, and with a bound it is optimal. A bound alone shows that no policy is feasible.
pub fn check(model: &Model, claim: &PlanClaim) -> Checked<String> {
    let question = &claim.question;
    require_fitting(model, question)?;
    let process = Process::new(model, question)?;
    if let Criterion::Horizon(steps) = question.criterion {
        require(steps.saturating_mul(process.size) <= MOST_STEPS_TIMES_SITUATIONS, "the horizon is too long to check")?;
    }
    let setting = setting(model, question);
    let rivals = match question.criterion {
        Criterion::Sum if model.problem.discount.0.is_one() && question.must_end => "policy that is sure to end",
        Criterion::Sum if model.problem.discount.0.is_one() => "policy with finite sums",
        Criterion::Sum | Criterion::Horizon(_) | Criterion::Average => "policy",
    };
    match (&claim.policy, &claim.bound) {
        (Some(policy), None) => {
            policy::check(&process, question, policy)?;
            Ok(format!("{setting}, {}", figures(question, policy)))
        }
        // A feasible policy that reaches the bound is optimal.
        (Some(policy), Some(bound)) => {
            policy::check(&process, question, policy)?;
            if question.must_end && question.criterion == Criterion::Sum {
                policy::require_ending(&process, policy)?;
            }
            require(
                question.requirements.iter().all(|it| is_kept(it, policy) == Some(true)),
                "the policy is infeasible",
            )?;
            if model.problem.start.is_none() {
                bound::require_every_start(&process, question)?;
            }
            let sign = sign(!question.minimizes);
            let gain = policy.totals[question.objective].as_ref().map(|total| &sign * &total.0);
            require(gain == Some(dual(&process, question, sign, bound)?), "the policy does not reach the bound")?;
            let better = if question.minimizes { "less" } else { "more" };
            let objective = name(&question.quantities[question.objective]);
            Ok(format!("{setting}, {} No feasible {rivals} has {better} {objective}.", figures(question, policy)))
        }
        // With no objective, a feasible policy would give 0 ≤ bound.
        (None, Some(bound)) => {
            require(
                dual(&process, question, BigRational::zero(), bound)?.is_negative(),
                "the requirements may be kept",
            )?;
            let requirements: Vec<String> = question.requirements.iter().map(|it| requirement(question, it)).collect();
            Ok(format!("{setting}, no {rivals} keeps {}.", requirements.join(" and ")))
        }
        (None, None) => Err("the claim has neither a policy nor a bound".into()),
    }
}

/// Requires that the question is one about this problem.
fn require_fitting(model: &Model, question: &Question) -> Checked<()> {
    let problem = model.problem;
    let mut asked = question.requirements.iter().map(|it| it.quantity).chain([question.objective]);
    require(asked.all(|quantity| quantity < question.quantities.len()), "the question lacks a quantity")?;
    require(problem.start.as_ref().is_none_or(|start| *start == question.start), "the start is not the problem's")?;
    // No limit can be kept by leaving it out.
    for (cost, limit) in &problem.limits {
        let quantity = Quantity::Cost { cost: cost.clone() };
        let states_it =
            |it: &Requirement| question.quantities[it.quantity] == quantity && !it.is_floor && it.value == *limit;
        require(question.requirements.iter().any(states_it), "a limit of the problem is not a requirement")?;
    }
    let mut states = Vec::from_iter(&question.until);
    for quantity in &question.quantities {
        if let Quantity::Reaching { states: labelled, .. } = quantity {
            states.extend(labelled);
        }
        let is_chance = matches!(quantity, Quantity::Reaching { .. } | Quantity::Exceeding { .. });
        let is_plain_sum = problem.discount.0.is_one() && question.criterion != Criterion::Average;
        require(!is_chance || is_plain_sum, "a chance is discounted or averaged")?;
    }
    states.into_iter().try_for_each(|state| model.state(state).map(drop))?;
    require(question.criterion != Criterion::Average || problem.discount.0.is_one(), "an average is discounted")
}

fn sign(is_positive: bool) -> BigRational {
    if is_positive { BigRational::one() } else { -BigRational::one() }
}

/// A bound on `weight` times the objective, over the feasible policies.
///
/// This is weak duality. Each requirement has a slack, which is not negative if it is kept: the quantity less its floor, or
/// the limit less the quantity. So adding the slacks times multipliers λ ≥ 0 can only raise a feasible policy's figure.
fn dual(process: &Process, question: &Question, weight: BigRational, bound: &Bound) -> Checked<BigRational> {
    require(
        bound.multipliers.len() == question.requirements.len(),
        "the multipliers are not those of the requirements",
    )?;
    let mut amounts = process.amounts[question.objective].scaled(&weight);
    let mut constant = BigRational::zero();
    for (requirement, Fraction(multiplier)) in question.requirements.iter().zip(&bound.multipliers) {
        require(!multiplier.is_negative(), "a multiplier is negative")?;
        let price = sign(requirement.is_floor) * multiplier;
        amounts = amounts.plus(&process.amounts[requirement.quantity].scaled(&price))?;
        constant -= price * &requirement.value.0;
    }
    Ok(bound::check(process, question, &amounts, &bound.values)? + constant)
}

/// Whether `policy` keeps `requirement`, if its total is stated.
fn is_kept(requirement: &Requirement, policy: &Policy) -> Option<bool> {
    let total = policy.totals[requirement.quantity].as_ref()?;
    Some(if requirement.is_floor { *total >= requirement.value } else { *total <= requirement.value })
}

fn name(quantity: &Quantity) -> String {
    match quantity {
        Quantity::Reward => "return".into(),
        Quantity::Cost { cost } => format!("{cost:?}"),
        Quantity::Reaching { label, states } => format!("chance of reaching {label:?} ({})", listed(states)),
        Quantity::Exceeding { cost, threshold } => format!("chance of {cost:?} over {threshold}"),
    }
}

fn listed<'a>(states: impl IntoIterator<Item = &'a String>) -> String {
    let states: Vec<String> = states.into_iter().map(|state| format!("{state:?}")).collect();
    if states.len() > 5 { format!("{} states", states.len()) } else { states.join(", ") }
}

fn requirement(question: &Question, requirement: &Requirement) -> String {
    let relation = if requirement.is_floor { "≥" } else { "≤" };
    format!("{} {relation} {}", name(&question.quantities[requirement.quantity]), requirement.value)
}

/// How amounts add up, and from where.
fn setting(model: &Model, question: &Question) -> String {
    let mut setting = match question.criterion {
        Criterion::Sum => "Over all steps".to_owned(),
        Criterion::Horizon(steps) => format!("Over at most {steps} steps"),
        Criterion::Average => "In the long-run mean of a step".to_owned(),
    };
    if !question.until.is_empty() {
        setting += &format!(" until {}", listed(&question.until));
    }
    if model.problem.start.is_none() {
        setting += &format!(", from a random start in {}", listed(question.start.keys()));
    }
    setting
}

fn figures(question: &Question, policy: &Policy) -> String {
    let stated = question.quantities.iter().zip(&policy.totals);
    let totals: Vec<String> =
        stated.filter_map(|(it, total)| Some(format!("{} {}", name(it), total.as_ref()?))).collect();
    let outcome = |it: &Requirement| {
        Some(format!(", and {} {}", if is_kept(it, policy)? { "keeps" } else { "breaks" }, requirement(question, it)))
    };
    let outcomes: String = question.requirements.iter().filter_map(outcome).collect();
    let totals = if totals.is_empty() { "no stated figure".to_owned() } else { totals.join(", ") };
    format!("the policy in the claim has {totals}{outcomes}.")
}
