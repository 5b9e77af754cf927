//! Checks the figures of a policy, which may be a mixture that is drawn once an episode.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::format::{Criterion, Part, Policy, Question};
use super::process::{Choice, Process};
use crate::matrix::Sparse;
use crate::{Checked, Matrix, require};

/// Claim: each stated total is the policy's own. A mixture has the mean of its parts' totals.
pub fn check(process: &Process, question: &Question, policy: &Policy) -> Checked<()> {
    let weights = || policy.parts.iter().map(|part| &part.weight.0);
    let is_distribution = weights().all(Signed::is_positive) && weights().sum::<BigRational>().is_one();
    require(is_distribution, "the weights of the parts are not a distribution")?;
    let count = question.quantities.len();
    let has_each = policy.totals.len() == count && policy.parts.iter().all(|part| part.values.len() == count);
    require(has_each, "a policy does not have a total and a witness for each quantity")?;

    let mut totals = vec![BigRational::zero(); count];
    for part in &policy.parts {
        let rules: Vec<Sparse> = part.rules.iter().map(|rule| process.rule(rule)).collect::<Checked<_>>()?;
        for quantity in (0..count).filter(|&quantity| policy.totals[quantity].is_some()) {
            let values = values(process, question.criterion, part, &rules, quantity)?;
            totals[quantity] += &part.weight.0 * process.start.dot(&values)?;
        }
    }
    let are_right =
        policy.totals.iter().zip(totals).all(|(stated, total)| stated.as_ref().is_none_or(|it| it.0 == total));
    require(are_right, "a stated total is wrong")
}

/// The choices that `rule` can make, in the situations that it can reach.
fn taken<'a>(process: &'a Process, rule: &Sparse) -> Vec<&'a Choice<'a>> {
    let mut choices: Vec<&Choice> = rule.iter().map(|entry| &process.choices[entry.column]).collect();
    let is_reached = process.reached_by(&choices);
    choices.retain(|choice| is_reached[choice.situation]);
    choices
}

fn endings<'a>(choices: &'a [&Choice]) -> impl Iterator<Item = usize> + 'a {
    choices.iter().filter(|choice| choice.can_end).map(|choice| choice.situation)
}

/// Requires that each part is sure to end, which it is if it can end from wherever it can get to.
pub fn require_ending(process: &Process, policy: &Policy) -> Checked<()> {
    for rule in policy.parts.iter().flat_map(|part| &part.rules) {
        let choices = taken(process, &process.rule(rule)?);
        let can_end = process.reaching(&choices, endings(&choices));
        require(choices.iter().all(|choice| can_end[choice.situation]), "the policy may never end")?;
    }
    Ok(())
}

/// The total of one `quantity` under one part, from each situation that the start can reach.
fn values(process: &Process, criterion: Criterion, part: &Part, rules: &[Sparse], quantity: usize) -> Checked<Matrix> {
    let amounts = &process.amounts[quantity];
    let mean = |by_choice: Matrix, rule: &Sparse| by_choice.mapped(rule, process.size);
    let require_zero = |difference: Matrix, choices: &[&Choice], otherwise: &str| {
        require(choices.iter().all(|choice| difference.rows[choice.situation][0].is_zero()), otherwise)
    };
    match (criterion, rules, &part.values[quantity][..]) {
        // Backward induction: v ← r + γPv under the rule of each step, from the last.
        (Criterion::Horizon(steps), _, []) if rules.len() == 1 || rules.len() == steps => {
            let mut values = process.zeros()?;
            for step in (0..steps).rev() {
                values = mean(process.onward(&values)?.plus(amounts)?, &rules[step % rules.len()]);
            }
            Ok(values)
        }
        // v = r + γPv has one solution, once v is 0 where no amount can follow, if every episode gets there or ends.
        (Criterion::Sum, [rule], [values]) => {
            let choices = taken(process, rule);
            let difference = mean(process.onward(values)?.plus(amounts)?, rule).minus(values)?;
            require_zero(difference, &choices, "the values do not solve the Bellman equation")?;
            let paying = choices.iter().filter(|choice| choice.has_amount[quantity]).map(|choice| choice.situation);
            let is_live = process.reaching(&choices, paying);
            let spent: Vec<&Choice> = choices.iter().copied().filter(|choice| !is_live[choice.situation]).collect();
            require_zero(values.clone(), &spent, "a value is not 0 where no amount can follow")?;
            let is_finite = process.reaching(&choices, endings(&choices).chain(spent.iter().map(|it| it.situation)));
            require(choices.iter().all(|choice| is_finite[choice.situation]), "the policy's sum may never settle")?;
            Ok(values.clone())
        }
        // If g = Pg and g + h = r + Ph, then n steps have the sum ng + h − Pⁿh, so their mean tends to g.
        (Criterion::Average, [rule], [gain, bias]) => {
            let choices = taken(process, rule);
            require_zero(
                mean(process.onward(gain)?, rule).minus(gain)?,
                &choices,
                "the mean changes from step to step",
            )?;
            let difference = mean(process.onward(bias)?.plus(amounts)?, rule).minus(&gain.plus(bias)?)?;
            require_zero(difference, &choices, "the bias does not solve its equation")?;
            Ok(gain.clone())
        }
        _ => Err("a policy's rules or its witness do not fit the criterion".into()),
    }
}
