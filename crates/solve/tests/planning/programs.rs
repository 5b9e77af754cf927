//! Each question as a linear program over occupancies, written out with no thought for speed.

use std::collections::BTreeMap;

use microlp::{ComparisonOp, OptimizationDirection, Variable};
use surestep_model::{Criterion, Quantity, Question, Signal};
use surestep_numeric::Number;

use crate::models::Row;

#[derive(Debug, PartialEq)]
pub enum Answer {
    Optimum(f64),
    Infeasible,
    Unbounded,
}

/// The step, the state, the cost so far up to `MOST_COST`, and whether the label was reached.
type Node = (usize, usize, i64, bool);
const MOST_COST: i64 = 4;

struct Choice {
    node: Node,
    moves: Vec<(Node, f64)>,
    /// Of each quantity that is asked about.
    means: Vec<f64>,
    is_idle: bool,
}

fn choices(rows: &[Row], question: &Question, discount: f64) -> Vec<Choice> {
    let label =
        question.asked().find_map(|it| if let Quantity::Reaching { states, .. } = it { Some(states) } else { None });
    let counts_cost = question.asked().any(|it| matches!(it, Quantity::Exceeding { .. }));
    let is_labelled = |state: usize| label.is_some_and(|states| states.contains(&state));
    let mut nodes: Vec<Node> = vec![(0, 0, 0, false)];
    let mut choices = Vec::new();
    let mut expanded = 0;
    while let Some(&node @ (step, state, so_far, was_reached)) = nodes.get(expanded) {
        expanded += 1;
        let own: Vec<&Row> = rows.iter().filter(|row| row.state == state).collect();
        for outcomes in own.chunk_by(|one, other| one.action == other.action) {
            let mut choice =
                Choice { node, moves: Vec::new(), means: vec![0.0; question.asked().count()], is_idle: true };
            for row in outcomes {
                let is_reached = was_reached || is_labelled(state) || is_labelled(row.next);
                let later_cost = if counts_cost { MOST_COST.min(so_far + row.amounts[1]) } else { 0 };
                for (mean, quantity) in choice.means.iter_mut().zip(question.asked()) {
                    let amount = match quantity {
                        Quantity::Amount(signal) => row.amounts[usize::from(*signal != Signal::Reward)] as f64,
                        Quantity::Reaching { .. } => f64::from(is_reached && !was_reached),
                        Quantity::Exceeding { threshold, .. } => f64::from(
                            so_far as f64 <= threshold.to_double() && later_cost as f64 > threshold.to_double(),
                        ),
                    };
                    *mean += row.chance.to_double() * amount;
                    choice.is_idle &= amount == 0.0;
                }
                let later_step = step + usize::from(matches!(question.criterion, Criterion::Horizon(_)));
                if row.ends
                    || question.until.contains(&row.next)
                    || question.criterion == Criterion::Horizon(later_step)
                {
                    choice.is_idle = false;
                } else {
                    let next = (later_step, row.next, later_cost, is_reached);
                    nodes.extend((!nodes.contains(&next)).then_some(next));
                    choice.moves.push((next, discount * row.chance.to_double()));
                }
            }
            choices.push(choice);
        }
    }
    choices
}

type Balances = BTreeMap<Node, BTreeMap<Variable, f64>>;

/// Adds the flow of `choice` out of its node and into the next ones.
fn add_flow(balances: &mut Balances, choice: &Choice, flow: Variable) {
    for (node, share) in choice.moves.iter().map(|(next, chance)| (*next, -chance)).chain([(choice.node, 1.0)]) {
        *balances.entry(node).or_default().entry(flow).or_default() += share;
    }
}

/// Each choice has a passing flow from the start, and a lasting one that circulates. The first carries the amounts of a sum, where
/// only idle choices may last, and the second those of a mean (Kallenberg, 1983).
pub fn answer(rows: &[Row], question: &Question, discount: f64) -> Answer {
    let is_average = question.criterion == Criterion::Average;
    let direction = if question.minimizes { OptimizationDirection::Minimize } else { OptimizationDirection::Maximize };
    let mut program = microlp::Problem::new(direction);
    let (mut passing, mut lasting) = (Balances::new(), Balances::new());
    let mut totals = vec![Vec::new(); question.requirements.len()];
    for choice in choices(rows, question, discount) {
        let may_last = is_average || (choice.is_idle && !question.must_end);
        let passes = program.add_var(if is_average { 0.0 } else { choice.means[0] }, (0.0, f64::INFINITY));
        let lasts = program
            .add_var(if is_average { choice.means[0] } else { 0.0 }, (0.0, if may_last { f64::INFINITY } else { 0.0 }));
        add_flow(&mut passing, &choice, passes);
        add_flow(&mut lasting, &choice, lasts);
        passing.entry(choice.node).or_default().insert(lasts, 1.0);
        totals
            .iter_mut()
            .zip(&choice.means[1..])
            .for_each(|(it, mean)| it.push((if is_average { lasts } else { passes }, *mean)));
    }
    for (node, terms) in passing {
        program.add_constraint(terms, ComparisonOp::Eq, f64::from(node == (0, 0, 0, false)));
    }
    for terms in lasting.into_values() {
        program.add_constraint(terms, ComparisonOp::Eq, 0.0);
    }
    for (terms, requirement) in totals.into_iter().zip(&question.requirements) {
        let relation = if requirement.is_floor { ComparisonOp::Ge } else { ComparisonOp::Le };
        program.add_constraint(terms, relation, requirement.value.to_double());
    }
    match program.solve() {
        Ok(outcome) => Answer::Optimum(outcome.into_solution().unwrap().objective()),
        Err(microlp::Error::Infeasible) => Answer::Infeasible,
        Err(microlp::Error::Unbounded) => Answer::Unbounded,
        Err(error) => panic!("{error}"),
    }
}
