//! The control task: learn the best action values, with linear features, from the behaviour's data.

use surestep_numeric::{Number, SolveError};

use crate::mdp::doubles;
use crate::{Chain, Faults, Place, Policy, Problem, Weighting};

/// The `[control]` part of a problem. A pair's weight is its state's times the behaviour's probability.
#[derive(Clone, Debug)]
pub struct Control<N> {
    /// Where it is written.
    pub place: Place,
    /// The policy that makes the data.
    pub behavior: Policy<N>,
    /// The number of features.
    pub feature_count: usize,
    /// A row for each choice, one after another.
    pub features: Vec<N>,
    /// The state weights.
    pub weighting: Weighting<N>,
    /// The weights that learning starts from.
    pub initial_weights: Option<Vec<N>>,
}

impl<N: Number> Control<N> {
    /// φ(s, a) of a choice.
    #[inline]
    pub fn row(&self, choice: usize) -> &[N] {
        &self.features[choice * self.feature_count..][..self.feature_count]
    }

    /// The state weights μ.
    pub fn state_weights(&self, problem: &Problem<N>) -> Result<Vec<N>, SolveError> {
        self.weighting.state_weights(problem, &self.behavior)
    }

    /// Checks that the task is defined: a unique weighting, and at discount 1 a way to end from every state.
    pub fn validate(&self, problem: &Problem<N>) -> Result<(), Faults> {
        let mut faults = Faults::default();
        let every_action = Policy::uniform(&problem.mdp);
        let chain = Chain::new(&problem.mdp, &every_action);
        faults.keep(problem.require_finite_values(&chain, "even a policy that tries every action", &self.place));
        faults.keep(self.weighting.require_unique(problem, &self.behavior, &self.place));
        faults.or(())
    }

    pub(crate) fn to_doubles(&self) -> Control<f64> {
        Control {
            place: self.place.clone(),
            behavior: self.behavior.to_doubles(),
            feature_count: self.feature_count,
            features: doubles(&self.features),
            weighting: self.weighting.to_doubles(),
            initial_weights: self.initial_weights.as_deref().map(doubles),
        }
    }
}
