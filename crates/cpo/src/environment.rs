//! What the trainer needs from a task.

use surestep_model::Random;

use crate::{Actor, Episodes, Interface};

/// What the policy sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observations {
    /// The index of a state, as one number.
    State,
    /// A vector of this length.
    Vector(usize),
}

/// What the policy chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actions {
    /// An index below this count, as one number. In a finite problem it counts the state's available actions.
    Discrete(usize),
    /// A vector of this length. It is not bounded, so the environment clips it.
    Continuous(usize),
    /// A vector, and after it several indices.
    Mixed {
        /// The length of the vector, which may be 0.
        continuous: usize,
        /// The count of each index.
        choices: Vec<usize>,
    },
}

impl Actions {
    /// The simplest form of a `continuous` vector and of indices with these counts.
    pub fn of(continuous: usize, choices: &[usize]) -> Self {
        match (continuous, choices) {
            (_, []) => Self::Continuous(continuous),
            (0, &[count]) => Self::Discrete(count),
            _ => Self::Mixed { continuous, choices: choices.to_vec() },
        }
    }

    /// The length of the vector, and the count of each index.
    pub fn parts(&self) -> (usize, &[usize]) {
        match self {
            Self::Discrete(count) => (0, std::slice::from_ref(count)),
            Self::Continuous(length) => (*length, &[]),
            Self::Mixed { continuous, choices } => (*continuous, choices),
        }
    }
}

/// The shapes of a task.
#[derive(Clone, Debug, PartialEq)]
pub struct Spaces {
    /// The observations.
    pub observations: Observations,
    /// The actions.
    pub actions: Actions,
    /// The names of the costs, in the order in which steps report them.
    pub costs: Vec<String>,
}

impl Spaces {
    /// The numbers in one observation, and in one action.
    pub fn widths(&self) -> (usize, usize) {
        let observation = if let Observations::Vector(length) = self.observations { length } else { 1 };
        let (continuous, choices) = self.actions.parts();
        (observation, continuous + choices.len())
    }
}

/// A limited cost, and what is declared about it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Cost {
    /// Its name among the task's costs.
    pub name: String,
    /// The limit on its expected discounted sum, or with a `threshold` on the chance that this sum exceeds that.
    pub limit: f64,
    /// See `limit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// The least and the greatest cost of one step.
    pub range: [f64; 2],
    /// The greatest discounted cost of an episode, if that is known to be less than the range implies.
    pub episode_cap: Option<f64>,
}

impl Cost {
    /// What the limit is on: the cost's name, or such as `cost>25` for a chance.
    pub fn label(&self) -> String {
        self.threshold.map_or_else(|| self.name.clone(), |threshold| format!("{}>{threshold}", self.name))
    }
}

/// One step of several episodes, each after the other.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    /// The observation after the step.
    pub observations: Vec<f32>,
    /// The reward, then each cost.
    pub signals: Vec<f64>,
    /// Whether the episode ended, so that nothing more counts.
    pub terminated: Vec<bool>,
    /// Whether it was cut off, so that its future is unknown.
    pub truncated: Vec<bool>,
}

/// A batch of episodes that step together. Everything is flat numbers, so that another language can implement it.
pub trait Environment {
    /// Starts `count` independent episodes from `seed`, and returns their first observations.
    fn reset(&mut self, count: usize, seed: u64) -> Result<Vec<f32>, String>;
    /// Takes an action in each of the `episodes` that are still running, and appends what follows to `steps`.
    fn step(&mut self, episodes: &[usize], actions: &[f32], steps: &mut Steps) -> Result<(), String>;
}

/// A request for episodes.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    /// The policy.
    pub actor: &'a Actor,
    /// The number of episodes.
    pub count: usize,
    /// The costs to report after the reward.
    pub costs: &'a [Cost],
    /// An episode is cut after this many steps.
    pub longest: u64,
}

/// Makes environments, on any thread.
pub trait Task: Sync {
    /// The shapes.
    fn spaces(&self) -> Spaces;
    /// A new environment.
    fn environment(&self) -> Result<Box<dyn Environment + '_>, String>;
    /// Independent episodes in start order, which depend on `random` alone. A task that runs elsewhere replaces this.
    fn episodes(&self, order: &Order<'_>, random: &mut Random) -> Result<Episodes, String> {
        crate::lockstep::run(self, order, random)
    }
    /// What stands between the network and the environment, if anything does. It is saved with the policy.
    fn interface(&self) -> Option<&Interface> {
        None
    }
    /// The costs that its episodes have had so far and that it leaves out, because they have no limit.
    fn ignored(&self) -> Vec<String> {
        Vec::new()
    }
}
