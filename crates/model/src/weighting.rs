//! How often a learner updates each state.

use surestep_numeric::{Number, SolveError};

use crate::mdp::doubles;
use crate::{Chain, Fault, Place, Policy, Problem, support};

/// How often each state is updated.
#[derive(Clone, Debug)]
pub enum Weighting<N> {
    /// The behaviour policy's stationary distribution, restarting after each ending.
    Stationary,
    /// A distribution over the states.
    Given(Vec<N>),
}

impl<N: Number> Weighting<N> {
    /// The state weights μ under this `behavior`.
    pub(crate) fn state_weights(&self, problem: &Problem<N>, behavior: &Policy<N>) -> Result<Vec<N>, SolveError> {
        match self {
            Self::Given(weights) => Ok(weights.clone()),
            Self::Stationary => {
                Chain::new(&problem.mdp, behavior).stationary(problem.start.as_deref().unwrap_or_default())
            }
        }
    }

    /// Requires that there is just one such μ.
    pub(crate) fn require_unique(
        &self,
        problem: &Problem<N>,
        behavior: &Policy<N>,
        place: &Place,
    ) -> Result<(), Fault> {
        let Self::Stationary = self else { return Ok(()) };
        let behavior = Chain::new(&problem.mdp, behavior);
        let other_weighting = "set weighting = \"uniform\", or give each state a weight";
        if problem.start.is_none() && support(&behavior.ending()).next().is_some() {
            let cause =
                "episodes end, so the stationary weighting depends on where they restart, and there is no start";
            return Err(place.fault(cause, format!("add start = {{ STATE = 1 }}, or {other_weighting}")));
        }
        if let Err(apart) = behavior.recurrent_state(problem.start.as_deref().unwrap_or_default()) {
            let [one, other] = apart.map(|state| problem.mdp.states().get(state));
            let cause = format!(
                "the behaviour's stationary distribution is not unique: states {one:?} and {other:?} never meet"
            );
            return Err(place.fault(cause, other_weighting));
        }
        Ok(())
    }

    pub(crate) fn to_doubles(&self) -> Weighting<f64> {
        match self {
            Self::Given(weights) => Weighting::Given(doubles(weights)),
            Self::Stationary => Weighting::Stationary,
        }
    }
}
