//! Where the transitions of a sampled run come from.

use surestep_model::{Chain, Policy, Prediction, Problem, Weighting};

/// Shares of visits that differ by less than this are the same.
const SAME_SHARE: f64 = 1e-9;

/// Where transitions come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// One trajectory of the behaviour policy, which restarts after each ending.
    Trajectory,
    /// Each state is drawn afresh from the weighting.
    Independent,
}

impl Sampling {
    /// Every sampling.
    pub const ALL: [Self; 2] = [Self::Trajectory, Self::Independent];

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Trajectory => "trajectory",
            Self::Independent => "independent",
        }
    }

    /// The words that follow "runs" in a sentence.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Trajectory => "along trajectories",
            Self::Independent => "on independent draws",
        }
    }
}

/// A sampling on one problem.
#[derive(Clone, Debug)]
pub struct Source {
    /// The sampling.
    pub sampling: Sampling,
    /// Where an episode, or an independent draw, starts.
    pub start: Vec<f64>,
    /// How often each state is visited in the long run, where that is unique.
    pub visits: Option<Vec<f64>>,
    /// Whether the visits are the state weights, so that the runs have the problem's expected update.
    pub follows_weighting: bool,
}

impl Source {
    /// The sampling that was `asked` for, or else a trajectory if that visits states as `weights` does.
    pub fn new(problem: &Problem<f64>, prediction: &Prediction<f64>, weights: &[f64], asked: Option<Sampling>) -> Self {
        Self::of_behavior(problem, &prediction.behavior, &prediction.weighting, weights, asked)
    }

    /// The same for any `behavior`, with the `weighting` that gave the `weights`.
    pub fn of_behavior(
        problem: &Problem<f64>,
        behavior: &Policy<f64>,
        weighting: &Weighting<f64>,
        weights: &[f64],
        asked: Option<Sampling>,
    ) -> Self {
        let start = problem.start.as_deref().unwrap_or(weights);
        let stationary = match weighting {
            Weighting::Stationary => Some(weights.to_vec()),
            Weighting::Given(_) => Chain::new(&problem.mdp, behavior).stationary(start).ok(),
        };
        let is_stationary = stationary.as_ref().is_some_and(|shares| {
            shares.iter().zip(weights).all(|(share, weight)| (share - weight).abs() < SAME_SHARE)
        });
        let sampling = asked.unwrap_or(if is_stationary { Sampling::Trajectory } else { Sampling::Independent });
        match sampling {
            Sampling::Trajectory => {
                Self { sampling, start: start.to_vec(), visits: stationary, follows_weighting: is_stationary }
            }
            Sampling::Independent => {
                Self { sampling, start: weights.to_vec(), visits: Some(weights.to_vec()), follows_weighting: true }
            }
        }
    }
}
