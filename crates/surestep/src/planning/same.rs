//! Whether a certificate answers the question that is asked.

use std::collections::BTreeSet;

use surestep_formats::Asked;
use surestep_model::certificate::fraction;
use surestep_model::{Criterion, Quantity, Signal};
use surestep_numeric::Rational;
use surestep_verify::format::{Certificate, Claim, plan as format};

fn difference(claim: &format::PlanClaim, asked: &Asked<Rational>) -> Option<&'static str> {
    let (stated, question, mdp) = (&claim.question, &asked.question, &asked.problem.mdp);
    let names = |states: &[usize]| states.iter().map(|&it| mdp.states().get(it).to_owned()).collect::<BTreeSet<_>>();
    let cost_name = |cost: &usize| mdp.costs().get(*cost).to_owned();
    let is_same = |index: usize, quantity: &Quantity| {
        let quantity = match quantity {
            Quantity::Amount(Signal::Reward) => format::Quantity::Reward,
            Quantity::Amount(Signal::Cost(cost)) => format::Quantity::Cost { cost: cost_name(cost) },
            Quantity::Reaching { label, states } => {
                format::Quantity::Reaching { label: label.clone(), states: names(states) }
            }
            Quantity::Exceeding { cost, threshold } => {
                format::Quantity::Exceeding { cost: cost_name(cost), threshold: fraction(threshold) }
            }
        };
        stated.quantities.get(index) == Some(&quantity)
    };
    let is_stated = |own: &surestep_model::Requirement| {
        let value = fraction(&own.value);
        stated
            .requirements
            .iter()
            .any(|it| is_same(it.quantity, &own.quantity) && it.is_floor == own.is_floor && it.value == value)
    };
    let criterion = match question.criterion {
        Criterion::Sum => format::Criterion::Sum,
        Criterion::Horizon(steps) => format::Criterion::Horizon(steps),
        Criterion::Average => format::Criterion::Average,
    };
    let parts = [
        ("objective", is_same(stated.objective, &question.objective) && stated.minimizes == question.minimizes),
        ("horizon or average", stated.criterion == criterion),
        ("endings", stated.until == names(&question.until) && stated.must_end == question.must_end),
        (
            "requirements",
            stated.requirements.len() == question.requirements.len() && question.requirements.iter().all(is_stated),
        ),
    ];
    parts.into_iter().find(|(_, is_same)| !is_same).map(|(part, _)| part)
}

/// The first part in which the question of a claim about policies is not the one `asked`.
pub fn question_difference(certificate: &Certificate, asked: &Asked<Rational>) -> Option<&'static str> {
    certificate.claims.iter().find_map(|claim| match claim {
        Claim::Plan(claim) => difference(claim, asked),
        _ => (!asked.is_plain()).then_some("objective, horizon, endings or requirements"),
    })
}
