//! Constrained policy optimisation (Achiam, Held, Tamar and Abbeel, 2017) that releases only a policy that passes.

mod actor;
mod advantages;
mod chance;
mod critic;
mod environment;
mod episodes;
mod interface;
mod likeliest;
mod lockstep;
mod network;
mod release;
mod risk;
mod rollout;
mod settings;
mod state;
mod step;
mod tasks;
#[cfg(test)]
mod tests;
mod trainer;
mod update;

pub use actor::{Actor, Local, Neural, Rows, Tabular};
pub use advantages::generalized_advantages;
pub use environment::{Actions, Cost, Environment, Observations, Order, Spaces, Steps, Task};
pub use episodes::Episodes;
pub use interface::Interface;
pub use network::{Layer, Network};
pub use rollout::Rollouts;
pub use settings::{Check, Settings};
pub use state::{Acceptance, Progress, Release, Sink, State};
pub use step::{Step, trust_region_step};
pub use tasks::{FiniteTask, PointTask};
pub use trainer::{Ending, Trainer};
