//! The best stationary policy within the limits.

mod bounded;
mod exact;
pub(crate) mod generation;
mod master;

use surestep_model::Policy;
use surestep_numeric::{Evidence, Figure};

pub use bounded::{FrontierPoint, Solver};
pub use exact::prove;
pub use master::{Master, Mixture};

use crate::evaluation::{Evaluation, Total};

/// A policy that is known to keep every limit.
#[derive(Clone, Debug)]
pub struct Feasible<N> {
    /// The policy.
    pub policy: Policy<N>,
    /// Its return and costs.
    pub evaluation: Evaluation,
    /// For each limit, the slope of the best return in it, or at a kink a value between the two slopes.
    pub multipliers: Vec<Figure>,
}

/// Why no policy keeps the limits.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// A weight for each limit.
    pub weights: Vec<Figure>,
    /// No policy has a lower weighted sum of costs, and this is above the weighted sum of the limits.
    pub least_weighted_cost: Figure,
    /// The least that each limited cost can be on its own.
    pub least_costs: Vec<Total>,
}

/// What was found.
#[derive(Clone, Debug)]
pub enum Finding<N> {
    /// A feasible policy within the tolerance of the optimum.
    Optimal(Feasible<N>),
    /// There is no feasible policy.
    Infeasible(Conflict),
    /// Rounding kept the bounds apart. There may still be a feasible policy to show.
    Undecided(Option<Feasible<N>>),
}

/// The answer to a constrained problem.
#[derive(Clone, Debug)]
pub struct Solution<N> {
    /// What was found.
    pub finding: Finding<N>,
    /// `Bounded` or `Proved`.
    pub evidence: Evidence,
    /// Bounds on the optimal return. The lower one holds for the returned policy too.
    pub return_bounds: [f64; 2],
}

impl<N> Solution<N> {
    /// The policy, if one was found.
    pub fn feasible(&self) -> Option<&Feasible<N>> {
        match &self.finding {
            Finding::Optimal(feasible) | Finding::Undecided(Some(feasible)) => Some(feasible),
            _ => None,
        }
    }

    /// The word that users see.
    pub fn verdict(&self) -> &'static str {
        match self.finding {
            Finding::Optimal(_) => "optimal",
            Finding::Infeasible(_) => "infeasible",
            Finding::Undecided(_) => "undecided",
        }
    }
}
