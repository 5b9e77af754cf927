//! What the quantities of a question are called in tables, sentences and JSON.

use surestep_formats::Asked;
use surestep_model::{Criterion, Quantity, Requirement, Signal};
use surestep_numeric::{Number, exact_text};
use surestep_solve::evaluation::Total;
use surestep_solve::plan::{Evaluated, described};

pub const REWARD: Quantity = Quantity::Amount(Signal::Reward);

/// Its key in JSON.
pub fn key<N: Number>(asked: &Asked<N>, quantity: &Quantity) -> String {
    let costs = asked.problem.mdp.costs();
    match quantity {
        Quantity::Amount(Signal::Reward) => "reward".to_owned(),
        Quantity::Amount(Signal::Cost(cost)) => costs.get(*cost).to_owned(),
        Quantity::Reaching { label, .. } if label == "reward" || costs.find(label).is_some() => {
            format!("label:{label}")
        }
        Quantity::Reaching { label, .. } => label.clone(),
        Quantity::Exceeding { cost, threshold } => format!("{}>{}", costs.get(*cost), exact_text(threshold)),
    }
}

/// The key of a requirement, which is its quantity's unless that has both a limit and a floor.
pub fn requirement_key<N: Number>(asked: &Asked<N>, requirement: &Requirement) -> String {
    let has_limit = asked.question.requirements.iter().any(|it| !it.is_floor && it.quantity == requirement.quantity);
    key(asked, &requirement.quantity) + if requirement.is_floor && has_limit { ":floor" } else { "" }
}

/// Its name in a row of a table.
pub fn heading<N: Number>(asked: &Asked<N>, quantity: &Quantity) -> String {
    match quantity {
        Quantity::Amount(Signal::Reward) if asked.question.criterion != Criterion::Average => "return".to_owned(),
        Quantity::Amount(_) => key(asked, quantity),
        Quantity::Reaching { label, .. } => format!("chance of {label}"),
        Quantity::Exceeding { cost, threshold } => {
            format!("chance of {} > {}", asked.problem.mdp.costs().get(*cost), exact_text(threshold))
        }
    }
}

/// The objective in a sentence, without an article.
pub fn objective<N: Number>(asked: &Asked<N>) -> String {
    let objective = &asked.question.objective;
    match objective {
        Quantity::Amount(_) if asked.question.criterion == Criterion::Average => {
            format!("mean {} of a step", key(asked, objective))
        }
        Quantity::Amount(_) => heading(asked, objective),
        _ => described(&asked.problem, objective).trim_start_matches("the ").to_owned(),
    }
}

/// The same, after the word for its optimum.
pub fn optimum<N: Number>(asked: &Asked<N>) -> String {
    let best = match (asked.question.minimizes, asked.question.objective == REWARD) {
        (true, _) => "least",
        (false, true) => "best",
        (false, false) => "greatest",
    };
    format!("{best} {}", objective(asked))
}

/// The total of `quantity` under a policy, if it has a finite one.
pub fn total<'a, N: Number>(asked: &Asked<N>, policy: &'a Evaluated<N>, quantity: &Quantity) -> Option<&'a Total> {
    let index = asked.question.quantities(&asked.problem.mdp).iter().position(|known| known == quantity)?;
    policy.totals[index].as_ref()
}
