//! Checks a bound on what any policy can get of some amounts, with no limits.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::Signed;

use super::format::{Criterion, Question, Witness};
use super::process::{Choice, Process};
use crate::{Checked, Matrix, require};

/// The bound on the total of `amounts` from the start. It holds for policies of every form.
pub fn check(process: &Process, question: &Question, amounts: &Matrix, witness: &Witness) -> Checked<BigRational> {
    let all: Vec<&Choice> = process.choices.iter().collect();
    let is_reached = process.reached_by(&all);
    let require_none_positive = |excess: Matrix, counts: &dyn Fn(&Choice) -> bool| {
        let holds = |(choice, excess): (&Choice, &Vec<BigInt>)| {
            !is_reached[choice.situation] || !counts(choice) || !excess[0].is_positive()
        };
        require(process.choices.iter().zip(&excess.rows).all(holds), "an action does better than the bound allows")
    };
    match (question.criterion, &witness[..]) {
        // Backward induction: v ← the greatest r + γPv.
        (Criterion::Horizon(steps), []) => {
            let mut values = process.zeros()?;
            for _ in 0..steps {
                let action_values = process.onward(&values)?.plus(amounts)?;
                let mut best: Vec<Option<&Vec<BigInt>>> = vec![None; process.size];
                for (choice, value) in process.choices.iter().zip(&action_values.rows) {
                    best[choice.situation] = best[choice.situation].max(Some(value));
                }
                let rows = best.into_iter().map(|best| best.cloned().unwrap_or(vec![BigInt::ZERO])).collect();
                values = Matrix::new(rows, action_values.denominator.clone())?;
            }
            process.start.dot(&values)
        }
        // A policy whose sums are finite is sure to end or to rest, so it never risks a situation from which none is.
        // If v ≥ r + γPv for all other choices, its first n steps get at most start·v − E[v after them]. In the limit that v
        // is 0 after an ending, and is required not to be negative at rest.
        (Criterion::Sum, [values]) => {
            let can_rest = resting(process, question);
            let is_safe = safe(process, &can_rest);
            let excess = process.onward(values)?.plus(amounts)?.minus(&process.here(values)?)?;
            require_none_positive(excess, &|choice| choice.next.iter().all(|&next| is_safe[next]))?;
            let is_too_low = |at: usize| is_reached[at] && can_rest[at] && values.rows[at][0].is_negative();
            require(!(0..process.size).any(is_too_low), "resting does better than the bound allows")?;
            process.start.dot(values)
        }
        // If g ≥ Pg and g + h ≥ r + Ph for every choice, then n steps get at most n·start·g plus a constant.
        (Criterion::Average, [gain, bias]) => {
            require_none_positive(process.onward(gain)?.minus(&process.here(gain)?)?, &|_| true)?;
            let excess = process.onward(bias)?.plus(amounts)?.minus(&process.here(&gain.plus(bias)?)?)?;
            require_none_positive(excess, &|_| true)?;
            process.start.dot(gain)
        }
        _ => Err("the witness of a bound does not fit the criterion".into()),
    }
}

/// Requires that the start can be each state from which some policy has finite figures. A policy that is best on
/// average over those is then best from each.
pub fn require_every_start(process: &Process, question: &Question) -> Checked<()> {
    let is_safe = safe(process, &resting(process, question));
    let is_left_out = |choice: &Choice| {
        let has_value = question.criterion != Criterion::Sum || is_safe[choice.situation];
        has_value
            && choice.situation.is_multiple_of(process.levels)
            && !process.start.rows[choice.situation][0].is_positive()
    };
    require(!process.choices.iter().any(is_left_out), "the problem has no start, and the claim leaves out a state")
}

/// The situations from which a policy can go on for ever with no amount of the objective or of a requirement.
fn resting(process: &Process, question: &Question) -> Vec<bool> {
    let asked: Vec<usize> = question.requirements.iter().map(|it| it.quantity).chain([question.objective]).collect();
    let is_idle =
        |choice: &&Choice| !question.must_end && !choice.can_end && !asked.iter().any(|&it| choice.has_amount[it]);
    let mut idle: Vec<&Choice> = process.choices.iter().filter(is_idle).collect();
    loop {
        let mut can_rest = vec![false; process.size];
        idle.iter().for_each(|choice| can_rest[choice.situation] = true);
        let count = idle.len();
        idle.retain(|choice| choice.next.iter().all(|&next| can_rest[next]));
        if idle.len() == count {
            return can_rest;
        }
    }
}

/// The situations from which a policy can be sure to end or to get where it `can_rest`.
fn safe(process: &Process, can_rest: &[bool]) -> Vec<bool> {
    let mut choices: Vec<&Choice> = process.choices.iter().collect();
    loop {
        let goals = choices.iter().filter(|choice| choice.can_end || can_rest[choice.situation]);
        let can_reach = process.reaching(&choices, goals.map(|choice| choice.situation));
        let count = choices.len();
        choices.retain(|choice| choice.next.iter().all(|&next| can_reach[next]));
        if choices.len() == count {
            return can_reach;
        }
    }
}
