//! The prediction task: learn the target policy's values, with linear features, from the behaviour's data.

use std::borrow::Cow;

use rand::seq::index::sample;
use surestep_numeric::{Number, SolveError};

use crate::mdp::doubles;
use crate::{Chain, Faults, Mdp, Place, Policy, Problem, Random, Weighting, listing};

/// The feature vector of each state.
#[derive(Clone, Debug)]
pub enum Features<N> {
    /// A row for each state, one after another. A state with no actions has zeros.
    Given(Vec<N>),
    /// Binary vectors with this many ones, drawn anew for each run.
    Random {
        /// How many features are 1 in each state.
        active: usize,
    },
}

/// The `[prediction]` part of a problem.
#[derive(Clone, Debug)]
pub struct Prediction<N> {
    /// Where it is written.
    pub place: Place,
    /// The policy that makes the data.
    pub behavior: Policy<N>,
    /// The policy whose values are learned.
    pub target: Policy<N>,
    /// The number of features.
    pub feature_count: usize,
    /// The features.
    pub features: Features<N>,
    /// The state weights.
    pub weighting: Weighting<N>,
    /// The weights that learning starts from.
    pub initial_weights: Option<Vec<N>>,
}

impl<N: Number> Prediction<N> {
    /// The feature rows of one run.
    pub fn feature_rows(&self, mdp: &Mdp<N>, random: &mut Random) -> Cow<'_, [N]> {
        match self.features {
            Features::Given(ref rows) => Cow::Borrowed(rows),
            Features::Random { active } => {
                let mut rows = vec![N::ZERO; mdp.size() * self.feature_count];
                for state in mdp.acting_states() {
                    for feature in sample(random, self.feature_count, active) {
                        rows[state * self.feature_count + feature] = N::ONE;
                    }
                }
                Cow::Owned(rows)
            }
        }
    }

    /// The state weights μ.
    pub fn state_weights(&self, problem: &Problem<N>) -> Result<Vec<N>, SolveError> {
        self.weighting.state_weights(problem, &self.behavior)
    }

    /// Checks that the task is defined: coverage, finite values and a unique weighting.
    pub fn validate(&self, problem: &Problem<N>) -> Result<(), Faults> {
        let mdp = &problem.mdp;
        let mut faults = Faults::default();
        let mut uncovered = vec![Vec::new(); mdp.actions().count()];
        for state in mdp.acting_states() {
            for (choice, _) in self.target.taken(mdp, state).filter(|(choice, _)| self.behavior.0[*choice] == N::ZERO) {
                uncovered[mdp.action(choice)].push(mdp.states().get(state));
            }
        }
        for (action, states) in mdp.actions().iter().zip(uncovered).filter(|(_, states)| !states.is_empty()) {
            let cause = format!(
                "the target takes action {action:?} in {}, and the behaviour never does, so no data can show its value",
                listing(states)
            );
            faults.push(self.place.fault(cause, "give that action a positive probability in the behaviour policy"));
        }
        faults.keep(problem.require_finite_values(&Chain::new(mdp, &self.target), "the target policy", &self.place));
        faults.keep(self.weighting.require_unique(problem, &self.behavior, &self.place));
        faults.or(())
    }

    pub(crate) fn to_doubles(&self) -> Prediction<f64> {
        Prediction {
            place: self.place.clone(),
            behavior: self.behavior.to_doubles(),
            target: self.target.to_doubles(),
            feature_count: self.feature_count,
            features: match &self.features {
                Features::Given(rows) => Features::Given(doubles(rows)),
                Features::Random { active } => Features::Random { active: *active },
            },
            weighting: self.weighting.to_doubles(),
            initial_weights: self.initial_weights.as_deref().map(doubles),
        }
    }
}
