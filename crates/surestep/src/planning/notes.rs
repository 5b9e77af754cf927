//! What a reader must know to take an answer as it is meant.

use surestep_formats::{Asked, counter_header, steps_of};
use surestep_model::{Counter, Criterion, Mdp, Plan, listing};
use surestep_numeric::{Number, Rational, exact_text};

use crate::words::counted;

pub fn named<N: Number>(mdp: &Mdp<N>, states: &[usize]) -> String {
    listing(states.iter().map(|&state| mdp.states().get(state)))
}

/// How the amounts of an episode add up.
pub fn setting<N: Number>(asked: &Asked<N>) -> Vec<String> {
    let Asked { problem, question, until, .. } = asked;
    let mdp = &problem.mdp;
    let mut notes = Vec::new();
    match question.criterion {
        Criterion::Sum => {}
        Criterion::Horizon(steps) => notes.push(format!(
            "Sums are over at most {}, at discount {}.",
            counted(steps as u64, "step"),
            exact_text(&problem.discount)
        )),
        Criterion::Average => {
            let can_end = !until.is_empty() || (0..mdp.probabilities().len()).any(|at| mdp.next(at).is_none());
            let after = if can_end { " An episode that ends has 0 from then on, and does not restart." } else { "" };
            notes.push(format!("Each figure is the long-run mean of a step.{after}"));
        }
    }
    notes
}

/// Which policies an optimum is the best of, where that is not all of them.
pub fn rivals<N: Number>(asked: &Asked<N>) -> Option<&'static str> {
    let Asked { problem, question, .. } = asked;
    if !asked.is_undiscounted_sum() {
        return None;
    }
    if question.must_end {
        return Some("Only policies that are sure to end count; --may-not-end admits the others.");
    }
    let mdp = &problem.mdp;
    let mut kept =
        problem.start.as_ref().map_or_else(|| vec![true; mdp.size()], |start| mdp.reachable(start, |_| true));
    question.until.iter().for_each(|&state| kept[state] = false);
    (!mdp.states_that_can_avoid_ending(&kept).is_empty())
        .then_some("An episode can go on for ever, so this is among the policies whose sums are finite.")
}

/// Names the `resting` states that a policy could leave, or that it moves among.
pub fn resting<N: Number>(asked: &Asked<N>, resting: &[usize], is_optimum: bool) -> Option<String> {
    let mdp = &asked.problem.mdp;
    let can_move = |&state: &usize| {
        let mut outcomes = mdp.choices(state).flat_map(|choice| mdp.outcomes(choice));
        outcomes.any(|at| mdp.probabilities()[at] > N::ZERO && mdp.next(at) != Some(state))
    };
    let states: Vec<usize> = resting.iter().copied().filter(can_move).collect();
    let advice = if is_optimum && asked.question.minimizes { " To rule that out, pass --must-end." } else { "" };
    (!states.is_empty())
        .then(|| format!("The policy may never end: it can stay for ever in {}.{advice}", named(mdp, &states)))
}

/// The form of `plan` and how to follow it, unless it is stationary.
pub fn form<N: Number>(asked: &Asked<N>, plan: &Plan<N>) -> Option<String> {
    let mixture = (plan.parts.len() > 1).then(|| {
        format!(
            "The policy is a mixture of {} parts: draw one \"part\" by its \"weight\" when an episode starts, and keep to it.",
            plan.parts.len()
        )
    });
    let by_step = steps_of(plan, asked.question.criterion)
        .map(|_| "The policy goes by step: follow the rows of each \"step\", counted from 0.".to_owned());
    let remembered = |counter: &Counter| {
        let header = counter_header(&asked.problem.mdp, counter);
        match counter {
            Counter::Reached { label, .. } => format!(
                "The policy remembers {label:?}: {header:?} is 0 at first, and 1 after a step into or out of such a state."
            ),
            Counter::Cost { unit, top, .. } => format!(
                "The policy counts a cost: {header:?} is its sum before this step, where {} stands for that or more.",
                exact_text(&(Rational::from(*top) * unit))
            ),
        }
    };
    let sentences: Vec<String> = mixture.into_iter().chain(by_step).chain(plan.memory.iter().map(remembered)).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
