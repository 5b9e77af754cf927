//! Says why a question has no finite answer, and names the states.

use surestep_model::{Criterion, Fault, FaultKind, Problem, Quantity, Question, Signal, listing};
use surestep_numeric::{Number, exact_text};

use super::endless::Runaway;
use super::engine::NO_VALUE;
use super::graph::Graph;

/// The most rows of a policy by step. Each takes two bytes.
const MOST_POLICY_ROWS: u128 = 2_000_000_000;
const MOST_STEPS: usize = 10_000_000;
const OTHER_CRITERIA: &str = "pass `--horizon H` or a discount below 1, or ask for the long-run mean with `--average`";

/// A quantity in words, such as `the cost "fuel"`.
pub fn described<N: Number>(problem: &Problem<N>, quantity: &Quantity) -> String {
    let cost_name = |cost: usize| problem.mdp.costs().get(cost);
    match quantity {
        Quantity::Amount(Signal::Reward) => "the reward".to_owned(),
        Quantity::Amount(Signal::Cost(cost)) => format!("the cost {:?}", cost_name(*cost)),
        Quantity::Reaching { label, .. } => format!("the chance of reaching {label:?}"),
        Quantity::Exceeding { cost, threshold } => {
            format!("the chance that {:?} passes {}", cost_name(*cost), exact_text(threshold))
        }
    }
}

/// The states of some `situations`, each once and in order.
pub fn states_of(situations: impl IntoIterator<Item = usize>, levels: usize) -> Vec<usize> {
    let mut states: Vec<usize> = situations.into_iter().map(|situation| situation / levels).collect();
    states.sort_unstable();
    states.dedup();
    states
}

fn named<N: Number>(problem: &Problem<N>, situations: impl IntoIterator<Item = usize>, levels: usize) -> String {
    listing(states_of(situations, levels).into_iter().map(|state| problem.mdp.states().get(state)))
}

/// Requires a criterion that fits the problem, and a policy that fits in memory.
pub fn require_criterion<N: Number>(problem: &Problem<N>, question: &Question, levels: usize) -> Result<(), Fault> {
    let refused = |cause: &str, help: &str| Err(problem.place.fault(cause, help));
    match question.criterion {
        Criterion::Average if !problem.discount.is_one() => {
            refused("a long-run mean has no discount", "pass `--discount 1`, or leave out `--average`")
        }
        Criterion::Horizon(0) => refused("the horizon is 0", "give it at least one step"),
        Criterion::Horizon(steps) => {
            let states = problem.mdp.size() as u128 * levels as u128;
            if steps <= MOST_STEPS && states.saturating_mul(steps as u128) <= MOST_POLICY_ROWS {
                return Ok(());
            }
            let cause = format!(
                "a policy for {states} states over {steps} steps is too large: the most is {MOST_POLICY_ROWS} pairs of a state \
                 and a step, and {MOST_STEPS} steps"
            );
            refused(&cause, "shorten the horizon, or leave it out").map_err(|fault| fault.of_kind(FaultKind::TooLarge))
        }
        Criterion::Sum | Criterion::Average => Ok(()),
    }
}

pub fn runaway<N: Number>(problem: &Problem<N>, question: &Question, runaway: &Runaway, levels: usize) -> Fault {
    let quantity = described(problem, question.asked().nth(runaway.gain).unwrap_or(&question.objective));
    let states = named(problem, runaway.situations.iter().map(|&situation| situation as usize), levels);
    let rises = runaway.gain.checked_sub(1).map_or(!question.minimizes, |index| question.requirements[index].is_floor);
    let growth =
        format!("a policy can make {quantity} {} without end in {states}", if rises { "grow" } else { "fall" });
    let cause = match (runaway.is_infinite, runaway.gain) {
        (true, 0) if question.requirements.is_empty() => format!("the optimum is infinite: {growth}"),
        (true, 0) => {
            format!("the optimum is infinite unless a limit holds it back, which is not solved at discount 1: {growth}")
        }
        (true, _) => format!("a sum that is limited can be infinite: {growth}"),
        (false, _) => format!(
            "the optimum is not defined: a policy can stay for ever in {states}, where the gains and losses of {quantity} cancel \
             and its sum never settles"
        ),
    };
    let first = if runaway.is_infinite {
        "if episodes end there, say so with `--until`"
    } else {
        "if only policies that end should count, pass `--must-end`"
    };
    problem.place.fault(cause, format!("{first}; otherwise {OTHER_CRITERIA}"))
}

/// For `first` situations of which some have no value in `bounds`, because every policy may get caught in a loop.
pub fn trapped<N: Number>(
    problem: &Problem<N>,
    question: &Question,
    graph: &Graph<N>,
    bounds: &[[f64; 2]],
    first: &[usize],
    levels: usize,
) -> Fault {
    let is_reached = graph.reachable(first.iter().copied());
    let loops = graph.end_components(|_| true);
    let in_loops = loops.members.concat().into_iter().map(|situation| situation as usize);
    let states = named(problem, in_loops.filter(|&it| is_reached[it] && bounds[it] == NO_VALUE), levels);
    if question.must_end {
        let cause =
            format!("the optimum is infinite: no policy is sure to end, as each may go on for ever in {states}");
        let help =
            "to end there too, add those states to `--until`; to let episodes go on for ever, pass `--may-not-end`";
        return problem.place.fault(cause, help);
    }
    let quantity = described(problem, &question.objective);
    let cause = match (question.requirements.is_empty(), question.minimizes) {
        (true, true) => format!(
            "the optimum is infinite: every policy may go on for ever in {states}, where {quantity} adds up without end"
        ),
        (true, false) => format!(
            "the optimum is minus infinity: every policy may go on for ever in {states}, where {quantity} falls without end"
        ),
        (false, _) => format!(
            "the objective or a limited sum is infinite under every policy: each may go on for ever in {states}"
        ),
    };
    problem.place.fault(cause, OTHER_CRITERIA)
}
