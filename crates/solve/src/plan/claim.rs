//! States a plan's figures, and its optimality, for the checker.

use surestep_model::certificate::{fraction, matrix};
use surestep_model::{Counter, Criterion, Mdp, Plan, Quantity, Question, Rule, Signal};
use surestep_numeric::Rational;
use surestep_verify::format::plan as format;

use super::engine::{Start, Values};
use crate::evaluation::Total;

fn names(mdp: &Mdp<Rational>, states: &[usize]) -> std::collections::BTreeSet<String> {
    states.iter().map(|&state| mdp.states().get(state).to_owned()).collect()
}

/// The question, with what its policies remember.
pub fn question(
    mdp: &Mdp<Rational>,
    question: &Question,
    memory: &[Counter],
    start: &Start<Rational>,
    levels: usize,
) -> format::Question {
    let cost_name = |cost: usize| mdp.costs().get(cost).to_owned();
    let quantities = question.quantities(mdp);
    let index = |quantity: &Quantity| quantities.iter().position(|known| known == quantity).unwrap_or(0);
    let quantity = |quantity: &Quantity| match quantity {
        Quantity::Amount(Signal::Reward) => format::Quantity::Reward,
        Quantity::Amount(Signal::Cost(cost)) => format::Quantity::Cost { cost: cost_name(*cost) },
        Quantity::Reaching { label, states } => {
            format::Quantity::Reaching { label: label.clone(), states: names(mdp, states) }
        }
        Quantity::Exceeding { cost, threshold } => {
            format::Quantity::Exceeding { cost: cost_name(*cost), threshold: fraction(threshold) }
        }
    };
    let counter = |counter: &Counter| match counter {
        Counter::Reached { states, .. } => format::Counter::Reached { states: names(mdp, states) },
        Counter::Cost { cost, unit, top } => {
            format::Counter::Cost { cost: cost_name(*cost), unit: fraction(unit), top: *top }
        }
    };
    let requirement = |it: &surestep_model::Requirement| format::Requirement {
        quantity: index(&it.quantity),
        is_floor: it.is_floor,
        value: fraction(&it.value),
    };
    format::Question {
        quantities: quantities.iter().map(quantity).collect(),
        objective: index(&question.objective),
        minimizes: question.minimizes,
        requirements: question.requirements.iter().map(requirement).collect(),
        criterion: match question.criterion {
            Criterion::Sum => format::Criterion::Sum,
            Criterion::Horizon(steps) => format::Criterion::Horizon(steps),
            Criterion::Average => format::Criterion::Average,
        },
        until: names(mdp, &question.until),
        must_end: question.must_end,
        memory: memory.iter().map(counter).collect(),
        start: start.iter().map(|(at, chance)| (mdp.states().get(at / levels).to_owned(), fraction(chance))).collect(),
    }
}

/// The checker finds the values of a horizon by itself.
pub fn witness(values: &Values, criterion: Criterion) -> format::Witness {
    let needed = values.exact.iter().filter(|_| !matches!(criterion, Criterion::Horizon(_)));
    needed.map(matrix).collect()
}

/// The `plan` with its `totals`, and the `values` of each part for each quantity.
pub fn policy(
    mdp: &Mdp<Rational>,
    plan: &Plan<Rational>,
    totals: &[Option<Total>],
    values: &[Vec<Values>],
    criterion: Criterion,
) -> format::Policy {
    let levels = surestep_model::level_count(&plan.memory);
    let rule = |rule: &Rule<Rational>| {
        let in_situation = |situation: usize| {
            let choices = mdp.choices(situation / levels);
            let named = |(place, chance): (usize, Rational)| {
                (mdp.action_name(choices.start + place).to_owned(), fraction(&chance))
            };
            rule.taken(situation).filter(|_| !choices.is_empty()).map(named).collect()
        };
        (0..mdp.size() * levels).map(in_situation).collect()
    };
    let parts = plan.parts.iter().zip(values).map(|(part, values)| format::Part {
        weight: fraction(&part.weight),
        rules: part.rules.iter().map(rule).collect(),
        values: values.iter().map(|values| witness(values, criterion)).collect(),
    });
    let stated = |total: &Option<Total>| total.as_ref()?.figure.exact.as_ref().map(fraction);
    format::Policy { parts: parts.collect(), totals: totals.iter().map(stated).collect() }
}
