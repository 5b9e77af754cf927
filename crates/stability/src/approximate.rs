//! A task whose linear systems are solved only nearly, for models whose exact solutions would be too long.
//! The checker bounds what that changes, so a verdict that it accepts is still about the problem itself.

use surestep_model::certificate::matrix;
use surestep_model::{Chain, Features, Prediction, Problem, Weighting, support};
use surestep_numeric::{APPROXIMATE_PLACES, Dense, ExactMatrix, Rational, common_denominator, ratio, shortened};
use surestep_verify::format;

use crate::{Settings, Task};

/// The limit on the entries of Φ.
const MOST_ENTRIES: usize = 1 << 21;
/// The limit on the bits of the common denominator of the features and of a given weighting.
const MOST_GIVEN_BITS: usize = 2_048;

pub struct ApproximateTask {
    pub task: Task<Rational>,
    /// What the checker needs beside the solutions.
    pub witness: format::Approximate,
    /// A basis of the w that change the value of no state that the behaviour visits.
    idle: ExactMatrix,
}

impl ApproximateTask {
    pub fn new(problem: &Problem<Rational>, prediction: &Prediction<Rational>) -> Option<Self> {
        let Features::Given(rows) = &prediction.features else { return None };
        let given = if let Weighting::Given(weights) = &prediction.weighting { weights.as_slice() } else { &[] };
        common_denominator(rows.iter().chain(given), MOST_GIVEN_BITS).filter(|_| rows.len() <= MOST_ENTRIES)?;
        let solve = ExactMatrix::nearly_divided_by;
        let behavior = Chain::new(&problem.mdp, &prediction.behavior);
        let start = problem.start.as_deref().unwrap_or_default();
        let (weights, hitting_times, first_states): (_, _, Vec<usize>) = match &prediction.weighting {
            Weighting::Given(weights) => (weights.clone(), None, support(weights).collect()),
            Weighting::Stationary => {
                // The chain comes back soonest to its likeliest state.
                let in_doubles = problem.to_doubles();
                let rough = in_doubles.prediction.as_ref()?.state_weights(&in_doubles).ok()?;
                let root = (0..rough.len()).max_by(|&one, &other| rough[one].total_cmp(&rough[other]))?;
                let weights = behavior.stationary_by(start, root, solve).ok()?.iter().map(shortened).collect();
                // Times that are a little too long fall by a little more than 1 in each step, which covers their errors.
                let times = ExactMatrix::vector(&behavior.hitting_times(start, root, solve).ok()?);
                let times = matrix(&times.scaled(&ratio(9, 8)).truncated(16));
                (weights, Some(times), support(start).chain([root]).collect())
            }
        };
        let task = Task::rounded(problem, prediction, weights, shortened, solve);
        let is_visited = behavior.moves().reachable(first_states);
        let visited_features = task.features.select_rows((0..is_visited.len()).filter(|&state| is_visited[state]));
        let witness = format::Approximate { precision: APPROXIMATE_PLACES as u32, hitting_times };
        Some(Self { idle: visited_features.null_space().ok()?, task, witness })
    }

    /// A basis of the weights that no increment enters.
    pub fn idle_weights(&self, settings: &Settings) -> ExactMatrix {
        let idle = self.idle.clone();
        let zeros = idle.scaled(&Rational::ZERO);
        match (settings.method.has_second_weights(), settings.method.regularizes_second_weights()) {
            (false, _) => idle,
            (true, true) => idle.above(&zeros),
            (true, false) => idle.above(&zeros).beside(&zeros.above(&idle)),
        }
    }
}
