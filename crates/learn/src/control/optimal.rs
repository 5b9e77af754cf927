//! What learned action values are measured against.

use surestep_model::{Chain, Control, Policy, Problem, Signal, support};
use surestep_numeric::Dense;

use crate::Features;

/// Value iteration stops once a sweep changes no value by more than this share of the largest.
const SETTLED: f64 = 1e-13;
/// The most outcomes that value iteration may visit, unless that is fewer sweeps than `FEWEST_SWEEPS`.
const MOST_WORK: usize = 300_000_000;
const FEWEST_SWEEPS: usize = 5_000;

/// (1 − ε) max + ε mean, over the action `values` of a state.
pub fn epsilon_greedy_value(values: impl ExactSizeIterator<Item = f64>, epsilon: f64) -> f64 {
    let count = values.len() as f64;
    let (greatest, sum) = values.fold((f64::NEG_INFINITY, 0.0), |(most, sum), value| (most.max(value), sum + value));
    (1.0 - epsilon) * greatest + epsilon * sum / count
}

/// Each choice's value under the best ε-greedy policy, by value iteration, if that settles.
pub fn action_values(problem: &Problem<f64>, epsilon: f64) -> Option<Vec<f64>> {
    let mdp = &problem.mdp;
    let discount = problem.gamma();
    let mut values = vec![0.0; mdp.size()];
    let action_value = |choice: usize, values: &[f64]| mdp.action_value(choice, Signal::Reward, &discount, values);
    for _ in 0..(MOST_WORK / mdp.probabilities().len()).max(FEWEST_SWEEPS) {
        let mut change = 0.0f64;
        let mut largest = 0.0f64;
        for state in mdp.acting_states() {
            let value = epsilon_greedy_value(mdp.choices(state).map(|choice| action_value(choice, &values)), epsilon);
            change = change.max((value - values[state]).abs());
            largest = largest.max(value.abs());
            values[state] = value;
        }
        if change <= SETTLED * largest {
            return Some((0..mdp.choice_count()).map(|choice| action_value(choice, &values)).collect());
        }
    }
    None
}

/// The return of the policy that is greedy for `weights`, and uniform among ties.
///
/// There is none without a start, if the weights have overflowed, or if the discount is 1 and the policy may never end.
pub fn greedy_return(problem: &Problem<f64>, control: &Control<f64>, weights: &[f64]) -> Option<f64> {
    let mdp = &problem.mdp;
    let start = problem.start.as_deref()?;
    let values: Vec<f64> =
        (0..mdp.choice_count()).map(|choice| Features::Dense(control.row(choice)).dot(weights)).collect();
    if !values.iter().all(|value| value.is_finite()) {
        return None;
    }
    let mut chances = Vec::new();
    for state in mdp.acting_states() {
        let values = &values[mdp.choices(state)];
        let greatest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let ties = values.iter().filter(|value| **value == greatest).count() as f64;
        chances.extend(values.iter().map(|value| f64::from(*value == greatest) / ties));
    }
    let policy = Policy(chances);
    let chain = Chain::new(mdp, &policy).onward_from(support(start));
    problem.require_finite_values(&chain, "the greedy policy", &control.place).ok()?;
    let state_values = chain.values(Signal::Reward, &problem.gamma()).ok()?.to_vec();
    Some(start.iter().zip(state_values).map(|(chance, value)| chance * value).sum())
}
