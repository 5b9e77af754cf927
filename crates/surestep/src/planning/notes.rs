//! What a reader must know to take an answer as it is meant.

use surestep_formats::{Asked, counter_header, steps_of, typed};
use surestep_model::{Counter, Criterion, Mdp, Plan, Quantity, listing};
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
    notes.extend(endings(asked));
    notes
}

/// Where the states of `until` do less than a reader may think.
fn endings<N: Number>(Asked { problem, question, until, .. }: &Asked<N>) -> Vec<String> {
    let mdp = &problem.mdp;
    let (Some(first), Quantity::Amount(signal)) = (until.first(), &question.objective) else { return Vec::new() };
    let ends = mdp.marks(&question.until);
    let outcomes = |state: usize| {
        mdp.choices(state).flat_map(|choice| mdp.outcomes(choice)).filter(|&at| mdp.probabilities()[at] > N::ZERO)
    };
    let terminations =
        (0..mdp.size()).filter(|&state| !ends[state]).flat_map(outcomes).filter(|&at| mdp.next(at).is_none());
    let mut elsewhere: Vec<usize> = terminations.map(|at| mdp.named_next(at)).filter(|&state| !ends[state]).collect();
    elsewhere.sort_unstable();
    elsewhere.dedup();
    if question.asked().any(|quantity| matches!(quantity, Quantity::Reaching { .. })) {
        elsewhere.clear();
    }
    let of_until =
        |holds: &dyn Fn(usize) -> bool| Vec::from_iter(question.until.iter().copied().filter(|&it| holds(it)));
    let paying = of_until(&|state| outcomes(state).any(|at| mdp.amount(*signal, at) != N::ZERO));
    let starting = of_until(&|state| problem.start.as_ref().is_some_and(|start| start[state] > N::ZERO));
    let about = |states: &[usize], sentence: &dyn Fn(String) -> String| {
        (!states.is_empty()).then(|| sentence(named(mdp, states)))
    };
    let notes = [
        about(&elsewhere, &|states| {
            format!(
                "Episodes also terminate in {states}, so the policy need not reach {first:?}. To require that, pass `--floor {}=1`, or a lower chance.",
                typed(first)
            )
        }),
        about(&paying, &|states| {
            format!(
                "The amounts of the steps from {states} never count, as episodes end on entering. To count them once, mark those steps as terminated instead."
            )
        }),
        about(&starting, &|states| format!("An episode that starts in {states} ends at once, with no step.")),
    ];
    notes.into_iter().flatten().collect()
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
